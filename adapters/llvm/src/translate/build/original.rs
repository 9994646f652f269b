//! What the function from before the pass does to its own registers, as deleted instructions.
//!
//! Each of its cells is a value of the case. An operand that is not simply a whole cell gets a
//! value of its own, a *stand-in*, which a deleted copy fills before the op or empties after it.

use regproof_ir::{Constraint, Inst, InstKind, Operand, Rest, Role, Value};

use super::draft::{Draft, value_of};
use super::liveness::Expired;
use crate::translate::place::{Place, Storage};
use crate::translate::step::{Access, Move, MoveKind, Op, OpKind};
use crate::unsupported::Unsupported;

/// The value that a def writes.
#[derive(Clone, Copy)]
pub struct Destination {
    pub value: Value,
    /// It must then be copied to the def's place.
    pub is_stand_in: bool,
}

/// An instruction that writes a constant.
pub fn constant(def: Operand, value: i64) -> Inst {
    let mut inst = Inst::new("constant", vec![def]);
    inst.kind = InstKind::Constant;
    inst.immediate = Some(value);
    inst
}

/// An operand that is all of a value, in any register.
pub fn whole(role: Role, value: Value) -> Operand {
    Operand::new(role, value, Constraint::Reg)
}

impl Draft<'_, '_> {
    /// The operand that names a place from before the pass.
    pub fn variable(&mut self, role: Role, place: &Place) -> Operand {
        match place.storage {
            Storage::Physical(reg) => {
                Operand::physical(role, self.machine.register(reg, place.width()))
            }
            Storage::Cell(cell) => {
                let mut operand = whole(role, value_of(cell));
                if place.bytes != (0..self.before.cells[cell].bytes) {
                    operand.part = Some(self.machine.part(place.bytes.clone()));
                }
                operand
            }
        }
    }

    /// The value that an op's def of a place writes.
    pub fn destination(&mut self, place: &Place) -> Destination {
        match self.own_value(place) {
            Some(value) => Destination { value, is_stand_in: false },
            None => Destination { value: self.stand_in(place), is_stand_in: true },
        }
    }

    /// The operand for an op's use of a place.
    pub fn input(&mut self, place: &Place) -> Operand {
        let value = match self.own_value(place) {
            Some(value) => value,
            None => self.snapshot(place),
        };
        let mut operand = whole(Role::Use, value);
        operand.undef = place.undef;
        operand
    }

    /// The value of a place that is all of a cell. A cell's value has no members, so it will not do
    /// for a tuple.
    fn own_value(&self, place: &Place) -> Option<Value> {
        let cell = place.cell()?;
        let is_whole = place.bytes == (0..self.before.cells[cell].bytes);
        if is_whole && place.members == 0 { Some(value_of(cell)) } else { None }
    }

    /// A new value that stands in for a place.
    pub fn stand_in(&mut self, place: &Place) -> Value {
        let name = match place.storage {
            Storage::Physical(reg) => format!("${}", self.tables.registers[reg].name),
            Storage::Cell(cell) if place.bytes.start == 0 => self.before.cells[cell].name.clone(),
            Storage::Cell(cell) => {
                let low = place.bytes.start * 8;
                let high = place.bytes.end * 8;
                format!("{}[{low}..{high}]", self.before.cells[cell].name)
            }
        };
        self.new_value(place.layout(), &name)
    }

    /// A stand-in with the bits that a place has at this point.
    fn snapshot(&mut self, place: &Place) -> Value {
        let value = self.stand_in(place);
        let source = self.variable(Role::Use, place);
        self.copy(whole(Role::Def, value), if place.undef { None } else { Some(source) });
        value
    }

    /// Adds a deleted copy. With no source, the destination becomes undefined.
    pub fn copy(&mut self, def: Operand, source: Option<Operand>) {
        let source = source.unwrap_or_else(|| {
            let mut itself = def;
            itself.role = Role::Use;
            itself.timing = Role::Use.default_timing();
            itself.rest = Rest::Preserving;
            itself.undef = true;
            itself
        });
        self.add_deleted(Inst::copy(vec![def, source]));
    }

