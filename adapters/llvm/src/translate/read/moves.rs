//! Recognizes the instructions that only carry bits: copies, spills and reloads.

use super::op::Reader;
use crate::mir::Inst;
use crate::targets::target::{RegisterMove, Transfer};
use crate::translate::place::Place;
use crate::translate::step::{Move, MoveKind, Op, Operand, ParallelMoves, Step};
use crate::unsupported::Unsupported;

impl<'a> Reader<'a> {
    /// What an instruction does, unless that is nothing.
    pub fn step(&self, inst: &Inst<'a>) -> Result<Option<Step<'a>>, Unsupported> {
        let op = self.op(inst)?;
        let Some(mut moves) = self.as_moves(&op, inst)? else { return Ok(Some(Step::Op(op))) };
        moves.retain(|one| !self.changes_nothing(one));
        if moves.is_empty() {
            return Ok(None);
        }
        let moves = ParallelMoves { moves: moves.into(), forgets: op.forgets, span: op.span };
        Ok(Some(Step::Moves(moves)))
    }

    fn changes_nothing(&self, one: &Move) -> bool {
        let is_identity = one.from.as_ref().is_some_and(|from| is_same_register(from, &one.to));
        (one.kind == MoveKind::Generic && is_identity) || one.to.is_zero(self.tables)
    }

    /// The moves that an op amounts to, if it does nothing else.
    fn as_moves(&self, op: &Op, inst: &Inst) -> Result<Option<Vec<Move>>, Unsupported> {
        let places: Vec<&Place> = op.explicit_accesses().map(|access| &access.place).collect();
        let last_literal = op.operands.last().and_then(Operand::literal);
        let moves = match (op.opcode, &places[..]) {
            // An undefined source makes it a `KILL`, which is no code.
            ("COPY", &[to, from]) if from.undef && is_same_register(to, from) => Vec::new(),
            ("COPY", &[to, from]) => vec![Move::new(to.clone(), from.clone(), MoveKind::Generic)],
            ("IMPLICIT_DEF" | "INIT_UNDEF", &[to]) => vec![Move::undefining(to.clone())],
            ("KILL", _) => kill(op),
            ("SUBREG_TO_REG", &[to, from]) => {
                let index = last_literal.and_then(|index| index.strip_prefix("%subreg."));
                let mut part = self.cells.part(to, index.unwrap_or_default())?;
                part.undef = true;
                vec![Move::new(part, from.clone(), MoveKind::Generic)]
            }
            _ => match self.tables.target.register_move(op.opcode, last_literal) {
                Some(kind) => return self.register_move(kind, &places),
                None => return Ok(self.spill_or_reload(op, inst)),
            },
        };
        Ok(Some(moves))
    }

    /// The moves of one of the target's own copies, if it has the operands that one should.
    fn register_move(
        &self,
        kind: RegisterMove,
        places: &[&Place],
    ) -> Result<Option<Vec<Move>>, Unsupported> {
        let copy = |to: Place, from: &Place| Move::new(to, from.clone(), MoveKind::Machine);
        match (kind, places) {
            (RegisterMove::Whole, &[to, from]) => Ok(Some(vec![copy(to.clone(), from)])),
            (RegisterMove::Combine { high, low }, &[to, from_high, from_low]) => {
                // Only the first write may undefine the rest, or the second would undo it.
                let mut to_low = self.cells.part(to, low)?;
                to_low.undef = to.undef;
                let to_high = self.cells.part(to, high)?;
                Ok(Some(vec![copy(to_low, from_low), copy(to_high, from_high)]))
            }
            _ => Ok(None),
        }
    }

    /// The moves of a plain load or store of a spill slot. Its registers lie there side by side.
    fn spill_or_reload(&self, op: &Op, inst: &Inst) -> Option<Vec<Move>> {
        let target = self.tables.target;
        let slot = &op.folded_slot()?.place;
        let transfer = target.transfer(op.opcode)?;
        let scaled_offset = target.scaled_offset(&mut inst.operands.iter().map(|it| it.text));

        let mut moves = Vec::new();
        let mut bytes_moved = 0;
        for access in op.explicit_accesses().filter(|access| !access.folded) {
            let register = match transfer {
                Transfer::Whole => access.place.clone(),
                Transfer::Low(bytes) => access.place.narrowed(bytes),
            };
            let width = register.width();
            let memory = slot.slice(scaled_offset * width + bytes_moved, width);
            bytes_moved += width;
            if access.def {
                moves.push(Move::new(register, memory, MoveKind::Machine));
            } else {
                moves.push(Move::new(memory, register, MoveKind::Machine));
            }
        }
        Some(moves)
    }
}

fn is_same_register(a: &Place, b: &Place) -> bool {
    a.register().is_some() && a.coincides(b)
}

/// A `KILL` is no code, so a physical register keeps its bits. A virtual one that it defines and
/// does not read has none to keep.
fn kill(op: &Op) -> Vec<Move> {
    let mut moves = Vec::new();
    for def in op.explicit_accesses().filter(|access| access.def) {
        let is_read = op
            .explicit_accesses()
            .any(|other| !other.def && other.place.storage == def.place.storage);
        if def.place.cell().is_some() && !is_read {
            moves.push(Move::undefining(def.place.clone()));
        }
    }
    moves
}
