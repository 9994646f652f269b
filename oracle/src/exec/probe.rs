//! Writes the code that copies bits between a function's places and the cells of one step.
//!
//! That code changes nothing but its destination. If it did, it would hide a fault or make one.

use super::isa::Isa;
use super::plan::{Cell, Step};
use super::register::{Address, Place, Register};
use super::text::Text;

/// A step of the tape and its code, as both are being made.
pub struct StepWriter {
    isa: &'static dyn Isa,
    pub step: Step,
    pub out: Text,
}

impl StepWriter {
    /// Goes on from the cells that `step` has already.
    pub fn new(isa: &'static dyn Isa, step: Step) -> Self {
        Self { isa, step, out: Text::new() }
    }

    /// Records what a place holds in a new cell.
    pub fn probe(&mut self, place: Place) -> Cell {
        let cell = self.step.new_cell(place.bytes());
        match place {
            Place::Register(register) => {
                for (member, address) in members_in(cell, register) {
                    self.isa.store(&mut self.out, member, address);
                }
            }
            Place::Memory { address, bytes } => self.copy_memory(cell.address(), address, bytes),
        }
        cell
    }

    /// Gives a place the bits of a cell.
    pub fn fill(&mut self, place: Place, cell: Cell) {
        debug_assert_eq!(place.bytes(), cell.bytes);
        match place {
            Place::Register(register) => {
                for (member, address) in members_in(cell, register) {
                    self.isa.load(&mut self.out, member, address);
                }
            }
            Place::Memory { address, bytes } => self.copy_memory(address, cell.address(), bytes),
        }
    }

    /// Fills a register with random bits, and leaves the rest of `whole`, which it lies in, alone.
    pub fn scramble(&mut self, register: Register, whole: Register) {
        let random = self.step.new_cell(register.bytes);
        if register == whole {
            self.fill(Place::Register(whole), random);
            return;
        }
        // A load of the part could zero the rest, so the part is replaced in a copy of the whole.
        let copy = self.probe(Place::Register(whole));
        let address = copy.address().plus(register.start);
        self.fill(Place::Memory { address, bytes: register.bytes }, random);
        self.fill(Place::Register(whole), copy);
    }

    /// Lends a general register to the code that `write` writes, and then gives it back its bits.
    pub fn with_borrowed_register(&mut self, write: impl FnOnce(&mut Text, Register)) {
        let borrowed = self.isa.facts().borrowed;
        let kept = self.step.new_cell(borrowed.bytes).address();
        self.isa.store(&mut self.out, borrowed, kept);
        write(&mut self.out, borrowed);
        self.isa.load(&mut self.out, borrowed, kept);
    }

    fn copy_memory(&mut self, to: Address, from: Address, bytes: u32) {
        let isa = self.isa;
        // The widest access that is aligned at both ends, and that divides the size.
        let aligned = 1 << (to.offset() | from.offset() | bytes).trailing_zeros();
        let width = isa.facts().borrowed.bytes.min(aligned);
        self.with_borrowed_register(|out, borrowed| {
            let part = Register { bytes: width, ..borrowed };
            for offset in (0..bytes).step_by(width as usize) {
                isa.load(out, part, from.plus(offset));
                isa.store(out, part, to.plus(offset));
            }
        });
    }
}

/// Each member of a register, and where it lies in a cell that holds them all.
fn members_in(cell: Cell, register: Register) -> impl Iterator<Item = (Register, Address)> {
    let addresses = (0..).map(move |index| cell.address().plus(index * register.bytes));
    register.members().zip(addresses)
}
