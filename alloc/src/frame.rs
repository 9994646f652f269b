//! Hands out stack slots one after another, each aligned for any register that fits in it.

use regproof_ir::{Machine, Slot};

use crate::refusal::Refusal;

/// The largest frame. It leaves room in a `u32` for the sums of offsets and widths.
const MAX_BYTES: u32 = 1 << 31;

/// The part of a stack frame that has been handed out.
#[derive(Clone, Copy, Default)]
pub struct Frame {
    /// The first byte after all slots.
    pub end: u32,
}

impl Frame {
    /// Past the limit, slots overlap, and [`Frame::check_size`] fails.
    pub fn push_slot(&mut self, machine: &Machine, bytes: u32) -> Slot {
        let offset = self.end.next_multiple_of(alignment(machine, bytes)).min(MAX_BYTES);
        self.end = offset + bytes;
        Slot { offset, bytes: bytes as u16 }
    }

    pub fn check_size(self) -> Result<(), Refusal> {
        if self.end > MAX_BYTES {
            return Err(Refusal::FrameTooLarge { limit: MAX_BYTES });
        }
        Ok(())
    }
}

/// The strictest alignment that the spill of a register of at most this width asks for.
fn alignment(machine: &Machine, bytes: u32) -> u32 {
    let fitting = machine.classes().iter().filter(|class| class.bytes <= bytes);
    let spills = fitting.filter_map(|class| class.spill.as_ref());
    spills.map(|spill| spill.align).max().unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn slots_are_padded_to_their_alignment() {
        let machine = testing::machine();
        let mut frame = Frame::default();
        let offsets = [4, 8, 4, 4].map(|bytes| frame.push_slot(&machine, bytes).offset);
        assert_eq!(offsets, [0, 8, 16, 20]);
        assert_eq!(frame.end, 24);
    }

    #[test]
    fn a_frame_may_reach_its_limit_and_not_pass_it() {
        let machine = testing::machine();
        let mut frame = Frame { end: MAX_BYTES - 8 };
        frame.push_slot(&machine, 8);
        assert!(frame.check_size().is_ok());
        frame.push_slot(&machine, 8);
        assert!(frame.check_size().unwrap_err().to_string().contains("limit of 2147483648 bytes"));
    }
}
