//! Looks for harm in a mutant with the interpreter alone, on walks that are drawn to the change.
//!
//! A fault that it finds has happened. That it finds none proves nothing.

use std::collections::VecDeque;

use index_vec::{IndexVec, index_vec};
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::{BlockId, Function};
use regproof_kernel::{Subject, interp};

const WALKS: u64 = 24;
/// With no branch, walks differ only in their random bits.
const WALKS_WITHOUT_BRANCHES: u64 = 3;
/// A walk heads for the change up to this many times, and then goes at random.
const MOST_VISITS: u64 = 4;
/// One step in this many goes at random even so, if the change can still be reached.
const STRAY_ONE_IN: u32 = 3;

/// For each block, the fewest edges that lead from it to a goal, if any do.
pub type Distances = IndexVec<BlockId, Option<u32>>;

/// A breadth-first search, backwards from the goal.
pub fn distances_to(function: &Function, goal: BlockId) -> Distances {
    let mut preds: IndexVec<BlockId, Vec<BlockId>> = index_vec![Vec::new(); function.blocks.len()];
    for (id, block) in function.blocks.iter_enumerated() {
        for edge in &block.succs {
            preds[edge.target].push(id);
        }
    }
    let mut distances = index_vec![None; preds.len()];
    let mut queue = VecDeque::from([(goal, 0)]);
    while let Some((block, distance)) = queue.pop_front() {
        if distances[block].is_none() {
            distances[block] = Some(distance);
            queue.extend(preds[block].iter().map(|&pred| (pred, distance + 1)));
        }
    }
    distances
}

/// If some walk goes wrong, how often it had been in `site` by then.
pub fn visits_before_fault(subject: &Subject, site: BlockId) -> Option<usize> {
    let function = subject.function();
    let distances = distances_to(function, site);
    let branches = function.blocks.iter().any(|block| block.succs.len() > 1);
    let walks = if branches { WALKS } else { WALKS_WITHOUT_BRANCHES };
    for seed in 0..walks {
        let mut walk = Walk {
            function,
            site,
            distances: &distances,
            visits_left: 1 + seed % MOST_VISITS,
            edges_left: 6 * function.blocks.len() + 16,
            random: SplitMix64::seed_from_u64(seed),
        };
        if let Some(fault) = interp::walk(subject, seed, |block| walk.choose_edge(block)) {
            let blocks = fault.path?.blocks(function);
            return Some(blocks.into_iter().filter(|&block| block == site).count());
        }
    }
    None
}

struct Walk<'a> {
    function: &'a Function,
    site: BlockId,
    distances: &'a Distances,
    /// How many more times it wants to pass the site.
    visits_left: u64,
    edges_left: usize,
    random: SplitMix64,
}

impl Walk<'_> {
    /// The index of the successor to go to, or none to stop.
    fn choose_edge(&mut self, block: BlockId) -> Option<u32> {
        let succs = &self.function.blocks[block].succs;
        if self.edges_left == 0 || succs.is_empty() {
            return None;
        }
        self.edges_left -= 1;
        if block == self.site {
            self.visits_left = self.visits_left.saturating_sub(1);
        }

        let distance = |index: usize| self.distances[succs[index].target];
        let any = self.random.next_u32() as usize % succs.len();
        let strays = distance(any).is_some() && self.random.next_u32().is_multiple_of(STRAY_ONE_IN);
        if strays || self.visits_left == 0 {
            return Some(any as u32);
        }
        // The random edge wins a tie.
        let rank = |&index: &usize| (distance(index).unwrap_or(u32::MAX), index != any);
        Some((0..succs.len()).min_by_key(rank)? as u32)
    }
}
