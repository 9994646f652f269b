//! What the function from after the pass does between the ops that have partners, as edits.
//!
//! Its cells, virtual registers too, lie side by side in the frame.

use std::ops::Range;

use regproof_ir::{Constraint, Location, Operand, Role, Slot};

use super::draft::Draft;
use super::machine::Pseudo;
use super::original::constant;
use crate::tables::RegisterClassId;
use crate::translate::origins::OUTSIDE;
use crate::translate::place::{Layout, Place, Storage};
use crate::translate::step::{Move, Op, ParallelMoves};

fn slot(offset: u32, bytes: u32) -> Location {
    Location::Slot(Slot { offset, bytes: bytes as u16 })
}

impl Draft<'_, '_> {
    /// A place from after the pass.
    pub fn location(&mut self, place: &Place) -> Location {
        match place.storage {
            Storage::Physical(reg) => Location::Reg(self.machine.register(reg, place.width())),
            Storage::Cell(cell) => {
                // Left where it is, an overrun would pass for an access to the next cell.
                let overruns = place.bytes.end > self.after.cells[cell].bytes;
                let within = if overruns { OUTSIDE } else { place.bytes.start };
                slot(self.offsets[cell] + within, place.width())
            }
        }
    }

    /// The place of an operand that must be in `class`. If it is, the machine's class gets it.
    pub fn operand_location(&mut self, place: &Place, class: Option<RegisterClassId>) -> Location {
        let location = self.location(place);
        if let (Some(class), Some(reg), Some(view)) = (class, place.register(), location.reg()) {
            self.machine.admit(class, reg, view);
        }
        location
    }

    /// Somewhere for an `undef` input to be that the pass has given no register.
    pub fn undef_location(&mut self, bytes: u32) -> Location {
        self.fresh_slot(bytes, "an undef operand")
    }

    /// Some bytes of the frame that nothing has written.
    fn fresh_slot(&mut self, bytes: u32, name: &str) -> Location {
        slot(self.reserve(bytes, name), bytes)
    }

    pub fn pseudo_location(&mut self, pseudo: Pseudo, bytes: u32) -> Location {
        Location::Reg(self.machine.pseudo(pseudo, 0..bytes))
    }

    /// Moves bytes from anywhere to anywhere. With no source, it moves rubbish.
    fn transfer(&mut self, to: Location, from: Option<Location>, bytes: u32) {
        let from = from.unwrap_or_else(|| self.pseudo_location(Pseudo::Nothing, bytes));
        if let (Location::Slot(_), Location::Slot(_)) = (to, from) {
            let transit = self.pseudo_location(Pseudo::Transit, bytes);
            self.add_move(transit, from);
            self.add_move(to, transit);
        } else {
            self.add_move(to, from);
        }
    }

    fn write(&mut self, to: &Place, from: Option<Location>) {
        let location = self.location(to);
        self.transfer(location, from, to.width());
        self.finish_write(to);
    }

    pub fn write_constant(&mut self, to: Location, bytes: u32, value: i64) {
        let result = self.new_value(Layout::plain(bytes), "a constant");
        let def = Operand::new(Role::Def, result, Constraint::Any);
        self.add_remat_of_constant(constant(def, value), to);
    }

    /// Does to the rest of a virtual register what a write to a part of it does.
    pub fn finish_write(&mut self, to: &Place) {
        let Some(cell) = to.cell() else { return };
        let cell = &self.after.cells[cell];
        if cell.is_spill_slot() {
            return;
        }
        let all_the_rest = [0..to.bytes.start, to.bytes.end..cell.bytes];
        let undefined: &[Range<u32>] = if to.undef { &all_the_rest } else { &to.lost };
        for bytes in undefined {
            if !bytes.is_empty() && !to.zeroed.contains(bytes) {
                let location = self.location(&Place::new(to.storage, bytes.clone()));
                self.transfer(location, None, bytes.len() as u32);
            }
        }
        for bytes in &to.zeroed {
            let location = self.location(&Place::new(to.storage, bytes.clone()));
            self.write_constant(location, bytes.len() as u32, 0);
        }
    }

    pub fn added_moves(&mut self, all: &ParallelMoves) {
        let mut writes = Vec::with_capacity(all.moves.len());
        for one in &all.moves {
            let Move { to, from, .. } = one.trimmed();
            let mut source = from.map(|from| self.location(&from));
            // Edits happen one after another, so each source is put aside before any write.
            if all.moves.len() > 1 {
                let aside = self.fresh_slot(to.width(), "a copy");
                self.transfer(aside, source, to.width());
                source = Some(aside);
            }
            writes.push((to, source));
        }
        for (to, source) in writes {
            self.write(&to, source);
        }
    }

    /// Adds an op from after the pass that stands for nothing from before it. Its results are
    /// rubbish, but for the low bytes of an extending load from a spill slot, which are a reload.
    pub fn unpaired_op(&mut self, op: &Op) {
        let tables = self.tables;
        let reloaded = match (op.folded_slot(), tables.target.extending_load(op.opcode)) {
            (Some(slot), Some(bytes)) => Some(slot.place.slice(0, bytes)),
            _ => None,
        };
        for def in op.defs().filter(|def| !def.place.is_zero(tables)) {
            if let Some(reloaded) = &reloaded {
                let from = self.location(reloaded);
                self.write(&def.place.narrowed(reloaded.width()), Some(from));
            } else {
                self.write(&def.place, None);
            }
        }
    }
}
