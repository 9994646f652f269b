//! The storage of the allocated program, on concrete bytes.
//!
//! As on a real machine, every byte always has some bits. Those that hold nothing are random.

use regproof_ir::{Location, Rest, Span, UnitSet};

use super::bytes::{Byte, Origin, Stored, Writer, register_addresses, span_addresses};
use super::random::Random;
use crate::subject::Subject;

pub struct Allocated<'a> {
    subject: &'a Subject<'a>,
    /// The registers and, after them, the frame.
    storage: Vec<Stored>,
}

impl<'a> Allocated<'a> {
    /// The state on entry.
    pub fn new(subject: &'a Subject<'a>, random: &mut Random) -> Self {
        let size = subject.machine().register_bytes() as usize + subject.frame_bytes() as usize;
        let untouched =
            |bits| Stored { byte: Byte { bits, origin: Origin::Entry }, writer: Writer::Nobody };
        Self { subject, storage: random.bytes(size).into_iter().map(untouched).collect() }
    }

    /// The bytes of all the registers, in the order of their addresses.
    pub fn all_registers(&self) -> impl Iterator<Item = Byte> + '_ {
        let registers = &self.storage[..self.subject.machine().register_bytes() as usize];
        registers.iter().map(|stored| stored.byte)
    }

    pub fn load(&self, location: Location) -> Vec<Stored> {
        self.addresses(location).into_iter().map(|at| self.storage[at]).collect()
    }

    /// Writes a location's own bytes. What `bytes` lacks becomes rubbish.
    pub fn store(
        &mut self,
        location: Location,
        bytes: &[Option<Byte>],
        writer: Writer,
        random: &mut Random,
    ) {
        for (index, at) in self.addresses(location).into_iter().enumerate() {
            let byte = match bytes.get(index) {
                Some(&Some(byte)) => byte,
                Some(None) | None => rubbish(random),
            };
            self.storage[at] = Stored { byte, writer };
        }
    }

    /// Does what a write to a location does around it. `really` gives what this write does, from
    /// what the machine says of such writes.
    pub fn write_around(
        &mut self,
        location: Location,
        really: impl Fn(Rest) -> Rest,
        writer: Writer,
        random: &mut Random,
    ) {
        let side_effects = match location {
            Location::Reg(reg) => &self.subject.machine()[reg].side_effects[..],
            Location::None | Location::Slot(_) => &[],
        };
        for &(span, rest) in side_effects {
            match really(rest) {
                Rest::Preserving => {}
                Rest::Zeroing => {
                    self.storage[span_addresses(span)].fill(Stored { byte: Byte::ZERO, writer });
                }
                Rest::Undefining => self.clobber_span(span, writer, random),
            }
        }
    }

    /// Leaves rubbish in these units.
    pub fn clobber(&mut self, units: UnitSet, writer: Writer, random: &mut Random) {
        for unit in units.iter() {
            self.clobber_span(self.subject.machine().units()[unit], writer, random);
        }
    }

    fn clobber_span(&mut self, span: Span, writer: Writer, random: &mut Random) {
        for stored in &mut self.storage[span_addresses(span)] {
            *stored = Stored { byte: rubbish(random), writer };
        }
    }

    fn addresses(&self, location: Location) -> Vec<usize> {
        let machine = self.subject.machine();
        match location {
            Location::None => Vec::new(),
            Location::Reg(reg) => register_addresses(machine, reg).collect(),
            Location::Slot(slot) => {
                let start = machine.register_bytes() as usize + self.subject.offset(slot) as usize;
                (start..start + usize::from(slot.bytes)).collect()
            }
        }
    }
}

fn rubbish(random: &mut Random) -> Byte {
    Byte { bits: random.next_u32() as u8, origin: Origin::Rubbish }
}
