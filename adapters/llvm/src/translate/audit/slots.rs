//! Checks that each spill slot has the size and the alignment that its accesses need, and that the
//! frame can give it those.
//!
//! What the frame can give follows from the function from before the pass. A flaw that this had
//! already is not held against the pass.

use super::change::SlotFlaw;
use super::{Audit, Change, Weight};
use crate::mir::{Object, Span};
use crate::targets::frames::Frames;
use crate::translate::objections::Objections;
use crate::translate::place::Place;
use crate::translate::step::{Body, Step};

/// No register needs a larger slot, and a much larger one can overflow the stack.
const LARGEST_SLOT: u64 = 4096;

/// A flaw of one slot.
struct Finding<'a> {
    slot: &'a Object,
    flaw: SlotFlaw,
    weight: Weight,
    /// The access that shows it, if it takes one.
    access: Option<Span>,
}

/// What the frame of one function can give.
struct Room {
    frames: &'static Frames,
    /// The alignment that it has without being realigned.
    stack_alignment: u64,
    can_realign: bool,
    /// Whether the function has values of scalable size.
    is_scalable: bool,
}

pub fn audit(audit: &Audit, objections: &mut Objections) {
    let room = Room::of(audit);
    let mut known: Vec<SlotFlaw> =
        room.findings(audit.before).into_iter().map(|finding| finding.flaw).collect();
    for Finding { slot, flaw, weight, access } in room.findings(audit.after) {
        if let Some(same) = known.iter().position(|old| *old == flaw) {
            known.swap_remove(same);
            continue;
        }
        let change = Change::Slot { slot: format!("%stack.{}", slot.id), flaw };
        let span = access.or_else(|| audit.new_head.entry("stack", slot.id));
        weight.raise(objections, change, None, span);
    }
    frame_alignment(audit, &room, objections);
}

/// The frame's alignment may only rise, and only as far as its objects ask.
fn frame_alignment(audit: &Audit, room: &Room, objections: &mut Objections) {
    let frame = &audit.after.function.frame;
    let before = audit.before.function.frame.info.max_alignment.max(1);
    let after = frame.info.max_alignment.max(1);
    // llc counts the fixed objects too, once it reads them back.
    let objects = frame.stack.iter().chain(&frame.fixed_stack);
    let asked = objects.map(Object::alignment).fold(before, u64::max);
    let field = || Change::Field { key: "frameInfo".into(), field: "maxAlignment".into() };
    let (weight, change) = if after < before {
        (Weight::Violation, Change::LowerAlignment { before, after })
    } else if after <= asked {
        return;
    } else if room.can_give(after) {
        (Weight::Doubt, field())
    } else {
        (Weight::Violation, Change::HigherAlignment(after))
    };
    let span = |head: &crate::mir::Head| head.field("frameInfo", "maxAlignment");
    weight.raise(objections, change, span(audit.old_head), span(audit.new_head));
}

impl Room {
    fn of(audit: &Audit) -> Self {
        let Audit { before, surroundings, .. } = audit;
        let tables = before.tables;
        let frames = tables.target.frames();
        let frame = &before.function.frame;
        // A probe that fails is a doubt already, and must not become a violation.
        let is_reserved = |name: &str| {
            surroundings.probe_failed
                || tables.register(name).is_some_and(|reg| surroundings.is_reserved(reg))
        };
        let has_base = !frame.is_dynamic() || frames.base_pointer.is_none_or(is_reserved);
        let mut classes = before.cells.all.iter().filter_map(|cell| cell.class);
        let is_scalable = frame.stack.iter().any(Object::is_scalable)
            || classes.any(|class| {
                let name = tables.classes[class].name;
                frames.scalable_classes.iter().any(|start| name.starts_with(start))
            });
        Self {
            frames,
            stack_alignment: surroundings.stack_alignment.unwrap_or(frames.stack_alignment),
            can_realign: !surroundings.forbids_realignment
                && is_reserved(frames.frame_pointer)
                && has_base,
            is_scalable,
        }
    }

