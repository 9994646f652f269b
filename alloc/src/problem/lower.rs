//! Turns each step's operands into accesses, uses, blockers and copies.
//!
//! A step is first lowered the plain way, in which only `fixed` operands are pinned. If that can't
//! express it, or might leave a use without a register, the attempt is undone and all are pinned.

use regproof_ir::{
    AllocError, BlockId, Constraint, Form, Inst, InstId, InstKind, Location, Operand, Rest, Slot,
    SubReg, Timing, UnitSet, Value, Var,
};

use super::blockers::{Cause, Units};
use super::liveness::Access;
use super::webs::Affinity;
use super::{Binding, Copy, Pinning, Point, Problem, Step, Write, pin};
use crate::piece::{Hint, Use};
use crate::registers::{Mask, Requirement};

/// An operand of a step, with what the form of its instruction makes of it.
#[derive(Clone, Copy)]
pub struct Mention<'a> {
    pub id: InstId,
    pub inst: &'a Inst,
    pub operand: &'a Operand,
    pub constraint: Constraint,
    pub timing: Timing,
    fold: bool,
    /// The other end of a tie, and the def that a `new` use reads, as indices into the step's mentions.
    pub tie: Option<usize>,
    pub producer: Option<usize>,
    /// For a use, the def in whose place it is read.
    host: Option<usize>,
}

