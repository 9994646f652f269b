//! Gaps: the places between instructions at which the back end adds code. All the transfers of one
//! gap seem to happen at once, and two gaps between the same instructions run in order of point.

use regproof_ir::Point as EditPoint;
use smallvec::{SmallVec, smallvec};

use crate::layout::EdgeId;
use crate::point::Point;
use crate::problem::Problem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// Just before a point. That is a late point only in a `copy`, which is deleted.
    Before(Point),
    Edge(EdgeId),
}

impl Gap {
    /// A number that sorts as gaps do, and faster.
    pub fn sort_key(self) -> u64 {
        match self {
            Gap::Before(point) => point.index() as u64,
            Gap::Edge(edge) => (u64::from(edge.source.raw()) + 1) << 32 | u64::from(edge.successor),
        }
    }

    /// The point that tells where values are as the gap begins.
    pub fn before(self, problem: &Problem) -> Point {
        match self {
            // The point before a block belongs to another block. The edges have done their moves.
            Gap::Before(point) if problem.layout.is_block_entry(point) => point,
            Gap::Before(point) => point.previous(),
            Gap::Edge(edge) => problem.layout.exit(edge.source),
        }
    }

    /// The point that tells where values are once the gap is over.
    pub fn after(self, problem: &Problem) -> Point {
        match self {
            Gap::Before(point) => point,
            Gap::Edge(edge) => {
                let successors = &problem.function.blocks[edge.source].succs;
                problem.layout.entry(successors[edge.successor as usize].target)
            }
        }
    }

    /// How often code in the gap runs.
    pub fn frequency(self, problem: &Problem) -> f32 {
        let layout = &problem.layout;
        layout.frequency(self.before(problem)).min(layout.frequency(self.after(problem)))
    }

    /// Where its edits stand in the allocation.
    pub fn edit_points(self, problem: &Problem) -> SmallVec<[EditPoint; 2]> {
        let layout = &problem.layout;
        let point = match self {
            Gap::Edge(edge) => return smallvec![EditPoint::Edge(edge.source, edge.successor)],
            Gap::Before(point) => point,
        };
        let block = layout.block_of(point);
        let insts = &layout.steps[point.step()];
        if point == layout.exit(block) {
            // Nothing can follow a terminator in its block, so the edits go on each of its edges.
            let successors = 0..problem.function.blocks[block].succs.len() as u32;
            successors.map(|successor| EditPoint::Edge(block, successor)).collect()
        } else if point == point.step().exit() {
            smallvec![EditPoint::Before(insts.end)]
        } else {
            smallvec![EditPoint::Before(insts.start)]
        }
    }
}
