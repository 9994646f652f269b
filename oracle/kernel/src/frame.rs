//! The frame as the checker and the interpreter model it.
//!
//! Both take memory for each byte of the frame, and an allocator may claim a frame of 4 GiB and use
//! two slots of it. So a large frame is *compacted*: the bytes that no slot covers are left out.
//! Two bytes of slots are the same byte of the model exactly if they are the same byte of the frame.

use regproof_ir::view::{EditView, View};
use regproof_ir::{Allocation, Location, Slot};

/// Up to this many bytes, a frame is modelled as it is, which saves collecting and sorting its
/// slots. Both ways keep the same overlaps, so any limit would be right.
const LARGEST_WHOLE_FRAME: u32 = 1 << 16;

/// Where the slots lie in the modelled frame.
pub struct Frame {
    /// In ascending order. There are none if the frame is modelled as it is.
    extents: Vec<Extent>,
    bytes: u32,
}

/// A run of the frame that slots cover without a gap.
struct Extent {
    real_start: u32,
    modelled_start: u32,
}

impl Frame {
    pub fn of(allocation: &Allocation) -> Self {
        if allocation.frame <= LARGEST_WHOLE_FRAME {
            Self { extents: Vec::new(), bytes: allocation.frame }
        } else {
            Self::compacted(slots_of(allocation))
        }
    }

    fn compacted(mut slots: Vec<Slot>) -> Self {
        slots.sort_unstable();
        let mut extents = Vec::new();
        // The end of the slots so far, and how many bytes before it are in none of them.
        let mut covered_end = 0;
        let mut left_out = 0;
        for slot in slots {
            if u64::from(slot.offset) >= covered_end {
                left_out += slot.offset - covered_end as u32;
                let modelled_start = slot.offset - left_out;
                extents.push(Extent { real_start: slot.offset, modelled_start });
            }
            covered_end = covered_end.max(slot.end());
        }
        // A slot may end past the largest frame only if the rules did not look at it: it is in a
        // deleted instruction, or in a block that can't be reached. No verdict depends on it.
        let bytes = u32::try_from(covered_end - u64::from(left_out)).unwrap_or(u32::MAX);
        Self { extents, bytes }
    }

    /// The size of the modelled frame.
    pub fn bytes(&self) -> u32 {
        self.bytes
    }

    /// Where one of the allocation's slots starts in the modelled frame.
    #[inline]
    pub fn offset(&self, slot: Slot) -> u32 {
        let started = self.extents.partition_point(|extent| extent.real_start <= slot.offset);
        match self.extents[..started].last() {
            Some(extent) => extent.modelled_start + (slot.offset - extent.real_start),
            None => slot.offset,
        }
    }
}

/// Every slot that an operand or an edit names.
fn slots_of(allocation: &Allocation) -> Vec<Slot> {
    let mut locations: Vec<Location> = allocation.locations.iter().flatten().copied().collect();
    for (_, edit) in &allocation.edits {
        match edit.view() {
            EditView::Move(edit) => locations.extend([edit.to, edit.from]),
            EditView::Remat(remat) => locations.extend(&remat.locations),
        }
    }
    let mut slots = Vec::new();
    for location in locations {
        match location {
            Location::Slot(slot) => slots.push(slot),
            Location::None | Location::Reg(_) => {}
        }
    }
    slots
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// Slots in a few clusters that lie far apart.
    fn slot() -> impl Strategy<Value = Slot> {
        (0..4u32, 0..40u32, 1..17u16)
            .prop_map(|(cluster, offset, bytes)| Slot { offset: (cluster << 30) + offset, bytes })
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn compaction_numbers_the_covered_bytes_in_order(slots in vec(slot(), 0..12)) {
            let bytes_of = |slot: &Slot| slot.offset..slot.offset + u32::from(slot.bytes);
            let covered: BTreeSet<u32> = slots.iter().flat_map(bytes_of).collect();
            let frame = Frame::compacted(slots.clone());
            prop_assert_eq!(frame.bytes() as usize, covered.len());
            for slot in slots {
                prop_assert_eq!(frame.offset(slot) as usize, covered.range(..slot.offset).count());
            }
        }
    }
}