    fn can_give(&self, alignment: u64) -> bool {
        alignment <= self.stack_alignment || self.can_realign
    }

    /// The alignment that a slot is sure to have when the function runs.
    fn alignment_of(&self, slot: &Object) -> u64 {
        let is_given = self.can_give(slot.alignment()) && !slot.is_scalable();
        if is_given { slot.alignment() } else { slot.alignment().min(self.stack_alignment) }
    }

    fn findings<'a>(&self, body: &Body<'a>) -> Vec<Finding<'a>> {
        let frame = &body.function.frame;
        let mut findings = Vec::new();
        for slot in frame.spill_slots() {
            if let Some((flaw, weight)) = self.flaw_of_slot(slot, frame.info.max_alignment) {
                findings.push(Finding { slot, flaw, weight, access: None });
            }
        }
        let mut check = |place: &Place, span: &Span| {
            if let Some(slot) = place.cell().and_then(|cell| body.cells.object(cell))
                && let Some(flaw) = self.flaw_of_access(slot, place)
            {
                let access = Some(span.clone());
                findings.push(Finding { slot, flaw, weight: Weight::Violation, access });
            }
        };
        for step in body.blocks.iter().flatten() {
            match step {
                Step::Moves(all) => {
                    for place in all.moves.iter().flat_map(|one| one.from.iter().chain([&one.to])) {
                        check(place, &all.op.span);
                    }
                }
                Step::Op(op) => {
                    for access in op.accesses() {
                        check(&access.place, &access.span);
                    }
                }
            }
        }
        findings
    }

    fn flaw_of_slot(&self, slot: &Object, max_alignment: u64) -> Option<(SlotFlaw, Weight)> {
        let stack = slot.stack_id();
        let is_scalable_stack = self.is_scalable && self.frames.scalable_stacks.contains(&stack);
        if stack != "default" && !is_scalable_stack {
            return Some((SlotFlaw::Stack(stack.into()), Weight::Violation));
        }

        // An allocator may ask in vain for what its register prefers, if the back end then goes
        // without. Its accesses must not count on it.
        let alignment = slot.alignment();
        let is_forgone = self.frames.may_forgo_realignment && alignment <= slot.size;
        if !alignment.is_power_of_two() || (self.alignment_of(slot) < alignment && !is_forgone) {
            return Some((SlotFlaw::Overaligned(alignment), Weight::Violation));
        }
        if alignment > max_alignment.max(1) {
            return Some((SlotFlaw::AboveFrame(alignment), Weight::Violation));
        }

        let fields = [
            ("local-offset", slot.local_offset.is_some(), Weight::Violation),
            ("callee-saved-register", !slot.callee_saved_register.is_empty(), Weight::Violation),
            ("callee-saved-restored", !slot.is_restored(), Weight::Doubt),
            ("offset", slot.offset != 0, Weight::Doubt),
            ("size", slot.size > LARGEST_SLOT, Weight::Doubt),
            ("alignment", alignment > LARGEST_SLOT, Weight::Doubt),
            ("name", !slot.name.is_empty(), Weight::Doubt),
            ("isImmutable", slot.immutable, Weight::Doubt),
            ("isAliased", slot.aliased, Weight::Doubt),
        ];
        if let Some(&(field, _, weight)) = fields.iter().find(|(_, is_odd, _)| *is_odd) {
            return Some((SlotFlaw::Field(field.into()), weight));
        }
        let (unknown, _) = slot.unknown().next()?;
        Some((SlotFlaw::Field(unknown.clone()), Weight::Doubt))
    }

    fn flaw_of_access(&self, slot: &Object, place: &Place) -> Option<SlotFlaw> {
        if place.scalable && !slot.is_scalable() {
            return Some(SlotFlaw::NotScalable);
        }
        let offset = u64::from(place.bytes.start);
        let end = offset + u64::from(place.width().max(place.reach));
        // A place of scalable length is twice its least length, and a slot's size is its least.
        let needs = if place.scalable { end.div_ceil(2) } else { end };
        if needs > slot.size {
            return Some(SlotFlaw::TooSmall { size: slot.size, needs });
        }
        let needs = u64::from(place.alignment.max(1));
        let has = self.alignment_of(slot);
        if has < needs {
            return Some(SlotFlaw::Misaligned { has, needs });
        }
        (offset % needs != 0).then_some(SlotFlaw::OddOffset { offset, needs })
    }
}

