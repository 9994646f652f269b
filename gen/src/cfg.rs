//! The shape of the control-flow graph.
//!
//! Every block but the entry has a predecessor of a lower index. So all are reachable, and each
//! comes after its dominators. Edges are short, which keeps live ranges in a long function local.

use regproof_ir::Feature;
use smallvec::{SmallVec, smallvec};

use crate::choices::Choices;
use crate::profile::Mix;

/// How many blocks an edge may span.
const REACH: usize = 6;

#[derive(Clone, Default)]
pub struct Node {
    pub succs: SmallVec<[usize; 2]>,
    /// The entry counts as having one more.
    pub preds: usize,
    pub dominator: usize,
    pub frequency: u32,
    /// It only stands on what would be a critical edge.
    pub is_edge: bool,
}

pub fn generate(choices: &mut Choices, mix: &Mix) -> Vec<Node> {
    if !mix.has(Feature::ControlFlow) {
        return vec![Node { preds: 1, frequency: 1, ..Node::default() }];
    }
    let count = (mix.insts / mix.insts_per_block).max(1);
    let mut nodes = vec![Node::default(); count];
    for block in 1..count {
        let pred =
            if choices.percent(35) { block - choices.between(1, block.min(3)) } else { block - 1 };
        nodes[pred].succs.push(block);
    }
    for (block, node) in nodes.iter_mut().enumerate().take(count - 1) {
        let wanted = match () {
            () if choices.percent(mix.switches) => choices.between(3, 5),
            () if choices.percent(mix.returns) => 0,
            () => choices.between(1, 2),
        };
        while node.succs.len() < wanted {
            node.succs.push(block + choices.between(1, REACH.min(count - 1 - block)));
        }
    }
    find_dominators(&mut nodes);
    for block in 0..count {
        if nodes[block].succs.is_empty() || !choices.percent(mix.loops) {
            continue;
        }
        // A jump back to a dominator makes a natural loop. Any other may make an irreducible one.
        let header = match choices.percent(mix.irreducible) {
            true => block - choices.below(REACH.min(block + 1)),
            false => (0..choices.below(4)).fold(block, |header, _| nodes[header].dominator),
        };
        let at = choices.below(nodes[block].succs.len() + 1);
        nodes[block].succs.insert(at, header);
    }
    count_predecessors(&mut nodes);
    if !mix.has(Feature::CriticalEdges) {
        nodes = split_critical_edges(nodes);
        count_predecessors(&mut nodes);
    }
    find_dominators(&mut nodes);
    weigh(&mut nodes, choices);
    nodes
}

fn count_predecessors(nodes: &mut [Node]) {
    nodes.iter_mut().enumerate().for_each(|(block, node)| node.preds = usize::from(block == 0));
    for block in 0..nodes.len() {
        nodes[block].succs.clone().into_iter().for_each(|succ| nodes[succ].preds += 1);
    }
}

fn split_critical_edges(nodes: Vec<Node>) -> Vec<Node> {
    let critical = |node: &Node, succ: usize| node.succs.len() > 1 && nodes[succ].preds > 1;
    let mut next = 0;
    let mut place = |node: &Node| {
        let count = 1 + node.succs.iter().filter(|&&succ| critical(node, succ)).count();
        next += count;
        next - count
    };
    let moved: Vec<usize> = nodes.iter().map(&mut place).collect();
    let mut split = Vec::with_capacity(next);
    for (node, &at) in nodes.iter().zip(&moved) {
        split.push(Node::default());
        for &succ in &node.succs {
            if critical(node, succ) {
                split.push(Node {
                    succs: smallvec![moved[succ]],
                    is_edge: true,
                    ..Node::default()
                });
            }
            let target = if critical(node, succ) { split.len() - 1 } else { moved[succ] };
            split[at].succs.push(target);
        }
    }
    split
}

/// The iterative algorithm of Cooper, Harvey and Kennedy. A dominator always has the lower index.
fn find_dominators(nodes: &mut [Node]) {
    const UNKNOWN: usize = usize::MAX;
    nodes.iter_mut().skip(1).for_each(|node| node.dominator = UNKNOWN);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in 0..nodes.len() {
            for succ in nodes[block].succs.clone().into_iter().filter(|&succ| succ > 0) {
                let (mut a, mut b) = (block, nodes[succ].dominator);
                while b != UNKNOWN && a != b {
                    (a, b) = if a > b { (nodes[a].dominator, b) } else { (a, nodes[b].dominator) };
                }
                changed |= std::mem::replace(&mut nodes[succ].dominator, a) != a;
            }
        }
    }
}

/// A block is four times as hot for each backward edge that spans it, up to four. A few are cold.
fn weigh(nodes: &mut [Node], choices: &mut Choices) {
    let mut deeper = vec![0i32; nodes.len() + 1];
    for (block, node) in nodes.iter().enumerate() {
        for &header in node.succs.iter().filter(|&&header| header <= block) {
            deeper[header] += 1;
            deeper[block + 1] -= 1;
        }
    }
    let mut depth = 0;
    for (block, node) in nodes.iter_mut().enumerate() {
        depth += deeper[block];
        node.frequency = if block > 0 && choices.percent(3) { 0 } else { 1 << (2 * depth.min(4)) };
    }
}
