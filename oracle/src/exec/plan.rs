//! What the emitted code does with the tape: the cells of each step.
//!
//! The code that writes a cell and the comparison that reads it both go by this plan. No two cells
//! of a step share a byte.

use std::ops::Range;

use regproof_ir::InstId;

use super::isa::Isa;
use super::op::Op;
use super::register::{Address, Register};

/// Every cell has at least this much room and alignment, as a processor may move a narrow register,
/// such as its flags, with a whole word.
const MIN_CELL_BYTES: u32 = 8;
/// No access to the tape needs more alignment than this.
const MAX_CELL_ALIGN: u32 = 16;

/// Some bytes of a step.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub offset: u32,
    pub bytes: u32,
}

impl Cell {
    pub fn address(self) -> Address {
        Address::Tape(self.offset)
    }

    pub fn range(self) -> Range<usize> {
        self.offset as usize..(self.offset + self.bytes) as usize
    }
}

/// The cells of one operand.
#[derive(Clone, Copy, Default)]
pub struct Probes {
    /// What its place held when the instruction was reached.
    pub found: Option<Cell>,
    /// What it held as the instruction ran, once the packet had been fed.
    pub read: Option<Cell>,
    /// What it held after the packet.
    pub written: Option<Cell>,
}

/// An instruction that runs in a step.
pub struct Member {
    pub id: InstId,
    /// With none, it is a copy or a stand-in.
    pub op: Option<&'static Op>,
    pub operands: Vec<Probes>,
}

/// A cell that starts with given bytes.
pub struct Preset {
    pub cell: Cell,
    pub contents: Vec<u8>,
}

/// A stretch of the tape. The cells are random until a probe writes them, unless they are preset.
#[derive(Default)]
pub struct Step {
    pub bytes: u32,
    pub presets: Vec<Preset>,
    pub members: Vec<Member>,
    /// What the pointers that are fed point at.
    pub memory: Option<Cell>,
    /// The index of the successor to take, or one more than the last to leave the function.
    pub choice: Option<Cell>,
}

impl Step {
    pub fn new_cell(&mut self, bytes: u32) -> Cell {
        let align = bytes.next_power_of_two().clamp(MIN_CELL_BYTES, MAX_CELL_ALIGN);
        let offset = self.bytes.next_multiple_of(align);
        self.bytes = offset + bytes.max(MIN_CELL_BYTES);
        Cell { offset, bytes }
    }

    pub fn new_preset(&mut self, contents: Vec<u8>) -> Cell {
        let cell = self.new_cell(contents.len() as u32);
        self.presets.push(Preset { cell, contents });
        cell
    }

    /// Rounds up its size, so that the step below it is aligned too.
    pub fn pad(&mut self, isa: &dyn Isa) {
        self.bytes = self.bytes.next_multiple_of(isa.facts().step_align);
    }

    pub fn member(&self, id: InstId) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id)
    }
}

/// A step with a cell for each whole register. One gives the registers on entry, and one takes them
/// on return. The step of a call starts as one too, and gives the bits that the callee leaves.
pub struct RegisterStep {
    pub step: Step,
    pub cells: Vec<(Register, Cell)>,
}

impl RegisterStep {
    pub fn new(isa: &dyn Isa) -> Self {
        let mut step = Step::default();
        let mut cells = Vec::new();
        for whole in isa.whole_registers() {
            cells.push((whole, step.new_cell(whole.bytes)));
        }
        step.pad(isa);
        Self { step, cells }
    }

    /// The cell of a whole register, or of its low bytes.
    pub fn cell_of(&self, register: Register) -> Cell {
        debug_assert_eq!((register.start, register.count), (0, 1));
        let found = self.cells.iter().find(|(whole, _)| whole.meets(register));
        let (_, cell) = found.expect("it lies in a whole register");
        Cell { offset: cell.offset, bytes: register.bytes }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::exec::fixture::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn cells_are_aligned_apart_and_inside_their_step(
            widths in prop::collection::vec(1..300u32, 1..20),
        ) {
            let mut step = Step::default();
            let mut free = 0;
            for bytes in widths {
                let cell = step.new_cell(bytes);
                prop_assert_eq!(cell.range().len(), bytes as usize);
                prop_assert_eq!(cell.offset % if bytes > 8 { 16 } else { 8 }, 0);
                prop_assert!(cell.offset >= free);
                // A store of a whole word to a narrow cell must spoil no other.
                free = cell.offset + bytes.max(8);
                prop_assert!(free <= step.bytes);
            }
        }
    }
}
