//! Finds out whether a function has loops, and whether one can be entered in two places.
//!
//! This is Tarjan's test. In a depth-first search, a *back edge* goes from a block, the *latch*, to
//! one of its ancestors, the *header*. The loop is natural if the header dominates the latch. It is
//! irreducible if a walk against the flow from the latch, which stops at the header, comes to a
//! block that is not among the header's descendants.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Function};

/// The worst kind of loop among a function's reachable blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loops {
    None,
    Natural,
    Irreducible,
}

impl Loops {
    pub fn of(function: &Function) -> Self {
        let mut search = DepthFirst::of(function);
        if search.back_edges.is_empty() {
            return Self::None;
        }
        // The walks for one header come together, and so cover each block only once.
        search.back_edges.sort_unstable();
        let mut walked_for = index_vec![None; function.blocks.len()];
        for &edge in &search.back_edges {
            if search.has_second_entry(edge, &mut walked_for) {
                return Self::Irreducible;
            }
        }
        Self::Natural
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct BackEdge {
    header: BlockId,
    latch: BlockId,
}

/// How far the search has got with a block. A block's descendants are those that are entered
/// between its own two times.
#[derive(Clone, Copy)]
enum Visit {
    NotYet,
    Open { entered: u32 },
    Done { entered: u32, left: u32 },
}

/// What a depth-first search from the first block finds.
struct DepthFirst {
    visits: IndexVec<BlockId, Visit>,
    /// Each block's reachable predecessors.
    preds: IndexVec<BlockId, Vec<BlockId>>,
    back_edges: Vec<BackEdge>,
}

impl DepthFirst {
    fn of(function: &Function) -> Self {
        let mut visits = index_vec![Visit::NotYet; function.blocks.len()];
        let mut preds = index_vec![Vec::new(); function.blocks.len()];
        let mut back_edges = Vec::new();
        let mut time = 0;

        let entry = BlockId::new(0);
        visits[entry] = Visit::Open { entered: time };
        // The open blocks, each with the edges that are still to be followed.
        let mut stack = vec![(entry, function.blocks[entry].succs.iter())];
        while let Some((block, edges)) = stack.last_mut() {
            let block = *block;
            time += 1;
            let Some(edge) = edges.next() else {
                if let Visit::Open { entered } = visits[block] {
                    visits[block] = Visit::Done { entered, left: time };
                }
                stack.pop();
                continue;
            };
            preds[edge.target].push(block);
            match visits[edge.target] {
                Visit::NotYet => {
                    visits[edge.target] = Visit::Open { entered: time };
                    stack.push((edge.target, function.blocks[edge.target].succs.iter()));
                }
                Visit::Open { .. } => {
                    back_edges.push(BackEdge { header: edge.target, latch: block })
                }
                Visit::Done { .. } => {}
            }
        }
        Self { visits, preds, back_edges }
    }

    fn is_descendant(&self, block: BlockId, ancestor: BlockId) -> bool {
        match (self.visits[block], self.visits[ancestor]) {
            (Visit::Done { entered: time, .. }, Visit::Done { entered, left }) => {
                (entered..=left).contains(&time)
            }
            _ => false,
        }
    }

    /// `walked_for` has the last header whose walk came to each block.
    fn has_second_entry(
        &self,
        BackEdge { header, latch }: BackEdge,
        walked_for: &mut IndexVec<BlockId, Option<BlockId>>,
    ) -> bool {
        let mut stack = vec![latch];
        while let Some(block) = stack.pop() {
            if !self.is_descendant(block, header) {
                return true;
            }
            if block != header && walked_for[block] != Some(header) {
                walked_for[block] = Some(header);
                stack.extend(&self.preds[block]);
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use regproof_ir::{Edge, Inst};

    use super::*;

    /// The function whose blocks have these successors.
    fn function(succs: &[Vec<usize>]) -> Function {
        let mut function = Function::new("f");
        for targets in succs {
            let edge = |&target: &usize| Edge { target: BlockId::new(target), args: Vec::new() };
            let edges: Vec<Edge> = targets.iter().map(edge).collect();
            function.push_block(Vec::new(), vec![Inst::new("op", Vec::new())], edges);
        }
        function
    }

    #[test]
    fn tells_loops_with_two_entries_from_natural_ones() {
        let loops = |succs: &[Vec<usize>]| Loops::of(&function(succs));
        assert_eq!(loops(&[vec![1, 2], vec![2], vec![]]), Loops::None);
        assert_eq!(loops(&[vec![1], vec![2, 3], vec![2, 1], vec![]]), Loops::Natural);
        assert_eq!(loops(&[vec![1, 2], vec![2], vec![1, 3], vec![]]), Loops::Irreducible);
    }

    /// The blocks that paths from `starts` come to, if they never enter `avoided`.
    fn reached(succs: &[Vec<usize>], starts: &[usize], avoided: Option<usize>) -> BTreeSet<usize> {
        let mut reached = BTreeSet::new();
        let mut stack = starts.to_vec();
        while let Some(block) = stack.pop() {
            if Some(block) != avoided && reached.insert(block) {
                stack.extend(&succs[block]);
            }
        }
        reached
    }

    /// A graph is reducible if no cycle is left once the edges to dominators are taken away.
    fn by_definition(succs: &[Vec<usize>]) -> Loops {
        let reachable = reached(succs, &[0], None);
        let has_cycle = |graph: &[Vec<usize>]| {
            reachable.iter().any(|&block| reached(graph, &graph[block], None).contains(&block))
        };
        let mut forward = succs.to_vec();
        for (block, targets) in forward.iter_mut().enumerate() {
            targets.retain(|&target| reached(succs, &[0], Some(target)).contains(&block));
        }
        if has_cycle(&forward) {
            Loops::Irreducible
        } else if has_cycle(succs) {
            Loops::Natural
        } else {
            Loops::None
        }
    }

    #[test]
    fn agrees_with_the_definition_on_every_graph_of_four_blocks() {
        for matrix in 0..1u32 << 16 {
            let row =
                |from: usize| (0..4).filter(|to| matrix >> (4 * from + to) & 1 == 1).collect();
            let succs: Vec<Vec<usize>> = (0..4).map(row).collect();
            assert_eq!(Loops::of(&function(&succs)), by_definition(&succs), "{succs:?}");
        }
    }
}
