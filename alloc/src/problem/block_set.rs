//! A set of blocks that gives them up from the last to the first.

use regproof_ir::BlockId;

pub struct BlockSet {
    words: Vec<u64>,
    /// The words from this one on are empty.
    end: usize,
}

impl BlockSet {
    pub fn new(blocks: usize) -> Self {
        Self { words: vec![0; blocks.div_ceil(64)], end: 0 }
    }

    pub fn insert(&mut self, block: BlockId) {
        self.words[block.index() / 64] |= 1 << (block.index() % 64);
        self.end = self.end.max(block.index() / 64 + 1);
    }

    pub fn pop_last(&mut self) -> Option<BlockId> {
        self.end =
            self.words[..self.end].iter().rposition(|&word| word != 0).map_or(0, |at| at + 1);
        let word = self.words[..self.end].last_mut()?;
        let bit = word.ilog2() as usize;
        *word ^= 1 << bit;
        Some(BlockId::new((self.end - 1) * 64 + bit))
    }
}
