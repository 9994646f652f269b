//! The virtual registers and spill slots of one function, and the places that its operands name.

use std::ops::Index;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::place::{CellId, MAX_BYTES, Place, Storage};
use crate::mir::{Function, Object, Register, numbered};
use crate::tables::{RegisterClassId, RegisterId, Tables};
use crate::unsupported::Unsupported;

pub struct Cell {
    /// As the MIR spells it.
    pub name: String,
    pub bytes: u32,
    /// A spill slot has none.
    pub class: Option<RegisterClassId>,
}

pub struct Cells<'a> {
    tables: &'static Tables,
    pub all: IndexVec<CellId, Cell>,
    by_register_name: FxHashMap<&'a str, CellId>,
    by_stack_id: FxHashMap<u32, CellId>,
    objects: FxHashMap<CellId, &'a Object>,
}

impl Cell {
    pub fn is_spill_slot(&self) -> bool {
        self.class.is_none()
    }
}

/// The width of a value of a class.
pub fn class_bytes(tables: &Tables, class: RegisterClassId) -> u32 {
    let class = &tables.classes[class];
    let narrow =
        tables.target.registers().narrow_classes.iter().find(|(name, _)| *name == class.name);
    narrow.map_or(class.bytes, |&(_, bytes)| bytes).min(MAX_BYTES)
}

impl Index<CellId> for Cells<'_> {
    type Output = Cell;

    fn index(&self, cell: CellId) -> &Cell {
        &self.all[cell]
    }
}

impl<'a> Cells<'a> {
    pub fn of(tables: &'static Tables, function: &'a Function<'a>) -> Result<Self, Unsupported> {
        let mut cells = Self {
            tables,
            all: IndexVec::new(),
            by_register_name: FxHashMap::default(),
            by_stack_id: FxHashMap::default(),
            objects: FxHashMap::default(),
        };
        for register in function.insts().flat_map(|inst| inst.registers()) {
            if !register.is_virtual() || cells.by_register_name.contains_key(register.name) {
                continue;
            }
            let declared = function.classes.get(register.bare_name()).copied();
            if let Some(class) = register.class.or(declared) {
                cells.add_register(register.name, class)?;
            }
        }
        for slot in function.frame.spill_slots() {
            // The tables give a register of scalable length twice its least length.
            let size = if slot.is_scalable() { slot.size.saturating_mul(2) } else { slot.size };
            let cell = cells.all.push(Cell {
                name: format!("%stack.{}", slot.id),
                // The audit holds each access against the slot's true size.
                bytes: size.clamp(1, MAX_BYTES.into()) as u32,
                class: None,
            });
            cells.by_stack_id.insert(slot.id, cell);
            cells.objects.insert(cell, slot);
        }
        Ok(cells)
    }

    fn add_register(&mut self, name: &'a str, class_name: &str) -> Result<(), Unsupported> {
        let not_modelled = || Unsupported::Class(class_name.into());
        let class = self.tables.class(class_name).ok_or_else(not_modelled)?;
        let bytes = class_bytes(self.tables, class);
        if is_too_wide(self.tables, self.tables.classes[class].members[0]) {
            return Err(not_modelled());
        }
        let cell = self.all.push(Cell { name: name.into(), bytes, class: Some(class) });
        self.by_register_name.insert(name, cell);
        Ok(())
    }

    /// The spill slot that an operand names.
    pub fn slot(&self, operand: &str) -> Option<CellId> {
        self.by_stack_id.get(&numbered(operand, "%stack.")?).copied()
    }

    /// What the frame says of a cell that is a spill slot.
    pub fn object(&self, cell: CellId) -> Option<&'a Object> {
        self.objects.get(&cell).copied()
    }

    /// The place that a register operand names.
    pub fn place(&self, register: &Register) -> Result<Place, Unsupported> {
        let unknown = || Unsupported::Register(register.name.into());
        let mut place = if register.is_virtual() {
            let cell = *self.by_register_name.get(register.name).ok_or_else(unknown)?;
            match register.part {
                Some(index) => self.part_of_cell(cell, index)?,
                None => self.whole(cell),
            }
        } else {
            let reg = self.tables.register(register.bare_name()).ok_or_else(unknown)?;
            if register.part.is_some() || is_too_wide(self.tables, reg) {
                return Err(unknown());
            }
            Place::physical(self.tables, reg)
        };
        place.undef = register.undef;
        Ok(place)
    }

    /// All of each cell that is no spill slot.
    pub fn virtual_registers(&self) -> Vec<Place> {
        let cells = self.all.indices().filter(|&cell| !self[cell].is_spill_slot());
        cells.map(|cell| self.whole(cell)).collect()
    }

    /// All of a cell.
    pub fn whole(&self, cell: CellId) -> Place {
        let mut place = Place::new(Storage::Cell(cell), 0..self[cell].bytes);
        if let Some(&reg) = self.candidates(cell).first() {
            place.members = self.tables.registers[reg].members.len();
        }
        place
    }

    /// The part of a place that a sub-register index selects.
    pub fn part(&self, place: &Place, index: &str) -> Result<Place, Unsupported> {
        let not_modelled = || Unsupported::Part(index.into());
        match place.storage {
            Storage::Cell(cell) if place.width() == self[cell].bytes => {
                self.part_of_cell(cell, index)
            }
            // Two indices would have to be composed.
            Storage::Cell(_) => Err(not_modelled()),
            Storage::Physical(reg) => {
                let part = self.tables.part(reg, index).ok_or_else(not_modelled)?;
                Ok(Place::physical(self.tables, part))
            }
        }
    }

    fn part_of_cell(&self, cell: CellId, index: &str) -> Result<Place, Unsupported> {
        // Where the part lies in one register of the class is where it lies in all.
        for &whole in self.candidates(cell) {
            let Some(part) = self.tables.part(whole, index) else { continue };
            let Some(extent) = self.tables.extent(whole, part) else { break };
            let mut place = Place::new(Storage::Cell(cell), extent.bytes);
            place.zeroed = extent.zeroed;
            place.members = self.tables.registers[part].members.len();
            return Ok(place);
        }
        Err(Unsupported::Part(index.into()))
    }

    /// The physical registers that a cell may be given.
    pub fn candidates(&self, cell: CellId) -> &'static [RegisterId] {
        match self[cell].class {
            Some(class) => &self.tables.classes[class].members,
            None => &[],
        }
    }
}

/// A register that is wider than any operand is known by its first bytes, unless it has parts.
fn is_too_wide(tables: &Tables, reg: RegisterId) -> bool {
    let register = &tables.registers[reg];
    register.bytes > MAX_BYTES && !register.parts.is_empty()
}
