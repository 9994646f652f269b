//! A control-flow graph with no instructions, and the algorithms on it.
//!
//! Every block but the entry has a predecessor of a lower index. So all are reachable, and each
//! comes after its dominators.

use index_vec::{IndexVec, index_vec};
use regproof_ir::BlockId;
use smallvec::{SmallVec, smallvec};

pub const ENTRY: BlockId = BlockId::from_raw_unchecked(0);

pub type Graph = IndexVec<BlockId, Node>;

/// A block, before it has instructions.
#[derive(Clone, Debug)]
pub struct Node {
    pub succs: SmallVec<[BlockId; 2]>,
    /// Whether several edges lead here. The entry counts as having one from outside.
    pub is_join: bool,
    /// The immediate dominator. That of the entry is the entry.
    pub dominator: BlockId,
    pub frequency: u32,
    /// The index that the block had before any edge was split, or that its edge's source had.
    pub origin: usize,
    /// If it only stands on what would be a critical edge, which of its source's edges that is.
    pub split_edge: Option<usize>,
}

impl Node {
    pub fn new(origin: usize) -> Self {
        Self {
            succs: SmallVec::new(),
            is_join: false,
            dominator: ENTRY,
            frequency: 1,
            origin,
            split_edge: None,
        }
    }
}

/// Sets [`Node::is_join`].
pub fn find_joins(graph: &mut Graph) {
    let mut preds: IndexVec<BlockId, usize> = index_vec![0; graph.len()];
    preds[ENTRY] = 1;
    for node in graph.iter() {
        for &succ in &node.succs {
            preds[succ] += 1;
        }
    }
    for (node, preds) in graph.iter_mut().zip(preds) {
        node.is_join = preds > 1;
    }
}

/// The graph with a new block on each critical edge, straight after the edge's source. The joins
/// must have been found.
pub fn split_critical_edges(graph: &Graph) -> Graph {
    let is_critical = |from: &Node, to: BlockId| from.succs.len() > 1 && graph[to].is_join;

    let mut new_ids = IndexVec::<BlockId, BlockId>::with_capacity(graph.len());
    let mut count = 0;
    for node in graph {
        new_ids.push(BlockId::new(count));
        count += 1 + node.succs.iter().filter(|&&succ| is_critical(node, succ)).count();
    }

    let mut split = Graph::with_capacity(count);
    for (block, node) in graph.iter_enumerated() {
        let source = split.push(Node { is_join: node.is_join, ..Node::new(node.origin) });
        debug_assert_eq!(source, new_ids[block]);
        for (edge, &succ) in node.succs.iter().enumerate() {
            let mut target = new_ids[succ];
            if is_critical(node, succ) {
                let succs = smallvec![target];
                target =
                    split.push(Node { succs, split_edge: Some(edge), ..Node::new(node.origin) });
            }
            split[source].succs.push(target);
        }
    }
    split
}

/// Sets [`Node::dominator`], by the iterative algorithm of Cooper, Harvey and Kennedy. The order
/// of the indices serves in place of reverse postorder, as a dominator always has the lower index.
pub fn find_dominators(graph: &mut Graph) {
    // A first guess is any predecessor of a lower index. From there a guess only moves up the tree.
    for block in graph.indices().rev() {
        for edge in 0..graph[block].succs.len() {
            let succ = graph[block].succs[edge];
            if block < succ {
                graph[succ].dominator = block;
            }
        }
    }
    let mut changed = true;
    while changed {
        changed = false;
        for block in graph.indices() {
            for edge in 0..graph[block].succs.len() {
                let succ = graph[block].succs[edge];
                let dominator = common_dominator(graph, block, graph[succ].dominator);
                if dominator != graph[succ].dominator {
                    graph[succ].dominator = dominator;
                    changed = true;
                }
            }
        }
    }
}

/// The nearest block that is above both in the dominator tree, or is one of them.
fn common_dominator(graph: &Graph, mut a: BlockId, mut b: BlockId) -> BlockId {
    while a != b {
        if a > b {
            debug_assert!(graph[a].dominator < a);
            a = graph[a].dominator;
        } else {
            debug_assert!(graph[b].dominator < b);
            b = graph[b].dominator;
        }
    }
    a
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;
    use crate::strategies::seeded;

    prop_compose! {
        /// A tree that keeps the module's invariant, and any edges on top.
        fn graphs()(
            parents in prop::collection::vec(any::<Index>(), 0..12),
            edges in prop::collection::vec(any::<(Index, Index)>(), 0..12),
        ) -> Graph {
            let mut graph: Graph = index_vec![Node::new(0)];
            for parent in parents {
                let parent = parent.index(graph.len());
                let block = graph.push(Node::new(graph.len()));
                graph[parent].succs.push(block);
            }
            let count = graph.len();
            for (from, to) in edges {
                graph[from.index(count)].succs.push(BlockId::new(to.index(count)));
            }
            graph
        }
    }

    /// The definition: no path from the entry reaches `block` without passing `dominator`.
    fn dominates(graph: &Graph, dominator: BlockId, block: BlockId) -> bool {
        let mut reached: IndexVec<BlockId, bool> = index_vec![false; graph.len()];
        let mut stack = vec![ENTRY];
        while let Some(next) = stack.pop() {
            if next != dominator && !reached[next] {
                reached[next] = true;
                stack.extend(&graph[next].succs);
            }
        }
        !reached[block]
    }

    fn assert_dominators_are_right(graph: &mut Graph) {
        find_dominators(graph);
        assert_eq!(graph[ENTRY].dominator, ENTRY);
        for block in graph.indices().skip(1) {
            let others = graph.indices().filter(|&other| other != block);
            let nearest = others.filter(|&other| dominates(graph, other, block)).max();
            assert_eq!(Some(graph[block].dominator), nearest, "of {block}");
        }
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn dominators_are_as_defined(mut graph in graphs()) {
            assert_dominators_are_right(&mut graph);
        }

        #[test]
        fn splitting_keeps_every_edge_and_leaves_none_critical(mut graph in graphs()) {
            find_joins(&mut graph);
            let mut split = split_critical_edges(&graph);
            assert_dominators_are_right(&mut split);

            let mut recounted = split.clone();
            find_joins(&mut recounted);
            for (node, recounted) in split.iter().zip(&recounted) {
                prop_assert_eq!(node.is_join, recounted.is_join);
            }
            for node in split.iter().filter(|node| node.split_edge.is_none()) {
                let mut targets = Vec::new();
                for &succ in &node.succs {
                    let succ = &split[succ];
                    prop_assert!(node.succs.len() == 1 || !succ.is_join);
                    let target = if succ.split_edge.is_some() { &split[succ.succs[0]] } else { succ };
                    targets.push(BlockId::new(target.origin));
                }
                prop_assert_eq!(&targets[..], &graph[node.origin].succs[..]);
            }
        }
    }
}
