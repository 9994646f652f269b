//! What the function from before the pass does to its own registers, as deleted copies.

use index_vec::IndexVec;
use regproof_ir::{Constraint, Inst, InstKind, Operand, Rest, Role, Value};

use super::model::Model;
use super::place::{CellId, Place, Store};
use super::side::Side;
use super::step::{Moves, Step};
use crate::tables::RegisterId;

/// The virtual registers that only instructions of the machine write, and always whole.
///
/// Wherever an allocator puts one, the last write there zeroed the bits above it. LLVM relies on
/// that when it widens one by a `COPY` to a part, which may become no instruction.
pub fn clean_cells(side: &Side) -> IndexVec<CellId, bool> {
    let mut clean: IndexVec<CellId, bool> =
        side.cells.all.iter().map(|cell| cell.class.is_some()).collect();
    loop {
        let mut changed = false;
        for step in side.blocks.iter().flatten() {
            let mut write = |place: &Place, from: Option<Option<&Place>>| {
                let Store::Cell(cell) = place.store else { return };
                let is_clean =
                    |from: &Place| from.width() == place.width() && is_clean(side, &clean, from);
                if clean[cell]
                    && (place.width() < side.cells.all[cell].bytes
                        || from.is_some_and(|from| !from.is_some_and(is_clean)))
                {
                    (clean[cell], changed) = (false, true);
                }
            };
            match step {
                Step::Op(op) => op
                    .accesses()
                    .filter(|access| access.def)
                    .for_each(|def| write(&def.place, None)),
                Step::Moves(all) => all
                    .moves
                    .iter()
                    .for_each(|one| write(&one.to, (!one.real).then_some(one.from.as_ref()))),
            }
        }
        if !changed {
            return clean;
        }
    }
}

fn is_clean(side: &Side, clean: &IndexVec<CellId, bool>, place: &Place) -> bool {
    match place.store {
        Store::Cell(cell) => clean[cell] && place.width() == side.cells.all[cell].bytes,
        Store::Physical(_) => side.is_zero(place),
    }
}

pub fn constant(def: Operand, value: i64) -> Inst {
    let mut inst = Inst::new("constant", vec![def]);
    (inst.kind, inst.immediate) = (InstKind::Constant, Some(value));
    inst
}

pub fn whole(role: Role, value: Value) -> Operand {
    Operand::new(role, value, Constraint::Reg)
}

impl Model<'_, '_> {
    /// The operand that names a place from before the pass.
    pub fn variable(&mut self, role: Role, place: &Place) -> Operand {
        match place.store {
            Store::Physical(reg) => {
                Operand::physical(role, self.machine.register(reg, place.width()))
            }
            Store::Cell(cell) => {
                let mut operand = whole(role, Value::new(cell.index()));
                operand.part = (place.bytes != (0..self.before.cells.all[cell].bytes))
                    .then(|| self.machine.part(place.bytes.clone()));
                operand
            }
        }
    }

    /// A new value that stands for a place.
    pub fn stand_in(&mut self, place: &Place) -> Value {
        let name = match place.store {
            Store::Physical(reg) => format!("${}", self.before.tables.registers[reg].name),
            Store::Cell(cell) if place.bytes.start == 0 => self.before.cells.all[cell].name.clone(),
            Store::Cell(cell) => format!(
                "{}[{}..{}]",
                self.before.cells.all[cell].name,
                place.bytes.start * 8,
                place.bytes.end * 8
            ),
        };
        self.value((place.width(), place.members), &name)
    }

    /// A new value with the bits that a place has now.
    pub fn snapshot(&mut self, place: &Place) -> Value {
        let (value, source) = (self.stand_in(place), self.variable(Role::Use, place));
        self.copy(whole(Role::Def, value), Some(source).filter(|_| !place.undef));
        value
    }

    /// With no source, the destination becomes undefined.
    fn copy(&mut self, def: Operand, source: Option<Operand>) {
        let source = source.unwrap_or_else(|| {
            let mut nothing = def;
            (nothing.role, nothing.timing, nothing.rest, nothing.undef) =
                (Role::Use, Role::Use.default_timing(), Rest::Preserving, true);
            nothing
        });
        self.push(Inst::copy(vec![def, source]), None);
    }

    pub fn undefine(&mut self, place: &Place) {
        let def = self.variable(Role::Def, place);
        self.copy(def, None);
    }

    pub fn forget(&mut self, registers: &[RegisterId]) {
        registers.iter().for_each(|&reg| self.undefine(&Place::physical(self.before.tables, reg)));
    }

    /// Writes a place. What the hardware would zero becomes zero if `zeroing`, and else undefined.
    pub fn assign(&mut self, to: &Place, source: Option<Operand>, zeroing: bool) {
        let mut def = match to.store {
            Store::Physical(reg) if !zeroing => {
                Operand::physical(Role::Def, self.machine.copied_register(reg, to.width()))
            }
            _ => self.variable(Role::Def, to),
        };
        if to.undef && def.part.is_some() {
            def.rest = Rest::Undefining;
        }
        self.copy(def, source);
        let Store::Cell(_) = to.store else { return };
        for (bytes, zero) in to
            .zeroed
            .iter()
            .map(|bytes| (bytes, zeroing))
            .chain(to.lost.iter().map(|bytes| (bytes, false)))
        {
            let rest = Place::new(to.store, bytes.clone());
            if zero {
                let def = self.variable(Role::Def, &rest);
                self.push(constant(def, 0), None);
            } else if !to.undef {
                self.undefine(&rest);
            }
        }
    }

    pub fn original_moves(&mut self, all: &Moves) {
        let tangled = all.moves.len() > 1 || !all.forgets.is_empty();
        let mut sources = Vec::with_capacity(all.moves.len());
        for one in &all.moves {
            let from = one.from.as_ref().map(|from| from.narrowed(one.to.width()));
            let source = from.as_ref().map(|from| {
                if tangled {
                    whole(Role::Use, self.snapshot(from))
                } else {
                    self.variable(Role::Use, from)
                }
            });
            sources.push((one.to.narrowed(from.map_or(u32::MAX, |from| from.width())), source));
        }
        self.forget(&all.forgets);
        for (one, (to, source)) in all.moves.iter().zip(sources) {
            let widens = matches!(to.store, Store::Cell(_))
                && one.from.as_ref().is_some_and(|from| {
                    from.width() == to.width() && is_clean(self.before, &self.clean, from)
                });
            self.assign(&to, source, one.real || widens);
        }
    }
}
