//! What the function from after the pass does between the ops that have partners, as edits.
//!
//! Its cells lie side by side in the frame.

use std::ops::Range;

use regproof_ir::{Constraint, Edit, Location, Move, Operand, Role, Slot};

use super::machine::Extra;
use super::model::{Model, Repeated};
use super::original::constant;
use super::place::{Place, Store};
use super::step::{Moves, Op};
use crate::tables::RegisterClassId;

/// An access that runs past the end of its spill slot is put this far on, outside any frame.
pub const OUTSIDE: u32 = 1 << 30;

fn slot(offset: u32, bytes: u32) -> Location {
    Location::Slot(Slot { offset, bytes: bytes as u16 })
}

impl Model<'_, '_> {
    /// A place from after the pass. `class` is what the instruction allows there.
    pub fn location(&mut self, place: &Place, class: Option<RegisterClassId>) -> Location {
        match place.store {
            Store::Physical(reg) => {
                let view = self.machine.register(reg, place.width());
                class.inspect(|&class| self.machine.admit(class, reg, view));
                Location::Reg(view)
            }
            Store::Cell(cell) => {
                let overruns = place.bytes.end > self.after.cells.all[cell].bytes;
                slot(
                    self.offsets[cell] + if overruns { OUTSIDE } else { place.bytes.start },
                    place.width(),
                )
            }
        }
    }

    /// Some bytes of the frame that nothing has written.
    pub fn nowhere(&mut self, bytes: u32, name: &str) -> Location {
        slot(self.reserve(bytes, name), bytes)
    }

    pub fn extra(&mut self, extra: Extra, bytes: u32) -> Location {
        Location::Reg(self.machine.extra(extra, 0..bytes))
    }

    /// With no source, it moves rubbish.
    fn transfer(&mut self, to: Location, from: Option<Location>, bytes: u32) {
        let mut from = from.unwrap_or_else(|| self.extra(Extra::Nothing, bytes));
        if let (Location::Slot(_), Location::Slot(_)) = (to, from) {
            let transit = self.extra(Extra::Transit, bytes);
            self.edit(Edit::Move(Move::new(transit, from)));
            from = transit;
        }
        self.edit(Edit::Move(Move::new(to, from)));
    }

    fn write(&mut self, to: &Place, from: Option<Location>) {
        let location = self.location(to, None);
        self.transfer(location, from, to.width());
        self.finish_write(to);
    }

    pub fn write_literal(&mut self, location: Location, bytes: u32, value: i64) {
        let def = Operand::new(Role::Def, self.value((bytes, 0), "a constant"), Constraint::Any);
        self.constants.push(constant(def, value));
        self.repeat(Repeated::Constant(self.constants.len() - 1), [location]);
    }

    /// Does to the rest of a virtual register what a write to a part of it does.
    pub fn finish_write(&mut self, to: &Place) {
        let Store::Cell(cell) = to.store else { return };
        let cell = &self.after.cells.all[cell];
        if cell.class.is_none() {
            return;
        }
        let around = [0..to.bytes.start, to.bytes.end..cell.bytes];
        let spoiled = |bytes: &&Range<u32>| !bytes.is_empty() && !to.zeroed.contains(bytes);
        for bytes in if to.undef { &around[..] } else { &to.lost }.iter().filter(spoiled) {
            let location = self.location(&Place::new(to.store, bytes.clone()), None);
            self.transfer(location, None, bytes.len() as u32);
        }
        for bytes in &to.zeroed {
            let location = self.location(&Place::new(to.store, bytes.clone()), None);
            self.write_literal(location, bytes.len() as u32, 0);
        }
    }

    pub fn added_moves(&mut self, all: &Moves) {
        let mut sources = Vec::with_capacity(all.moves.len());
        for one in &all.moves {
            let from = one.from.as_ref().map(|from| from.narrowed(one.to.width()));
            let to = one.to.narrowed(from.as_ref().map_or(u32::MAX, Place::width));
            let mut source = from.map(|from| self.location(&from, None));
            if all.moves.len() > 1 {
                let aside = self.nowhere(to.width(), "a copy");
                self.transfer(aside, source.replace(aside), to.width());
            }
            sources.push((to, source));
        }
        sources.into_iter().for_each(|(to, source)| self.write(&to, source));
    }

    /// An op that stands for nothing from before the pass: its results are rubbish.
    pub fn stranger(&mut self, op: &Op) {
        let slot = op.accesses().find(|access| access.folded);
        let loaded = slot
            .zip(self.after.tables.arch.extending_load(op.opcode))
            .map(|(slot, bytes)| slot.place.slice(0, bytes));
        for def in op.accesses().filter(|access| access.def && !self.after.is_zero(&access.place)) {
            let from = loaded.as_ref().map(|place| self.location(place, None));
            self.write(&def.place.narrowed(loaded.as_ref().map_or(u32::MAX, Place::width)), from);
        }
    }
}
