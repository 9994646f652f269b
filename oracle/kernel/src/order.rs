//! The order in which the oracles take a function's blocks.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Function};

/// The blocks that can be reached from the entry, in reverse postorder: the entry is first, and an
/// edge leads backwards only if it closes a cycle. The function must be valid.
///
/// A block that is missing from this list is never judged, so the list is part of the proof.
pub fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    /// A block on the path of the depth-first search.
    struct Visit {
        block: BlockId,
        next_edge: usize,
    }

    let entry = BlockId::new(0);
    let mut seen: IndexVec<BlockId, bool> = index_vec![false; function.blocks.len()];
    seen[entry] = true;
    let mut order = Vec::with_capacity(function.blocks.len());
    // The stack is explicit, since a long chain of blocks would overflow the thread's.
    let mut stack = vec![Visit { block: entry, next_edge: 0 }];
    while let Some(visit) = stack.last_mut() {
        let Some(edge) = function.blocks[visit.block].succs.get(visit.next_edge) else {
            order.push(visit.block);
            stack.pop();
            continue;
        };
        visit.next_edge += 1;
        if !seen[edge.target] {
            seen[edge.target] = true;
            stack.push(Visit { block: edge.target, next_edge: 0 });
        }
    }
    order.reverse();
    order
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use regproof_ir::{Edge, Inst};

    use super::*;
    use crate::testing::seeded;

    fn function_with(graph: &[Vec<usize>]) -> Function {
        let mut function = Function::new("f");
        for targets in graph {
            let edge = |&target: &usize| Edge { target: BlockId::new(target), args: Vec::new() };
            function.push_block(Vec::new(), [Inst::default()], targets.iter().map(edge).collect());
        }
        function
    }

    fn reachable(graph: &[Vec<usize>], start: usize) -> BTreeSet<usize> {
        let mut found = BTreeSet::from([start]);
        for _ in graph {
            for block in found.clone() {
                found.extend(&graph[block]);
            }
        }
        found
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn it_lists_what_can_be_reached_and_goes_back_only_in_cycles(
            graph in vec(vec(0..8usize, 0..3), 8),
        ) {
            let order = reverse_postorder(&function_with(&graph));
            let order: Vec<usize> = order.iter().map(|block| block.index()).collect();
            prop_assert_eq!(order[0], 0);

            let mut sorted = order.clone();
            sorted.sort_unstable();
            prop_assert_eq!(sorted, Vec::from_iter(reachable(&graph, 0)));

            for (position, &block) in order.iter().enumerate() {
                for &target in &graph[block] {
                    if order[..position].contains(&target) {
                        prop_assert!(reachable(&graph, target).contains(&block));
                    }
                }
            }
        }
    }
}
