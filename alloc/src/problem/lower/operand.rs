//! The operands of all the instructions of a step in one list, as their forms arrange them.

use regproof_ir::{
    Constraint, Form, Inst, InstId, Operand, Reg, Rest, Timing, UnitSet, Value, abi,
};

use crate::point::Step;
use crate::problem::model::Problem;
use crate::registers::OperandConstraint;

/// An operand of a step. Other operands are named by their position in the step's list.
#[derive(Clone, Copy)]
pub struct StepOperand<'a> {
    pub inst_id: InstId,
    pub inst: &'a Inst,
    /// The operand as it is written. Commuting trades the next three fields between two operands,
    /// so those are to be read here and not there.
    pub source: &'a Operand,
    pub constraint: Constraint,
    pub timing: Timing,
    pub fold: bool,
    /// The other end of a `reuse` constraint, at both the def and the input.
    pub tie: Option<usize>,
    /// For a `new` use, the def that it reads.
    pub producer: Option<usize>,
    /// For a use that is read from the place of a def, that def. The use is then its *guest*.
    pub host: Option<usize>,
}

/// Whether two operands name the same part of the same value or register.
pub fn same_bits(a: &Operand, b: &Operand) -> bool {
    a.var == b.var && a.part == b.part
}

/// Whether an operand reads bits that must be in its place before the step begins.
pub fn is_loaded(operand: &Operand) -> bool {
    operand.reads() && !operand.undef && !operand.new
}

/// The units that the operands of one step must keep clear of.
pub struct Obstacles<'a> {
    /// Those of the physical registers that are live at the early point, and at the late point.
    live_early: UnitSet,
    live_late: UnitSet,
    clobbered: &'a UnitSet,
    /// Whether an operand may be in a slot.
    pub has_frame: bool,
}

impl<'a> Obstacles<'a> {
    pub fn new(problem: &Problem, step: Step, clobbered: &'a UnitSet) -> Self {
        Self {
            live_early: problem.physical.live_at(step.early()),
            live_late: problem.physical.live_at(step.late()),
            clobbered,
            has_frame: true,
        }
    }

    /// Makes them those of a step that runs after the epilogue. The frame is closed by then, and
    /// the `restorable` units are live for the caller.
    pub fn follow_epilogue(&mut self, restorable: UnitSet) {
        self.live_early |= restorable;
        self.live_late |= restorable;
        self.has_frame = false;
    }
}

impl StepOperand<'_> {
    /// Whether it holds its place at the step's early point.
    pub fn holds_early(&self) -> bool {
        (self.source.reads() && !self.source.new)
            || (self.source.writes() && self.timing == Timing::Early)
    }

    /// Whether it holds its place at the step's late point.
    pub fn holds_late(&self) -> bool {
        self.source.writes() || self.timing == Timing::Late
    }

    pub fn is_late_use(&self) -> bool {
        !self.source.writes() && self.timing == Timing::Late
    }

    /// The register that it is fixed to. An operand that names a physical register has one.
    pub fn fixed_register(&self) -> Option<Reg> {
        match self.constraint {
            Constraint::Fixed(reg) => Some(reg),
            _ => None,
        }
    }

    /// Whether its constraint lets it be in memory.
    pub fn allows_memory(&self) -> bool {
        matches!(self.constraint, Constraint::Any | Constraint::Stack)
    }

    /// Whether it may be in `reg`, whatever the other operands do.
    pub fn accepts(&self, problem: &Problem, reg: Reg, obstacles: &Obstacles) -> bool {
        let Some(value) = self.source.value() else {
            return self.fixed_register() == Some(reg);
        };
        let register = &problem.machine[reg];
        let class = problem.classes[value];
        let wanted =
            OperandConstraint { class, part: self.source.part, constraint: self.constraint };
        if !wanted.admits(problem.machine, reg) {
            return false;
        }
        if self.holds_early() && register.footprint.intersects(&obstacles.live_early) {
            return false;
        }
        if self.holds_late() {
            // A call's results are fixed defs in registers that it clobbers.
            let is_fixed_def = self.source.writes() && self.fixed_register().is_some();
            if register.footprint.intersects(&obstacles.live_late)
                || (!is_fixed_def && register.units.intersects(obstacles.clobbered))
            {
                return false;
            }
        }
        self.source.rest != Rest::Zeroing || self.zeroed_whole(problem, value, reg).is_some()
    }

    /// Whether it is a zeroing def that does not itself zero its register, as a call's result does
    /// not. A move must then do that.
    pub fn needs_move_to_zero(&self) -> bool {
        self.source.rest == Rest::Zeroing
            && abi::rest_after_def(self.inst, self.source, Rest::Zeroing) != Rest::Zeroing
    }

    /// For a zeroing def of a part of `value` in `reg`, the register that then holds all of it.
    pub fn zeroed_whole(&self, problem: &Problem, value: Value, reg: Reg) -> Option<Reg> {
        let machine = problem.machine;
        let part = self.source.part?;
        machine[problem.classes[value]].members.iter().copied().find(|&whole| {
            machine.part(whole, part) == Some(reg)
                && machine.rest_after_write(whole, part) == Some(Rest::Zeroing)
        })
    }
}