    pub fn undefine(&mut self, place: &Place) {
        let def = self.variable(Role::Def, place);
        self.copy(def, None);
    }

    pub fn undefine_expired(&mut self, all: Vec<Expired>) {
        for Expired { root, bytes } in all {
            let def = Operand::physical(Role::Def, self.machine.bytes_of(root, bytes));
            self.copy(def, None);
        }
    }

    /// Copies what an instruction of the machine has written to a stand-in to the place itself.
    pub fn assign_result(&mut self, to: &Place, stand_in: Value) {
        self.assign(to, Some(whole(Role::Use, stand_in)), MoveKind::Machine);
    }

    /// Writes a place, and does to the rest of its storage what a write of this kind does.
    pub fn assign(&mut self, to: &Place, source: Option<Operand>, kind: MoveKind) {
        if to.is_zero(self.tables) {
            return;
        }
        let mut def = match to.storage {
            Storage::Physical(reg) if kind != MoveKind::Machine => {
                Operand::physical(Role::Def, self.machine.copied_register(reg, to.width()))
            }
            _ => self.variable(Role::Def, to),
        };
        if to.undef && def.part.is_some() {
            def.rest = Rest::Undefining;
        }
        self.copy(def, source);

        // The machine knows what a write does to the rest of a physical register.
        if to.cell().is_none() {
            return;
        }
        // An `undef` def has already made all the rest undefined.
        for bytes in &to.zeroed {
            let rest = Place::new(to.storage, bytes.clone());
            if kind == MoveKind::Machine {
                let def = self.variable(Role::Def, &rest);
                self.add_deleted(constant(def, 0));
            } else if !to.undef {
                self.undefine(&rest);
            }
        }
        if !to.undef {
            for bytes in &to.lost {
                self.undefine(&Place::new(to.storage, bytes.clone()));
            }
        }
    }

    pub fn original_moves(&mut self, moves: &[Move]) {
        // All sources are read first, in case one of the writes would change one.
        let may_interfere = moves.len() > 1;
        let mut writes = Vec::with_capacity(moves.len());
        for one in moves {
            let Move { to, from, kind } = one.trimmed();
            let source = match &from {
                Some(from) if may_interfere => Some(whole(Role::Use, self.snapshot(from))),
                Some(from) => Some(self.variable(Role::Use, from)),
                None => None,
            };
            writes.push((to, source, kind));
        }
        for (to, source, kind) in writes {
            self.assign(&to, source, kind);
        }
    }

    /// Adds an op from before the pass that has no partner. The oracles fault its deletion if it
    /// has an effect, or if anything reads one of its results.
    pub fn deleted_op(&mut self, op: &Op) {
        // One that depends on a floating-point mode may set a flag or trap, unless it says otherwise.
        let modes = self.tables.target.registers().modes;
        let is_mode = |&reg: &_| modes.iter().any(|name| self.tables.register(name) == Some(reg));
        if op.form.implicit_uses.iter().any(is_mode) && !op.insts[0].flags.contains("nofpexcept") {
            self.objections.doubt(Unsupported::Deleted(op.opcode.into()));
        }
        let defs: Vec<&Access> = op.defs().filter(|def| !def.place.is_zero(self.tables)).collect();
        let values: Vec<Value> = defs.iter().map(|def| self.stand_in(&def.place)).collect();
        let operands = values.iter().map(|&value| whole(Role::Def, value)).collect();
        let mut inst = Inst::new(op.opcode, operands);
        inst.kind = if op.kind == OpKind::Effect { InstKind::Opaque } else { InstKind::Pure };
        self.add_deleted(inst);
        for (def, value) in defs.into_iter().zip(values) {
            self.assign_result(&def.place, value);
        }
    }
}
