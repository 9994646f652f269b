//! Mends a solution that spills a minimal live range, which can't be spilled.
//!
//! The solver's heuristic may let the neighbours of such a range take all its registers. The range
//! then takes the one whose holders are cheapest to spill. The front end promises that some
//! register has only holders that can be.

use regproof_ir::AllocError;

use super::graph::{NodeId, Solution};
use super::interference::Pair;
use super::spill::Ranges;
use crate::problem::Problem;
use crate::reg_set::{RegIndex, RegSet};

/// A neighbour that has a register, and the registers that it thereby denies to the minimal range.
struct Holder {
    node: NodeId,
    denies: RegSet,
}

pub fn place_minimal_ranges(
    problem: &Problem,
    ranges: &Ranges,
    pairs: &[Pair],
    solution: &mut Solution,
) -> Result<(), AllocError> {
    for (node, info) in ranges.iter_enumerated() {
        if solution[node].is_some() || !info.range.is_minimal() {
            continue;
        }
        let holders = holders_around(problem, ranges, pairs, solution, node);
        let Some(index) = cheapest_to_free(ranges, &holders, info.candidates) else {
            return Err(problem.no_register(info.range.span().from.step()));
        };
        for holder in holders {
            if holder.denies.contains(index) {
                solution[holder.node] = None;
            }
        }
        solution[node] = Some(index);
    }
    Ok(())
}

fn holders_around(
    problem: &Problem,
    ranges: &Ranges,
    pairs: &[Pair],
    solution: &Solution,
    node: NodeId,
) -> Vec<Holder> {
    let mut holders = Vec::new();
    for &[low, high] in pairs {
        if low != node && high != node {
            continue;
        }
        let other = if low == node { high } else { low };
        if let Some(index) = solution[other] {
            let denies = problem.conflicts(&ranges[node].range, &ranges[other].range, index);
            holders.push(Holder { node: other, denies });
        }
    }
    holders
}

/// `None` if a minimal range holds each of the candidates.
fn cheapest_to_free(ranges: &Ranges, holders: &[Holder], candidates: RegSet) -> Option<RegIndex> {
    let mut best = None;
    let mut best_cost = f32::INFINITY;
    for index in candidates.iter() {
        let in_the_way = holders.iter().filter(|holder| holder.denies.contains(index));
        let cost: f32 = in_the_way.map(|holder| ranges[holder.node].spill_cost()).sum();
        if cost < best_cost {
            best = Some(index);
            best_cost = cost;
        }
    }
    best
}