#[cfg(test)]
mod tests {
    use super::super::trial::{TARGETS, Trial, Verdict};
    use super::*;
    use crate::mir::Frame;
    use crate::translate::place::{CellId, Storage};

    const HEAD: &str = "frameInfo: { maxAlignment: 8 }\n";
    const SLOT: &str = "stack:\n  - { id: 0, type: spill-slot, size: 8, alignment: 8 }\nbody:";

    /// For each target, a spill of eight bytes.
    const SPILLS: [&str; 3] = [
        "MOV64mr %stack.0, 1, $noreg, 0, $noreg, $rax",
        "STRXui $x0, %stack.0, 0",
        "S2_storerd_io %stack.0, 0, $d0",
    ];

    fn flawed(flaw: SlotFlaw) -> Change {
        Change::Slot { slot: "%stack.0".into(), flaw }
    }

    #[test]
    fn a_new_slot_is_plain_and_large_enough() {
        let wrong = |flaw| Verdict::Wrong(flawed(flaw));
        let field = |name: &str| SlotFlaw::Field(name.into());
        for (from, to, expected) in [
            ("size: 8", "size: 16", Verdict::Clear),
            ("size: 8", "size: 0", wrong(SlotFlaw::TooSmall { size: 0, needs: 8 })),
            ("size: 8", "size: 7", wrong(SlotFlaw::TooSmall { size: 7, needs: 8 })),
            ("size: 8", "size: 99999", Verdict::Doubt(flawed(field("size")))),
            ("id: 0", "id: 0, local-offset: 0", wrong(field("local-offset"))),
            ("id: 0", "id: 0, offset: 8", Verdict::Doubt(flawed(field("offset")))),
            ("id: 0", "id: 0, later: 8", Verdict::Doubt(flawed(field("later")))),
            ("id: 0", "id: 0, stack-id: noalloc", wrong(SlotFlaw::Stack("noalloc".into()))),
            (
                "id: 0",
                "id: 0, stack-id: scalable-vector",
                wrong(SlotFlaw::Stack("scalable-vector".into())),
            ),
            ("alignment: 8", "alignment: 64", wrong(SlotFlaw::Overaligned(64))),
        ] {
            for (target, spill) in TARGETS.into_iter().zip(SPILLS) {
                let spill = format!("bb.0:\n    {spill}");
                let edits = [("body:", SLOT), ("bb.0:", &spill), (from, to)];
                assert_eq!(Trial::new(target, HEAD, "").edited(&edits), expected, "{target} {to}");
            }
        }
    }

    #[test]
    fn a_flaw_from_before_the_pass_is_not_its_fault_unless_it_spreads() {
        let head = format!("{HEAD}stack:\n  - {{ id: 0, type: spill-slot, size: 4 }}\n");
        for (target, spill) in TARGETS.into_iter().zip(SPILLS) {
            let trial = Trial::new(target, &head, spill);
            assert_eq!(trial.edited(&[]), Verdict::Clear);
            let twice = format!("{spill}\n    {spill}");
            let flaw = SlotFlaw::TooSmall { size: 4, needs: 8 };
            assert_eq!(trial.edited(&[(spill, &twice)]), Verdict::Wrong(flawed(flaw)));
        }
    }

