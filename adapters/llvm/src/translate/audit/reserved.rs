//! Checks that a pass leaves the reserved registers alone.
//!
//! Code that no operand shows reads them: a later pass's, a callee's, or a signal handler's. So the
//! function from after must write each where the one from before does: in the same block, as often,
//! and at the same point among the ops that have effects.
//!
//! A coalescer may join a virtual register with a reserved one that it is copied from or to. A
//! write then moves up to the def of its source, and one that only puts back what the register
//! still holds goes away.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::writes::{self, Write};
use super::{Audit, Change, Weight};
use crate::mir::Span;
use crate::survey::Surroundings;
use crate::tables::RegisterId;
use crate::translate::objections::Objections;
use crate::translate::place::{CellId, Place};
use crate::translate::step::{Body, Move, OpKind, Step};

/// A point in a block, by the ops with effects: those have the odd numbers, and all that lies
/// between two of them has the even one.
type Point = usize;

/// A step that writes a reserved register.
struct Event {
    reg: RegisterId,
    step: usize,
    point: Point,
    /// The virtual register that it copies, if it does.
    source: Option<CellId>,
    span: Span,
}

/// One function, and which registers are reserved in it.
#[derive(Clone, Copy)]
struct Scan<'s, 'a> {
    body: &'s Body<'a>,
    surroundings: &'s Surroundings<'s>,
}

/// How a step defines a cell.
enum Def<'s> {
    Move(&'s Move),
    Op,
}

pub fn audit(audit: &Audit, objections: &mut Objections) {
    let before = Scan { body: audit.before, surroundings: audit.surroundings };
    let after = Scan { body: audit.after, ..before };
    for block in 0..before.body.blocks.len() {
        let old = before.events(block);
        let new = after.events(block);
        let registers: BTreeSet<RegisterId> = old.iter().chain(&new).map(|it| it.reg).collect();
        for reg in registers {
            let old: Vec<&Event> = old.iter().filter(|event| event.reg == reg).collect();
            let new: Vec<&Event> = new.iter().filter(|event| event.reg == reg).collect();
            compare(before, after, block, &old, &new, objections);
        }
    }
    new_operands(before, after, objections);
}

/// Matches the writes of one register in one block, in their order.
fn compare(
    before: Scan,
    after: Scan,
    block: usize,
    old: &[&Event],
    new: &[&Event],
    objections: &mut Objections,
) {
    // How many of the new writes the old ones so far can account for.
    let mut counts = BTreeSet::from([0]);
    let mut unmatched = None;
    for event in old {
        let allowed = before.earliest_point(block, event)..=event.point;
        let fits = |count: &usize| new.get(*count).is_some_and(|it| allowed.contains(&it.point));
        let mut next: BTreeSet<usize> =
            counts.iter().copied().filter(fits).map(|n| n + 1).collect();
        if before.changes_nothing(block, event) {
            next.extend(&counts);
        }
        if next.is_empty() {
            unmatched = Some(event);
            break;
        }
        counts = next;
    }
    let extra = counts.last().and_then(|&count| new.get(count));
    let name = |event: &Event| before.body.tables.registers[event.reg].name;
    let change = match (unmatched, extra) {
        (None, None) => return,
        (Some(old), Some(new)) if new.point > old.point => Change::DroppedReservedWrite(name(old)),
        (_, Some(new)) => Change::ReservedWrite(name(new)),
        (Some(old), None) => Change::DroppedReservedWrite(name(old)),
    };
    // Points can't be compared if ops with effects have come or gone, which is a matter of its own.
    let is_sure = old.is_empty() || before.effects(block) == after.effects(block);
    let weight = if is_sure { Weight::Violation } else { Weight::Doubt };
    let new_span = extra.filter(|_| matches!(change, Change::ReservedWrite(_)));
    let [old_span, new_span] = [unmatched, new_span].map(|event| event.map(|it| it.span.clone()));
    weight.raise(objections, change, old_span, new_span);
}

/// An operand whose bits do not matter needs no write, and still must not be put in a register that
/// the processor may lack.
fn new_operands(before: Scan, after: Scan, objections: &mut Objections) {
    let tables = before.body.tables;
    let mut named = FxHashSet::default();
    for register in before.body.function.insts().flat_map(|inst| inst.registers()) {
        if let Some(reg) = tables.register(register.bare_name()).filter(|_| !register.is_virtual())
        {
            named.extend(before.surroundings.reserved_in(reg));
        }
    }
    for operand in after.body.function.insts().flat_map(|inst| &inst.operands) {
        let Some(register) = operand.register.filter(|it| !it.implicit && !it.is_virtual()) else {
            continue;
        };
        let Some(reg) = tables.register(register.bare_name()) else { continue };
        for root in after.surroundings.reserved_in(reg) {
            if !named.contains(&root) && !tables.is_constant(reg) {
                let change = Change::ReservedOperand(tables.registers[root].name);
                objections.violate(change, None, Some(operand.span.clone()));
            }
        }
    }
}

