//! Checks that the stack objects that are not the pass's own are as they were.
//!
//! llc numbers objects anew each time that it reads them. It keeps the variables in their order, so
//! those are matched by place. It reverses the fixed ones, so those are matched by what they are.

use super::{Audit, Change, Weight};
use crate::mir::Object;
use crate::translate::objections::Objections;

/// One of a head's two lists of objects.
#[derive(Clone, Copy)]
struct List {
    key: &'static str,
    /// What comes before an object's id in an operand.
    prefix: &'static str,
}

const STACK: List = List { key: "stack", prefix: "%stack." };
const FIXED: List = List { key: "fixedStack", prefix: "%fixed-stack." };

pub fn audit(audit: &Audit, objections: &mut Objections) {
    let old = &audit.before.function.frame;
    let new = &audit.after.function.frame;
    for (list, objects) in [(STACK, &new.stack), (FIXED, &new.fixed_stack)] {
        let mut ids: Vec<u32> = objects.iter().map(|object| object.id).collect();
        ids.sort_unstable();
        if let Some(twice) = ids.windows(2).find(|pair| pair[0] == pair[1]) {
            let change = Change::Duplicate(format!("{}{}", list.prefix, twice[0]));
            objections.violate(change, None, audit.new_head.entry(list.key, twice[0]));
        }
    }

    compare(audit, STACK, old.variables().collect(), new.variables().collect(), objections);

    let mut added: Vec<&Object> = new.fixed_stack.iter().collect();
    let mut dropped = Vec::new();
    for object in &old.fixed_stack {
        match added.iter().position(|other| difference(object, other).is_none()) {
            Some(same) => _ = added.swap_remove(same),
            None => dropped.push(object),
        }
    }
    compare(audit, FIXED, dropped, added, objections);
}

/// Compares two lists that should have the same objects in the same order.
fn compare(
    audit: &Audit,
    list: List,
    old: Vec<&Object>,
    new: Vec<&Object>,
    objections: &mut Objections,
) {
    let name = |object: &Object| format!("{}{}", list.prefix, object.id);
    let before = |object: &Object| audit.old_head.entry(list.key, object.id);
    let after = |object: &Object| audit.new_head.entry(list.key, object.id);
    if new.len() < old.len() {
        let kept = old.iter().zip(&new).take_while(|(a, b)| difference(a, b).is_none()).count();
        objections.violate(Change::DroppedObject(name(old[kept])), before(old[kept]), None);
    }
    for (old, new) in old.iter().zip(&new) {
        if let Some((field, weight)) = difference(old, new) {
            let change = Change::Object { object: name(old), field: field.into() };
            weight.raise(objections, change, before(old), after(new));
        }
    }
    for added in new.iter().skip(old.len()) {
        // One of a known size that lies wherever there is room may serve as a spill slot does.
        let is_plain =
            list.key == STACK.key && added.kind() == "default" && added.local_offset.is_none();
        let weight = if is_plain { Weight::Doubt } else { Weight::Violation };
        weight.raise(objections, Change::AddedObject(name(added)), None, after(added));
    }
}

/// The field in which two objects differ that weighs most.
fn difference<'a>(old: &'a Object, new: &'a Object) -> Option<(&'a str, Weight)> {
    // An object with a place of its own can't grow without running into the next.
    let has_place = old.local_offset.is_some() || old.offset != 0;
    let binding = [
        ("type", old.kind() != new.kind()),
        ("size", new.size < old.size || (has_place && new.size > old.size)),
        ("alignment", new.alignment() < old.alignment()),
        ("offset", old.offset != new.offset),
        ("local-offset", old.local_offset != new.local_offset),
        ("stack-id", old.stack_id() != new.stack_id()),
        ("isImmutable", old.immutable != new.immutable),
        ("isAliased", old.aliased != new.aliased),
        ("callee-saved-register", old.callee_saved_register != new.callee_saved_register),
        ("callee-saved-restored", old.is_restored() != new.is_restored()),
    ];
    let harmless_maybe = [
        ("size", old.size != new.size),
        ("alignment", old.alignment() != new.alignment()),
        ("name", old.name != new.name),
    ];
    for (fields, weight) in [(&binding[..], Weight::Violation), (&harmless_maybe, Weight::Doubt)] {
        if let Some(&(field, _)) = fields.iter().find(|(_, differs)| *differs) {
            return Some((field, weight));
        }
    }
    let has = |object: &Object, field| object.unknown().any(|own| own == field);
    let mut unknown = old.unknown().chain(new.unknown());
    let (field, _) = unknown.find(|&field| !has(old, field) || !has(new, field))?;
    Some((field, Weight::Doubt))
}

