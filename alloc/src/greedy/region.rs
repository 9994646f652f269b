//! Region splitting, after LLVM's `tryRegionSplit`.
//!
//! No register is free for all of the live range, but one may be free where it matters, say in a
//! loop. The range is split in two: the *region* of the control-flow graph in which that register
//! is free and worth having, and the rest.
//!
//! 1. A register is chosen, by what it offers in the blocks with uses. LLVM tries every register.
//!    Here that makes the code a few percent cheaper, and the allocator much slower.
//! 2. Each block says what the register would save or cost at its two ends, and
//!    [spill placement](super::spill_placement) decides on which edges the range is in it.
//! 3. In each block, the region runs from the entry over the uses before the interference, and from
//!    the uses after the interference to the exit.
//!
//! Both parts go back on the queue. The region is not promised the register that it was shaped for,
//! but finds it free unless another range comes first.

use super::blocks::{LiveBlock, live_blocks};
use super::range_info::{RangeId, RangeInfo, Stage};
use super::spill_placement::{BlockConstraint, MUST_SPILL, SpillPlacement};
use super::state::State;
use crate::live_range::LiveRange;
use crate::point::Span;
use crate::reg_set::{RegIndex, RegSet};

/// The parts of a range that has been through this many region splits are only split locally.
/// This bounds the work: any limit would be right, since a local split always succeeds.
const MAX_SPLITS: u8 = 3;

/// What is kept from one region split to the next.
#[derive(Default)]
pub struct RegionSplitter {
    /// It is made at the first split, since many functions need none.
    placement: Option<SpillPlacement>,
}

impl RegionSplitter {
    /// Replaces a range by a region and the rest, and says whether it did.
    pub fn try_split(&mut self, state: &mut State, id: RangeId) -> bool {
        let problem = state.problem;
        let info = &state.ranges[id];
        let Stage::Region { splits } = info.stage else { return false };
        if problem.layout.is_within_one_block(info.range.span()) {
            return false;
        }
        let placement = self.placement.get_or_insert_with(|| SpillPlacement::new(problem.function));
        let Some(parts) = Search::new(state, info).split(placement) else { return false };
        let splits = splits + 1;
        let stage = if splits < MAX_SPLITS { Stage::Region { splits } } else { Stage::Local };
        for part in parts {
            state.add(part, stage);
        }
        true
    }
}

/// The search for the region of one range.
///
/// The *interference* of a block is the smallest span that holds every point of the block at which
/// the range can't have the register. With none it is [`Span::EMPTY`], which starts after every
/// point and ends before every point, so that all uses are both before it and after it.
struct Search<'a> {
    state: &'a State<'a>,
    range: &'a LiveRange,
    /// The range's [`RangeInfo::candidates`]. The region may do with a register that is not among
    /// them, by keeping clear of the clobber or the use that rules it out.
    candidates: RegSet,
    blocks: Vec<LiveBlock<'a>>,
}

impl<'a> Search<'a> {
    fn new(state: &'a State<'a>, info: &'a RangeInfo) -> Self {
        let blocks = live_blocks(&state.problem.layout, &info.range);
        Self { state, range: &info.range, candidates: info.candidates, blocks }
    }

    /// The region and the rest, if there is a region that saves something.
    fn split(&self, placement: &mut SpillPlacement) -> Option<Vec<LiveRange>> {
        let index = self.most_promising_register()?;

        // Only the blocks that the network grows to have their interference worked out.
        let mut interferences: Vec<Option<Span>> = vec![None; self.blocks.len()];
        let with_uses = (0..self.blocks.len()).filter(|&at| !self.blocks[at].uses.is_empty());
        placement.grow(self.blocks.iter().map(|live| live.block), with_uses, |position| {
            let live = &self.blocks[position];
            let interference = self.interference(live, index);
            interferences[position] = Some(interference);
            self.constraint(live, interference)
        });
        if placement.settle() <= 0.0 {
            return None;
        }

        let mut region = Vec::with_capacity(self.blocks.len());
        for (live, interference) in self.blocks.iter().zip(interferences) {
            let Some(interference) = interference else { continue };
            let enters = live.live_in && placement.enters_in_register(live.block);
            let leaves = live.live_out && placement.leaves_in_register(live.block);
            if enters && leaves && interference.is_empty() {
                region.push(self.state.problem.layout.blocks[live.block]);
                continue;
            }
            if enters {
                region.push(self.span_from_entry(live, interference));
            }
            if leaves {
                region.push(self.span_to_exit(live, interference));
            }
        }
        // A region that is all of the range, or none of it, is no progress.
        let parts = self.range.split_in_two(region);
        (parts.len() == 2).then_some(parts)
    }

    /// The register that is most often free from the entry of a block to its first use, or from its
    /// last use to its exit. Each such stretch saves a reload or a store.
    fn most_promising_register(&self) -> Option<RegIndex> {
        let problem = self.state.problem;
        let layout = &problem.layout;
        // For each register, the summed frequency of the stretches in which it is free.
        let mut promises = [0.0; RegSet::CAPACITY];
        for live in &self.blocks {
            let (Some(first), Some(last)) = (live.uses.first(), live.uses.last()) else { continue };
            let block = layout.blocks[live.block];
            let mut credit = |span: Span, allowed: RegSet| {
                for index in self.free_registers(live, span, allowed).iter() {
                    promises[index.index()] += layout.frequencies[live.block];
                }
            };
            if live.live_in {
                credit(Span { from: block.from, to: first.to }, first.allowed);
            }
            if live.live_out {
                // No move can follow the terminator, so the register must be free from before it.
                let from = last.from.min(layout.terminator(live.block).entry());
                credit(Span { from, to: block.to }, last.allowed);
            }
        }
        // Of those that promise the same, a candidate comes first: every use allows it, and no
        // call or fixed operand takes it anywhere in the range.
        let worth = |index: RegIndex| (promises[index.index()], self.candidates.contains(index));
        let best = problem.table(self.range.class).all.best_by(worth)?;
        (promises[best.index()] > 0.0).then_some(best)
    }

