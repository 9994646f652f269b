//! What a step writes.

use smallvec::SmallVec;

use crate::mir::Span;
use crate::tables::Tables;
use crate::translate::place::Place;
use crate::translate::step::{Move, MoveKind, Step};

/// A write that the processor does.
pub struct Write<'s> {
    pub place: &'s Place,
    /// The move that does it, unless an op does.
    pub by: Option<&'s Move>,
    pub span: Span,
}

/// A step's writes, but for those to the zero register and those of a status in passing.
pub fn of<'s>(tables: &Tables, step: &'s Step) -> SmallVec<[Write<'s>; 2]> {
    let mut writes = SmallVec::new();
    match step {
        Step::Moves(all) => {
            // One of LLVM's own instructions that leaves its result undefined is no code.
            for one in all.moves.iter().filter(|one| !is_no_code(one)) {
                writes.push(Write { place: &one.to, by: Some(one), span: all.op.span.clone() });
            }
        }
        Step::Op(op) => {
            let status = tables.target.frames().status;
            for def in op.defs() {
                let is_status = def.place.register().is_some_and(|reg| {
                    status.contains(&tables.registers[reg].name)
                        && op.form.implicit_defs.contains(&reg)
                });
                if !is_status {
                    writes.push(Write { place: &def.place, by: None, span: def.span.clone() });
                }
            }
        }
    }
    writes.retain(|write: &mut Write| !write.place.is_zero(tables));
    writes
}

fn is_no_code(one: &Move) -> bool {
    one.kind == MoveKind::Generic && one.from.is_none()
}
