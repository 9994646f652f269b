//! Reads a bundle, whose instructions all read their inputs before any writes, as one step.

use smallvec::SmallVec;

use super::op::Reader;
use crate::mir::Inst;
use crate::translate::place::Place;
use crate::translate::step::{Access, Op, OpKind, Operand, ParallelMoves, Step};
use crate::unsupported::Unsupported;

impl<'a> Reader<'a> {
    /// A bundle of copies is a parallel move. Any other is one op, with all their operands.
    pub fn bundle(&self, bundle: &'a [Inst<'a>]) -> Result<Option<Step<'a>>, Unsupported> {
        let insts: Vec<&Inst<'a>> = bundle.iter().filter(|inst| !inst.is_remark).collect();
        let (Some(first), Some(last)) = (insts.first(), bundle.last()) else { return Ok(None) };
        let mut fused = Op {
            opcode: "BUNDLE",
            kind: OpKind::Effect,
            operands: Vec::new(),
            implicit: Vec::new(),
            targets: Vec::new(),
            insts: bundle,
            span: first.span.start..last.span.end,
            ..self.op(first)?
        };
        if !insts.iter().all(|inst| is_independent_copy(inst)) {
            for inst in insts {
                self.fuse(&mut fused, inst)?;
            }
            self.add_claims_of_header(&mut fused, bundle)?;
            return Ok(Some(Step::Op(fused)));
        }

        let mut all = ParallelMoves { moves: SmallVec::new(), keeps: SmallVec::new(), op: fused };
        for copy in insts {
            let Step::Moves(own) = self.step(copy)? else {
                return Err(Unsupported::Opcode(copy.opcode.into()));
            };
            all.moves.extend(own.moves);
            all.keeps.extend(own.keeps);
            all.op.operands.extend(own.op.operands);
            all.op.implicit.extend(own.op.implicit);
        }
        self.add_claims_of_header(&mut all.op, bundle)?;
        Ok(Some(Step::Moves(all)))
    }

    /// Later passes look only at the `BUNDLE` that heads a bundle, so it is held to its word too.
    fn add_claims_of_header(
        &self,
        fused: &mut Op<'a>,
        bundle: &'a [Inst<'a>],
    ) -> Result<(), Unsupported> {
        if let Some(header) = bundle.first().filter(|inst| inst.opcode == "BUNDLE") {
            let claims = self.op(header)?.implicit.into_iter();
            fused.implicit.extend(claims.map(|claim| Access { marker: true, tied: None, ..claim }));
        }
        Ok(())
    }

    /// Adds an instruction to the op for its bundle: its opcode as a literal, and then its
    /// operands.
    fn fuse(&self, fused: &mut Op<'a>, inst: &'a Inst<'a>) -> Result<(), Unsupported> {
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

        fused.strays |= op.strays;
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