/// Replaces `operands` by those of a step.
pub fn gather<'a>(problem: &Problem<'a>, step: Step, operands: &mut Vec<StepOperand<'a>>) {
    operands.clear();
    let insts = &problem.layout.steps[step];
    for id in (insts.start.index()..insts.end.index()).map(InstId::new) {
        gather_inst(problem, id, operands);
    }
    if operands.iter().any(|operand| operand.tie.is_some()) {
        for position in 0..operands.len() {
            operands[position].host = find_host(operands, &operands[position]);
        }
    }
}

fn gather_inst<'a>(problem: &Problem<'a>, inst_id: InstId, operands: &mut Vec<StepOperand<'a>>) {
    let inst = &problem.function.insts[inst_id];
    let form = problem.forms[inst_id];
    let first = operands.len();
    // The operand with which this one has traded constraints, or else itself.
    let traded = |index: usize| match inst.commute {
        Some((a, b)) if form == Form::Commuted && index == a => b,
        Some((a, b)) if form == Form::Commuted && index == b => a,
        _ => index,
    };
    for (index, source) in inst.operands.iter().enumerate() {
        let Operand { constraint, timing, fold, .. } = inst.operands[traded(index)];
        let producer =
            if source.new { find_producer(problem, inst_id, source, operands) } else { None };
        operands.push(StepOperand {
            inst_id,
            inst,
            source,
            constraint,
            timing,
            // No form is both three-address and folded.
            fold: fold && form != Form::ThreeAddress,
            tie: None,
            producer,
            host: None,
        });
    }
    if form == Form::ThreeAddress {
        return;
    }
    for (def, source) in inst.operands.iter().enumerate() {
        if let Some(input) = source.reused().map(traded) {
            operands[first + def].tie = Some(first + input);
            operands[first + input].tie = Some(first + def);
        }
    }
}

/// The position among `earlier` of the def that a `new` use reads.
fn find_producer(
    problem: &Problem,
    inst: InstId,
    new_use: &Operand,
    earlier: &[StepOperand],
) -> Option<usize> {
    let (producer, index) = problem.function.producer(inst, new_use)?;
    let first_of_producer = earlier.iter().position(|other| other.inst_id == producer)?;
    Some(first_of_producer + index)
}

/// The def in whose place a use is read: the one that it is tied to, or the one that another use of
/// the same bits is tied to. In `add v1 reuse(1), v0, v0`, both inputs are read from `v1`'s
/// register, so `v0` needs none of its own.
fn find_host(operands: &[StepOperand], operand: &StepOperand) -> Option<usize> {
    if operand.source.writes() {
        return None;
    }
    if operand.tie.is_some() {
        return operand.tie;
    }
    let is_unconstrained = matches!(operand.constraint, Constraint::Reg | Constraint::Any);
    if !is_unconstrained || operand.holds_late() || operand.source.new {
        return None;
    }
    for other in operands {
        // An early def would overwrite the bits before they are read.
        if let Some(def) = other.tie
            && same_bits(other.source, operand.source)
            && !other.source.undef
            && !other.source.writes()
            && operands[def].timing == Timing::Late
        {
            return Some(def);
        }
    }
    None
}
