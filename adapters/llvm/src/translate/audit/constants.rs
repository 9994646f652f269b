//! Checks that the constant pool keeps its entries. A pass may add one of all zeros or all ones, so
//! as to fold a load of it in place of the instruction that makes that value.

use super::{Audit, Change, Weight};
use crate::mir::Constant;
use crate::translate::objections::Objections;
use crate::translate::read::{bytes_of_constant, uniform_value};

pub fn audit(audit: &Audit, objections: &mut Objections) {
    let old = &audit.before.function.frame.constants;
    let new = &audit.after.function.frame.constants;
    let name = |constant: &Constant| format!("%const.{}", constant.id);
    let before = |constant: &Constant| audit.old_head.entry("constants", constant.id);
    let after = |constant: &Constant| audit.new_head.entry("constants", constant.id);

    // llc keeps the entries in their order, and puts new ones last.
    for (index, old) in old.iter().enumerate() {
        let new = new.get(index);
        let weight = match new {
            Some(new) if is_kept(old, new) && old.unknown == new.unknown => continue,
            Some(new) if is_kept(old, new) => Weight::Doubt,
            _ => Weight::Violation,
        };
        weight.raise(objections, Change::Constant(name(old)), before(old), new.and_then(after));
    }

    for (index, added) in new.iter().enumerate().skip(old.len()) {
        let is_plain = !added.is_target_specific && added.unknown.is_empty();
        let bytes = uniform_value(&added.value).and(bytes_of_constant(&added.value));
        if new[..index].iter().any(|earlier| earlier.id == added.id) {
            objections.violate(Change::Duplicate(name(added)), None, after(added));
        } else if let Some(needs) = bytes.filter(|_| is_plain) {
            // The instruction that reads it may demand that it is aligned to its size.
            if let Some(has) = added.alignment.filter(|&has| has < needs) {
                let change = Change::ConstantAlignment { constant: name(added), needs, has };
                objections.violate(change, None, after(added));
            }
        } else {
            Weight::Doubt.raise(objections, Change::AddedConstant(name(added)), None, None);
        }
    }
}

/// An entry that a pass finds a second use for may have its alignment raised.
fn is_kept(old: &Constant, new: &Constant) -> bool {
    old.value == new.value
        && old.is_target_specific == new.is_target_specific
        && old.alignment.is_some() == new.alignment.is_some()
        && old.alignment <= new.alignment
}

#[cfg(test)]
mod tests {
    use super::super::trial::{TARGETS, Trial, Verdict};
    use super::*;

    const ENTRY: &str =
        "  - { id: 0, value: 'double 1.5', alignment: 8, isTargetSpecific: false }\n";

    #[test]
    fn the_pool_keeps_its_entries_and_may_gain_a_uniform_one() {
        let added = |value: &str, alignment: u64| {
            format!("{ENTRY}  - {{ id: 1, value: '{value}', alignment: {alignment} }}\n")
        };
        let changed = || Verdict::Wrong(Change::Constant("%const.0".into()));
        let misaligned =
            Change::ConstantAlignment { constant: "%const.1".into(), needs: 16, has: 8 };
        for (from, to, expected) in [
            ("alignment: 8", "alignment: 16".into(), Verdict::Clear),
            (ENTRY, added("<4 x i32> zeroinitializer", 16), Verdict::Clear),
            (ENTRY, added("<8 x i32> splat (i32 -1)", 32), Verdict::Clear),
            (ENTRY, added("<4 x i32> zeroinitializer", 8), Verdict::Wrong(misaligned)),
            (ENTRY, added("i32 5", 4), Verdict::Doubt(Change::AddedConstant("%const.1".into()))),
            ("alignment: 8", "alignment: 1".into(), changed()),
            ("1.5", "2.5".into(), changed()),
            ("false", "true".into(), changed()),
            (ENTRY, "  []\n".into(), changed()),
        ] {
            for target in TARGETS {
                let trial = Trial::new(target, &format!("constants:\n{ENTRY}"), "");
                assert_eq!(trial.edited(&[(from, &to)]), expected, "{to}");
            }
        }
    }
}
