//! Where the storage of both programs lies in one space of bit addresses.
//!
//! The space is sparse, so each kind of storage has a vast region of its own, and an address is
//! computed from an id. Two places share an address only if they really share a bit.
//!
//! A *ghost* is storage that neither program has. It keeps an operand of an instruction that is
//! repeated, as that was when the original last ran, or of a copy while the copy's defs are written.

use regproof_ir::{InstId, Location, Operand, Reg, Span, UnitSet, Value, Var};
use regproof_kernel::Subject;
use smallvec::{SmallVec, smallvec};

use super::bits::{Bits, Place};

const REGION: u64 = 1 << 56;
const REGISTERS: u64 = 0;
const FRAME: u64 = REGION;
/// The ghosts of defs, which belong to the allocated program.
const RESULTS: u64 = 2 * REGION;
const PHYSICAL: u64 = 3 * REGION;
const VALUES: u64 = 4 * REGION;
/// The ghosts of uses, which belong to the original.
const INPUTS: u64 = 5 * REGION;

/// The bits set aside for each value and each ghost. No register is wider.
const STRIDE: u64 = 1 << 13;
/// The ghosts set aside for each instruction. The validator allows it no more operands.
const OPERANDS: u64 = 1024;

/// All that is undefined on entry: the values, and the ghosts of uses.
pub const UNDEFINED_ON_ENTRY: Bits = Bits { start: VALUES, width: INPUTS + REGION - VALUES };

/// One of the two programs. Each has its own copy of the machine's registers.
#[derive(Clone, Copy)]
pub enum Program {
    Original,
    Allocated,
}

/// Some bytes of a program's registers.
pub fn register_bits(program: Program, span: Span) -> Bits {
    match program {
        Program::Original => bits_in(PHYSICAL, span),
        Program::Allocated => bits_in(REGISTERS, span),
    }
}

fn bits_in(region: u64, span: Span) -> Bits {
    Bits { start: region + u64::from(span.start) * 8, width: u64::from(span.bytes) * 8 }
}

/// The addresses of one subject's storage.
#[derive(Clone, Copy)]
pub struct Addresses<'a> {
    pub subject: &'a Subject<'a>,
}

impl Addresses<'_> {
    fn register(self, program: Program, reg: Reg) -> Place {
        self.subject.machine()[reg].spans.iter().map(|&span| register_bits(program, span)).collect()
    }

    /// The bits of these units in a program's registers, with neighbours joined.
    pub fn units(self, program: Program, units: UnitSet) -> SmallVec<[Bits; 8]> {
        let mut ranges = SmallVec::<[Bits; 8]>::new();
        for unit in units.iter() {
            let next = register_bits(program, self.subject.machine().units()[unit]);
            match ranges.last_mut() {
                Some(last) if last.end() == next.start => last.width += next.width,
                Some(_) | None => ranges.push(next),
            }
        }
        ranges
    }

    /// A location of the allocated program. A slot is at its real offset, however large the frame.
    pub fn location(self, location: Location) -> Place {
        match location {
            Location::None => Place::new(),
            Location::Reg(reg) => self.register(Program::Allocated, reg),
            // A move from a slot to itself may be of no bytes.
            Location::Slot(slot) if slot.bytes == 0 => Place::new(),
            Location::Slot(slot) => {
                smallvec![bits_in(FRAME, Span { start: slot.offset, bytes: slot.bytes.into() })]
            }
        }
    }

    /// All of a value of the original.
    pub fn value(self, value: Value) -> Bits {
        let bytes = self.subject.function().var_bytes(self.subject.machine(), Var::Value(value));
        debug_assert!(u64::from(bytes) * 8 <= STRIDE);
        bits_in(VALUES + u64::from(value.raw()) * STRIDE, Span { start: 0, bytes })
    }

    /// What an operand touches in the original.
    pub fn operand(self, operand: &Operand) -> Place {
        match operand.var {
            Var::Value(value) => {
                let part = self.subject.function().operand_bytes(self.subject.machine(), operand);
                smallvec![self.value(value).slice(u64::from(part.start) * 8, part.len() as u64 * 8)]
            }
            Var::Physical(reg) => self.register(Program::Original, reg),
        }
    }

    pub fn ghost(self, id: InstId, index: usize) -> Place {
        debug_assert!((index as u64) < OPERANDS);
        let operand = &self.subject.function().insts[id].operands[index];
        let region = if operand.writes() { RESULTS } else { INPUTS };
        let number = u64::from(id.raw()) * OPERANDS + index as u64;
        smallvec![Bits { start: region + number * STRIDE, width: self.width(operand) }]
    }

    /// An operand's width in bits.
    pub fn width(self, operand: &Operand) -> u64 {
        self.subject.function().operand_bytes(self.subject.machine(), operand).len() as u64 * 8
    }
}