impl Scan<'_, '_> {
    fn events(&self, block: usize) -> Vec<Event> {
        let mut events: Vec<Event> = Vec::new();
        let mut effects = 0;
        for (index, step) in self.body.blocks[block].iter().enumerate() {
            let point = 2 * effects + usize::from(has_effect(step));
            effects += usize::from(has_effect(step));
            let first_of_step = events.len();
            for write in writes::of(self.body.tables, step) {
                let Some(written) = write.place.register() else { continue };
                for reg in self.surroundings.reserved_in(written) {
                    if events[first_of_step..].iter().all(|event| event.reg != reg) {
                        let source = self.source(&write);
                        let span = write.span.clone();
                        events.push(Event { reg, step: index, point, source, span });
                    }
                }
            }
        }
        events
    }

    fn effects(&self, block: usize) -> usize {
        self.body.blocks[block].iter().filter(|step| has_effect(step)).count()
    }

    /// The virtual register that a write copies.
    fn source(&self, write: &Write) -> Option<CellId> {
        self.virtual_register(write.by?.from.as_ref()?)
    }

    fn virtual_register(&self, place: &Place) -> Option<CellId> {
        place.cell().filter(|&cell| !self.body.cells[cell].is_spill_slot())
    }

    /// How far up a write may move: to the def of its source in the same block, through copies.
    fn earliest_point(&self, block: usize, event: &Event) -> Point {
        let mut earliest = event.point;
        let mut source = event.source;
        let mut effects = event.point / 2;
        for step in self.body.blocks[block][..event.step].iter().rev() {
            let Some(cell) = source else { break };
            effects -= usize::from(has_effect(step));
            let Some(def) = def_of(step, cell) else { continue };
            earliest = 2 * effects + usize::from(has_effect(step));
            source = match def {
                Def::Move(one) => one.from.as_ref().and_then(|from| self.virtual_register(from)),
                Def::Op => None,
            };
        }
        earliest
    }

    /// Whether a write copies, on every path to it, either nothing in particular or what its
    /// register has held ever since that was read.
    fn changes_nothing(&self, block: usize, event: &Event) -> bool {
        let Some(source) = event.source else { return false };
        let mut seen = FxHashSet::default();
        let mut pending = vec![(block, event.step, source)];
        'paths: while let Some((block, end, mut cell)) = pending.pop() {
            for step in self.body.blocks[block][..end].iter().rev() {
                if self.spoils(step, event.reg, cell) {
                    return false;
                }
                let from = match def_of(step, cell) {
                    None => continue,
                    Some(Def::Op) => return false,
                    Some(Def::Move(Move { from: None, .. })) => continue 'paths,
                    Some(Def::Move(Move { from: Some(from), .. })) => from,
                };
                match self.virtual_register(from) {
                    Some(copied) => cell = copied,
                    None if self.touches(from, event.reg) => continue 'paths,
                    None => return false,
                }
            }
            // No step defines it, so a `PHI` does, or nothing.
            if block == 0 {
                return false;
            }
            for (pred, other) in self.body.function.blocks.iter().enumerate() {
                if other.succs.contains(&block) && seen.insert((pred, cell)) {
                    pending.push((pred, self.body.blocks[pred].len(), cell));
                }
            }
        }
        true
    }

    /// Whether a step may leave something else in a reserved register than `cell` holds.
    fn spoils(&self, step: &Step, reg: RegisterId, cell: CellId) -> bool {
        let tables = self.body.tables;
        if let Some(mask) = step.op().and_then(|op| op.mask) {
            let is_kept = match tables.masks.get(mask) {
                Some(preserved) => preserved.contains(&reg),
                None => mask.split(['$', ',', ')']).any(|name| name == tables.registers[reg].name),
            };
            if !is_kept {
                return true;
            }
        }
        let writes = writes::of(tables, step);
        writes.iter().any(|it| self.touches(it.place, reg) && self.source(it) != Some(cell))
    }

    fn touches(&self, place: &Place, reserved: RegisterId) -> bool {
        place.register().is_some_and(|reg| self.surroundings.reserved_in(reg).contains(&reserved))
    }
}

fn has_effect(step: &Step) -> bool {
    step.op().is_some_and(|op| op.kind == OpKind::Effect)
}

fn def_of<'s>(step: &'s Step, cell: CellId) -> Option<Def<'s>> {
    match step {
        Step::Moves(all) => all.moves.iter().find(|one| one.to.cell() == Some(cell)).map(Def::Move),
        Step::Op(op) => op.defs().any(|def| def.place.cell() == Some(cell)).then_some(Def::Op),
    }
}

