//! Finds the edits at a point.
//!
//! An allocation lists its edits in any order of points, and those at one point run in the order of
//! the list. The index groups them by point and keeps that order.

use std::cmp::Ordering;
use std::ops::Range;

use index_vec::IndexVec;
use regproof_ir::{Allocation, BlockId, Edit, EditId, Function, InstId, Point, abi};

/// An allocation's edits, in one bucket for each point.
///
/// There is a bucket before each instruction, then one for each edge, then a last one for all the
/// edits that stand after a terminator and never run.
pub struct EditIndex<'a> {
    allocation: &'a Allocation,
    /// The bucket of each block's first edge. Those of its other edges follow.
    first_edge: IndexVec<BlockId, u32>,
    /// Bucket `n` is `sorted[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    sorted: Vec<EditId>,
    /// The instructions before this one name the arguments.
    body_start: InstId,
}

impl<'a> EditIndex<'a> {
    /// Sorts the edits by counting. The allocation must pass [`Allocation::check_shape`].
    pub fn new(function: &Function, allocation: &'a Allocation) -> Self {
        let mut first_edge = IndexVec::with_capacity(function.blocks.len());
        let mut next_bucket = function.insts.len();
        for block in &function.blocks {
            first_edge.push(next_bucket as u32);
            next_bucket += block.succs.len();
        }
        let never_run = next_bucket;
        let bucket_of = |point: Point| match point {
            Point::Before(inst) => inst.index(),
            Point::Edge(block, edge) => (first_edge[block] + edge) as usize,
            Point::Past(_) => never_run,
        };

        // First find where each bucket ends. The extra bound is for the end of the last.
        let bucket_count = never_run + 1;
        let mut bounds = vec![0; bucket_count + 1];
        for (point, _) in &allocation.edits {
            bounds[bucket_of(*point)] += 1;
        }
        let mut total = 0;
        for bound in &mut bounds {
            total += *bound;
            *bound = total;
        }
        // Filling each from its end, with the last edit first, keeps the order within a bucket and
        // leaves each bound at its bucket's start.
        let mut sorted = vec![EditId::new(0); allocation.edits.len()];
        for (id, (point, _)) in allocation.edits.iter_enumerated().rev() {
            let bound = &mut bounds[bucket_of(*point)];
            *bound -= 1;
            sorted[*bound as usize] = id;
        }
        Self {
            allocation,
            first_edge,
            starts: bounds,
            sorted,
            body_start: abi::body_start(function),
        }
    }

    /// The edits that run before an instruction, in order.
    ///
    /// The arguments are in place before any edit runs. So an edit that stands before an
    /// `arguments` line runs when the body starts.
    pub fn before(&self, inst: InstId) -> impl Iterator<Item = (EditId, &'a Edit)> + '_ {
        let buckets = match inst.cmp(&self.body_start) {
            Ordering::Less => 0..0,
            Ordering::Equal => 0..inst.index() + 1,
            Ordering::Greater => inst.index()..inst.index() + 1,
        };
        self.buckets(buckets)
    }

    /// The edits that run on the way to a block's successor of this index, in order.
    pub fn on_edge(
        &self,
        block: BlockId,
        edge: usize,
    ) -> impl Iterator<Item = (EditId, &'a Edit)> + '_ {
        let bucket = self.first_edge[block] as usize + edge;
        self.buckets(bucket..bucket + 1)
    }

    fn buckets(&self, buckets: Range<usize>) -> impl Iterator<Item = (EditId, &'a Edit)> + '_ {
        let ids =
            &self.sorted[self.starts[buckets.start] as usize..self.starts[buckets.end] as usize];
        ids.iter().map(|&id| (id, &self.allocation.edits[id].1))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use regproof_ir::Location;

    use super::*;
    use crate::testing::{case, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn each_point_has_its_own_edits_in_their_order(picks in vec(0..8usize, 0..24)) {
            let function = case("b0:\n op\n branch -> b0, b1\nb1:\n jump -> b0").function;
            let [b0, b1] = [0, 1].map(BlockId::new);
            let mut points = Vec::from_iter(function.insts.indices().map(Point::Before));
            points.extend([Point::Edge(b0, 0), Point::Edge(b0, 1), Point::Edge(b1, 0)]);
            points.extend([Point::Past(b0), Point::Past(b1)]);
            let mut allocation = Allocation::new(&function);
            for pick in picks {
                allocation.push_move(points[pick], Location::None, Location::None);
            }

            let index = EditIndex::new(&function, &allocation);
            for point in points {
                let found: Vec<EditId> = match point {
                    Point::Before(inst) => index.before(inst).map(|(id, _)| id).collect(),
                    Point::Edge(block, edge) => {
                        index.on_edge(block, edge as usize).map(|(id, _)| id).collect()
                    }
                    Point::Past(_) => continue,
                };
                let expected = allocation.edits.indices().filter(|&id| allocation.edits[id].0 == point);
                prop_assert_eq!(found, Vec::from_iter(expected));
            }
        }
    }
}
