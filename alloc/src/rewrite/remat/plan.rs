//! Plans the repeats that can stand for one reload.
//!
//! An input of a repeat comes from the register that it is still in, or is repeated in turn. A plan
//! writes only the reload's destination and registers that are free after its gap.

use regproof_ir::{InstId, Location, Operand, Reg, Remat, Rest, UnitSet, Value, Var, abi};
use smallvec::SmallVec;

use crate::problem::{Problem, Write};
use crate::registers::{Lanes, OperandConstraint};
use crate::rewrite::gap::Gap;
use crate::rewrite::occupancy::Occupancy;
use crate::rewrite::place::{Place, Places};
use crate::rewrite::transfers::Transfer;

/// The most values in a chain of which each is an input of the one before.
const MAX_DEPTH: usize = 3;

/// The repeats that stand for one reload of `value` into `target`.
pub struct Plan {
    pub gap: Gap,
    pub value: Value,
    pub target: Reg,
    /// In the order in which they run.
    pub remats: Vec<Remat>,
    /// The values that it reads from their registers.
    pub inputs: Vec<Value>,
    /// The registers that it writes.
    written: UnitSet,
}

/// Whether each lane of a value has one def at most, which may be repeated and needs nothing of the
/// old bits.
#[inline]
pub fn is_repeatable(problem: &Problem, value: Value) -> bool {
    let writes = &problem.writes[value];
    let stands_for_undef = value >= problem.function.values.len();
    if writes.is_empty() || stands_for_undef {
        return false;
    }
    let mut written = 0;
    for write in writes {
        if !write.is_remat || !write.replaces || write.lanes & written != 0 {
            return false;
        }
        written |= write.lanes;
    }
    true
}

pub struct Planner<'a> {
    pub places: Places<'a>,
    pub occupancy: &'a Occupancy<'a>,
}

