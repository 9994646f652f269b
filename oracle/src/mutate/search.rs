//! Looks for harm in a mutant with the interpreter alone, on walks that are drawn to the change.

use std::collections::VecDeque;

use index_vec::{IndexVec, index_vec};
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::{BlockId, Function};

use crate::{Subject, interp};

const WALKS: u64 = 24;

/// For each block, the fewest edges that lead from it to `goal`.
pub fn distances(function: &Function, goal: BlockId) -> IndexVec<BlockId, Option<u32>> {
    let mut preds: IndexVec<BlockId, Vec<BlockId>> = index_vec![Vec::new(); function.blocks.len()];
    for (id, block) in function.blocks.iter_enumerated() {
        block.succs.iter().for_each(|edge| preds[edge.target].push(id));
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
    let distances = distances(function, site);
    let branches = function.blocks.iter().any(|block| block.succs.len() > 1);
    let fault = (0..if branches { WALKS } else { 3 }).find_map(|walk| {
        let mut random = SplitMix64::seed_from_u64(walk);
        let (mut visits_left, mut fuel) = (1 + walk % 4, 6 * function.blocks.len() + 16);
        let choose = |block: BlockId| {
            let succs = &function.blocks[block].succs;
            fuel = fuel.checked_sub(1).filter(|_| !succs.is_empty())?;
            visits_left = visits_left.saturating_sub((block == site).into());
            let any = random.next_u32() as usize % succs.len();
            let distance = |index: usize| distances[succs[index].target].unwrap_or(u32::MAX);
            let strays = distance(any) < u32::MAX && random.next_u32().is_multiple_of(3);
            let nearest = (0..succs.len()).min_by_key(|&index| (distance(index), index != any))?;
            Some(if visits_left == 0 || strays { any } else { nearest } as u32)
        };
        interp::walk(subject, walk, choose)
    })?;
    Some(fault.path?.blocks(function).into_iter().filter(|&block| block == site).count())
}
