//! What the emitted code does with the tape: the cells of each step.

use regproof_ir::InstId;

use super::isa::{Address, Isa, Register};
use super::op::Op;

/// The most bytes that a step may have, so that every processor reaches them all.
pub const MAX_STEP: u32 = 16_000;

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

    pub fn range(self) -> std::ops::Range<usize> {
        self.offset as usize..(self.offset + self.bytes) as usize
    }
}

/// The cells of one operand.
#[derive(Clone, Copy, Default)]
pub struct Probes {
    /// What its place held when the instruction was reached.
    pub found: Option<Cell>,
    /// What it held as the instruction ran, once pointers had been fed.
    pub read: Option<Cell>,
    pub written: Option<Cell>,
}

/// An instruction that runs in a step.
pub struct Member {
    pub id: InstId,
    /// With none, it is a copy or a stand-in.
    pub op: Option<&'static Op>,
    pub operands: Vec<Probes>,
}

/// A stretch of the tape. The cells are random until a probe writes them, unless they are preset.
#[derive(Default)]
pub struct Step {
    pub bytes: u32,
    pub presets: Vec<(Cell, Vec<u8>)>,
    pub members: Vec<Member>,
    /// What pointers point at.
    pub memory: Option<Cell>,
    /// The successor to take, or one more than the last to leave the function.
    pub choice: Option<Cell>,
}

impl Step {
    pub fn cell(&mut self, bytes: u32) -> Cell {
        let offset = self.bytes.next_multiple_of(bytes.next_power_of_two().clamp(8, 16));
        self.bytes = offset + bytes.max(8);
        Cell { offset, bytes }
    }

    pub fn preset(&mut self, bytes: Vec<u8>) -> Cell {
        let cell = self.cell(bytes.len() as u32);
        self.presets.push((cell, bytes));
        cell
    }

    /// A step that starts with a cell for each whole register.
    pub fn for_registers(isa: &dyn Isa) -> (Self, Vec<(Register, Cell)>) {
        let mut step = Self::default();
        let cells = isa.wholes().into_iter().map(|whole| (whole, step.cell(whole.bytes))).collect();
        step.bytes = step.bytes.next_multiple_of(isa.facts().align);
        (step, cells)
    }
}