impl Mention<'_> {
    /// Whether it holds its place at the step's early point.
    pub fn at_early(&self) -> bool {
        (self.operand.reads() && !self.operand.new)
            || (self.operand.writes() && self.timing == Timing::Early)
    }

    pub fn at_late(&self) -> bool {
        self.operand.writes() || self.timing == Timing::Late
    }
}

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
        writes: Vec::with_capacity(function.insts.len()),
        affinities: Vec::new(),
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

    fn gather(&self, mentions: &mut Vec<Mention<'a>>) {
        let (function, insts) = (self.problem.function, &self.problem.layout.steps[self.step]);
        mentions.clear();
        for id in (insts.start.index()..insts.end.index()).map(InstId::new) {
            let (inst, form, base) = (&function.insts[id], self.problem.forms[id], mentions.len());
            let swapped = |index: usize| match inst.commute {
                Some((a, b)) if form == Form::Commuted && (index == a || index == b) => {
                    a + b - index
                }
                _ => index,
            };
            for (index, operand) in inst.operands.iter().enumerate() {
                let Operand { constraint, timing, fold, .. } = inst.operands[swapped(index)];
                let producer = operand.new.then(|| function.producer(id, operand)).flatten();
                let producer = producer.and_then(|(inst, index)| {
                    Some(mentions.iter().position(|other| other.id == inst)? + index)
                });
                mentions.push(Mention {
                    id,
                    inst,
                    operand,
                    constraint,
                    timing,
                    fold: fold && form != Form::ThreeAddress,
                    tie: None,
                    producer,
                    host: None,
                });
            }
            for (def, operand) in
                inst.operands.iter().enumerate().filter(|_| form != Form::ThreeAddress)
            {
                if let Some(input) = operand.reused().map(swapped) {
                    (mentions[base + def].tie, mentions[base + input].tie) =
                        (Some(base + input), Some(base + def));
                }
            }
        }
        if mentions.iter().any(|mention| mention.tie.is_some()) {
            (0..mentions.len())
                .for_each(|index| mentions[index].host = Self::host(mentions, index));
        }
    }

    /// Whether [`Lowering::plain`] can express the step.
    fn is_plain(&self, mentions: &[Mention], clobbered: &UnitSet) -> bool {
        let problem = &*self.problem;
        let is_fixed = |mention: &Mention| matches!(mention.constraint, Constraint::Fixed(_));
        let mut pinned = [UnitSet::default(); 2];
        for (index, mention) in mentions.iter().enumerate() {
            let operand = mention.operand;
            if let Constraint::Fixed(reg) = mention.constraint {
                let live = [self.step.early(), self.step.late()]
                    .map(|point| problem.physical.live_at(point));
                for (taken, holds) in pinned.iter_mut().zip([mention.at_early(), mention.at_late()])
                {
                    if holds
                        && operand.value().is_some()
                        && problem.machine[reg].footprint.intersects(taken)
                    {
                        return false;
                    } else if holds {
                        *taken |= problem.machine[reg].footprint;
                    }
                }
                if mention.tie.is_some()
                    || operand.new
                    || !mention.accepts(problem, reg, &live, clobbered)
                {
                    return false;
                }
            }
            if !operand.writes() || operand.value().is_none() {
                continue;
            }
            // A value that the step writes can be in one place only, and must keep its old bits
            // there for as long as they are read.
            let input = mention.tie.map(|input| mentions[input].operand);
            let in_place =
                input.is_some_and(|input| (input.var, input.part) == (operand.var, operand.part));
            let starts_early = mention.timing == Timing::Early || (input.is_some() && !in_place);
            if input.is_some()
                && !in_place
                && operand.part.is_some()
                && operand.rest == Rest::Preserving
            {
                return false;
            }
            let clashes = |(other_index, other): (usize, &Mention)| {
                other_index != index
                    && other.operand.var == operand.var
                    && (is_fixed(mention)
                        || is_fixed(other)
                        || (!other.operand.new
                            && (starts_early || (other.at_late() && !other.operand.writes()))))
            };
            if mentions.iter().enumerate().any(clashes) {
                return false;
            }
        }
        true
    }

    fn plain(&mut self, mentions: &[Mention]) {
        let (step, first) = (self.step, self.problem.bindings.len());
        let mut folded = None;
        for (index, mention) in mentions.iter().enumerate() {
            let operand = mention.operand;
            let (Some(mut value), false) =
                (operand.value(), matches!(mention.constraint, Constraint::Fixed(_)))
            else {
                let Constraint::Fixed(reg) = mention.constraint else {
                    unreachable!("a physical operand is fixed")
                };
                self.pinned(mention, Location::Reg(reg), mentions);
                continue;
            };
            // An input that shares a def's place is bound when that def is.
            self.problem.bindings.push(Binding::Pinned(Location::None));
            if mention.host.is_some() {
                continue;
            }
            let others = if mention.tie.is_some() { mentions.len() } else { 0 };
            let guests = || (0..others).filter(|&other| mentions[other].host == Some(index));
            let folds = mention.fold
                && guests().all(|guest| Some(guest) == mention.tie && mentions[guest].fold)
                && folded != Some(mention.id)
                && (mention.tie.is_none()
                    || !mentions
                        .iter()
                        .any(|other| other.id == mention.id && other.fold && other.tie.is_none()));
            folded = if folds { Some(mention.id) } else { folded };
            let linked = operand.new || (operand.writes() && mention.inst.guard.is_some());
            let may_spill = (folds
                || matches!(mention.constraint, Constraint::Any | Constraint::Stack))
                && operand.rest != Rest::Zeroing
                && !linked;
            if operand.undef && !operand.writes() {
                value = self.problem.classes.push(self.problem.classes[value]);
                self.write(value, mention, step.early(), Rest::Undefining);
            }
            let mut allowed = self.allowed(value, operand, operand, mention.constraint);
            let mut from = if operand.new { step.late() } else { step.early() };
            if operand.reads() && !operand.new && (!operand.undef || !operand.writes()) {
                self.read(
                    value,
                    operand.part,
                    if mention.at_late() && !operand.writes() { step.late() } else { step.early() },
                );
            }
            if operand.writes() {
                let input = mention.tie.map(|input| mentions[input].operand);
                let copied_in = input
                    .is_some_and(|input| (input.var, input.part) != (operand.var, operand.part));
                let early = copied_in
                    || (mention.timing == Timing::Early && (!operand.reads() || operand.undef));
                let replaces = self.write(
                    value,
                    mention,
                    if early { step.early() } else { step.late() },
                    operand.rest,
                );
                self.read(value, operand.part, step.late());
                if replaces && !early && input.is_none() && !operand.reads() {
                    from = step.late();
                } else if !early && !copied_in && (operand.reads() || input.is_some()) {
                    self.read(value, operand.part, step.early());
                }
            }
            let at = if operand.writes() || operand.new { step.late() } else { step.early() };
            let binding = Binding::Value { value, part: operand.part, at };
            self.problem.bindings[first + index] = binding;
            let mut hint = Hint::None;
            for guest in guests() {
                allowed &= self.allowed(
                    value,
                    operand,
                    mentions[guest].operand,
                    mentions[guest].constraint,
                );
                let input = mentions[guest].operand;
                if let Some(source) = input.value().filter(|_| {
                    Some(guest) == mention.tie
                        && !input.undef
                        && (input.var, input.part) != (operand.var, operand.part)
                }) {
                    let to = Binding::Value { value, part: operand.part, at: step.early() };
                    let back = Hint::Value {
                        value,
                        at: step.early(),
                        mine: input.part,
                        theirs: operand.part,
                    };
                    self.copy_in(source, input, to, back);
                    hint = Hint::Value {
                        value: source,
                        at: step.entry(),
                        mine: operand.part,
                        theirs: input.part,
                    };
                    self.affinity((value, operand.part), (source, input.part), self.frequency);
                }
            }
            let to = if operand.writes() {
                step.entry().next_step()
            } else if mention.at_late() {
                step.exit()
            } else {
                step.late()
            };
            let weight = self.frequency * if may_spill { 1.0 } else { 2.0 };
            self.demand(value, Use { from, to, allowed, needs_register: !may_spill, weight, hint });
        }
        for (index, mention) in mentions.iter().enumerate() {
            if let Some(host) = mention.host {
                self.problem.bindings[first + index] = self.problem.bindings[first + host];
            }
        }
    }

    /// The def in whose place a use is read: its tie, or that of another use of the same bits.
    fn host(mentions: &[Mention], index: usize) -> Option<usize> {
        let mention = &mentions[index];
        if mention.operand.writes() || mention.tie.is_some() {
            return mention.tie.filter(|_| !mention.operand.writes());
        }
        let free = matches!(mention.constraint, Constraint::Reg | Constraint::Any)
            && !mention.at_late()
            && !mention.operand.new;
        let same = |other: &&Mention| {
            (other.operand.var, other.operand.part) == (mention.operand.var, mention.operand.part)
                && !other.operand.undef
                && !other.operand.writes()
        };
        mentions
            .iter()
            .filter(|other| free && other.tie.is_some())
            .filter(same)
            .find_map(|other| other.tie.filter(|&def| mentions[def].timing == Timing::Late))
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

    /// A use that any place will do for, as long as a move can reach the operand's part of it.
    fn soft(&self, value: Value, operand: &Operand, (from, to): (Point, Point), hint: Hint) -> Use {
        let allowed = self.allowed(value, operand, operand, Constraint::Any);
        Use { from, to, allowed, needs_register: false, weight: self.frequency, hint }
    }

    fn copy_in(&mut self, value: Value, operand: &Operand, to: Binding, hint: Hint) {
        let (entry, part) = (self.step.entry(), operand.part);
        self.read(value, part, entry);
        let mut read = *operand;
        read.role = regproof_ir::Role::Use;
        self.out.uses.push((value, self.soft(value, &read, (entry, entry + 1), hint)));
        self.problem.copies.push(Copy {
            at: entry + 1,
            to,
            from: Binding::Value { value, part, at: entry },
            zeroes: false,
        });
    }

    fn pinned(&mut self, mention: &Mention, location: Location, mentions: &[Mention]) {
        let (step, operand) = (self.step, mention.operand);
        self.problem.bindings.push(Binding::Pinned(location));
        let loaded = operand.value().filter(|_| operand.reads() && !operand.undef && !operand.new);
        if let Some(reg) = location.reg().filter(|&reg| !self.problem.machine.is_reserved(reg)) {
            let rewritten = mentions
                .iter()
                .any(|other| other.operand.writes() && other.operand.var == operand.var);
            let owner = loaded.filter(|_| !rewritten).map(|value| (value, operand.part));
            let points = [
                mention.at_early().then_some(step.early()),
                mention.at_late().then_some(step.late()),
            ];
            self.problem.blockers.events.extend(
                points.into_iter().flatten().map(|point| (point, Cause::Pinned(reg, owner))),
            );
        }
        if let Some(value) = loaded {
            self.copy_in(
                value,
                operand,
                Binding::Pinned(location),
                Hint::register(operand.part, location.reg()),
            );
        }
        if let Some(value) = operand.value().filter(|_| operand.writes()) {
            // A zeroing def is copied out with the zeros that it made.
            let (mut written, mut from) = (*operand, location);
            if let Some(whole) = location
                .reg()
                .filter(|_| operand.rest == Rest::Zeroing)
                .and_then(|reg| mention.zeroed_whole(self.problem, reg))
            {
                (written.part, written.rest, from) = (None, Rest::Preserving, Location::Reg(whole));
            }
            let replaces = self.write(value, mention, step.exit(), operand.rest);
            let span =
                (if replaces { step.exit() } else { step.early() }, step.entry().next_step());
            self.demand(
                value,
                self.soft(value, &written, span, Hint::register(written.part, from.reg())),
            );
            let to = Binding::Value { value, part: written.part, at: step.exit() };
            self.problem.copies.push(Copy {
                at: step.exit(),
                to,
                from: Binding::Pinned(from),
                zeroes: false,
            });
        }
    }

    /// A copy is always deleted, and becomes moves between wherever its values are.
    fn copy(&mut self, mentions: &[Mention]) {
        let step = self.step;
        let bind = |operand: &Operand, at| match operand.var {
            Var::Value(value) => Binding::Value { value, part: operand.part, at },
            Var::Physical(reg) => Binding::Pinned(Location::Reg(reg)),
        };
        for pair in mentions.chunks(2) {
            let (def, source) = (pair[0].operand, pair[1].operand);
            let (to, from) = (bind(def, step.late()), bind(source, step.early()));
            let hint = |mine, other| match other {
                Binding::Value { value, part, at } => Hint::Value { value, at, mine, theirs: part },
                Binding::Pinned(location) => Hint::register(mine, location.reg()),
            };
            if let Some(value) = source.value().filter(|_| !source.undef) {
                self.read(value, source.part, step.early());
                self.demand(
                    value,
                    self.soft(value, source, (step.early(), step.late()), hint(source.part, to)),
                );
                def.value().inspect(|&other| {
                    self.affinity((value, source.part), (other, def.part), self.frequency)
                });
            }
            let zeroes = match def.var {
                Var::Value(value) => {
                    let replaces = self.write(value, &pair[0], step.late(), def.rest);
                    let span = (
                        if replaces { step.late() } else { step.early() },
                        step.entry().next_step(),
                    );
                    let needs_register = def.rest == Rest::Zeroing;
                    self.demand(
                        value,
                        Use { needs_register, ..self.soft(value, def, span, hint(def.part, from)) },
                    );
                    needs_register
                }
                Var::Physical(reg) => {
                    self.problem.blockers.events.push((step.late(), Cause::Pinned(reg, None)));
                    let register = &self.problem.machine[reg];
                    (register.footprint - register.units).intersects(&self.problem.physical.named)
                }
            };
            if zeroes || !source.undef {
                self.problem.copies.push(Copy {
                    at: step.late(),
                    to,
                    from: if source.undef { to } else { from },
                    zeroes,
                });
            }
            self.problem.bindings.extend([Binding::Pinned(Location::None); 2]);
        }
    }

    /// Whether each use of the step that needs a register has one to take: if `cautious`, whatever
    /// the others take.
    fn has_room(&mut self, first_event: usize, cautious: bool) -> bool {
        let problem = &mut *self.problem;
        let needy =
            || self.out.uses[self.first_use..].iter().filter(|(_, found)| found.needs_register);
        needy().all(|(value, found)| {
            let (class, mut open) = (problem.classes[*value], found.allowed);
            for index in first_event..problem.blockers.events.len() {
                let (at, cause) = problem.blockers.events[index];
                if (found.from..found.to).contains(&at) {
                    open &=
                        !problem.blockers.mask(problem.machine, &problem.registers, class, cause);
                }
            }
            let rivals = needy().filter(|(other, rival)| {
                cautious && other != value && rival.from < found.to && found.from < rival.to
            });
            open.count_ones()
                > rivals.map(|(other, _)| problem.table(class).worst[problem.classes[*other]]).sum()
        })
    }

    fn edges(&mut self, block: BlockId) {
        let (function, span) = (self.problem.function, self.problem.layout.blocks[block].clone());
        let exit = span.end.previous();
        for &param in &function.blocks[block].params {
            let lanes = self.problem.table(self.problem.classes[param]).all_lanes;
            self.out.accesses.push((param, Access { at: span.start, needs: 0, kills: lanes }));
            self.out.writes.push((
                param,
                Write { at: span.start, lanes, replaces: true, inst: None, is_remat: false },
            ));
        }
        for edge in &function.blocks[block].succs {
            let (entry, weight) = (
                self.problem.layout.blocks[edge.target].start,
                self.problem.layout.edge_frequency(block, edge.target),
            );
            for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
                self.read(arg, None, exit);
                // Between tuples of different layouts, no lane can be moved without the others.
                let lanes = |value: Value| &self.problem.table(self.problem.classes[value]).lanes;
                if lanes(arg) != lanes(param) {
                    self.read(param, None, entry);
                }
                self.affinity((arg, None), (param, None), weight);
                for (value, from, other, at) in
                    [(arg, exit.step().entry(), param, entry), (param, entry, arg, exit)]
                {
                    let hint = Hint::Value { value: other, at, mine: None, theirs: None };
                    self.out.uses.push((
                        value,
                        Use {
                            from,
                            to: from + 1,
                            allowed: Mask::MAX,
                            needs_register: false,
                            weight: weight / 2.0,
                            hint,
                        },
                    ));
                }
            }
        }
    }
}
