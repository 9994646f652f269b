//! Checks that a pass writes no register that the caller counts on and that nothing saves.
//!
//! The prologue usually comes later, and saves whatever has been written. That holds for the link
//! register too, which a return reads without naming it. It does not hold in a function whose
//! prologue saves nothing, or has been written already.

use rustc_hash::FxHashMap;

use super::{Audit, Change, Weight, writes};
use crate::mir::Span;
use crate::tables::{RegisterId, Tables};
use crate::translate::objections::Objections;
use crate::translate::step::Body;

pub fn audit(audit: &Audit, objections: &mut Objections) {
    let tables = audit.before.tables;
    let is_laid_out = audit.before.function.frame.is_laid_out();
    let link = tables.target.frames().link_register;
    let link = link.filter(|&link| is_laid_out || !will_be_saved(audit, link));
    if !is_laid_out && link.is_none() {
        return;
    }
    let old = written_roots(audit.before);
    let mut new: Vec<_> = written_roots(audit.after).into_iter().collect();
    new.retain(|(root, _)| !old.contains_key(root));
    new.sort_by_key(|(root, span)| (span.start, *root));
    for (root, span) in new {
        let name = tables.registers[root].name;
        if link == Some(name) && audit.before.ops().any(|op| op.form.returns && !op.form.call) {
            objections.violate(Change::LinkRegister(name), None, Some(span));
        } else if is_laid_out {
            Weight::Doubt.raise(objections, Change::Unsaved(name), None, None);
        }
    }
}

fn will_be_saved(audit: &Audit, register: &str) -> bool {
    // A function may have a list of its own, in place of its convention's.
    let list = audit.old_head.key("calleeSavedRegisters");
    !audit.surroundings.saves_nothing
        && list.is_none_or(|list| list.text.contains(&format!("'${register}'")))
}

/// Each root that a function writes, and where it first does.
fn written_roots(body: &Body) -> FxHashMap<RegisterId, Span> {
    let mut roots = FxHashMap::default();
    for step in body.blocks.iter().flatten() {
        for write in writes::of(body.tables, step) {
            if let Some(reg) = write.place.register() {
                note_roots(body.tables, reg, &write.span, &mut roots);
            }
        }
    }
    roots
}

fn note_roots(
    tables: &Tables,
    reg: RegisterId,
    span: &Span,
    roots: &mut FxHashMap<RegisterId, Span>,
) {
    let register = &tables.registers[reg];
    if !register.is_tuple() {
        roots.entry(register.root).or_insert_with(|| span.clone());
    }
    for &member in &register.members {
        note_roots(tables, member, span, roots);
    }
}

#[cfg(test)]
mod tests {
    use super::super::trial::{TARGETS, Trial, Verdict};
    use super::*;

    #[test]
    fn the_link_register_may_be_used_only_if_the_prologue_will_save_it() {
        let body = "$x8 = COPY $x0\nRET_ReallyLR";
        let edits = [("$x8", "$w30"), ("$x0", "$w0")];
        let wrong = Verdict::Wrong(Change::LinkRegister("lr"));
        for (head, expected) in [
            ("", &Verdict::Clear),
            ("calleeSavedRegisters: [ '$lr', '$fp' ]\n", &Verdict::Clear),
            ("calleeSavedRegisters: [ '$fp' ]\n", &wrong),
            ("frameInfo: { isCalleeSavedInfoValid: true }\n", &wrong),
        ] {
            assert_eq!(&Trial::new("aarch64", head, body).edited(&edits), expected, "{head}");
        }
        let mut naked = Trial::new("aarch64", "", body);
        naked.surroundings.saves_nothing = true;
        assert_eq!(naked.edited(&edits), wrong);
    }

    #[test]
    fn after_the_prologue_is_written_a_pass_keeps_to_the_registers_in_use() {
        let registers = [["rax", "rbx", "rcx"], ["x0", "x19", "x1"], ["r0", "r16", "r1"]];
        for (target, [used, saved, source]) in TARGETS.into_iter().zip(registers) {
            let body = format!("${used} = COPY ${source}");
            assert_eq!(Trial::new(target, "", &body).edited(&[(used, saved)]), Verdict::Clear);
            let laid_out = Trial::new(target, "frameInfo: { stackSize: 16 }\n", &body);
            assert_eq!(laid_out.edited(&[(used, saved)]), Verdict::Doubt(Change::Unsaved(saved)));
        }
    }
}
