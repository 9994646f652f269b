//! Turns each step's operands into accesses, uses, blockers and copies.
//!
//! A step is first lowered the plain way, in which only `fixed` operands are pinned. If that can't
//! express it, or might leave a use without a register, the attempt is undone and all are pinned.

mod copies;
mod mention;
mod plain;
mod simple;

use regproof_ir::{
    AllocError, Constraint, Form, Inst, InstKind, Location, Operand, Rest, Slot, SubReg, UnitSet,
    Value,
};

use super::blockers::Units;
use super::liveness::Access;
use super::webs::Affinity;
use super::{Pinning, Point, Problem, Step, Write, pin};
use crate::piece::Use;
use crate::registers::{Mask, Requirement};
pub use mention::Mention;

#[derive(Default)]
pub struct Lowered {
    pub accesses: Vec<(Value, Access)>,
    pub writes: Vec<(Value, Write)>,
    pub uses: Vec<(Value, Use)>,
    pub affinities: Vec<Affinity>,
}

struct Lowering<'p, 'a> {
    problem: &'p mut Problem<'a>,
    out: Lowered,
    step: Step,
    frequency: f32,
    /// Where the present step's uses start in `out`.
    first_use: usize,
}

pub fn lower<'a>(problem: &mut Problem<'a>, pinning: &Pinning) -> Result<Lowered, AllocError> {
    let function = problem.function;
    let room = function.insts.len() * 3;
    let out = Lowered {
        accesses: Vec::with_capacity(room),
        uses: Vec::with_capacity(room),
        writes: Vec::with_capacity(function.insts.len() * 2),
        affinities: Vec::with_capacity(function.insts.len() / 2),
    };
    let mut lowering = Lowering { problem, out, step: Step::new(0), frequency: 0.0, first_use: 0 };
    let mut mentions = Vec::new();
    for block in function.blocks.indices() {
        let span = lowering.problem.layout.blocks[block].clone();
        lowering.frequency = lowering.problem.layout.frequencies[block];
        for step in span.start.step().index()..span.end.step().index() {
            (lowering.step, lowering.first_use) = (Step::new(step), lowering.out.uses.len());
            lowering.lower_step(&mut mentions, pinning)?;
        }
        lowering.edges(block);
    }
    Ok(lowering.out)
}

