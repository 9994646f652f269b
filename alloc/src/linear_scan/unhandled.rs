//! The *unhandled* intervals, which the scan has yet to reach, in order of their start.
//!
//! A live range has at most one: all of it at first, and later what a split has left of it. The
//! whole ranges are in order already, so only those remainders need a heap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use index_vec::{IndexVec, index_vec};

use super::interval::RangeId;
use crate::live_range::LiveRangeRef;
use crate::point::Point;

/// A live range from a point on. Of two that start together, the lower id is the lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Start {
    pub from: Point,
    pub id: RangeId,
}

pub struct Unhandled<'a> {
    ranges: &'a IndexVec<RangeId, LiveRangeRef<'a>>,
    /// The first range that has never been taken.
    next_whole: RangeId,
    /// A heap can't remove an entry, so one counts only if `remainder_starts` agrees with it.
    remainders: BinaryHeap<Reverse<Start>>,
    /// Where each range's remainder starts, or [`Point::END`] if it has none.
    remainder_starts: IndexVec<RangeId, Point>,
}

impl<'a> Unhandled<'a> {
    pub fn new(ranges: &'a IndexVec<RangeId, LiveRangeRef<'a>>) -> Self {
        debug_assert!(ranges.raw.is_sorted_by_key(LiveRangeRef::start));
        Self {
            ranges,
            next_whole: RangeId::new(0),
            remainders: BinaryHeap::new(),
            remainder_starts: index_vec![Point::END; ranges.len()],
        }
    }

    /// Queues the remainder of a range that has been taken, in place of any that it had.
    pub fn push(&mut self, start: Start) {
        debug_assert!(start.id < self.next_whole);
        self.remainder_starts[start.id] = start.from;
        self.remainders.push(Reverse(start));
    }

    /// Forgets the remainder of a range, if it has one.
    pub fn withdraw(&mut self, id: RangeId) {
        self.remainder_starts[id] = Point::END;
    }

    pub fn pop(&mut self) -> Option<Start> {
        let id = self.next_whole;
        let whole = self.ranges.get(id).map(|range| Start { from: range.start(), id });
        while let Some(&Reverse(remainder)) = self.remainders.peek()
            && whole.is_none_or(|whole| remainder < whole)
        {
            self.remainders.pop();
            if self.remainder_starts[remainder.id] == remainder.from {
                self.withdraw(remainder.id);
                return Some(remainder);
            }
        }
        if whole.is_some() {
            self.next_whole += 1;
        }
        whole
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use regproof_ir::ClassId;

    use super::*;
    use crate::live_range::tests::segment;
    use crate::testing;

    proptest! {
        #![proptest_config(testing::seeded())]

        /// After each pop, a range that has been taken loses its remainder, and may get another.
        #[test]
        fn agrees_with_a_tree_set(
            mut starts in prop::collection::vec(0..20usize, 1..8),
            changes in prop::collection::vec((0..8usize, prop::option::of(0..20usize)), 0..20),
        ) {
            starts.sort_unstable();
            let segments: Vec<_> = starts.iter().map(|&from| [segment(from, 99)]).collect();
            let ranges: IndexVec<RangeId, _> = segments
                .iter()
                .map(|segments| LiveRangeRef { class: ClassId::new(0), segments, uses: &[] })
                .collect();
            let mut queue = Unhandled::new(&ranges);
            let mut model: BTreeSet<Start> = ranges
                .iter_enumerated()
                .map(|(id, range)| Start { from: range.start(), id })
                .collect();
            let mut taken = Vec::new();
            let mut changes = changes.into_iter();
            while let Some(expected) = model.pop_first() {
                prop_assert_eq!(queue.pop(), Some(expected));
                taken.push(expected.id);
                let Some((pick, from)) = changes.next() else { continue };
                let id = taken[pick % taken.len()];
                model.retain(|start| start.id != id);
                queue.withdraw(id);
                if let Some(from) = from {
                    model.insert(Start { from: Point::new(from), id });
                    queue.push(Start { from: Point::new(from), id });
                }
            }
            prop_assert_eq!(queue.pop(), None);
        }
    }
}