#[cfg(test)]
mod tests {
    use super::super::trial::{TARGETS, Trial, Verdict};
    use super::*;

    /// For each target, the words that stand for `CLASS`, `FP`, `FREE` and `EFFECT`.
    const WORDS: [[&str; 4]; 3] = [
        ["gr64", "rbp", "rax", "MFENCE"],
        ["gpr64", "fp", "x0", "DMB 11"],
        ["intregs", "r30", "r0", "Y2_barrier"],
    ];

    /// Checks a pass on every target. `;` parts the lines.
    fn expect(before: &str, after: &str, expected: Option<fn(&'static str) -> Change>) {
        for (target, [class, frame_pointer, free, effect]) in TARGETS.into_iter().zip(WORDS) {
            let spelt = |lines: &str| {
                let lines = lines.replace("; ", "\n").replace("CLASS", class);
                lines.replace("FP", frame_pointer).replace("FREE", free).replace("EFFECT", effect)
            };
            let trial = Trial::new(target, "", &spelt(before)).reserving(&[frame_pointer]);
            let expected = expected.map_or(Verdict::Clear, |it| Verdict::Wrong(it(frame_pointer)));
            assert_eq!(trial.rewritten(&spelt(after)), expected, "{target}: {after}");
        }
    }

    #[test]
    fn a_write_may_not_be_added_dropped_or_moved() {
        let write = "$FP = COPY $FREE; EFFECT";
        expect(write, write, None);
        expect("EFFECT", write, Some(Change::ReservedWrite));
        expect(write, &format!("{write}; $FP = COPY $FREE"), Some(Change::ReservedWrite));
        expect(write, "EFFECT", Some(Change::DroppedReservedWrite));
        expect(write, "EFFECT; $FP = COPY $FREE", Some(Change::DroppedReservedWrite));
        expect("EFFECT; $FP = COPY $FREE", write, Some(Change::ReservedWrite));
        expect(&format!("{write}; bb.1:"), "EFFECT; bb.1:; $FP = COPY $FREE", {
            Some(Change::DroppedReservedWrite)
        });
    }

    #[test]
    fn a_virtual_register_is_not_given_one() {
        let before = "%0:CLASS = COPY $FREE; EFFECT; $FREE = COPY %0";
        expect(before, "$FP = COPY $FREE; EFFECT; $FREE = COPY $FP", Some(Change::ReservedWrite));
        expect("%0:CLASS = IMPLICIT_DEF", "$FP = IMPLICIT_DEF", Some(Change::ReservedOperand));
    }

    #[test]
    fn a_coalescer_may_join_a_copy_with_one() {
        expect("%0:CLASS = COPY $FP; EFFECT; $FREE = COPY %0", "EFFECT; $FREE = COPY $FP", None);
        let single_def = "EFFECT; %0:CLASS = COPY $FREE; %1:CLASS = COPY %0; EFFECT; $FP = COPY %1";
        expect(single_def, "EFFECT; $FP = COPY $FREE; EFFECT", None);
        expect(single_def, "$FP = COPY $FREE; EFFECT; EFFECT", Some(Change::ReservedWrite));

        let restore = "%0:CLASS = COPY $FP; successors: %bb.1; bb.1:; EFFECT; $FP = COPY %0";
        expect(restore, "successors: %bb.1; bb.1:; EFFECT", None);
        let needed = "%0:CLASS = COPY $FP; $FP = COPY $FREE; EFFECT; $FP = COPY %0";
        expect(needed, "$FP = COPY $FREE; EFFECT", Some(Change::DroppedReservedWrite));
    }

    #[test]
    fn a_part_or_a_tuple_counts_and_the_zero_register_does_not() {
        for (target, reserved, line) in [
            ("x86-64", "rbp", "$bpl = COPY $al"),
            ("x86-64", "zmm16", "$xmm16 = COPY $xmm0"),
            ("aarch64", "x18", "$x18_x19 = COPY $x0_x1"),
            ("hexagon", "r29", "$d14 = COPY $d0"),
            ("hexagon", "wr1", "$wr1 = COPY $w0"),
        ] {
            let verdict = Trial::new(target, "", "").reserving(&[reserved]).rewritten(line);
            assert_eq!(verdict, Verdict::Wrong(Change::ReservedWrite(reserved)));
        }
        let trial = Trial::new("aarch64", "", "").reserving(&["xzr"]);
        assert_eq!(trial.rewritten("$wzr = SUBSWrr $w0, $w1, implicit-def $nzcv"), Verdict::Clear);
    }

    #[test]
    fn a_probe_that_fails_is_a_doubt() {
        let mut trial = Trial::new(TARGETS[0], "", "");
        trial.surroundings.probe_failed = true;
        assert_eq!(trial.edited(&[]), Verdict::Doubt(Change::UnknownReserved));
    }
}
