//! The blocks of a function laid out along one line of [points](crate::point), in their own order.
//! Each block holds at least one step, and starts where the block before it ends.

use std::ops::Range;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Function, InstId};
use smallvec::SmallVec;

use crate::point::{Point, Span, Step};

/// A block that is said never to run counts this much, so that needless code in it has a cost.
const MIN_FREQUENCY: f32 = 0.01;

/// An edge of the control-flow graph, named by where it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EdgeId {
    pub source: BlockId,
    /// Its index among the successors of `source`.
    pub successor: u32,
}

pub struct Layout {
    /// The instructions of each step.
    pub steps: IndexVec<Step, Range<InstId>>,
    block_of_step: IndexVec<Step, BlockId>,
    /// The points of each block.
    pub blocks: IndexVec<BlockId, Span>,
    /// How often each block runs. It is never zero.
    pub frequencies: IndexVec<BlockId, f32>,
    /// The edges into each block.
    pub incoming: IndexVec<BlockId, SmallVec<[EdgeId; 2]>>,
    /// For each block, the smallest span that holds the last points of all its predecessors.
    pub predecessor_exits: IndexVec<BlockId, Span>,
}

impl Layout {
    pub fn new(function: &Function) -> Self {
        let block_count = function.blocks.len();
        let mut layout = Self {
            steps: IndexVec::with_capacity(function.insts.len()),
            block_of_step: IndexVec::with_capacity(function.insts.len()),
            blocks: IndexVec::with_capacity(block_count),
            frequencies: IndexVec::with_capacity(block_count),
            incoming: index_vec![SmallVec::new(); block_count],
            predecessor_exits: index_vec![Span::EMPTY; block_count],
        };
        for (id, block) in function.blocks.iter_enumerated() {
            let from = layout.end();
            layout.steps.extend(function.packets(id));
            layout.block_of_step.resize(layout.steps.len(), id);
            layout.blocks.push(Span { from, to: layout.end() });
            layout.frequencies.push((block.frequency as f32).max(MIN_FREQUENCY));

            let exit = Span::at(layout.exit(id));
            for (successor, edge) in (0..).zip(&block.succs) {
                layout.incoming[edge.target].push(EdgeId { source: id, successor });
                let exits = &mut layout.predecessor_exits[edge.target];
                *exits = exits.hull(exit);
            }
        }
        layout
    }

    /// The point after the function's last.
    pub fn end(&self) -> Point {
        self.steps.next_idx().entry()
    }

    pub fn block_of(&self, point: Point) -> BlockId {
        self.block_of_step[point.step()]
    }

    pub fn frequency(&self, point: Point) -> f32 {
        self.frequencies[self.block_of(point)]
    }

    /// An edge is taken to run as often as the less frequent of its ends.
    pub fn edge_frequency(&self, from: BlockId, to: BlockId) -> f32 {
        self.frequencies[from].min(self.frequencies[to])
    }

    /// The first point of a block.
    pub fn entry(&self, block: BlockId) -> Point {
        self.blocks[block].from
    }

    /// The last point of a block.
    pub fn exit(&self, block: BlockId) -> Point {
        self.blocks[block].to.previous()
    }

    /// The last step of a block.
    pub fn terminator(&self, block: BlockId) -> Step {
        self.exit(block).step()
    }

    pub fn is_block_entry(&self, point: Point) -> bool {
        point == self.entry(self.block_of(point))
    }

    /// Whether a step is one instruction, and not a packet of several.
    pub fn is_single_instruction(&self, step: Step) -> bool {
        self.steps[step].start + 1 == self.steps[step].end
    }

    pub fn is_within_one_block(&self, span: Span) -> bool {
        self.block_of(span.from) == self.block_of(span.to.previous())
    }

    /// The blocks that hold some point of a span, which is not empty.
    pub fn blocks_in(
        &self,
        span: Span,
    ) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + use<> {
        let first = self.block_of(span.from).index();
        let last = self.block_of(span.to.previous()).index();
        (first..last + 1).map(BlockId::new)
    }
}
