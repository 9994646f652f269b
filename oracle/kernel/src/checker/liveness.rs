//! Which variables may still be read at the start of a node.
//!
//! This only keeps states small. Leaving a variable out of a state drops its facts, and does not
//! make it undefined. That can make a read fail, but never pass.
//!
//! Variables are taken one at a time, by walking up the graph from each read as far as the writes.

use index_vec::{IndexVec, index_vec};

use super::program::{Action, Links, NodeId, Program, Variable};

/// The live variables of each node that is `wanted`, in ascending order. Constants are not listed.
pub fn live_in(
    program: &Program,
    preds: &IndexVec<NodeId, Links>,
    wanted: impl Fn(NodeId) -> bool,
) -> IndexVec<NodeId, Vec<Variable>> {
    let touches = Touches::of(program);
    let mut live: IndexVec<NodeId, Vec<Variable>> = index_vec![Vec::new(); program.nodes.len()];
    // The last variable for which each node was settled. This saves clearing a set for each.
    let mut settled_for: IndexVec<NodeId, Variable> =
        index_vec![Variable(u32::MAX); program.nodes.len()];
    let mut live_nodes = Vec::new();
    for (variable, &is_exposed) in touches.is_exposed.iter_enumerated() {
        if !is_exposed {
            continue;
        }
        // In a node that touches the variable, the first touch decides.
        for touch in touches.of_variable(variable) {
            settled_for[touch.node] = variable;
            match touch.access {
                Access::Read => live_nodes.push(touch.node),
                Access::Write => {}
            }
        }
        // It is live into any other node that it is live out of.
        while let Some(node) = live_nodes.pop() {
            if wanted(node) {
                live[node].push(variable);
            }
            for pred in &preds[node] {
                if settled_for[pred.node] != variable {
                    settled_for[pred.node] = variable;
                    live_nodes.push(pred.node);
                }
            }
        }
    }
    live
}

#[derive(Clone, Copy)]
enum Access {
    Read,
    Write,
}

/// The first thing that a node does with a variable.
struct Touch {
    node: NodeId,
    access: Access,
    /// The index of the variable's touch in an earlier node.
    earlier: u32,
}

/// Ends a list of touches. It is past the end of any table, so `get` gives `None` for it.
const NO_TOUCH: u32 = u32::MAX;

/// A linked list of touches for each variable, all in one table.
struct Touches {
    all: Vec<Touch>,
    latest: IndexVec<Variable, u32>,
    /// Whether some node reads the variable before it writes it. If none does, it is live into none.
    is_exposed: IndexVec<Variable, bool>,
}

impl Touches {
    fn of(program: &Program) -> Self {
        let variables = program.constants.start as usize;
        let mut touches = Self {
            all: Vec::with_capacity(program.ops.len()),
            latest: index_vec![NO_TOUCH; variables],
            is_exposed: index_vec![false; variables],
        };
        for node in program.nodes.indices() {
            for op in program.ops_of(node) {
                match op.action {
                    Action::Read { variable, .. } => {
                        touches.add(node, variable, op.len, Access::Read)
                    }
                    Action::Assign { to, from } => {
                        touches.add(node, from, op.len, Access::Read);
                        touches.add(node, to, op.len, Access::Write);
                    }
                    Action::Define { variable, .. }
                    | Action::DefineLost { variable }
                    | Action::Undefine { variable } => {
                        touches.add(node, variable, op.len, Access::Write);
                    }
                    Action::Move { .. } | Action::Clobber { .. } => {}
                }
            }
        }
        touches
    }

    /// Notes an access to `len` variables, for those that the node has not touched yet.
    #[inline(always)]
    fn add(&mut self, node: NodeId, first: Variable, len: u32, access: Access) {
        for lane in 0..len {
            let variable = first + lane;
            // The constants are past the end of the table.
            let Some(latest) = self.latest.get_mut(variable) else { return };
            if self.all.get(*latest as usize).is_some_and(|touch| touch.node == node) {
                continue;
            }
            let earlier = std::mem::replace(latest, self.all.len() as u32);
            self.all.push(Touch { node, access, earlier });
            match access {
                Access::Read => self.is_exposed[variable] = true,
                Access::Write => {}
            }
        }
    }

    fn of_variable(&self, variable: Variable) -> impl Iterator<Item = &Touch> {
        let latest = self.all.get(self.latest[variable] as usize);
        std::iter::successors(latest, |touch| self.all.get(touch.earlier as usize))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::super::model::{VARIABLES, lanes_of, programs};
    use super::*;
    use crate::testing::seeded;

    /// The textbook analysis: sets, and passes over every node until none changes.
    fn naive(program: &Program) -> IndexVec<NodeId, BTreeSet<Variable>> {
        let mut live_in: IndexVec<NodeId, BTreeSet<Variable>> =
            index_vec![BTreeSet::new(); program.nodes.len()];
        loop {
            let before = live_in.clone();
            for (id, node) in program.nodes.iter_enumerated() {
                let mut live = BTreeSet::new();
                for succ in &node.succs {
                    live.extend(&before[succ.node]);
                }
                for action in program.ops_of(id).iter().flat_map(lanes_of).rev() {
                    let (written, read) = match action {
                        Action::Read { variable, .. } => (None, Some(variable)),
                        Action::Assign { to, from } => (Some(to), Some(from)),
                        Action::Define { variable, .. }
                        | Action::DefineLost { variable }
                        | Action::Undefine { variable } => (Some(variable), None),
                        Action::Move { .. } | Action::Clobber { .. } => (None, None),
                    };
                    live.retain(|&variable| Some(variable) != written);
                    live.extend(read.filter(|variable| VARIABLES.contains(&variable.0)));
                }
                live_in[id] = live;
            }
            if live_in == before {
                return live_in;
            }
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn it_agrees_with_the_textbook_analysis(program in programs()) {
            let found = live_in(&program, &program.predecessors(), |_| true);
            for (found, expected) in found.into_iter().zip(naive(&program)) {
                prop_assert_eq!(found, Vec::from_iter(expected));
            }
        }
    }
}
