//! Gives calls and returns the inputs that no operand of theirs shows, so that the oracles check
//! those too.
//!
//! A callee or a caller may read any reserved register that the function sets. Once the epilogue
//! has been written, a caller also counts on the registers that it restores.

use super::writes;
use crate::survey::Surroundings;
use crate::tables::RegisterId;
use crate::translate::place::Place;
use crate::translate::step::{Access, Body, OpKind, Step};

/// The inputs are those of the function from before, and both functions get them.
pub fn add_unseen_inputs<'a>(
    before: &mut Body<'a>,
    after: &mut Body<'a>,
    surroundings: &Surroundings,
) {
    let reserved = set_by_function(before, surroundings);
    let restored = restored(before);
    if reserved.is_empty() && restored.is_empty() {
        return;
    }
    let tables = before.tables;
    for step in before.blocks.iter_mut().chain(&mut after.blocks).flatten() {
        let Step::Op(op) = step else { continue };
        let of_return = if op.form.returns { &restored[..] } else { &[] };
        let of_call = if op.form.returns || op.form.call { &reserved[..] } else { &[] };
        for &reg in of_call.iter().chain(of_return) {
            let place = Place::physical(tables, reg);
            // A return may do the restoring itself.
            let is_shown = op.accesses().any(|access| match access.def {
                true => access.place.overlaps(&place, tables),
                false => access.place.coincides(&place) && !access.place.undef,
            });
            if !is_shown {
                op.implicit.push(Access::read(place, op.span.clone()));
            }
        }
    }
}

/// The reserved registers that a function gives a value by a step that a pass may rewrite.
fn set_by_function(body: &Body, surroundings: &Surroundings) -> Vec<RegisterId> {
    let mut registers = Vec::new();
    for step in body.blocks.iter().flatten() {
        if step.op().is_some_and(|op| op.kind == OpKind::Effect) {
            continue;
        }
        for write in writes::of(body.tables, step) {
            if let Some(reg) = write.place.register()
                && surroundings.is_reserved(reg)
                && !registers.contains(&reg)
            {
                registers.push(reg);
            }
        }
    }
    registers
}

/// The registers that an epilogue which has been written leaves as the caller had them.
fn restored(body: &Body) -> Vec<RegisterId> {
    let frame = &body.function.frame;
    if !frame.is_laid_out() {
        return Vec::new();
    }
    let objects = frame.stack.iter().chain(&frame.fixed_stack).filter(|it| it.is_restored());
    let saved = objects.filter_map(|object| object.callee_saved_register.strip_prefix('$'));
    let names = saved.chain(body.tables.target.frames().link_register);
    names.filter_map(|name| body.tables.register(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::super::trial::{TARGETS, Trial};

    /// For each target, a callee-saved register, another register, a call and a return.
    const WORDS: [[&str; 4]; 3] = [
        ["rbx", "rax", "CALL64pcrel32 @g", "RET64"],
        ["x19", "x0", "BL @g", "RET undef $lr"],
        ["r16", "r0", "J2_call @g", "PS_jmpret $r31"],
    ];

    #[test]
    fn calls_and_returns_read_a_reserved_register_that_the_function_sets() {
        for (target, [saved, other, call, ret]) in TARGETS.into_iter().zip(WORDS) {
            let body = format!("${saved} = COPY ${other}\n{call}\n{ret}");
            let trial = Trial::new(target, "", &body);
            assert!(trial.readers(saved).is_empty());
            assert_eq!(trial.reserving(&[saved]).readers(saved), [0, 1]);
        }
    }

    #[test]
    fn a_return_reads_what_its_epilogue_restores() {
        for (target, [saved, _, call, ret]) in TARGETS.into_iter().zip(WORDS) {
            let head = format!(
                "frameInfo: {{ stackSize: 16 }}
stack:\n  - {{ id: 0, type: spill-slot, size: 8, callee-saved-register: '${saved}' }}\n"
            );
            let trial = Trial::new(target, &head, &format!("{call}\n{ret}"));
            assert_eq!(trial.readers(saved), [1]);
            if target == "aarch64" {
                assert_eq!(trial.readers("lr"), [1]);
            }
        }
    }
}
