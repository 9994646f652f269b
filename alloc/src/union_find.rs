//! Disjoint sets of indices. Each set is a tree, and is known by its root, the *leader*.

use index_vec::{Idx, IndexVec};

pub struct UnionFind<I: Idx> {
    parents: IndexVec<I, I>,
}

impl<I: Idx> UnionFind<I> {
    /// Puts each of `count` indices in a set of its own.
    pub fn new(count: usize) -> Self {
        Self { parents: (0..count).map(I::from_usize).collect() }
    }

    pub fn leader(&mut self, mut member: I) -> I {
        while self.parents[member] != member {
            // Halving the path keeps later searches short.
            let grandparent = self.parents[self.parents[member]];
            self.parents[member] = grandparent;
            member = grandparent;
        }
        member
    }

    /// Makes the set that `absorbed` leads a part of the set that `leader` leads.
    pub fn absorb(&mut self, leader: I, absorbed: I) {
        debug_assert!(self.parents[leader] == leader && self.parents[absorbed] == absorbed);
        self.parents[absorbed] = leader;
    }

    /// The leader of each index. `merged` must name every index that is not alone in its set.
    pub fn into_leaders(mut self, merged: impl Iterator<Item = I>) -> IndexVec<I, I> {
        for member in merged {
            self.parents[member] = self.leader(member);
        }
        debug_assert!(self.parents.iter().all(|&parent| self.parents[parent] == parent));
        self.parents
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regproof_ir::Value;

    use super::*;
    use crate::testing;

    proptest! {
        #![proptest_config(testing::seeded())]

        #[test]
        fn agrees_with_relabelling(
            merges in prop::collection::vec((0..12usize, 0..12usize), 0..16),
        ) {
            let mut sets = UnionFind::new(12);
            let mut labels: Vec<Value> = (0..12).map(Value::new).collect();
            for (a, b) in merges {
                let leader = sets.leader(Value::new(a));
                let absorbed = sets.leader(Value::new(b));
                sets.absorb(leader, absorbed);
                labels =
                    labels.iter().map(|&l| if l == labels[b] { labels[a] } else { l }).collect();
            }
            prop_assert_eq!(sets.into_leaders((0..12).map(Value::new)).raw, labels);
        }
    }
}
