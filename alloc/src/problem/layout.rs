//! Program points. A *step* is an instruction or a packet, and has four.

use std::ops::{Add, Range, Sub};

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Function, InstId};
use smallvec::SmallVec;

index_vec::define_index_type! {
    pub struct Step = u32;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point(u32);

impl Step {
    /// Before the copies into the step's operands.
    pub fn entry(self) -> Point {
        Point(self.raw() * 4)
    }

    /// Uses read, and early defs write.
    pub fn early(self) -> Point {
        self.entry() + 1
    }

    /// Defs write, and clobbers strike.
    pub fn late(self) -> Point {
        self.entry() + 2
    }

    /// After the copies out of the step's operands.
    pub fn exit(self) -> Point {
        self.entry() + 3
    }
}

impl Point {
    pub const START: Point = Point(0);
    pub const END: Point = Point(u32::MAX - 3);

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn step(self) -> Step {
        Step::from_raw(self.0 / 4)
    }

    /// Whether a value can change its register just before this point.
    pub fn is_between_instructions(self) -> bool {
        self.0 % 4 < 2
    }

    pub fn next_step(self) -> Point {
        (self.step() + 1).entry()
    }

    pub fn previous(self) -> Point {
        Point(self.0 - 1)
    }
}

impl Add<u32> for Point {
    type Output = Point;
    fn add(self, points: u32) -> Point {
        Point(self.0 + points)
    }
}

impl Sub for Point {
    type Output = u32;
    fn sub(self, earlier: Point) -> u32 {
        self.0 - earlier.0
    }
}

pub struct Layout {
    /// The instructions of each step.
    pub steps: IndexVec<Step, Range<InstId>>,
    block_of_step: IndexVec<Step, BlockId>,
    /// The points of each block.
    pub blocks: IndexVec<BlockId, Range<Point>>,
    pub frequencies: IndexVec<BlockId, f32>,
    /// Each incoming edge: the predecessor, and the index among its successors.
    pub preds: IndexVec<BlockId, SmallVec<[(BlockId, u32); 2]>>,
    /// The first and the last point that an incoming edge starts from.
    pub sources: IndexVec<BlockId, (Point, Point)>,
}

impl Layout {
    pub fn new(function: &Function) -> Self {
        let mut layout = Self {
            steps: IndexVec::with_capacity(function.insts.len()),
            block_of_step: IndexVec::with_capacity(function.insts.len()),
            blocks: IndexVec::with_capacity(function.blocks.len()),
            frequencies: function
                .blocks
                .iter()
                .map(|block| (block.frequency as f32).max(0.01))
                .collect(),
            sources: index_vec![(Point::END, Point::START); function.blocks.len()],
            preds: index_vec![SmallVec::new(); function.blocks.len()],
        };
        for (id, block) in function.blocks.iter_enumerated() {
            let start = layout.steps.next_idx().entry();
            layout.steps.extend(function.packets(id));
            layout.block_of_step.resize(layout.steps.len(), id);
            layout.blocks.push(start..layout.steps.next_idx().entry());
            for (index, edge) in (0..).zip(&block.succs) {
                layout.preds[edge.target].push((id, index));
                let exit = layout.exit(id);
                layout.sources[edge.target] = (layout.sources[edge.target].0.min(exit), exit);
            }
        }
        layout
    }

    /// The number of points.
    pub fn points(&self) -> usize {
        self.steps.next_idx().entry().index()
    }

    pub fn block_of(&self, point: Point) -> BlockId {
        self.block_of_step[point.step()]
    }

    pub fn frequency(&self, point: Point) -> f32 {
        self.frequencies[self.block_of(point)]
    }

    pub fn edge_frequency(&self, from: BlockId, to: BlockId) -> f32 {
        self.frequencies[from].min(self.frequencies[to])
    }

    /// The last point of a block.
    pub fn exit(&self, block: BlockId) -> Point {
        self.blocks[block].end.previous()
    }

    /// The blocks that hold some point from `from` up to `to`.
    pub fn blocks_between(
        &self,
        from: Point,
        to: Point,
    ) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + use<> {
        (self.block_of(from).index()..self.block_of(to.previous()).index() + 1).map(BlockId::new)
    }
}
