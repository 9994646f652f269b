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
    /// Where the return address is kept for the test's own sake, if it is.
    kept_link: Option<(Register, Address)>,
}

/// What becomes of the return address, on a processor that has it in a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// The frame keeps it, and it is loaded just before the return.
    Kept,
    /// It stays in its register. If that is written and not saved, the function does not return.
    Exposed,
}

impl Frame {
    /// A frame that saves these registers.
    pub fn new(
        isa: &dyn Isa,
        slot_bytes: u32,
        saved: &[Register],
        link: Link,
    ) -> Result<Self, Unrunnable> {
        if slot_bytes > MAX_FRAME_BYTES {
            return Err(Unrunnable::FrameTooLarge);
        }
        let mut end = slot_bytes;
        let mut place = |register: Register| {
            let offset = end.next_multiple_of(register.bytes);
            end = offset + register.bytes;
            (register, Address::Stack(offset))
        };
        let kept_link = match link {
            Link::Kept => isa.facts().link.map(&mut place),
            Link::Exposed => None,
        };
        let saves = saved.iter().flat_map(|register| register.members()).map(place).collect();
        Ok(Self { bytes: end.next_multiple_of(STACK_ALIGN) + STACK_ALIGN, saves, kept_link })
    }

    pub fn prologue(&self, isa: &dyn Isa, out: &mut Text) {
        isa.move_stack_pointer(out, -i64::from(self.bytes));
        for &(register, address) in self.kept_link.iter().chain(&self.saves) {
            isa.store(out, register, address);
        }
    }

    /// The first half of the epilogue. An exit's packet runs between the two.
    pub fn restore(&self, isa: &dyn Isa, out: &mut Text) {
        for &(register, address) in self.saves.iter().rev() {
            isa.load(out, register, address);
        }
    }

    /// The second half, which closes the frame and returns.
    pub fn leave(&self, isa: &dyn Isa, out: &mut Text) {
        if let Some((register, address)) = self.kept_link {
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
                   let frame = Frame::new(isa, slot_bytes, &saved, Link::Kept).unwrap();
    let saves = Vec::from_iter(frame.kept_link.iter().chain(&frame.saves).copied());
                   let mut free = slot_bytes;
                   for (register, address) in &saves {
                       prop_assert!(address.offset() >= free);
                       prop_assert_eq!(address.offset() % register.bytes, 0);
                       free = address.offset() + register.bytes;
                   }
                   prop_assert!(free <= frame.bytes);
                   prop_assert_eq!(frame.bytes % STACK_ALIGN, 0);
                   for register in saved.into_iter().chain(isa.facts().link) {
                       prop_assert!(saves.iter().any(|&(own, _)| own == register));
                   }
               }
           }
       }

    #[test]
    fn a_frame_past_the_limit_is_refused() {
        assert!(Frame::new(PROCESSORS[0], MAX_FRAME_BYTES, &[], Link::Kept).is_ok());
        let refusal = Frame::new(PROCESSORS[0], MAX_FRAME_BYTES + 1, &[], Link::Kept).err();
        assert_eq!(refusal, Some(Unrunnable::FrameTooLarge));
    }
}