    /// Those of `allowed` that the range could have throughout a span of a block.
    fn free_registers(&self, live: &LiveBlock, span: Span, allowed: RegSet) -> RegSet {
        let problem = self.state.problem;
        let table = problem.table(self.range.class);
        let mut free = allowed & table.all;
        for segment in live.segments {
            let segment = segment.clipped(span);
            if !segment.is_empty() {
                free = problem.fixed.available(self.range.class, &[segment], free);
                free = self.state.matrix().free_among(table, free, &segment);
            }
        }
        free
    }

    /// The interference of a block: from other ranges, from fixed registers, and from the range's
    /// own uses that do not allow the register.
    fn interference(&self, live: &LiveBlock, index: RegIndex) -> Span {
        let problem = self.state.problem;
        let table = problem.table(self.range.class);
        let mut hull = Span::EMPTY;
        for segment in live.segments {
            let segment = segment.clipped(problem.layout.blocks[live.block]);
            hull = hull.hull(self.state.matrix().interference_hull(table, index, &segment));
            // A candidate is known to have no fixed interference anywhere in the range.
            if !self.candidates.contains(index) {
                problem.fixed.for_each_conflict(self.range.class, &segment, index, |point| {
                    hull = hull.hull(Span::at(point));
                });
            }
        }
        for use_ in live.uses {
            if !use_.allowed.contains(index) {
                hull = hull.hull(use_.span());
            }
        }
        hull
    }

    /// What the register is worth at the ends of a block, as in LLVM's `addSplitConstraints`.
    ///
    /// At an end from which it reaches a use, it saves a reload or a store. At one from which it
    /// reaches none, it costs one, since the value must leave it unused.
    fn constraint(&self, live: &LiveBlock, interference: Span) -> BlockConstraint {
        let layout = &self.state.problem.layout;
        let frequency = layout.frequencies[live.block];
        if live.live_in && live.live_out && live.uses.is_empty() && interference.is_empty() {
            return BlockConstraint::Transparent { frequency };
        }
        let entry = if !live.live_in {
            0.0
        } else if interference.from <= layout.entry(live.block) {
            MUST_SPILL
        } else if live.uses.first().is_some_and(|first| first.to <= interference.from) {
            frequency
        } else {
            -frequency
        };
        let exit = if !live.live_out {
            0.0
        } else if interference.to > layout.terminator(live.block).entry() {
            // The reload would have to follow the terminator.
            MUST_SPILL
        } else if live.uses.last().is_some_and(|last| last.from >= interference.to) {
            frequency
        } else {
            -frequency
        };
        BlockConstraint::Biased { entry, exit }
    }

    /// The region's share of a block that it enters: up to the last use before the interference.
    fn span_from_entry(&self, live: &LiveBlock, interference: Span) -> Span {
        let block = self.state.problem.layout.blocks[live.block];
        let limit = interference.from.min(block.to);
        let mut to = match live.uses.iter().take_while(|use_| use_.to <= limit).last() {
            Some(last_served) => last_served.to,
            // It holds the first point only, so that the store is in the block and not on an edge.
            None => block.from + 1,
        };
        // Ending between instructions lets the rest of the range go on in another register.
        // Otherwise the rest would have to start on the stack, as no move can stand inside a step:
        // see `live_range::first_start`.
        if !to.is_between_instructions() && to.step().end() <= limit {
            to = to.step().end();
        }
        Span { from: block.from, to }
    }

    /// The region's share of a block that it leaves: from the first use after the interference, or
    /// with no such use from the last place for a reload.
    fn span_to_exit(&self, live: &LiveBlock, interference: Span) -> Span {
        let layout = &self.state.problem.layout;
        let from = match live.uses.iter().find(|use_| use_.from >= interference.to) {
            Some(first_served) => first_served.from,
            None => layout.terminator(live.block).entry(),
        };
        Span { from, to: layout.blocks[live.block].to }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live_range::tests::segment;
    use crate::problem::{InitialRanges, Precolor, Problem};
    use crate::testing;

    #[test]
    fn the_region_holds_the_loop_and_leaves_out_the_clobber() {
        let case = testing::case(
            "entry:
                op def v0:pred
                op [clobbers(p0 p1)]
                jump -> loop
            loop frequency 8:
                op use v0
                branch -> loop, done
            done:
                ret",
        );
        let problem = Problem::new(&case.machine, &case.function, Precolor::AllTight).unwrap();
        let range = InitialRanges::per_value(&problem).iter().next().unwrap().to_range();
        let mut state = State::new(&problem);
        let id = state.add(range, Stage::DEFERRED);

        assert!(RegionSplitter::default().try_split(&mut state, id));
        let region = &state.ranges[id + 1];
        assert_eq!(region.range.span(), segment(8, 20).span());
        assert!(!region.candidates.is_empty());
        assert_eq!(state.ranges[id + 2].range.span(), segment(2, 8).span());
    }
}
