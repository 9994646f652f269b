//! Finds a path on which a failed read really fails, by following its fact backwards.
//!
//! The verdict does not rest on this: the interpreter replays the path.

use std::collections::VecDeque;

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashSet;

use super::flow::Failure;
use super::program::{Action, NodeId, Op, Program};
use super::tokens::Fact;
use crate::Path;

/// A cell that holds nothing, so that only an undefined variable satisfies the fact.
const RUBBISH: u32 = u32::MAX;

enum Before {
    True,
    False,
    /// It depends on this fact.
    Needs(Fact),
}

/// What it takes before `ops` for `fact` to hold after them.
fn before(program: &Program, ops: &[Op], Fact { mut cell, mut variable }: Fact) -> Before {
    for op in ops.iter().rev() {
        let lane = |at: u32, start: u32| at.checked_sub(start).filter(|&lane| lane < op.len);
        match (op.action, lane(variable, op.to), lane(cell, op.to)) {
            (Action::Define, Some(index), _) if cell == op.from + index => return Before::True,
            (Action::Define | Action::DefineLost, Some(_), _) => return Before::False,
            (Action::Define, None, _) if lane(cell, op.from).is_some() => cell = RUBBISH,
            (Action::Undefine, Some(_), _) => return Before::True,
            (Action::Assign, Some(index), _) => variable = op.from + index,
            (Action::Move, _, Some(index)) => cell = op.from + index,
            (Action::Clobber, _, Some(_)) => cell = RUBBISH,
            _ => {}
        }
    }
    match variable >= program.first_constant && cell >= program.first_constant {
        true if cell == variable => Before::True,
        true => Before::False,
        false => Before::Needs(Fact { cell, variable }),
    }
}

pub fn path_to(program: &Program, failure: &Failure) -> Option<Path> {
    let preds = program.predecessors();
    // Each step backwards: the step that it was reached from, and the choice that leads there.
    let mut steps: Vec<(usize, Option<u32>)> = vec![(0, None)];
    let mut seen = FxHashSet::default();
    let start = before(program, &program.ops_of(failure.node)[..failure.op], failure.fact);
    let mut queue = VecDeque::from([(0, failure.node, start)]);
    while let Some((step, node, need)) = queue.pop_front() {
        let fact = match need {
            Before::True => continue,
            Before::Needs(fact) if node > 0 => fact,
            // On entry every variable is undefined, but for the constants.
            Before::Needs(fact) if fact.variable < program.first_constant => continue,
            Before::Needs(_) | Before::False => {
                let mut choices = shortest_way_to(program, node);
                let mut step = step;
                while step > 0 {
                    choices.extend(steps[step].1);
                    step = steps[step].0;
                }
                // A block's only edge is part of its node, and the read may be a remat's on that edge.
                if let [(_, choice)] = program.nodes[failure.node].succs[..] {
                    choices.extend(choice);
                }
                return Some(Path(choices));
            }
        };
        if seen.insert((node, fact.cell, fact.variable)) {
            for &(pred, choice) in &preds[node] {
                queue.push_back((steps.len(), pred, before(program, program.ops_of(pred), fact)));
                steps.push((step, choice));
            }
        }
    }
    None
}

fn shortest_way_to(program: &Program, mut goal: NodeId) -> Vec<u32> {
    let mut came_by: IndexVec<NodeId, Option<(NodeId, Option<u32>)>> =
        index_vec![None; program.nodes.len()];
    let mut queue = VecDeque::from([NodeId::new(0)]);
    while let Some(node) = queue.pop_front() {
        for &(succ, choice) in &program.nodes[node].succs {
            if came_by[succ].is_none() {
                came_by[succ] = Some((node, choice));
                queue.push_back(succ);
            }
        }
    }
    let mut choices = Vec::new();
    while let Some((from, choice)) = came_by[goal] {
        choices.extend(choice);
        goal = from;
    }
    choices.reverse();
    choices
}