impl<'a> Lowering<'_, 'a> {
    fn lower_step(
        &mut self,
        mentions: &mut Vec<Mention<'a>>,
        pinning: &Pinning,
    ) -> Result<(), AllocError> {
        let (function, insts) =
            (self.problem.function, self.problem.layout.steps[self.step].clone());
        if insts.start + 1 == insts.end && self.is_simple(insts.start) {
            self.simple(insts.start);
            return Ok(());
        }
        let first_event = self.problem.blockers.events.len();
        let clobbered = self.block_registers(&function.insts[insts.clone()].raw);
        let unallocatable = || {
            AllocError::GaveUp(format!(
                "the constraints of instruction {} can't all be met",
                insts.start.index()
            ))
        };
        self.gather(mentions);
        if function.insts[insts.start].kind == InstKind::Copy {
            self.copy(mentions);
            return if self.has_room(first_event, false) { Ok(()) } else { Err(unallocatable()) };
        }
        let problem = &*self.problem;
        let marks = (
            self.out.accesses.len(),
            self.out.affinities.len(),
            self.out.writes.len(),
            problem.bindings.len(),
            problem.copies.len(),
            problem.blockers.events.len(),
        );
        let cautious = match pinning {
            Pinning::Tight => true,
            Pinning::Only(steps) => steps.contains(&self.step),
        };
        if self.is_plain(mentions, &clobbered) {
            self.plain(mentions);
            if self.has_room(first_event, cautious) {
                return Ok(());
            }
        }
        self.out.uses.truncate(self.first_use);
        self.out.accesses.truncate(marks.0);
        self.out.affinities.truncate(marks.1);
        self.out.writes.truncate(marks.2);
        self.problem.bindings.truncate(marks.3);
        self.problem.copies.truncate(marks.4);
        self.problem.blockers.events.truncate(marks.5);
        self.problem.forms[insts.clone()].raw.fill(Form::AsWritten);
        self.gather(mentions);
        let places =
            pin::solve(self.problem, self.step, mentions, clobbered).ok_or_else(unallocatable)?;
        let mut frame = 0u32;
        for (mention, reg) in mentions.iter().zip(places) {
            let bytes = function.operand_bytes(self.problem.machine, mention.operand).len() as u32;
            let location = reg.map(Location::Reg).unwrap_or_else(|| {
                let offset =
                    frame.next_multiple_of(crate::rewrite::alignment(self.problem.machine, bytes));
                frame = offset + bytes;
                Location::Slot(Slot { offset, bytes: bytes as u16 })
            });
            self.pinned(mention, location, mentions);
        }
        self.problem.pinned_bytes = self.problem.pinned_bytes.max(frame);
        Ok(())
    }

    /// Notes the step's clobbers and live physical registers, and returns the former.
    fn block_registers(&mut self, insts: &[Inst]) -> UnitSet {
        let problem = &mut *self.problem;
        let mut clobbered = UnitSet::default();
        for inst in insts.iter().filter(|inst| inst.call.is_some() || !inst.clobbers.is_empty()) {
            clobbered |= problem.machine.clobbered_by(inst);
        }
        if !clobbered.is_empty() {
            problem.blockers.add_units(self.step.late(), Units::Clobbered(clobbered));
        }
        for point in
            (0..4).filter(|_| !problem.physical.is_empty()).map(|offset| self.step.entry() + offset)
        {
            let live = problem.physical.live_at(point);
            if !live.is_empty() {
                problem.blockers.add_units(point, Units::Live(live));
            }
        }
        problem.machine.scratch().iter().for_each(|&reg| clobbered |= problem.machine[reg].units);
        clobbered
    }

    /// The registers of `value` in whose part for `placed` the operand `judged` may be.
    fn allowed(
        &self,
        value: Value,
        placed: &Operand,
        judged: &Operand,
        constraint: Constraint,
    ) -> Mask {
        let problem = &*self.problem;
        let class = judged.value().map_or(problem.classes[value], |value| problem.classes[value]);
        let requirement = Requirement {
            part: placed.part,
            rest: placed.writes().then_some(placed.rest),
            judged: (class, judged.part, constraint),
        };
        problem.registers.allowed(problem.machine, problem.classes[value], requirement)
    }

    fn read(&mut self, value: Value, part: Option<SubReg>, at: Point) {
        let (needs, _) =
            self.problem.table(self.problem.classes[value]).lanes_of(self.problem.machine, part);
        self.out.accesses.push((value, Access { at, needs, kills: 0 }));
    }

    /// Notes a write, and says whether it leaves nothing of the old value.
    fn write(&mut self, value: Value, mention: &Mention, at: Point, rest: Rest) -> bool {
        let table = self.problem.table(self.problem.classes[value]);
        let (needs, covered) = table.lanes_of(self.problem.machine, mention.operand.part);
        let kills = if rest == Rest::Preserving { covered } else { table.all_lanes };
        let all = kills == table.all_lanes;
        let is_remat = mention.inst.is_remat();
        self.problem.has_remats |= is_remat;
        self.out.accesses.push((value, Access { at, needs, kills }));
        self.out.writes.push((
            value,
            Write {
                at,
                lanes: needs,
                replaces: needs & !kills == 0,
                inst: Some(mention.id),
                is_remat,
            },
        ));
        all
    }

    /// Adds a use, joined with any of the same value that it overlaps or that must share its place.
    #[inline]
    fn demand(&mut self, value: Value, new: Use) {
        let entry = self.step.entry();
        let uses = &mut self.out.uses[self.first_use..];
        match uses.iter_mut().find(|(other, found)| *other == value && found.from > entry) {
            Some((_, old)) => {
                (old.from, old.to) = (old.from.min(new.from), old.to.max(new.to));
                (old.allowed, old.needs_register) =
                    (old.allowed & new.allowed, old.needs_register | new.needs_register);
                old.weight = old.weight.max(new.weight);
            }
            None => self.out.uses.push((value, new)),
        }
    }

    fn affinity(&mut self, a: (Value, Option<SubReg>), b: (Value, Option<SubReg>), weight: f32) {
        if let ((a, None), (b, None)) = (a, b) {
            self.out.affinities.push((a, b, weight));
        }
    }
}
