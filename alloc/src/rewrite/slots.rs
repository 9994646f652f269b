//! Shares out the frame, by a linear scan over the coalesced sets that need a slot.
//!
//! A set holds its slot from its first point to its last, holes and all. Sets of one width whose
//! spans lie apart may take the same slot.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{Location, Slot, Value};
use rustc_hash::FxHashMap;

use super::place::Place;
use crate::frame::Frame;
use crate::point::{Point, Span};
use crate::problem::Problem;

pub struct Slots {
    /// At the leader of each set that has a slot, its offset.
    offsets: IndexVec<Value, u32>,
    /// The slots of precoloured operands, and then these.
    pub frame: Frame,
}

/// A slot, and the point from which its last holder has no need of it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Lease {
    until: Point,
    offset: u32,
}

impl Slots {
    /// Gives a slot to each set that has one of these places in it.
    pub fn new(problem: &Problem, places: impl Iterator<Item = Place>) -> Self {
        let mut offsets = index_vec![0; problem.classes.len()];
        let mut frame = Frame { end: problem.precolored_bytes };
        // For each width, the slots by when they fall free.
        let mut pools = FxHashMap::<u32, BinaryHeap<Reverse<Lease>>>::default();
        for (span, leader) in spilled_sets(problem, places) {
            let bytes = problem.machine[problem.classes[leader]].bytes;
            let pool = pools.entry(bytes).or_default();
            let offset = match pool.peek() {
                Some(&Reverse(Lease { until, offset })) if until <= span.from => {
                    pool.pop();
                    offset
                }
                _ => frame.push_slot(problem.machine, bytes).offset,
            };
            offsets[leader] = offset;
            pool.push(Reverse(Lease { until: span.to, offset }));
        }
        Self { offsets, frame }
    }

    /// The location of one of the places that the slots were made for.
    pub fn locate(&self, place: Place) -> Location {
        match place {
            Place::At(location) => location,
            Place::SpillSlot { leader, offset, bytes } => {
                Location::Slot(Slot { offset: self.offsets[leader] + u32::from(offset), bytes })
            }
        }
    }
}

/// The span and the leader of each set that these places name, in order of start.
fn spilled_sets(problem: &Problem, places: impl Iterator<Item = Place>) -> Vec<(Span, Value)> {
    let mut is_listed: IndexVec<Value, bool> = index_vec![false; problem.classes.len()];
    let mut sets = Vec::new();
    for place in places {
        if let Place::SpillSlot { leader, .. } = place
            && !is_listed[leader]
        {
            is_listed[leader] = true;
            let segments = problem.coalesced.segments(&problem.segments, leader);
            let span = match (segments.first(), segments.last()) {
                (Some(first), Some(last)) => Span { from: first.from, to: last.to },
                // A value that is never live has no bits to keep, so any slot will do.
                _ => Span::EMPTY,
            };
            sets.push((span, leader));
        }
    }
    sets.sort_unstable();
    sets
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::problem::Precolor;
    use crate::testing;

    const STEPS: usize = 12;

    /// Straight-line code with a value for each of these: its def's step, its length, and its
    /// width.
    fn blocks(lives: &[(usize, usize, bool)]) -> String {
        let mut operands = vec![Vec::new(); 2 * STEPS];
        for (value, &(def, length, is_wide)) in lives.iter().enumerate() {
            operands[def]
                .push(format!("def v{value}:{} any", if is_wide { "int" } else { "half" }));
            operands[def + length].push(format!("use v{value} any"));
        }
        let insts: Vec<String> =
            operands.iter().map(|list| format!(" op {}", list.join(", "))).collect();
        format!("entry:\n{}\n ret", insts.join("\n"))
    }

    proptest! {
        #![proptest_config(testing::seeded())]

        #[test]
        fn slots_are_aligned_apart_and_no_more_than_are_needed_at_once(
            lives in prop::collection::vec((0..STEPS, 1..STEPS, any::<bool>()), 1..10),
        ) {
            let case = testing::case(&blocks(&lives));
            let problem = Problem::new(&case.machine, &case.function, Precolor::AllTight).unwrap();
            let values = || case.function.values.indices();
            let width = |value: Value| case.machine[problem.classes[value]].bytes as u16;
            let place = |leader| Place::SpillSlot { leader, offset: 0, bytes: width(leader) };
            let slots = Slots::new(&problem, values().map(place));
            let slot = |value| match slots.locate(place(value)) {
                Location::Slot(slot) => slot,
                other => panic!("{other:?} is no slot"),
            };

            let live_at = |at| {
                values().filter(|&value| problem.live_lanes(value, Point::new(at)) != 0).collect()
            };
            let live_sets: Vec<Vec<Value>> =
                (0..problem.layout.end().index()).map(live_at).collect();
            for live in &live_sets {
                let mut taken: Vec<Slot> = live.iter().copied().map(slot).collect();
                taken.sort_unstable();
                prop_assert!(taken.windows(2).all(|pair| pair[0].end() <= pair[1].offset.into()));
                prop_assert!(taken.iter().all(|slot| slot.offset % u32::from(slot.bytes) == 0));
                prop_assert!(taken.iter().all(|slot| slot.end() <= slots.frame.end.into()));
            }
            for bytes in [4, 8] {
                let has_width = |value: &Value| width(*value) == bytes;
                let used: std::collections::BTreeSet<Slot> =
                    values().filter(has_width).map(slot).collect();
                let needed = live_sets
                    .iter()
                    .map(|live| live.iter().copied().filter(has_width).count())
                    .max();
                prop_assert_eq!(Some(used.len()), needed);
            }
        }
    }
}
