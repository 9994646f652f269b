//! Runs the program over its states, until none changes.
//!
//! A state is kept only where paths join. From each join a tree of nodes with one predecessor is
//! run depth first, each branch undone before the next, up to the joins that its leaves lead to.

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};

use super::liveness;
use super::program::{NodeId, Program};
use super::tokens::{Fact, State, Tokens};

/// A read that is not known to be right.
pub struct Failure {
    pub node: NodeId,
    /// The index of the op within its node.
    pub op: usize,
    pub fact: Fact,
}

/// For each node, the first later one from which on no edge leads back to a node before it.
fn stretch_ends(program: &Program) -> Vec<usize> {
    let count = program.nodes.len();
    let (mut ends, mut end, mut earliest) = (vec![count; count], count, count);
    for (id, node) in program.nodes.iter_enumerated().rev() {
        ends[id.index()] = end;
        earliest = node.succs.iter().fold(earliest, |least, succ| least.min(succ.0.index()));
        if earliest >= id.index() {
            end = id.index();
        }
    }
    ends
}

pub fn run(program: &Program) -> Result<(), Failure> {
    let preds = program.predecessors();
    let is_join = |node: NodeId| preds[node].len() != 1;
    let mut live = liveness::live_in(program, &preds, is_join);
    let mut states: IndexVec<NodeId, Option<State>> = index_vec![None; program.nodes.len()];
    states[0] = Some(State::entry(std::mem::take(&mut live[0])));
    let (mut tokens, mut branches) = (Tokens::new(program), Vec::new());
    // The joins whose state has changed. They are taken in sweeps, in reverse postorder, over one
    // stretch of nodes at a time. No edge leads back into a stretch, so its states can then go.
    let (mut start, ends) = (0, stretch_ends(program));
    let (mut stale, mut next) = (FixedBitSet::with_capacity(program.nodes.len()), Some(0));
    while let Some(join) = next {
        stale.remove(join);
        tokens.load(states[join].as_ref().expect("a join is stale only once it has a state"));
        branches.push((NodeId::new(join), tokens.mark()));
        while let Some((node, mark)) = branches.pop() {
            tokens.undo_to(mark);
            for (index, op) in program.ops_of(node).iter().enumerate() {
                tokens.apply(op).map_err(|fact| Failure { node, op: index, fact })?;
            }
            for &(succ, _) in program.nodes[node].succs.iter().rev() {
                if !is_join(succ) {
                    branches.push((succ, tokens.mark()));
                } else if let Some(state) = &mut states[succ] {
                    stale.extend(tokens.meet(state).then_some(succ.index()));
                } else {
                    states[succ] = Some(tokens.state(&std::mem::take(&mut live[succ])));
                    stale.insert(succ.index());
                }
            }
        }
        let end = ends[join];
        next = (join..end).chain(start..join).chain(end..stale.len()).find(|&node| stale[node]);
        if next.is_some_and(|next| next >= end) {
            states.raw[start..end].fill(None);
            start = end;
        }
    }
    Ok(())
}
