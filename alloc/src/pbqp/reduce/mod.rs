//! Solves a graph by reduction.
//!
//! A node with no, one or two neighbours is removed without loss (R0, R1, R2): the best that it can
//! do for each of their choices is folded into their costs. When no such node is left, one is
//! removed by heuristic (RN), and folds nothing. As in graph colouring, that is one which is sure
//! of a register if there is one, and otherwise the cheapest to spill for its degree.
//!
//! Choices are then made in reverse order of removal, each in the light of those made already. If
//! RN was never needed, the solution is optimal.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::graph::{Adjacent, Graph, Matrix, Node, NodeId, SPILL, Solution, register_of};

/// What is known of a node, under the names of LLVM's solver. Those of the first kind go first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// R0, R1 or R2 applies.
    OptimallyReducible,
    /// Its neighbours can't forbid all its registers.
    ConservativelyAllocatable,
    /// It may have to be spilled.
    NotProvablyAllocatable,
}

/// The order of removal, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Priority {
    kind: Kind,
    /// For a node that may be spilled, the bits of its spill cost for each neighbour. The bits of a
    /// float that is not negative sort as it does.
    cost_bits: u32,
}

impl Priority {
    fn of(node: &Node, kind: Kind) -> Self {
        let mut cost = 0.0;
        if kind == Kind::NotProvablyAllocatable {
            cost = node.costs[SPILL].max(0.0) / node.degree() as f32;
        }
        Self { kind, cost_bits: cost.to_bits() }
    }
}

/// A node that has left the graph, with the neighbours that it had then.
struct Removed {
    node: NodeId,
    neighbors: Vec<Adjacent>,
}

pub fn solve(graph: Graph) -> Solution {
    let mut reducer = Reducer::new(graph);
    let mut removed = Vec::with_capacity(reducer.graph.nodes.len());
    while let Some(node) = reducer.next_node() {
        removed.push(reducer.remove(node));
    }
    back_propagate(reducer.graph, removed)
}

struct Reducer {
    graph: Graph,
    /// For each node, how many registers its own costs leave it.
    register_counts: IndexVec<NodeId, u32>,
    /// `None` for a node that has been removed.
    kinds: IndexVec<NodeId, Option<Kind>>,
    /// A node is queued again when its kind changes, so an entry may be out of date.
    queue: BinaryHeap<Reverse<(Priority, NodeId)>>,
}

impl Reducer {
    fn new(graph: Graph) -> Self {
        let mut reducer = Self {
            register_counts: graph.nodes.iter().map(count_registers).collect(),
            kinds: index_vec![None; graph.nodes.len()],
            queue: BinaryHeap::with_capacity(graph.nodes.len()),
            graph,
        };
        for id in reducer.graph.nodes.indices() {
            reducer.classify(id);
        }
        reducer
    }

    /// Works out the kind of a node that is in the graph, and queues it if that is news.
    #[inline]
    fn classify(&mut self, id: NodeId) {
        let node = &self.graph.nodes[id];
        let kind = if node.degree() <= 2 {
            Kind::OptimallyReducible
        } else if node.most_denied() < self.register_counts[id] {
            Kind::ConservativelyAllocatable
        } else {
            Kind::NotProvablyAllocatable
        };
        if self.kinds[id] != Some(kind) {
            self.kinds[id] = Some(kind);
            self.queue.push(Reverse((Priority::of(node, kind), id)));
        }
    }

    fn next_node(&mut self) -> Option<NodeId> {
        while let Some(Reverse((queued, id))) = self.queue.pop() {
            let Some(kind) = self.kinds[id] else { continue };
            // A node that has lost neighbours since it was queued is a worse one to spill.
            let current = Priority::of(&self.graph.nodes[id], kind);
            if current <= queued {
                return Some(id);
            }
            self.queue.push(Reverse((current, id)));
        }
        None
    }