#[cfg(test)]
mod tests {
    use super::super::trial::{TARGETS, Trial, Verdict};
    use super::*;

    const FIRST_ARGUMENT: &str = "  - { id: 0, offset: 0, size: 4, isImmutable: true }\n";
    const SECOND_ARGUMENT: &str = "  - { id: 1, offset: 8, size: 4, isAliased: true }\n";

    fn head() -> String {
        format!(
            "frameInfo: {{ maxAlignment: 8 }}
fixedStack:\n{FIRST_ARGUMENT}{SECOND_ARGUMENT}stack:
  - {{ id: 0, name: a, type: default, size: 64, alignment: 8, local-offset: -64 }}
  - {{ id: 2, type: spill-slot, size: 16, alignment: 4 }}
  - {{ id: 3, name: b, size: 32, stack-id: default, debug-info-variable: '!1' }}
"
        )
    }

    fn changed(object: &str, field: &str) -> Change {
        Change::Object { object: object.into(), field: field.into() }
    }

    #[test]
    fn the_programs_objects_stay_as_they_were() {
        let wrong = |object, field| Verdict::Wrong(changed(object, field));
        let doubt = |object, field| Verdict::Doubt(changed(object, field));
        let arguments = format!("{FIRST_ARGUMENT}{SECOND_ARGUMENT}");
        let reversed = format!("{SECOND_ARGUMENT}{FIRST_ARGUMENT}");
        for (from, to, expected) in [
            (arguments.as_str(), reversed.as_str(), Verdict::Clear),
            ("id: 3", "id: 1", Verdict::Clear),
            ("'!1'", "'!2'", Verdict::Clear),
            ("size: 32", "size: 8", wrong("%stack.3", "size")),
            ("size: 32", "size: 40", doubt("%stack.3", "size")),
            ("size: 64", "size: 72", wrong("%stack.0", "size")),
            ("alignment: 8", "alignment: 1", wrong("%stack.0", "alignment")),
            ("-64", "-32", wrong("%stack.0", "local-offset")),
            ("stack-id: default", "stack-id: noalloc", wrong("%stack.3", "stack-id")),
            ("name: b", "name: b, later: 1", doubt("%stack.3", "later")),
            ("offset: 8", "offset: 12", wrong("%fixed-stack.1", "offset")),
            ("isAliased: true", "isAliased: false", wrong("%fixed-stack.1", "isAliased")),
            ("isImmutable: true", "isImmutable: false", wrong("%fixed-stack.0", "isImmutable")),
            (FIRST_ARGUMENT, "", Verdict::Wrong(Change::DroppedObject("%fixed-stack.0".into()))),
            (
                "type: default",
                "type: spill-slot",
                Verdict::Wrong(Change::DroppedObject("%stack.0".into())),
            ),
            ("id: 2", "id: 3", Verdict::Wrong(Change::Duplicate("%stack.3".into()))),
            (
                "body:",
                "  - { id: 4, type: variable-sized }\nbody:",
                Verdict::Wrong(Change::AddedObject("%stack.4".into())),
            ),
            (
                "body:",
                "  - { id: 4, size: 8 }\nbody:",
                Verdict::Doubt(Change::AddedObject("%stack.4".into())),
            ),
        ] {
            for target in TARGETS {
                assert_eq!(Trial::new(target, &head(), "").edited(&[(from, to)]), expected, "{to}");
            }
        }
    }

    #[test]
    fn a_spill_slot_from_before_is_the_passs_own_only_without_virtual_registers() {
        let shrink = [("size: 16", "size: 8")];
        let wrong = Verdict::Wrong(changed("%stack.2", "size"));
        for (target, class) in TARGETS.into_iter().zip(["gr32", "gpr32", "intregs"]) {
            assert_eq!(Trial::new(target, &head(), "").edited(&shrink), Verdict::Clear);
            let body = format!("%0:{class} = IMPLICIT_DEF");
            assert_eq!(Trial::new(target, &head(), &body).edited(&shrink), wrong);
            let laid_out = head().replace("maxAlignment: 8", "maxAlignment: 8, stackSize: 128");
            assert_eq!(Trial::new(target, &laid_out, "").edited(&shrink), wrong);
        }
    }
}
