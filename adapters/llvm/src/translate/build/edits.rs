//! What the function from after the pass does between the ops that have partners, as edits.
//!
//! Its cells, virtual registers too, lie side by side in the frame.

use std::ops::Range;

use regproof_ir::{Constraint, Location, Operand, Role, Slot};

use super::draft::Draft;
use super::liveness::Expired;
use super::machine::Pseudo;
use super::original::{constant, whole};
use crate::tables::RegisterClassId;
use crate::translate::breach::InstructionBreach;
use crate::translate::origins::OUTSIDE;
use crate::translate::place::{Layout, Place, Storage};
use crate::translate::step::{Move, MoveKind, Op, OpKind, Stride};
use crate::unsupported::Unsupported;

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
        let (Some(class), Some(reg)) = (class, place.register()) else {
            return self.location(place);
        };
        if !self.tables.classes[class].members.contains(&reg) {
            // The low bytes of a tuple would pass for its first member, which may be in the class.
            let whole = Place::physical(self.tables, reg);
            return self.location(if whole.members > 0 { &whole } else { place });
        }
        let view = self.machine.register(reg, place.width());
        self.machine.admit(class, view);
        Location::Reg(view)
    }

    /// Somewhere for an `undef` input to be that the pass has given no register.
    pub fn undef_location(&mut self, bytes: u32) -> Location {
        self.fresh_slot(bytes, "an undef operand")
    }

    /// Some bytes of the frame that nothing has written.
    pub fn fresh_slot(&mut self, bytes: u32, name: &str) -> Location {
        slot(self.reserve(bytes, name), bytes)
    }

    pub fn pseudo_location(&mut self, pseudo: Pseudo, bytes: u32) -> Location {
        Location::Reg(self.machine.pseudo(pseudo, 0..bytes))
    }

    /// Moves bytes from anywhere to anywhere. With no source, it moves rubbish.
    pub fn transfer(&mut self, to: Location, from: Option<Location>, bytes: u32) {
        let from = from.unwrap_or_else(|| self.pseudo_location(Pseudo::Nothing, bytes));
        if let (Location::Slot(_), Location::Slot(_)) = (to, from) {
            let transit = self.pseudo_location(Pseudo::Transit, bytes);
            self.add_move(transit, from);
            self.add_move(to, transit);
        } else {
            self.add_move(to, from);
        }
    }

    /// Writes a place, and does to the rest of its storage what a write of this kind does.
    pub fn write(&mut self, to: &Place, from: Option<Location>, kind: MoveKind) {
        let location = match to.register() {
            Some(reg) if kind != MoveKind::Machine => {
                Location::Reg(self.machine.copied_register(reg, to.width()))
            }
            Some(_) | None => self.location(to),
        };
        self.transfer(location, from, to.width());
        self.finish_write(to, kind);
    }

    pub fn spoil_expired(&mut self, all: Vec<Expired>) {
        for Expired { root, bytes } in all {
            let width = bytes.len() as u32;
            let location = Location::Reg(self.machine.bytes_of(root, bytes));
            self.transfer(location, None, width);
        }
    }

    pub fn spoil(&mut self, places: Vec<&Place>) {
        for place in places {
            let location = self.location(place);
            self.transfer(location, None, place.width());
        }
    }

    /// Puts a zero in the register that always reads as zero.
    pub fn reset_zero_register(&mut self) {
        let name = self.tables.target.registers().zero;
        let Some(reg) = name.and_then(|name| self.tables.register(name)) else { return };
        let zero = Place::physical(self.tables, reg);
        let location = self.location(&zero);
        self.write_constant(location, zero.width(), 0);
    }

    /// Has the oracles check that the rows of a matrix lie side by side in its slot.
    pub fn require_stride(&mut self, stride: &Stride) {
        let place = &stride.register.place;
        let value = self.new_value(place.layout(), "the length of a row");
        self.add_deleted(constant(whole(Role::Def, value), stride.bytes.into()));
        let from =
            if place.undef { self.undef_location(place.width()) } else { self.location(place) };
        self.add_witness(
            "a spill or reload",
            Operand::new(Role::Use, value, Constraint::Any),
            from,
        );
    }

    pub fn write_constant(&mut self, to: Location, bytes: u32, value: i64) {
        let result = self.new_value(Layout::plain(bytes), "a constant");
        let def = Operand::new(Role::Def, result, Constraint::Any);
        self.add_remat_of_constant(constant(def, value), to);
    }

    /// Does to the rest of a virtual register what a write to a part of it does.
    pub fn finish_write(&mut self, to: &Place, kind: MoveKind) {
        let Some(cell) = to.cell() else {
            if to.holds_zero_register(self.tables) {
                self.reset_zero_register();
            }
            return;
        };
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
            if kind == MoveKind::Machine {
                self.write_constant(location, bytes.len() as u32, 0);
            } else {
                self.transfer(location, None, bytes.len() as u32);
            }
        }
    }

    pub fn added_moves(&mut self, moves: &[Move]) {
        let mut writes = Vec::with_capacity(moves.len());
        for one in moves {
            let Move { to, from, kind } = one.trimmed();
            let mut source = from.map(|from| self.location(&from));
            // Edits happen one after another, so each source is put aside before any write.
            if moves.len() > 1 && source.is_some() {
                let aside = self.fresh_slot(to.width(), "a copy");
                self.transfer(aside, source, to.width());
                source = Some(aside);
            }
            writes.push((to, source, kind));
        }
        for (to, source, kind) in writes {
            self.write(&to, source, kind);
        }
    }

    /// Adds an op from after the pass that stands for nothing from before it. Its results are
    /// rubbish, and it is objected to, unless it is a reload that extends what it loads.
    pub fn unpaired_op(&mut self, op: &Op) -> Result<(), Unsupported> {
        let tables = self.tables;
        if let Some(transfer) = tables.target.meanings().transfer(op.opcode)
            && op.is_encodable(tables)
            && let [def, slot] = op.explicit_accesses().collect::<Vec<_>>()[..]
            && def.def
            && slot.folded
        {
            let from = self.location(&slot.place);
            let to = def.place.narrowed(transfer.bytes);
            self.write(&to, Some(from), MoveKind::Narrow);
            return Ok(());
        }
        if self.may_be_respelling(op) {
            return Err(Unsupported::Added(op.opcode.into()));
        }

        for def in op.defs() {
            self.write(&def.place, None, MoveKind::Narrow);
        }
        let opcode = op.opcode.to_owned();
        let span = Some(op.span.clone());
        let has_address = op.form.load || op.form.store || op.form.call;
        if op.strays {
            self.objections.violate(InstructionBreach::StrayAddress(opcode), None, span);
        } else if has_address && !op.operands.is_empty() && op.folded_slot().is_none() {
            self.objections.violate(InstructionBreach::AddedAccess(opcode), None, span);
        } else {
            self.objections.doubt(Unsupported::Added(opcode));
        }
        Ok(())
    }

    /// Whether an op without a partner may be a copy or a constant in a spelling that the target
    /// does not list. Its results are then not known to be rubbish.
    fn may_be_respelling(&self, op: &Op) -> bool {
        let changes_own_input = op.uses().any(|input| input.tied.is_some() && !input.place.undef);
        let is_changed_original =
            |old: &Op| old.opcode == op.opcode && (op.tag.is_some() || old.kind == OpKind::Remat);
        op.kind != OpKind::Effect
            && !(op.form.load || op.form.store || changes_own_input)
            && op.is_encodable(self.tables)
            && self.tables.target.meanings().of(op.opcode).is_none()
            && !self.before.ops().any(is_changed_original)
    }
}
