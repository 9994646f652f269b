//! The frame: the allocator's slots, and above them the registers that the prologue saves.
//!
//! The slots start at the stack pointer, so a slot's offset is its address.

use super::isa::Isa;
use super::register::{Address, Register};
use super::text::Text;
use super::unrunnable::{MAX_FRAME_BYTES, Unrunnable};

/// The caller aligns the stack to this, which suits every register.
pub const STACK_ALIGN: u32 = 128;

pub struct Frame {
    pub bytes: u32,
    saves: Vec<(Register, Address)>,
}

impl Frame {
    /// A frame that saves these registers, and the link register if there is one.
    pub fn new(isa: &dyn Isa, slot_bytes: u32, saved: &[Register]) -> Result<Self, Unrunnable> {
        if slot_bytes > MAX_FRAME_BYTES {
            return Err(Unrunnable::FrameTooLarge);
        }
        let members = saved.iter().flat_map(|register| register.members());
        let mut saves = Vec::new();
        let mut end = slot_bytes;
        for register in isa.facts().link.into_iter().chain(members) {
            let offset = end.next_multiple_of(register.bytes);
            saves.push((register, Address::Stack(offset)));
            end = offset + register.bytes;
        }
        Ok(Self { bytes: end.next_multiple_of(STACK_ALIGN) + STACK_ALIGN, saves })
    }

    pub fn prologue(&self, isa: &dyn Isa, out: &mut Text) {
        isa.move_stack_pointer(out, -i64::from(self.bytes));
        for &(register, address) in &self.saves {
            isa.store(out, register, address);
        }
    }

    pub fn epilogue(&self, isa: &dyn Isa, out: &mut Text) {
        for &(register, address) in self.saves.iter().rev() {
            isa.load(out, register, address);
        }
        isa.move_stack_pointer(out, self.bytes.into());
        out.line(isa.facts().ret);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::exec::fixture::seeded;
    use crate::exec::targets::PROCESSORS;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn saves_are_aligned_and_overlap_neither_the_slots_nor_one_another(
            slot_bytes in 0..5000u32,
            picks in prop::collection::vec(any::<prop::sample::Index>(), 0..12),
        ) {
            for isa in PROCESSORS {
                let wholes = isa.whole_registers();
                let saved: Vec<Register> = picks.iter().map(|pick| *pick.get(&wholes)).collect();
                let frame = Frame::new(isa, slot_bytes, &saved).unwrap();
                let mut free = slot_bytes;
                for (register, address) in &frame.saves {
                    prop_assert!(address.offset() >= free);
                    prop_assert_eq!(address.offset() % register.bytes, 0);
                    free = address.offset() + register.bytes;
                }
                prop_assert!(free <= frame.bytes);
                prop_assert_eq!(frame.bytes % STACK_ALIGN, 0);
                for register in saved.into_iter().chain(isa.facts().link) {
                    prop_assert!(frame.saves.iter().any(|&(own, _)| own == register));
                }
            }
        }
    }

    #[test]
    fn a_frame_past_the_limit_is_refused() {
        assert!(Frame::new(PROCESSORS[0], MAX_FRAME_BYTES, &[]).is_ok());
        let refusal = Frame::new(PROCESSORS[0], MAX_FRAME_BYTES + 1, &[]).err();
        assert_eq!(refusal, Some(Unrunnable::FrameTooLarge));
    }
}
