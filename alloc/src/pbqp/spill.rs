//! The live ranges that make the nodes of one round, and what is left of one that is spilled.
//!
//! Every range that is listed has a candidate register. One that has none is spilled at once.

use index_vec::IndexVec;
use regproof_ir::AllocError;

use super::graph::NodeId;
use crate::live_range::{LiveRange, Segment, Use};
use crate::point::Span;
use crate::problem::Problem;
use crate::reg_set::RegSet;

/// Spilling costs this much more than the weight of the uses, so that it is never free.
const BASE_SPILL_COST: f32 = 0.01;

pub type Ranges = IndexVec<NodeId, RangeInfo>;

#[derive(Clone, Copy)]
enum Origin {
    /// It is all of a value's live range. If it is spilled, uses close together share a reload.
    WholeValue,
    /// A spill made it. If it is spilled in turn, each use gets a reload of its own.
    Spill,
}

pub struct RangeInfo {
    pub range: LiveRange,
    /// The registers that its uses allow and that have no fixed interference with it.
    pub candidates: RegSet,
    origin: Origin,
}

impl RangeInfo {
    pub fn spill_cost(&self) -> f32 {
        if self.range.is_minimal() {
            f32::INFINITY
        } else {
            self.range.use_weight() + BASE_SPILL_COST
        }
    }
}

/// Lists the whole live range of a value.
pub fn add_whole(
    problem: &Problem,
    ranges: &mut Ranges,
    range: LiveRange,
) -> Result<(), AllocError> {
    add(problem, ranges, range, Origin::WholeValue)
}

/// Lists what still wants a register of a range whose value lives on the stack.
pub fn add_spilled(
    problem: &Problem,
    ranges: &mut Ranges,
    spilled: &RangeInfo,
) -> Result<(), AllocError> {
    let parts = match spilled.origin {
        Origin::WholeValue => spilled.range.extract(runs_of_uses(problem, &spilled.range)),
        Origin::Spill => spilled.range.minimal_ranges(),
    };
    for part in parts {
        if !part.is_lone_stack_use() {
            add(problem, ranges, part, Origin::Spill)?;
        }
    }
    Ok(())
}

fn add(
    problem: &Problem,
    ranges: &mut Ranges,
    range: LiveRange,
    origin: Origin,
) -> Result<(), AllocError> {
    let info = RangeInfo { candidates: problem.candidates(&range), range, origin };
    if !info.candidates.is_empty() {
        ranges.push(info);
        Ok(())
    } else if info.range.is_minimal() {
        Err(problem.no_register(info.range.span().from.step()))
    } else {
        add_spilled(problem, ranges, &info)
    }
}

/// Groups the uses of a range into runs that share a reload.
fn runs_of_uses(problem: &Problem, range: &LiveRange) -> Vec<Span> {
    let mut runs = Vec::<Span>::new();
    for use_ in &range.uses {
        match runs.last_mut() {
            Some(run) if joins_run(problem, range, *run, use_) => run.to = use_.to,
            _ => runs.push(use_.span()),
        }
    }
    runs
}

fn joins_run(problem: &Problem, range: &LiveRange, run: Span, next: &Use) -> bool {
    // Uses that overlap must share a place.
    if next.from < run.to {
        return true;
    }
    if problem.layout.block_of(run.from) != problem.layout.block_of(next.from) {
        return false;
    }
    // A run that loses half of the registers, as across a call, would likely be spilled again.
    let joined = Segment { from: run.from, to: next.to, ..range.segments[0] };
    let all = problem.table(range.class).all;
    problem.fixed.available(range.class, &[joined], all).len() * 2 > all.len()
}
