//! Finds the virtual registers that always come with zeros above them.
//!
//! A virtual register is *clean* if only instructions of the machine write it, and always whole.
//! Wherever an allocator puts one, the last write there zeroed the bits above it. LLVM relies on
//! that when it widens one by a `COPY` to a part, which may become no instruction.

use index_vec::IndexVec;

use crate::translate::place::{CellId, Place, Storage};
use crate::translate::step::{Body, Move, MoveKind, Step};

pub struct Clean<'s, 'a> {
    body: &'s Body<'a>,
    cells: IndexVec<CellId, bool>,
}

impl<'s, 'a> Clean<'s, 'a> {
    /// A copy of a clean register is clean too, so this is the greatest fixed point: all start
    /// clean, and a write that may leave other bits above one takes that away.
    pub fn of(body: &'s Body<'a>) -> Self {
        let cells = body.cells.all.iter().map(|cell| !cell.is_spill_slot()).collect();
        let mut clean = Self { body, cells };
        let mut changed = true;
        while changed {
            changed = false;
            for step in body.blocks.iter().flatten() {
                changed |= clean.apply(step);
            }
        }
        clean
    }

    /// Whether a place is all of a clean register, or is the one that reads as zero.
    fn holds(&self, place: &Place) -> bool {
        match place.storage {
            Storage::Cell(cell) => self.cells[cell] && place.width() == self.body.cells[cell].bytes,
            Storage::Physical(reg) => self.body.tables.is_zero(reg),
        }
    }

    /// Whether the source of a move is clean, and just as wide as `to`.
    pub fn fills(&self, one: &Move, to: &Place) -> bool {
        one.from.as_ref().is_some_and(|from| from.width() == to.width() && self.holds(from))
    }

    /// Takes account of a step's writes, and tells whether that has changed anything.
    fn apply(&mut self, step: &Step) -> bool {
        let mut changed = false;
        match step {
            Step::Op(op) => {
                for def in op.defs() {
                    if self.is_partial(&def.place) {
                        changed |= self.soil(&def.place);
                    }
                }
            }
            Step::Moves(all) => {
                for one in &all.moves {
                    let zeroes = one.kind == MoveKind::Machine || self.fills(one, &one.to);
                    if self.is_partial(&one.to) || !zeroes {
                        changed |= self.soil(&one.to);
                    }
                }
            }
        }
        changed
    }

    fn is_partial(&self, place: &Place) -> bool {
        place.cell().is_some_and(|cell| place.width() < self.body.cells[cell].bytes)
    }

    /// Marks a place's cell as not clean, and tells whether it was.
    fn soil(&mut self, place: &Place) -> bool {
        let Some(cell) = place.cell() else { return false };
        std::mem::replace(&mut self.cells[cell], false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::translate::sample::Sample;

    #[test]
    fn a_register_is_clean_only_if_every_write_leads_back_to_a_whole_machine_write() {
        let sample = Sample::new(
            "x86-64",
            &[
                "%0:gr32 = MOV32ri 1",
                "%1:gr32 = COPY %0",
                // This is soiled only by a later line, so it takes a second round.
                "%2:gr32 = COPY %3:gr32",
                "%3:gr32 = COPY $eax",
                "%4:gr32 = MOV32rr $eax",
                "%5:gr32 = MOV32ri 1",
                "%5.sub_8bit:gr32 = MOV8ri 1",
            ],
        );
        let function = sample.parse();
        let body = sample.read(&function).unwrap();
        let clean = Clean::of(&body);
        let cells = body.cells.all.indices().filter(|&cell| clean.holds(&body.cells.whole(cell)));
        let names: Vec<&str> = cells.map(|cell| &*body.cells[cell].name).collect();
        assert_eq!(names, ["%0", "%1", "%4"]);
    }
}
