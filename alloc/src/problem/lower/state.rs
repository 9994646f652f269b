//! The lists that lowering fills, and the few ways in which it adds to them.

use regproof_ir::{Constraint, Operand, Rest, SubReg, Value};

use super::operand::StepOperand;
use crate::live_range::Use;
use crate::point::{Point, Step};
use crate::problem::coalesce::Affinity;
use crate::problem::liveness::Access;
use crate::problem::model::{Problem, Write};
use crate::reg_set::RegSet;
use crate::registers::{OperandConstraint, Requirement};

/// The weight of a use, for each run of its block, follows the cost model: a use that needs a
/// register costs a reload or a store if its value is on the stack, and any other an operand in
/// memory or a move.
const REGISTER_USE_COST: f32 = 2.0;
const OTHER_USE_COST: f32 = 1.0;

/// What lowering finds that the later analyses need.
pub struct Lowered {
    pub accesses: Vec<(Value, Access)>,
    pub writes: Vec<(Value, Write)>,
    pub uses: Vec<(Value, Use)>,
    pub affinities: Vec<Affinity>,
}

pub struct Lowering<'p, 'a> {
    pub problem: &'p mut Problem<'a>,
    pub out: Lowered,
    /// The present step, and the frequency of its block.
    pub step: Step,
    pub frequency: f32,
    /// Where the present step's uses start in `out`.
    pub first_use: usize,
}

/// The length of each list at some time.
pub struct Checkpoint {
    accesses: usize,
    writes: usize,
    uses: usize,
    affinities: usize,
    bindings: usize,
    copies: usize,
    reservations: usize,
}

/// What a write leaves of the value that it writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OldBits {
    /// Some are kept, so the value must be in its place before the write.
    Kept,
    Gone,
}

impl<'p, 'a> Lowering<'p, 'a> {
    pub fn new(problem: &'p mut Problem<'a>) -> Self {
        let insts = problem.function.insts.len();
        let out = Lowered {
            accesses: Vec::with_capacity(insts * 3),
            uses: Vec::with_capacity(insts * 3),
            writes: Vec::with_capacity(insts * 2),
            affinities: Vec::with_capacity(insts / 2),
        };
        Self { problem, out, step: Step::new(0), frequency: 0.0, first_use: 0 }
    }

    pub fn begin_step(&mut self, step: Step) {
        self.step = step;
        self.first_use = self.out.uses.len();
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            accesses: self.out.accesses.len(),
            writes: self.out.writes.len(),
            uses: self.out.uses.len(),
            affinities: self.out.affinities.len(),
            bindings: self.problem.bindings.len(),
            copies: self.problem.copies.len(),
            reservations: self.problem.fixed.reservations.len(),
        }
    }

    /// Drops all that has been listed since. A value made for an `undef` use stays, but is never
    /// live.
    pub fn roll_back(&mut self, checkpoint: Checkpoint) {
        self.out.accesses.truncate(checkpoint.accesses);
        self.out.writes.truncate(checkpoint.writes);
        self.out.uses.truncate(checkpoint.uses);
        self.out.affinities.truncate(checkpoint.affinities);
        self.problem.bindings.truncate(checkpoint.bindings);
        self.problem.copies.truncate(checkpoint.copies);
        self.problem.fixed.reservations.truncate(checkpoint.reservations);
    }

    /// The weight of a use in the present block that needs a register.
    pub fn register_use_weight(&self) -> f32 {
        self.frequency * REGISTER_USE_COST
    }

    /// The weight of one that does not.
    pub fn other_use_weight(&self) -> f32 {
        self.frequency * OTHER_USE_COST
    }

    /// The registers that `value` may be in, given that `operand` is in its part of the register
    /// and must meet `constraint`.
    pub fn allowed(&self, value: Value, operand: &Operand, constraint: Constraint) -> RegSet {
        self.allowed_for_guest(value, operand, operand, constraint)
    }

    /// The same, given that `guest` is in the part of the register that `host` names.
    pub fn allowed_for_guest(
        &self,
        value: Value,
        host: &Operand,
        guest: &Operand,
        constraint: Constraint,
    ) -> RegSet {
        let problem = &*self.problem;
        let guest_class = problem.classes[guest.value().unwrap_or(value)];
        let requirement = Requirement {
            part: host.part,
            rest: host.writes().then_some(host.rest),
            operand: OperandConstraint { class: guest_class, part: guest.part, constraint },
        };
        problem.registers.allowed(problem.machine, problem.classes[value], requirement)
    }

    /// Makes a part of a value live at a point.
    pub fn add_read(&mut self, value: Value, part: Option<SubReg>, at: Point) {
        let needs = self.problem.table_of(value).lanes_of(self.problem.machine, part).touched;
        self.out.accesses.push((value, Access { at, needs, kills: 0 }));
    }

    /// Notes that `operand` writes its part of `value`, and does `rest` to the other bits.
    pub fn add_write(
        &mut self,
        value: Value,
        operand: &StepOperand,
        at: Point,
        rest: Rest,
    ) -> OldBits {
        let table = self.problem.table_of(value);
        let lanes = table.lanes_of(self.problem.machine, operand.source.part);
        let kills = if rest == Rest::Preserving { lanes.covered } else { table.all_lanes };
        let old_bits = if kills == table.all_lanes { OldBits::Gone } else { OldBits::Kept };
        let write = Write {
            at,
            lanes: lanes.touched,
            replaces: lanes.touched & !kills == 0,
            inst: Some(operand.inst_id),
            is_remat: operand.inst.is_remat(),
        };
        self.problem.has_remats |= write.is_remat;
        self.out.accesses.push((value, Access { at, needs: lanes.touched, kills }));
        self.out.writes.push((value, write));
        old_bits
    }

    /// Adds a use inside the present step. A value can't move while the step runs, so all such uses
    /// of one value become one. The read for a copy into an operand is before that, at the entry.
    #[inline]
    pub fn add_use(&mut self, value: Value, new: Use) {
        let entry = self.step.entry();
        for (other, old) in &mut self.out.uses[self.first_use..] {
            if *other == value && old.from > entry {
                old.from = old.from.min(new.from);
                old.to = old.to.max(new.to);
                old.allowed &= new.allowed;
                old.needs_register |= new.needs_register;
                old.weight = old.weight.max(new.weight);
                return;
            }
        }
        self.out.uses.push((value, new));
    }

    /// Notes a move between the values of two operands. Only whole values can be coalesced.
    pub fn add_affinity(&mut self, a: &Operand, b: &Operand) {
        if a.part.is_none()
            && b.part.is_none()
            && let (Some(a), Some(b)) = (a.value(), b.value())
        {
            self.out.affinities.push(Affinity { values: [a, b], weight: self.frequency });
        }
    }
}
