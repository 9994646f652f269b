//! The bytes that the interpreter computes with, and the addresses of the machine's registers.
//!
//! A byte carries its history with it. Only its bits are ever compared: the rest is for messages.

use std::ops::Range;

use regproof_ir::{EditId, Inst, InstId, Machine, Reg, Span, UnitSet};

/// Eight bits, and where they were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Byte {
    pub bits: u8,
    pub origin: Origin,
}

impl Byte {
    pub const ZERO: Self = Self { bits: 0, origin: Origin::Zeros };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// They were there on entry.
    Entry,
    /// A clobber, or the side effect of a write, left them.
    Rubbish,
    /// A zeroing write, or a zero-extending load, left them.
    Zeros,
    /// They are this byte of a result.
    Def { inst: InstId, operand: u16, byte: u16 },
}

/// The bytes of an operand, lowest first. Those that the original leaves undefined are `None`.
pub type Bytes = Vec<Option<Byte>>;

/// A byte of the allocated program's storage, and what put it there.
#[derive(Clone, Copy, Debug)]
pub struct Stored {
    pub byte: Byte,
    pub writer: Writer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    Nobody,
    Inst(InstId),
    Edit(EditId),
}

pub fn span_addresses(span: Span) -> Range<usize> {
    span.start as usize..(span.start + span.bytes) as usize
}

/// The addresses of a register's own bytes, lowest byte first.
pub fn register_addresses(machine: &Machine, reg: Reg) -> impl Iterator<Item = usize> {
    machine[reg].spans.iter().copied().flat_map(span_addresses)
}

/// The units that hold rubbish after an instruction: its clobbers, its call mask, and the scratch
/// registers.
pub fn destroyed_by(machine: &Machine, inst: &Inst) -> UnitSet {
    let mut units = machine.clobbered_by(inst);
    for &scratch in machine.scratch() {
        units |= machine[scratch].units;
    }
    units
}
