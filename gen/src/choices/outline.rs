//! The outline of a function: its blocks, and how many steps each has.
//!
//! A *step* adds one thing to a block: an instruction, a call or a packet, with whatever must be
//! defined before it. Steps are numbered through the function, so each block has a run of them.

use std::ops::Range;

/// It always has an entry block.
#[derive(Debug)]
pub struct Outline {
    blocks: Vec<Range<usize>>,
}

impl Outline {
    /// An entry block with no steps.
    pub fn new() -> Self {
        let mut outline = Self { blocks: Vec::new() };
        outline.add_block();
        outline
    }

    pub fn add_block(&mut self) {
        let start = self.step_count();
        self.blocks.push(start..start);
    }

    /// Adds a step to the last block.
    pub fn add_step(&mut self) {
        self.blocks.last_mut().expect("there is an entry block").end += 1;
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub fn step_count(&self) -> usize {
        self.blocks.last().map_or(0, |steps| steps.end)
    }

    pub fn steps_of(&self, block: usize) -> Range<usize> {
        self.blocks[block].clone()
    }

    /// About how many instructions the function has: one for each step, and the terminators.
    pub fn size(&self) -> usize {
        self.step_count() + self.block_count()
    }
}
