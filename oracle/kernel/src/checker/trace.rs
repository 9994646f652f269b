//! Finds a path on which a failed read really fails, by following its fact backwards.
//!
//! The search is breadth first over pairs of a node and the fact that is needed as it starts. The
//! verdict does not rest on it: the interpreter replays the path.

use std::collections::VecDeque;

use index_vec::{IndexVec, index_vec};
use regproof_ir::Path;
use rustc_hash::FxHashSet;

use super::flow::Failure;
use super::program::{Action, Cell, Fact, Link, NodeId, Op, Program, START};

/// Stands for a cell that has been overwritten with other bits. Only an undefined variable is in it.
/// Like a constant's cell it never changes, and it is numbered after them.
const RUBBISH: Cell = Cell(u32::MAX);

/// What it takes, before some ops, for a fact to hold after them.
enum Precondition {
    Always,
    Never,
    Needs(Fact),
}

/// A node that the search has reached, going backwards.
struct Step {
    node: NodeId,
    /// The index of the step that comes next on the way to the read, and the choice that leads there.
    next: Option<usize>,
    choice: Option<u32>,
}

/// A path from the entry on which the read fails. There is one unless the checker has a bug.
pub fn path_to(program: &Program, failure: &Failure) -> Option<Path> {
    let preds = program.predecessors();
    let ops_before_read = &program.ops_of(failure.node)[..failure.op];
    let mut steps = vec![Step { node: failure.node, next: None, choice: None }];
    let mut queue = VecDeque::from([(0, precondition(program, ops_before_read, failure.fact))]);
    let mut seen = FxHashSet::default();
    while let Some((step, needed)) = queue.pop_front() {
        let node = steps[step].node;
        let fact = match needed {
            Precondition::Always => continue,
            Precondition::Never => return Some(path_through(program, &steps, step)),
            Precondition::Needs(fact) => fact,
        };
        if node == START {
            // Here every variable is undefined, which makes its facts true, except the constants.
            if program.constants.contains(&fact.variable.0) {
                return Some(path_through(program, &steps, step));
            }
        } else if seen.insert((node, fact)) {
            for pred in &preds[node] {
                let needed = precondition(program, program.ops_of(pred.node), fact);
                queue.push_back((steps.len(), needed));
                steps.push(Step { node: pred.node, next: Some(step), choice: pred.choice });
            }
        }
    }
    None
}

/// The transfer functions, run backwards for one fact.
fn precondition(program: &Program, ops: &[Op], mut fact: Fact) -> Precondition {
    for op in ops.iter().rev() {
        // Which lane of the op's run from `start` is `address`, if any.
        let lane_of =
            |address: u32, start: u32| address.checked_sub(start).filter(|&lane| lane < op.len);
        match op.action {
            Action::Read { .. } => {}
            Action::Define { cell, variable } => {
                let cell_lane = lane_of(fact.cell.0, cell.0);
                let variable_lane = lane_of(fact.variable.0, variable.0);
                if variable_lane.is_some() {
                    let is_same_lane = cell_lane == variable_lane;
                    return if is_same_lane { Precondition::Always } else { Precondition::Never };
                }
                if cell_lane.is_some() {
                    fact.cell = RUBBISH;
                }
            }
            Action::DefineLost { variable } => {
                if lane_of(fact.variable.0, variable.0).is_some() {
                    return Precondition::Never;
                }
            }
            Action::Undefine { variable } => {
                if lane_of(fact.variable.0, variable.0).is_some() {
                    return Precondition::Always;
                }
            }
            Action::Assign { to, from } => {
                if let Some(lane) = lane_of(fact.variable.0, to.0) {
                    fact.variable = from + lane;
                }
            }
            Action::Move { to, from } => {
                if let Some(lane) = lane_of(fact.cell.0, to.0) {
                    fact.cell = from + lane;
                }
            }
            Action::Clobber { cell } => {
                if lane_of(fact.cell.0, cell.0).is_some() {
                    fact.cell = RUBBISH;
                }
            }
        }
    }
    let first_constant = program.constants.start;
    if fact.variable.0 < first_constant || fact.cell.0 < first_constant {
        Precondition::Needs(fact)
    } else if fact.cell.0 == fact.variable.0 {
        Precondition::Always
    } else {
        Precondition::Never
    }
}

/// A path to the node of `first`, where the fact is lost, and from there to the read.
fn path_through(program: &Program, steps: &[Step], first: usize) -> Path {
    let mut step = &steps[first];
    let mut choices = shortest_way_to(program, step.node);
    while let Some(next) = step.next {
        choices.extend(step.choice);
        step = &steps[next];
    }
    // A block's only edge is part of its node, and the read may be that of a remat on that edge.
    if let [only] = program.nodes[step.node].succs[..] {
        choices.extend(only.choice);
    }
    Path(choices)
}

/// The choices that lead from the start to `goal` through the fewest nodes.
fn shortest_way_to(program: &Program, goal: NodeId) -> Vec<u32> {
    let mut came_from: IndexVec<NodeId, Option<Link>> = index_vec![None; program.nodes.len()];
    let mut queue = VecDeque::from([START]);
    while let Some(node) = queue.pop_front() {
        for succ in &program.nodes[node].succs {
            if came_from[succ.node].is_none() {
                came_from[succ.node] = Some(Link { node, choice: succ.choice });
                queue.push_back(succ.node);
            }
        }
    }
    let mut choices = Vec::new();
    let mut node = goal;
    while let Some(link) = came_from[node] {
        choices.extend(link.choice);
        node = link.node;
    }
    choices.reverse();
    choices
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::flow;
    use super::super::model::{Naive, programs};
    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

        #[test]
        fn a_read_fails_on_the_path_that_is_found(program in programs()) {
            if let Err(failure) = flow::run(&program) {
                let path = path_to(&program, &failure).unwrap();
                let mut nodes = vec![START];
                for choice in path.0 {
                    let last = nodes[nodes.len() - 1];
                    nodes.push(program.nodes[last].succs[choice as usize].node);
                }
                let mut naive = Naive::at_start();
                let mut ops = nodes.iter().flat_map(|&node| program.ops_of(node));
                prop_assert!(ops.any(|op| naive.apply(op).is_err()));
            }
        }
    }
}
