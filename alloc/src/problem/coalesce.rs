//! Aggressive coalescing: joins values that a copy, a tie or an edge connects, wherever their live
//! ranges don't overlap.
//!
//! The result is a partition of the values into *coalesced sets*, each named by one member, its
//! *leader*. The values of a set have one class, and no two are live at once. So they share one
//! stack slot, and may be allocated as one live range.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{ClassId, Value};

use super::table::Table;
use crate::live_range::{Segment, segments_from};
use crate::union_find::UnionFind;

/// Two whole values that would like to share a place.
pub struct Affinity {
    pub values: [Value; 2],
    /// How often a move runs if they don't.
    pub weight: f32,
}

/// In place of an index into [`CoalescedSets::merged`], for a value that has never led another.
const ALONE: u32 = 0;

#[derive(Default)]
pub struct CoalescedSets {
    leaders: IndexVec<Value, Value>,
    /// For each leader, an index into `merged`.
    merged_index: IndexVec<Value, u32>,
    /// The segments of each set of several values, in order. The list at [`ALONE`] is not used.
    merged: Vec<Vec<Segment>>,
}

impl CoalescedSets {
    pub fn new(
        classes: &IndexVec<Value, ClassId>,
        segments: &Table<Segment>,
        mut affinities: Vec<Affinity>,
    ) -> Self {
        // One join may rule out another, so the heaviest go first.
        affinities.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let mut partition = UnionFind::new(classes.len());
        let mut sets = Self {
            leaders: IndexVec::new(),
            merged_index: index_vec![ALONE; classes.len()],
            merged: vec![Vec::new()],
        };
        for &Affinity { values: [a, b], .. } in &affinities {
            if classes[a] != classes[b] {
                continue;
            }
            let mut small = partition.leader(a);
            let mut large = partition.leader(b);
            if small == large {
                continue;
            }
            // The work is in proportion to the set that is absorbed.
            if sets.segments(segments, small).len() > sets.segments(segments, large).len() {
                std::mem::swap(&mut small, &mut large);
            }
            if !overlap(sets.segments(segments, small), sets.segments(segments, large)) {
                sets.move_segments(segments, small, large);
                partition.absorb(large, small);
            }
        }
        sets.leaders = partition.into_leaders(affinities.iter().flat_map(|pair| pair.values));
        sets
    }

    pub fn leader(&self, value: Value) -> Value {
        self.leaders[value]
    }

    /// The segments of a whole set, in order, given those of each value.
    pub fn segments<'a>(&'a self, of_values: &'a Table<Segment>, leader: Value) -> &'a [Segment] {
        match self.merged_index[leader] {
            ALONE => &of_values[leader],
            index => &self.merged[index as usize],
        }
    }

    fn move_segments(&mut self, of_values: &Table<Segment>, from: Value, into: Value) {
        if self.merged_index[into] == ALONE {
            let own = &of_values[into];
            // A set that has grown once is likely to grow again.
            let mut list = Vec::with_capacity(4 * own.len().max(2));
            list.extend_from_slice(own);
            self.merged_index[into] = self.merged.len() as u32;
            self.merged.push(list);
        }
        let index = self.merged_index[into] as usize;
        let mut list = std::mem::take(&mut self.merged[index]);
        for segment in self.segments(of_values, from) {
            list.insert(list.partition_point(|other| other.to <= segment.from), *segment);
        }
        self.merged[index] = list;
        self.merged[self.merged_index[from] as usize] = Vec::new();
    }
}

fn overlap(few: &[Segment], many: &[Segment]) -> bool {
    few.iter()
        .any(|own| segments_from(many, own.from).first().is_some_and(|next| next.from < own.to))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::live_range::tests::segment;
    use crate::testing;

    const VALUES: usize = 8;

    proptest! {
        #![proptest_config(testing::seeded())]

        #[test]
        fn sets_never_overlap_and_no_more_can_be_joined(
            values in prop::collection::vec((0..30usize, 1..6usize, 0..2usize), VALUES),
            pairs in prop::collection::vec((0..VALUES, 0..VALUES, 1..4u8), 0..16),
        ) {
            let mut classes = IndexVec::new();
            let mut table = Table::new(VALUES);
            for (from, length, class) in values {
                let value: Value = classes.push(ClassId::new(class));
                table.set(value, [Segment { value, ..segment(from, from + length) }]);
            }
            let affinities = pairs.iter().map(|&(a, b, weight)| Affinity {
                values: [a, b].map(Value::new),
                weight: weight.into(),
            });
            let sets = CoalescedSets::new(&classes, &table, affinities.collect());

            for value in classes.indices() {
                let leader = sets.leader(value);
                prop_assert_eq!(classes[value], classes[leader]);
                let members = classes.indices().filter(|&other| sets.leader(other) == leader);
                let mut expected: Vec<Segment> = members.map(|member| table[member][0]).collect();
                expected.sort_by_key(|segment| segment.from);
                prop_assert_eq!(sets.segments(&table, leader), &expected[..]);
                prop_assert!(expected.windows(2).all(|pair| pair[0].to <= pair[1].from));
            }
            for (a, b, _) in pairs {
                let [a, b] = [a, b].map(|value| sets.leader(Value::new(value)));
                let meets_b = |x: &Segment| {
                    sets.segments(&table, b).iter().any(|y| x.span().overlaps(y.span()))
                };
                let do_overlap = sets.segments(&table, a).iter().any(meets_b);
                prop_assert!(a == b || classes[a] != classes[b] || do_overlap);
            }
        }
    }
}
