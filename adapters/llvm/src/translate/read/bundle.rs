//! Reads a bundle, whose instructions all read their inputs before any writes, as one step.

use smallvec::SmallVec;

use super::op::Reader;
use crate::mir::{Inst, Span};
use crate::translate::place::Place;
use crate::translate::step::{Access, Op, OpKind, Operand, ParallelMoves, Step};
use crate::unsupported::Unsupported;

impl<'a> Reader<'a> {
    /// A bundle of copies is a parallel move. Any other is one op, with all their operands.
    pub fn bundle(&self, bundle: &[Inst<'a>]) -> Result<Option<Step<'a>>, Unsupported> {
        let insts: Vec<&Inst<'a>> = bundle.iter().filter(|inst| !inst.is_remark).collect();
        let (Some(first), Some(last)) = (insts.first(), bundle.last()) else { return Ok(None) };
        let span = first.span.start..last.span.end;
        if insts.iter().all(|inst| is_independent_copy(inst)) {
            return Ok(Some(Step::Moves(self.parallel_copies(&insts, span)?)));
        }
        let mut fused = Op {
            opcode: "BUNDLE",
            kind: OpKind::Effect,
            operands: Vec::new(),
            implicit: Vec::new(),
            span,
            ..self.op(first)?
        };
        for inst in insts {
            self.fuse(&mut fused, inst)?;
        }
        Ok(Some(Step::Op(fused)))
    }

    fn parallel_copies(
        &self,
        copies: &[&Inst<'a>],
        span: Span,
    ) -> Result<ParallelMoves, Unsupported> {
        let mut all = ParallelMoves { moves: SmallVec::new(), forgets: Vec::new(), span };
        for copy in copies {
            if let Some(Step::Moves(own)) = self.step(copy)? {
                all.moves.extend(own.moves);
            }
        }
        Ok(all)
    }

    /// Adds an instruction to the op for its bundle: its opcode as a literal, and then its
    /// operands.
    fn fuse(&self, fused: &mut Op<'a>, inst: &Inst<'a>) -> Result<(), Unsupported> {
        let op = self.op(inst)?;
        fused.operands.push(Operand::Literal(op.opcode.into()));
        let first_operand = fused.operands.len();
        let renumbered = |mut access: Access| {
            access.tied = access.tied.map(|def| first_operand + def);
            access
        };

        for operand in op.operands {
            let Operand::Register(access) = operand else {
                fused.operands.push(operand);
                continue;
            };
            let earlier_def = self.last_def(fused, &access.place);
            if access.def && access.place.cell().is_some() && earlier_def.is_some() {
                return Err(Unsupported::Bundle);
            }
            if is_internal_read(inst, &access) {
                // As a literal, it matches only a read of the same def.
                fused.operands.push(Operand::Literal(format!("internal {earlier_def:?}").into()));
            } else {
                fused.operands.push(Operand::Register(renumbered(access)));
            }
        }
        for access in op.implicit {
            if !is_internal_read(inst, &access) {
                fused.implicit.push(renumbered(access));
            }
        }

        fused.targets.extend(op.targets);
        fused.mask = fused.mask.or(op.mask);
        // The form tells where control goes from the bundle.
        if op.form.call || op.form.terminator {
            fused.form = op.form;
        }
        Ok(())
    }

    /// The index of an op's last explicit operand that writes some of a place.
    fn last_def(&self, op: &Op, place: &Place) -> Option<usize> {
        op.operands.iter().rposition(|operand| {
            operand.access().is_some_and(|def| def.def && def.place.overlaps(place, self.tables))
        })
    }
}

/// Whether an instruction is a copy of what was there before its bundle.
fn is_independent_copy(inst: &Inst) -> bool {
    inst.opcode == "COPY" && inst.registers().all(|register| register.def || !register.internal)
}

/// Whether an access of an instruction reads what its own bundle writes.
fn is_internal_read(inst: &Inst, access: &Access) -> bool {
    let is_internal = |operand: &crate::mir::Operand| {
        operand.span == access.span && operand.register.is_some_and(|register| register.internal)
    };
    !access.def && inst.operands.iter().any(is_internal)
}
