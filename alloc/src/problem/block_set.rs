//! A set of blocks that gives them up from the last to the first, which is the order in which a
//! backward analysis settles soonest.

use regproof_ir::BlockId;

const WORD_BITS: usize = u64::BITS as usize;

pub struct BlockSet {
    words: Vec<u64>,
    /// The words from this one on are empty.
    end: usize,
}

impl BlockSet {
    pub fn new(block_count: usize) -> Self {
        Self { words: vec![0; block_count.div_ceil(WORD_BITS)], end: 0 }
    }

    pub fn insert(&mut self, block: BlockId) {
        let word = block.index() / WORD_BITS;
        self.words[word] |= 1 << (block.index() % WORD_BITS);
        self.end = self.end.max(word + 1);
    }

    pub fn pop_last(&mut self) -> Option<BlockId> {
        while self.end > 0 {
            let last = self.end - 1;
            if let Some(bit) = self.words[last].checked_ilog2() {
                self.words[last] &= !(1 << bit);
                return Some(BlockId::new(last * WORD_BITS + bit as usize));
            }
            self.end = last;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::testing;

    proptest! {
        #![proptest_config(testing::seeded())]

        /// A number is inserted, and `None` pops.
        #[test]
        fn agrees_with_a_tree_set(
            actions in prop::collection::vec(prop::option::of(0..200usize), 0..60),
        ) {
            let mut set = BlockSet::new(200);
            let mut model = BTreeSet::new();
            for action in actions {
                if let Some(block) = action.map(BlockId::new) {
                    set.insert(block);
                    model.insert(block);
                } else {
                    prop_assert_eq!(set.pop_last(), model.pop_last());
                }
            }
        }
    }
}