    #[test]
    fn a_frame_is_realigned_only_with_the_registers_that_this_takes() {
        let raised = [
            ("stack:\n", "stack:\n  - { id: 0, type: spill-slot, size: 8, alignment: 64 }\n"),
            ("maxAlignment: 8", "maxAlignment: 64"),
        ];
        let refused = || Verdict::Wrong(flawed(SlotFlaw::Overaligned(64)));
        let fixed = format!("{HEAD}stack:\n  - {{ id: 1, size: 4 }}\n");
        let dynamic = fixed.replace("size: 4", "type: variable-sized");
        for target in TARGETS {
            let frames = crate::targets::named(target).unwrap().frames();
            let with_frame_pointer =
                |head| Trial::new(target, head, "").reserving(&[frames.frame_pointer]);
            assert_eq!(Trial::new(target, &fixed, "").edited(&raised), refused());
            assert_eq!(with_frame_pointer(&fixed).edited(&raised), Verdict::Clear);
            let above = Verdict::Wrong(flawed(SlotFlaw::AboveFrame(64)));
            assert_eq!(with_frame_pointer(&fixed).edited(&raised[..1]), above);

            let mut forbidden = with_frame_pointer(&fixed);
            forbidden.surroundings.forbids_realignment = true;
            assert_eq!(forbidden.edited(&raised), refused());
            if let Some(base) = frames.base_pointer {
                assert_eq!(with_frame_pointer(&dynamic).edited(&raised), refused());
                let both = with_frame_pointer(&dynamic).reserving(&[frames.frame_pointer, base]);
                assert_eq!(both.edited(&raised), Verdict::Clear);
            }

            let bare = Trial::new(target, &fixed, "");
            assert_eq!(bare.edited(&raised[1..]), Verdict::Wrong(Change::HigherAlignment(64)));
            let lower = Verdict::Wrong(Change::LowerAlignment { before: 8, after: 4 });
            assert_eq!(bare.edited(&[("maxAlignment: 8", "maxAlignment: 4")]), lower);
        }
    }

    #[test]
    fn an_access_gets_the_alignment_the_reach_and_the_scale_that_it_demands() {
        use SlotFlaw::{Misaligned, NotScalable, OddOffset, TooSmall};
        let frames = crate::targets::ALL[0].frames();
        let room = Room { frames, stack_alignment: 16, can_realign: false, is_scalable: true };
        let plain = |bytes| Place::new(Storage::Cell(CellId::new(0)), bytes);
        let aligned = |bytes, alignment| Place { alignment, ..plain(bytes) };
        let scalable = Place { scalable: true, ..plain(0..32) };
        for (slot, place, expected) in [
            ("size: 32, alignment: 16", aligned(16..32, 16), None),
            ("size: 16, alignment: 8", aligned(0..16, 16), Some(Misaligned { has: 8, needs: 16 })),
            (
                "size: 32, alignment: 32",
                aligned(0..32, 32),
                Some(Misaligned { has: 16, needs: 32 }),
            ),
            (
                "size: 32, alignment: 16",
                aligned(8..24, 16),
                Some(OddOffset { offset: 8, needs: 16 }),
            ),
            ("size: 1024", Place { reach: 1024, ..plain(0..256) }, None),
            (
                "size: 512",
                Place { reach: 1024, ..plain(0..256) },
                Some(TooSmall { size: 512, needs: 1024 }),
            ),
            ("size: 16, stack-id: scalable-vector", scalable.clone(), None),
            ("size: 32", scalable, Some(NotScalable)),
            (
                "size: 16, stack-id: scalable-vector",
                plain(16..32),
                Some(TooSmall { size: 16, needs: 32 }),
            ),
        ] {
            let frame = Frame::parse(&format!("stack:\n  - {{ {slot} }}\n")).unwrap();
            assert_eq!(room.flaw_of_access(&frame.stack[0], &place), expected, "{slot}");
        }
    }
}
