//! Which variables may still be read at the start of each node.
//!
//! This only keeps states small. Leaving a variable out drops its facts, which can make a read
//! fail but never pass.

use index_vec::{IndexVec, index_vec};

use super::program::{Action, Links, NodeId, Program};

/// The live variables of each node that is `wanted`. Constants are not listed.
pub fn live_in(
    program: &Program,
    preds: &IndexVec<NodeId, Links>,
    wanted: impl Fn(NodeId) -> bool,
) -> IndexVec<NodeId, Vec<u32>> {
    // For each variable, a list of its first mention in each node.
    struct Mention {
        node: NodeId,
        reads: bool,
        earlier: u32,
    }
    const END: u32 = u32::MAX;
    let mut latest = vec![END; program.first_constant as usize];
    let mut mentions = Vec::<Mention>::with_capacity(program.ops.len());
    let mut crosses = vec![false; latest.len()];
    for node in program.nodes.indices() {
        let mut mention = |variable: u32, writes: bool| {
            let Some(head) = latest.get_mut(variable as usize) else { return };
            if mentions.get(*head as usize).is_none_or(|mention| mention.node != node) {
                let earlier = std::mem::replace(head, mentions.len() as u32);
                mentions.push(Mention { node, reads: !writes, earlier });
                crosses[variable as usize] |= !writes;
            }
        };
        for op in program.ops_of(node) {
            if matches!(op.action, Action::Read | Action::Assign) {
                (op.from..op.from + op.len).for_each(|variable| mention(variable, false));
            }
            if matches!(
                op.action,
                Action::Define | Action::DefineLost | Action::Assign | Action::Undefine
            ) {
                (op.to..op.to + op.len).for_each(|variable| mention(variable, true));
            }
        }
    }

    // Walk up from each such read, as far as the writes.
    let mut live: IndexVec<NodeId, Vec<u32>> = index_vec![Vec::new(); program.nodes.len()];
    let mut closed: IndexVec<NodeId, u32> = index_vec![END; program.nodes.len()];
    let mut stack = Vec::new();
    for variable in (0..program.first_constant).filter(|&variable| crosses[variable as usize]) {
        let mut next = latest[variable as usize];
        while let Some(mention) = mentions.get(next as usize) {
            closed[mention.node] = variable;
            stack.extend(mention.reads.then_some(mention.node));
            next = mention.earlier;
        }
        while let Some(node) = stack.pop() {
            if wanted(node) {
                live[node].push(variable);
            }
            for &(pred, _) in &preds[node] {
                if std::mem::replace(&mut closed[pred], variable) != variable {
                    stack.push(pred);
                }
            }
        }
    }
    live
}
