//! The frame: the allocator's slots, and above them the registers that the prologue saves.

use super::Unrunnable;
use super::isa::{Address, Isa, Register, Text};

pub const MAX_FRAME: u32 = 1 << 20;
/// The caller aligns the stack to this, which suits every register.
pub const ALIGN: u32 = 128;

pub struct Frame {
    pub bytes: u32,
    saves: Vec<(Register, Address)>,
}

impl Frame {
    pub fn new(isa: &dyn Isa, slots: u32, saved: Vec<Register>) -> Result<Self, Unrunnable> {
        if slots > MAX_FRAME {
            return Err(Unrunnable::Frame);
        }
        let mut end = slots;
        let place = |register: Register| {
            end = end.next_multiple_of(register.bytes) + register.bytes;
            (register, Address::Stack(end - register.bytes))
        };
        let saved = saved.into_iter().flat_map(Register::members);
        let saves = isa.facts().link.into_iter().chain(saved).map(place).collect();
        Ok(Self { bytes: end.next_multiple_of(ALIGN) + ALIGN, saves })
    }

    pub fn prologue(&self, isa: &dyn Isa, out: &mut Text) {
        isa.adjust(out, -i64::from(self.bytes));
        self.saves.iter().for_each(|&(register, address)| isa.store(out, register, address));
    }

    pub fn epilogue(&self, isa: &dyn Isa, out: &mut Text) {
        self.saves.iter().rev().for_each(|&(register, address)| isa.load(out, register, address));
        isa.adjust(out, self.bytes.into());
        out.line(isa.facts().ret);
    }
}