/// In each method that returns an `Option`, `None` means that the reload has no plan.
impl Planner<'_> {
    /// Plans a reload of a value that is repeatable.
    pub fn plan(&self, value: Value, reload: &Transfer) -> Option<Plan> {
        let problem = self.places.problem;
        let Place::At(Location::Reg(target)) = reload.to else { return None };
        let lanes = reload.lanes?;
        if reload.zeroes {
            return None;
        }
        let mut plan = Plan {
            gap: reload.gap,
            value,
            target,
            remats: Vec::new(),
            inputs: Vec::new(),
            written: problem.machine[target].footprint,
        };
        for write in &problem.writes[value] {
            if write.lanes & lanes != 0 {
                let destination = self.destination(&plan, write, lanes)?;
                self.repeat(&mut plan, write.inst?, destination, &mut vec![value])?;
            }
        }
        Some(plan)
    }

    /// The register that a repeat of one def must write, when the plan's target is to hold `lanes`.
    fn destination(&self, plan: &Plan, write: &Write, lanes: Lanes) -> Option<Reg> {
        let problem = self.places.problem;
        let machine = problem.machine;
        let def = self.def_of(write.inst?)?;
        if let Some(part) = def.part
            && lanes == problem.table_of(plan.value).all_lanes
        {
            if def.rest == Rest::Zeroing
                && machine.rest_after_write(plan.target, part) != Some(Rest::Zeroing)
            {
                return None;
            }
            return machine.part(plan.target, part);
        }
        (write.lanes == lanes).then_some(plan.target)
    }

    /// An instruction that may be repeated has just one def.
    fn def_of(&self, inst: InstId) -> Option<&Operand> {
        self.places.problem.function.insts[inst].operands.iter().find(|operand| operand.writes())
    }

    /// Adds a repeat of `id` into `destination`, after those of its inputs. `chain` holds the
    /// values that are being repeated, the last of which `id` defines.
    fn repeat(
        &self,
        plan: &mut Plan,
        id: InstId,
        destination: Reg,
        chain: &mut Vec<Value>,
    ) -> Option<()> {
        let problem = self.places.problem;
        let inst = &problem.function.insts[id];
        if !inst.clobbers.is_empty()
            && problem.machine.clobbered_by(inst).intersects(&self.unavailable(plan))
        {
            return None;
        }
        let mut locations = SmallVec::new();
        // Until the repeat writes its destination, one input may be made there.
        let mut spare = Some(destination);
        for operand in &inst.operands {
            let is_plain = operand.timing == operand.role.default_timing()
                && operand.reused().is_none()
                && !operand.undef;
            if !is_plain {
                return None;
            }
            let reg = match operand.var {
                Var::Physical(reg) if self.is_constant(reg) => reg,
                Var::Physical(_) => return None,
                Var::Value(input) if !operand.writes() => {
                    self.input(plan, operand, input, &mut spare, chain)?
                }
                Var::Value(value) if self.admits(operand, value, destination) => destination,
                Var::Value(_) => return None,
            };
            locations.push(Location::Reg(reg));
        }
        plan.remats.push(Remat { inst: id, locations });
        Some(())
    }

    /// Whether a physical register holds the same bits throughout the function.
    fn is_constant(&self, reg: Reg) -> bool {
        let problem = self.places.problem;
        let machine = problem.machine;
        let is_changed_by_calls =
            abi::link_register(machine).is_some_and(|link| machine.alias(link, reg));
        machine.is_reserved(reg) && !problem.physical.writes_reserved && !is_changed_by_calls
    }

    /// The units that a further repeat of the plan must leave alone.
    fn unavailable(&self, plan: &Plan) -> UnitSet {
        let mut units = self.occupancy.busy_at(plan.gap.after(self.places.problem));
        units |= plan.written;
        units
    }

    /// Whether an operand, which names `value`, may be in `reg`.
    fn admits(&self, operand: &Operand, value: Value, reg: Reg) -> bool {
        let problem = self.places.problem;
        let class = problem.classes[value];
        OperandConstraint { class, part: operand.part, constraint: operand.constraint }
            .admits(problem.machine, reg)
    }

    /// A register that holds `input` for an operand of a repeat.
    fn input(
        &self,
        plan: &mut Plan,
        operand: &Operand,
        input: Value,
        spare: &mut Option<Reg>,
        chain: &mut Vec<Value>,
    ) -> Option<Reg> {
        let problem = self.places.problem;
        if self.may_have_changed(input, plan.gap, chain) {
            return None;
        }
        if let Some(reg) = self.steady_register(operand, input, plan.gap) {
            plan.inputs.push(input);
            return Some(reg);
        }

        let [write] = problem.writes[input][..] else { return None };
        let inst = write.inst?;
        if operand.part.is_some()
            || chain.len() >= MAX_DEPTH
            || !is_repeatable(problem, input)
            || self.def_of(inst)?.part.is_some()
        {
            return None;
        }
        let reg = match spare.take_if(|reg| self.admits(operand, input, *reg)) {
            Some(reg) => reg,
            None => self.free_register(plan, operand, input)?,
        };
        plan.written |= problem.machine[reg].footprint;
        chain.push(input);
        self.repeat(plan, inst, reg, chain)?;
        chain.pop();
        Some(reg)
    }

    /// If an input is never written while the chain's values live, it is still what their defs
    /// read.
    fn may_have_changed(&self, input: Value, gap: Gap, chain: &[Value]) -> bool {
        let problem = self.places.problem;
        let after = gap.after(problem);
        problem.writes[input].iter().any(|write| {
            write.at == after || chain.iter().any(|&value| problem.live_lanes(value, write.at) != 0)
        })
    }

    /// The register in which an operand can read `input`, if that is in one all through a gap.
    fn steady_register(&self, operand: &Operand, input: Value, gap: Gap) -> Option<Reg> {
        let problem = self.places.problem;
        let lanes = problem.table_of(input).lanes_of(problem.machine, operand.part).touched;
        let register_at = |point| {
            let reg = self.places.assignment.register_at(input, point)?;
            (problem.live_lanes(input, point) & lanes == lanes).then_some(reg)
        };
        let whole = register_at(gap.before(problem))?;
        if register_at(gap.after(problem)) != Some(whole) {
            return None;
        }
        let reg = problem.machine.part_or_whole(whole, operand.part)?;
        self.admits(operand, input, reg).then_some(reg)
    }

    /// A register in which `input` can be made for an operand.
    fn free_register(&self, plan: &Plan, operand: &Operand, input: Value) -> Option<Reg> {
        let problem = self.places.problem;
        let taken = self.unavailable(plan);
        problem.table_of(input).regs.iter().copied().find(|&reg| {
            !problem.machine[reg].footprint.intersects(&taken) && self.admits(operand, input, reg)
        })
    }
}
