//! Solves a graph by reduction.
//!
//! A node with no, one or two neighbours is removed without loss (R0, R1, R2): the best that it can
//! do for each of their choices is folded into their costs. When none is left, a node is removed by
//! heuristic (RN): one that is sure of a register if there is one, or else the cheapest to spill for
//! its degree. Choices are then made in reverse order, each in the light of those made already.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use smallvec::SmallVec;

use super::graph::{Edge, Graph, Matrix, Node, NodeId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// R0, R1 or R2 applies.
    Optimal,
    /// Its neighbours can't forbid all its registers.
    Colorable,
    /// It may have to be spilled.
    Risky,
}

fn possible(costs: &[f32]) -> SmallVec<[usize; 36]> {
    (0..costs.len()).filter(|&choice| costs[choice].is_finite()).collect()
}

fn kind(node: &Node, registers: u32) -> Kind {
    match node.edges.len() {
        0..=2 => Kind::Optimal,
        _ if node.denied < registers => Kind::Colorable,
        _ => Kind::Risky,
    }
}

/// The order of removal: the bits of a positive float sort as it does.
fn priority(node: &Node, kind: Kind) -> (Kind, u32) {
    (
        kind,
        if kind == Kind::Risky {
            (node.costs[0].max(0.0) / node.edges.len() as f32).to_bits()
        } else {
            0
        },
    )
}

/// For each node, the index of its register, or `None` for the stack.
pub fn solve(mut graph: Graph) -> Vec<Option<usize>> {
    let count = |node: &Node| node.costs[1..].iter().filter(|cost| cost.is_finite()).count() as u32;
    let mut registers: Vec<u32> = graph.nodes.iter().map(count).collect();
    let mut kinds: Vec<Option<Kind>> = graph
        .nodes
        .iter()
        .zip(&registers)
        .map(|(node, &registers)| Some(kind(node, registers)))
        .collect();
    let mut queue: BinaryHeap<_> = (0..)
        .zip(&graph.nodes)
        .zip(kinds.iter().flatten())
        .map(|((id, node), &kind)| Reverse((priority(node, kind), id)))
        .collect();
    let mut removed = Vec::<(NodeId, Vec<(NodeId, Edge)>)>::with_capacity(graph.nodes.len());
    while let Some(Reverse((queued, id))) = queue.pop() {
        let node = &mut graph.nodes[id as usize];
        let Some(current) = kinds[id as usize].map(|kind| priority(node, kind)) else { continue };
        if current > queued {
            queue.push(Reverse((current, id)));
            continue;
        }
        kinds[id as usize] = None;
        let mut edges: Vec<_> = node.edges.drain().collect();
        edges.sort_unstable_by_key(|&(other, _)| other);
        edges.iter().for_each(|&(other, _)| _ = graph.detach(other, id));
        match &edges[..] {
            [only] => {
                r1(&mut graph, id, only);
                registers[only.0 as usize] = count(&graph.nodes[only.0 as usize]);
            }
            [first, second] => r2(&mut graph, id, first, second),
            _ => {}
        }
        for &(other, _) in &edges {
            let node = &graph.nodes[other as usize];
            let new = kind(node, registers[other as usize]);
            if kinds[other as usize].replace(new) != Some(new) {
                queue.push(Reverse((priority(node, new), other)));
            }
        }
        removed.push((id, edges));
    }

    let mut choices = vec![0; graph.nodes.len()];
    for (id, edges) in removed.into_iter().rev() {
        let costs = &mut graph.nodes[id as usize].costs;
        for (other, edge) in edges {
            costs
                .iter_mut()
                .enumerate()
                .for_each(|(choice, cost)| *cost += edge.cost(choice, choices[other as usize]));
        }
        choices[id as usize] = (0..costs.len())
            .fold(0, |best, choice| if costs[choice] < costs[best] { choice } else { best });
    }
    choices.into_iter().map(|choice| choice.checked_sub(1)).collect()
}

fn r1(graph: &mut Graph, id: NodeId, (other, edge): &(NodeId, Edge)) {
    let costs = graph.nodes[id as usize].costs.clone();
    let choices = possible(&costs);
    for (theirs, total) in graph.nodes[*other as usize]
        .costs
        .iter_mut()
        .enumerate()
        .filter(|(_, total)| total.is_finite())
    {
        *total += choices
            .iter()
            .map(|&mine| costs[mine] + edge.cost(mine, theirs))
            .fold(f32::INFINITY, f32::min);
    }
}

fn r2(graph: &mut Graph, id: NodeId, (a, to_a): &(NodeId, Edge), (b, to_b): &(NodeId, Edge)) {
    let [costs, a_costs, b_costs] = [id, *a, *b].map(|node| &graph.nodes[node as usize].costs);
    let (choices, columns) = (possible(costs), b_costs.len());
    // Laid out so that the innermost loop runs along rows.
    let via: Vec<f32> = choices
        .iter()
        .flat_map(|&mine| (0..columns).map(move |column| to_b.cost(mine, column)))
        .collect();
    let mut best = vec![0.0; a_costs.len() * columns];
    for row in possible(a_costs) {
        let best = &mut best[row * columns..][..columns];
        best.fill(f32::INFINITY);
        for (&mine, via) in choices.iter().zip(via.chunks(columns)) {
            let base = costs[mine] + to_a.cost(mine, row);
            best.iter_mut().zip(via).for_each(|(best, via)| {
                *best = if base + via < *best { base + via } else { *best }
            });
        }
    }
    let matrix = Matrix::new(a_costs.len(), columns, |row, column| best[row * columns + column]);
    graph.add_edge(*a, *b, Rc::new(matrix));
}