    fn remove(&mut self, id: NodeId) -> Removed {
        self.kinds[id] = None;
        let neighbors = self.graph.isolate(id);
        match &neighbors[..] {
            [only] => {
                apply_r1(&mut self.graph, id, only);
                self.register_counts[only.node] = count_registers(&self.graph.nodes[only.node]);
            }
            [first, second] => apply_r2(&mut self.graph, id, first, second),
            // R0 has nothing to fold, and RN leaves the node to take what its neighbours leave.
            _ => {}
        }
        for neighbor in &neighbors {
            self.classify(neighbor.node);
        }
        Removed { node: id, neighbors }
    }
}

fn count_registers(node: &Node) -> u32 {
    node.costs[SPILL + 1..].iter().filter(|cost| cost.is_finite()).count() as u32
}

fn possible_choices(costs: &[f32]) -> SmallVec<[usize; 36]> {
    (0..costs.len()).filter(|&choice| costs[choice].is_finite()).collect()
}

/// Adds to each choice of the one neighbour the least that the node and its edge then cost.
fn apply_r1(graph: &mut Graph, id: NodeId, neighbor: &Adjacent) {
    let costs = graph.nodes[id].costs.clone();
    let choices = possible_choices(&costs);
    for (theirs, total) in graph.nodes[neighbor.node].costs.iter_mut().enumerate() {
        if total.is_finite() {
            let options =
                choices.iter().map(|&mine| costs[mine] + neighbor.edge.cost(mine, theirs));
            *total += options.fold(f32::INFINITY, f32::min);
        }
    }
}

/// Joins the two neighbours by an edge that holds, for each pair of their choices, the least that
/// the node and its edges then cost. The rows are `a`'s choices.
fn apply_r2(graph: &mut Graph, id: NodeId, a: &Adjacent, b: &Adjacent) {
    let costs = &graph.nodes[id].costs;
    let a_costs = &graph.nodes[a.node].costs;
    let columns = graph.nodes[b.node].costs.len();
    let choices = possible_choices(costs);

    // The edge to `b` is copied with a row for each choice, so that the innermost loop runs along
    // two slices and can use vector instructions.
    let mut to_b = Vec::with_capacity(choices.len() * columns);
    for &mine in &choices {
        to_b.extend((0..columns).map(|column| b.edge.cost(mine, column)));
    }
    // A row that `a` can never choose stays zero, so that it does not count as denying anything.
    let mut least = vec![0.0; a_costs.len() * columns];
    for row in possible_choices(a_costs) {
        let least = &mut least[row * columns..][..columns];
        least.fill(f32::INFINITY);
        for (&mine, to_b) in choices.iter().zip(to_b.chunks(columns)) {
            let without_b = costs[mine] + a.edge.cost(mine, row);
            for (least, to_b) in least.iter_mut().zip(to_b) {
                let total = without_b + to_b;
                *least = if total < *least { total } else { *least };
            }
        }
    }
    graph.add_edge(a.node, b.node, Rc::new(Matrix::from_costs(columns, least)));
}

/// Makes the choices, from the last node removed to the first. The neighbours that a node had when
/// it was removed went after it, so they have chosen before it.
fn back_propagate(mut graph: Graph, removed: Vec<Removed>) -> Solution {
    let mut choices: IndexVec<NodeId, usize> = index_vec![SPILL; graph.nodes.len()];
    for Removed { node, neighbors } in removed.into_iter().rev() {
        let costs = &mut graph.nodes[node].costs;
        for neighbor in neighbors {
            let theirs = choices[neighbor.node];
            for (mine, cost) in costs.iter_mut().enumerate() {
                *cost += neighbor.edge.cost(mine, theirs);
            }
        }
        // If every choice is forbidden, the node is spilled, and the caller must mend that.
        let mut best = SPILL;
        for choice in 0..costs.len() {
            if costs[choice] < costs[best] {
                best = choice;
            }
        }
        choices[node] = best;
    }
    choices.into_iter().map(register_of).collect()
}

#[cfg(test)]
mod tests;
