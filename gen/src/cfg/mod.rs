//! Draws the shape of the control-flow graph.
//!
//! A tree of forward edges makes every block reachable. More forward edges make joins, and
//! backward edges make loops. Edges are short, which keeps live ranges in a long function local.

mod graph;

use regproof_ir::{BlockId, Feature};

use crate::choices::{BlockTopic, Choices, Topic};
use crate::mix::Mix;
pub use graph::{ENTRY, Graph, Node};
use graph::{find_dominators, find_joins, split_critical_edges};

/// How many blocks an edge may span.
const REACH: usize = 6;

/// Loops that are nested deeper than this are no hotter.
const MAX_LOOP_DEPTH: u32 = 4;

/// A graph with its joins, dominators and frequencies.
pub fn generate(choices: &mut impl Choices, mix: &Mix) -> Graph {
    let mut graph: Graph = (0..block_count(choices, mix)).map(Node::new).collect();
    if graph.len() == 1 {
        return graph;
    }
    add_tree_edges(&mut graph, choices);
    add_forward_edges(&mut graph, choices, mix);
    find_dominators(&mut graph);
    add_backward_edges(&mut graph, choices, mix);
    find_joins(&mut graph);
    if !mix.has(Feature::CriticalEdges) {
        graph = split_critical_edges(&graph);
    }
    find_dominators(&mut graph);
    set_frequencies(&mut graph, choices);
    graph
}

fn block_count(choices: &impl Choices, mix: &Mix) -> usize {
    if !mix.has(Feature::ControlFlow) {
        return 1;
    }
    match choices.outline() {
        Some(outline) => outline.block_count(),
        None => (mix.insts / mix.insts_per_block).max(1),
    }
}

/// Gives each block but the entry a predecessor among the three before it.
fn add_tree_edges(graph: &mut Graph, choices: &mut impl Choices) {
    for block in graph.indices().skip(1) {
        choices.turn_to(Topic::Block(block.index(), BlockTopic::Predecessor));
        let farthest = block.index().min(3);
        let distance = if choices.percent(35) { choices.between(1, farthest) } else { 1 };
        graph[block - distance].succs.push(block);
    }
}

/// The last block gets none, so that the function can return.
fn add_forward_edges(graph: &mut Graph, choices: &mut impl Choices, mix: &Mix) {
    let last = graph.len() - 1;
    for block in graph.indices().take(last) {
        choices.turn_to(Topic::Block(block.index(), BlockTopic::Successors));
        let wanted = if choices.percent(mix.switches) {
            choices.between(3, 5)
        } else if choices.percent(mix.returns) {
            0
        } else {
            choices.between(1, 2)
        };
        let farthest = REACH.min(last - block.index());
        while graph[block].succs.len() < wanted {
            graph[block].succs.push(block + choices.between(1, farthest));
        }
    }
}

/// Only a block with a forward edge gets one, so that every loop has a way out.
fn add_backward_edges(graph: &mut Graph, choices: &mut impl Choices, mix: &Mix) {
    for block in graph.indices() {
        choices.turn_to(Topic::Block(block.index(), BlockTopic::Loop));
        if graph[block].succs.is_empty() || !choices.percent(mix.loops) {
            continue;
        }
        let header = loop_header(graph, choices, mix, block);
        let succs = &mut graph[block].succs;
        let position = choices.below(succs.len() + 1);
        succs.insert(position, header);
    }
}

/// A jump back to a dominator makes a natural loop. Any other may make an irreducible one.
fn loop_header(graph: &Graph, choices: &mut impl Choices, mix: &Mix, latch: BlockId) -> BlockId {
    if choices.percent(mix.irreducible) {
        return latch - choices.below(REACH.min(latch.index() + 1));
    }
    let mut header = latch;
    for _ in 0..choices.below(4) {
        header = graph[header].dominator;
    }
    header
}

/// A block is four times as hot for each backward edge that spans it. A few are cold.
fn set_frequencies(graph: &mut Graph, choices: &mut impl Choices) {
    let mut loops_starting = vec![0; graph.len()];
    let mut loops_ending = vec![0; graph.len()];
    for (block, node) in graph.iter_enumerated() {
        for header in node.succs.iter().filter(|&&succ| succ <= block) {
            loops_starting[header.index()] += 1;
            loops_ending[block.index()] += 1;
        }
    }
    let mut depth = 0;
    for (block, node) in graph.iter_mut_enumerated() {
        depth += loops_starting[block.index()];
        choices.turn_to(Topic::Block(node.origin, BlockTopic::Frequency));
        let is_cold = block != ENTRY && choices.percent(3);
        node.frequency = if is_cold { 0 } else { 4u32.pow(MAX_LOOP_DEPTH.min(depth)) };
        depth -= loops_ending[block.index()];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::choices::Stream;
    use crate::mix::Request;
    use crate::profile::Profile;
    use crate::strategies::{bytes, feature_sets, seeded};

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn every_block_can_be_reached_and_can_return(
            input in bytes(600),
            features in feature_sets(),
        ) {
            let mut choices = Stream::new(&input);
            let profile = Profile::Loops;
            let request = Request { profile, features, insts: Some(60), is_synthetic: false };
            let mix = Mix::draw(&mut choices, request);
            let graph = generate(&mut choices, &mix);
            prop_assert_eq!(graph.len() > 1, features.has(Feature::ControlFlow));

            for (block, node) in graph.iter_enumerated() {
                let has_earlier_pred = graph[..block].iter().any(|pred| pred.succs.contains(&block));
                prop_assert!(block == ENTRY || has_earlier_pred);

                // Whatever goes on can get to a later block, so all paths can get to a return.
                let gets_on = |&succ: &BlockId| {
                    let is_split = graph[succ].split_edge.is_some();
                    block < if is_split { graph[succ].succs[0] } else { succ }
                };
                let is_exempt = node.succs.is_empty() || node.split_edge.is_some();
                prop_assert!(is_exempt || node.succs.iter().any(gets_on));
            }
        }
    }
}
