//! Where an operand is, before or after a pass: some bytes of a physical register or of a cell.

use std::ops::Range;

use crate::tables::{Ranges, RegisterId, Tables};

/// The width of the widest operand. A register that is wider, and that is only ever moved whole, is
/// known by its first bytes.
pub const MAX_BYTES: u32 = 256;

index_vec::define_index_type! {
    /// A *cell*: a virtual register or a spill slot. The two are alike in that each has bytes of
    /// its own, which nothing else aliases.
    pub struct CellId = u32;
}

/// What holds the bytes of a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    Cell(CellId),
    Physical(RegisterId),
}

/// What decides which registers can hold some bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub bytes: u32,
    /// For a tuple the number of its members, and else 0.
    pub members: usize,
}

/// Some bytes of a register or a cell, and what a write to them does to the others.
#[derive(Clone, Debug)]
pub struct Place {
    pub storage: Storage,
    pub bytes: Range<u32>,
    /// For a tuple the number of its members, and else 0.
    pub members: usize,
    /// As a use, its bits do not matter. As a def, the rest of its cell becomes undefined.
    pub undef: bool,
    /// The bytes of its cell that the hardware zeroes when it is written.
    pub zeroed: Ranges,
    /// Those that a write leaves with nothing in particular.
    pub lost: Ranges,
    /// In a spill slot, the alignment that the access demands of its address.
    pub alignment: u32,
    /// In a spill slot, whether the access is scaled by the processor's vector length.
    pub scalable: bool,
    /// In a spill slot, how many bytes from its start the access really touches, if that is more
    /// than its width, and else 0.
    pub reach: u32,
}

impl Layout {
    /// That of bytes which are no tuple.
    pub fn plain(bytes: u32) -> Self {
        Self { bytes, members: 0 }
    }
}

impl Place {
    pub fn new(storage: Storage, bytes: Range<u32>) -> Self {
        Self {
            storage,
            bytes,
            members: 0,
            undef: false,
            zeroed: Ranges::new(),
            lost: Ranges::new(),
            alignment: 1,
            scalable: false,
            reach: 0,
        }
    }

    /// The whole of a physical register.
    pub fn physical(tables: &Tables, reg: RegisterId) -> Self {
        let register = &tables.registers[reg];
        let mut place = Self::new(Storage::Physical(reg), 0..register.bytes.min(MAX_BYTES));
        place.members = register.members.len();
        place
    }

    pub fn cell(&self) -> Option<CellId> {
        match self.storage {
            Storage::Cell(cell) => Some(cell),
            Storage::Physical(_) => None,
        }
    }

    pub fn register(&self) -> Option<RegisterId> {
        match self.storage {
            Storage::Cell(_) => None,
            Storage::Physical(reg) => Some(reg),
        }
    }

    pub fn width(&self) -> u32 {
        self.bytes.len() as u32
    }

    pub fn layout(&self) -> Layout {
        Layout { bytes: self.width(), members: self.members }
    }

    /// Whether it is the register that always reads as zero.
    pub fn is_zero(&self, tables: &Tables) -> bool {
        self.register().is_some_and(|reg| tables.is_zero(reg))
    }

    /// Whether it is that register, or a tuple with that among its members.
    pub fn holds_zero_register(&self, tables: &Tables) -> bool {
        let Some(reg) = self.register() else { return false };
        tables.is_zero(reg) || tables.registers[reg].members.iter().any(|&it| tables.is_zero(it))
    }

    /// Whether two places start at the same byte of the same storage. Their widths may differ.
    pub fn coincides(&self, other: &Self) -> bool {
        self.storage == other.storage && self.bytes.start == other.bytes.start
    }

    /// Whether two places share a byte.
    pub fn overlaps(&self, other: &Self, tables: &Tables) -> bool {
        if let (Some(own), Some(other)) = (self.register(), other.register()) {
            return tables.alias(own, other);
        }
        self.storage == other.storage
            && self.bytes.start < other.bytes.end
            && other.bytes.start < self.bytes.end
    }

    /// Its low `width` bytes, if it has more. A write to those loses the others, and whatever a
    /// write to the whole would have zeroed.
    pub fn narrowed(&self, width: u32) -> Self {
        let mut narrow = self.clone();
        if width < self.width() {
            narrow.bytes.end = self.bytes.start + width;
            narrow.lost.append(&mut narrow.zeroed);
            narrow.lost.push(narrow.bytes.end..self.bytes.end);
        }
        narrow
    }

    /// `width` bytes of its storage, from `offset` in this place on. They may run past its end.
    pub fn slice(&self, offset: u32, width: u32) -> Self {
        let start = self.bytes.start + offset;
        Self::new(self.storage, start..start + width)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded::seeded;

    /// A place in one of two cells, with some zeroed bytes above it.
    fn places() -> impl Strategy<Value = Place> {
        (0..2usize, 0..8u32, 1..8u32, 0..4u32).prop_map(|(cell, start, width, zeroed)| {
            let end = start + width;
            let mut place = Place::new(Storage::Cell(CellId::new(cell)), start..end);
            place.zeroed.push(end..end + zeroed);
            place
        })
    }

    #[test]
    fn a_narrowed_write_changes_the_same_bytes_and_zeroes_none() {
        let changed = |place: &Place| {
            let mut bytes: Vec<u32> = place.bytes.clone().collect();
            bytes.extend(place.zeroed.iter().chain(&place.lost).cloned().flatten());
            bytes.sort();
            bytes
        };
        seeded((places(), 1..10u32), |(place, width)| {
            let narrow = place.narrowed(width);
            assert!(narrow.coincides(&place));
            assert_eq!(narrow.width(), width.min(place.width()));
            assert_eq!(changed(&narrow), changed(&place));
            assert_eq!(narrow.zeroed.is_empty(), width < place.width());
        });
    }

    #[test]
    fn places_in_cells_overlap_if_they_share_a_byte() {
        seeded((places(), places()), |(a, b)| {
            let shares =
                a.cell() == b.cell() && a.bytes.clone().any(|byte| b.bytes.contains(&byte));
            assert_eq!(a.overlaps(&b, Tables::newest("x86-64")), shares);
        });
    }
}
