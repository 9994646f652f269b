//! Where an operand is, on either side of a pass: bytes of a register or of a *cell*, which is a
//! virtual register or a spill slot.

use std::ops::Range;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use crate::Unsupported;
use crate::mir::{Function, Register};
use crate::tables::{Ranges, RegisterClassId, RegisterId, Tables};

/// The widest operand.
pub const MAX_BYTES: u32 = 256;

index_vec::define_index_type! {
    /// A virtual register or a spill slot.
    pub struct CellId = u32;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    Cell(CellId),
    Physical(RegisterId),
}

#[derive(Clone, Debug)]
pub struct Place {
    pub store: Store,
    pub bytes: Range<u32>,
    /// If it is a tuple, how many members it has.
    pub members: usize,
    /// As a use, its bits do not matter. As a def, the rest of its cell becomes undefined.
    pub undef: bool,
    /// The bytes of its cell that the hardware zeroes when it is written.
    pub zeroed: Ranges,
    /// Those that a write leaves with nothing in particular.
    pub lost: Ranges,
}

pub struct Cell {
    pub name: String,
    pub bytes: u32,
    /// A spill slot has none.
    pub class: Option<RegisterClassId>,
}

pub struct Cells<'a> {
    tables: &'static Tables,
    pub all: IndexVec<CellId, Cell>,
    virtuals: FxHashMap<&'a str, CellId>,
    slots: FxHashMap<u32, CellId>,
}

impl Place {
    pub fn new(store: Store, bytes: Range<u32>) -> Self {
        Self { store, bytes, members: 0, undef: false, zeroed: Ranges::new(), lost: Ranges::new() }
    }

    pub fn physical(tables: &Tables, reg: RegisterId) -> Self {
        let register = &tables.registers[reg];
        Self {
            members: register.members.len(),
            ..Self::new(Store::Physical(reg), 0..register.bytes)
        }
    }

    pub fn width(&self) -> u32 {
        self.bytes.len() as u32
    }

    pub fn same(&self, other: &Self) -> bool {
        self.store == other.store && self.bytes.start == other.bytes.start
    }

    /// Its low `width` bytes, if it has more. A write to those loses the others.
    pub fn narrowed(&self, width: u32) -> Self {
        let mut narrow = self.clone();
        if width < self.width() {
            narrow.bytes.end = self.bytes.start + width;
            narrow.lost.extend(
                std::mem::take(&mut narrow.zeroed)
                    .into_iter()
                    .chain(Some(narrow.bytes.end..self.bytes.end)),
            );
        }
        narrow
    }

    /// `width` bytes of a cell, from `offset` in this place on.
    pub fn slice(&self, offset: u32, width: u32) -> Self {
        Self::new(self.store, self.bytes.start + offset..self.bytes.start + offset + width)
    }

    pub fn meets(&self, other: &Self, tables: &Tables) -> bool {
        match (self.store, other.store) {
            (Store::Physical(a), Store::Physical(b)) => tables.alias(a, b),
            (a, b) => {
                a == b && self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
            }
        }
    }
}

impl<'a> Cells<'a> {
    pub fn of(tables: &'static Tables, function: &Function<'a>) -> Result<Self, Unsupported> {
        let mut cells = Self {
            tables,
            all: IndexVec::new(),
            virtuals: FxHashMap::default(),
            slots: FxHashMap::default(),
        };
        for register in function.insts().flat_map(|inst| inst.registers()) {
            let class = || {
                register
                    .class
                    .or_else(|| function.classes.get(register.name.strip_prefix('%')?).copied())
            };
            let Some(name) = (!cells.virtuals.contains_key(register.name)).then(class).flatten()
            else {
                continue;
            };
            let class =
                tables.class(name).filter(|&class| tables.classes[class].bytes <= MAX_BYTES);
            let class = class.ok_or_else(|| Unsupported::Class(name.into()))?;
            let cell = Cell {
                name: register.name.into(),
                bytes: tables.classes[class].bytes,
                class: Some(class),
            };
            cells.virtuals.insert(register.name, cells.all.push(cell));
        }
        for object in function.frame.stack.iter().filter(|object| object.is_spill_slot()) {
            // The tables give an SVE register twice its least length.
            let bytes = object
                .size
                .saturating_mul(1 + u64::from(object.is_scalable()))
                .clamp(1, MAX_BYTES.into());
            let cell =
                Cell { name: format!("%stack.{}", object.id), bytes: bytes as u32, class: None };
            cells.slots.insert(object.id, cells.all.push(cell));
        }
        Ok(cells)
    }

    /// The spill slot that an operand names.
    pub fn slot(&self, operand: &str) -> Option<CellId> {
        self.slots.get(&Function::id(operand, "%stack.")?).copied()
    }

    pub fn place(&self, register: &Register) -> Result<Place, Unsupported> {
        let unknown = || Unsupported::Register(register.name.into());
        let place = if register.is_virtual() {
            self.part(*self.virtuals.get(register.name).ok_or_else(unknown)?, register.part)?
        } else {
            Place::physical(
                self.tables,
                self.tables.register(&register.name[1..]).ok_or_else(unknown)?,
            )
        };
        Ok(Place { undef: register.undef, ..place })
    }

    /// A virtual register, or the part of it that a sub-register index selects.
    pub fn part(&self, cell: CellId, index: Option<&str>) -> Result<Place, Unsupported> {
        let (tables, mut place) =
            (self.tables, Place::new(Store::Cell(cell), 0..self.all[cell].bytes));
        let registers =
            self.all[cell].class.map_or(&[][..], |class| &tables.classes[class].members);
        let Some(index) = index else {
            place.members = registers.first().map_or(0, |&reg| tables.registers[reg].members.len());
            return Ok(place);
        };
        // Where the part lies in one register of the class is where it lies in all.
        let found = registers.iter().find_map(|&whole| Some((whole, tables.part(whole, index)?)));
        let found = found.and_then(|(whole, part)| Some((part, tables.extent(whole, part)?)));
        let (part, (bytes, zeroed)) = found.ok_or_else(|| Unsupported::Part(index.into()))?;
        Ok(Place { bytes, zeroed, members: tables.registers[part].members.len(), ..place })
    }
}
