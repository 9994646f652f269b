//! Runs the program over its states, until none changes.
//!
//! A state is kept only at a *join*: a node that has other than one predecessor. Every other node
//! hangs in a tree below some join. A tree is run depth first, each branch undone before the next,
//! and its leaves are met with the states of the joins that they lead to. A join whose state has
//! changed is *stale* until its tree has been run again.
//!
//! When no join is stale, each read has been checked against the final facts before it.

use fixedbitset::FixedBitSet;
use index_vec::{Idx, IndexVec, index_vec};

use super::liveness;
use super::program::{Fact, Links, NodeId, Program, START, Variable};
use super::state::{Recorder, State};
use super::tokens::{Mark, Tokens};

/// A read that lacks its fact.
#[derive(Debug)]
pub struct Failure {
    pub node: NodeId,
    /// The index of the op within its node.
    pub op: usize,
    pub fact: Fact,
}

/// Checks every read on every path.
pub fn run(program: &Program) -> Result<(), Failure> {
    let mut analysis = Analysis::new(program);
    let region_ends = region_ends(program);
    let mut region_start = 0;
    let mut join = START;
    loop {
        analysis.run_tree(join)?;
        let region_end = region_ends[join];
        let Some(next) = next_stale(&analysis.stale, join, region_start, region_end) else {
            debug_assert!(analysis.stale.is_clear());
            return Ok(());
        };
        if next.index() >= region_end {
            // Nothing leads back into the region, so its states are final and no longer needed.
            analysis.states.raw[region_start..region_end].fill(None);
            region_start = region_end;
        }
        join = next;
    }
}

/// For each node, where its region ends. A *region* is a run of nodes, as short as can be, that no
/// edge from a later node leads into: an outermost loop, or a node that is in no loop.
fn region_ends(program: &Program) -> IndexVec<NodeId, usize> {
    let count = program.nodes.len();
    let mut ends = index_vec![count; count];
    let mut end = count;
    // The first node that this node or a later one leads to.
    let mut earliest_target = count;
    for (id, node) in program.nodes.iter_enumerated().rev() {
        ends[id] = end;
        for succ in &node.succs {
            earliest_target = earliest_target.min(succ.node.index());
        }
        if earliest_target >= id.index() {
            end = id.index();
        }
    }
    ends
}

/// The join to run after `last`. Any order would give the same verdict. Sweeping a region in
/// reverse postorder until it settles, and only then going on, runs each tree few times and lets
/// the region's states be freed.
fn next_stale(
    stale: &FixedBitSet,
    last: NodeId,
    region_start: usize,
    region_end: usize,
) -> Option<NodeId> {
    let rest_of_sweep = last.index()..region_end;
    let next_sweep = region_start..last.index();
    let later_regions = region_end..stale.len();
    let mut candidates = rest_of_sweep.chain(next_sweep).chain(later_regions);
    candidates.find(|&node| stale[node]).map(NodeId::from_usize)
}

fn is_join(preds: &IndexVec<NodeId, Links>, node: NodeId) -> bool {
    preds[node].len() != 1
}

/// A node of a tree that is still to run, and the point at which its predecessor ended.
struct Branch {
    node: NodeId,
    fork: Mark,
}

struct Analysis<'a> {
    program: &'a Program,
    preds: IndexVec<NodeId, Links>,
    /// The live variables of each join that has no state yet.
    live: IndexVec<NodeId, Vec<Variable>>,
    /// `None` is the top of the lattice: no path has come here yet.
    states: IndexVec<NodeId, Option<State>>,
    stale: FixedBitSet,
    tokens: Tokens,
    recorder: Recorder,
    branches: Vec<Branch>,
}

impl<'a> Analysis<'a> {
    fn new(program: &'a Program) -> Self {
        let preds = program.predecessors();
        let mut live = liveness::live_in(program, &preds, |node| is_join(&preds, node));
        let mut states = index_vec![None; program.nodes.len()];
        states[START] = Some(State::at_start(std::mem::take(&mut live[START])));
        Self {
            program,
            preds,
            live,
            states,
            stale: FixedBitSet::with_capacity(program.nodes.len()),
            tokens: Tokens::new(program),
            recorder: Recorder::new(program),
            branches: Vec::new(),
        }
    }

    fn run_tree(&mut self, join: NodeId) -> Result<(), Failure> {
        self.stale.remove(join.index());
        let state = self.states[join].as_ref().expect("a join is stale only while it has a state");
        state.load_into(&mut self.tokens);
        self.branches.push(Branch { node: join, fork: self.tokens.mark() });
        while let Some(Branch { node, fork }) = self.branches.pop() {
            self.tokens.undo_to(fork);
            for (index, op) in self.program.ops_of(node).iter().enumerate() {
                if let Err(fact) = self.tokens.apply(op) {
                    return Err(Failure { node, op: index, fact });
                }
            }
            // The stack reverses them again, so that the first successor runs first.
            for succ in self.program.nodes[node].succs.iter().rev() {
                if is_join(&self.preds, succ.node) {
                    self.arrive_at(succ.node);
                } else {
                    self.branches.push(Branch { node: succ.node, fork: self.tokens.mark() });
                }
            }
        }
        Ok(())
    }

    /// Meets the state of a join with the facts in hand.
    fn arrive_at(&mut self, join: NodeId) {
        match &mut self.states[join] {
            Some(state) => {
                if state.meet(&self.tokens, &mut self.recorder) {
                    self.stale.insert(join.index());
                }
            }
            None => {
                let live = std::mem::take(&mut self.live[join]);
                self.states[join] = Some(State::first(&self.tokens, &live, &mut self.recorder));
                self.stale.insert(join.index());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::model::{Naive, programs};
    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

        #[test]
        fn the_verdict_is_that_of_the_naive_analysis(program in programs()) {
            prop_assert_eq!(run(&program).is_ok(), Naive::accepts(&program));
        }

        #[test]
        fn no_edge_leads_into_an_earlier_region(program in programs()) {
            let ends = region_ends(&program);
            for (id, node) in program.nodes.iter_enumerated() {
                prop_assert!(ends[id] > id.index());
                for succ in &node.succs {
                    prop_assert!(ends[succ.node] >= ends[id]);
                }
            }
        }
    }
}
