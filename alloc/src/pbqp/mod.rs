//! Allocation as a partitioned Boolean quadratic problem, after Scholz and Eckstein (2002) and
//! Hames and Scholz (2006).
//!
//! Each piece is a node with a vector of costs: for the stack, and for each register of its class.
//! Each pair that interferes, or that a move joins, has a matrix of costs for its two choices
//! ([`build`]). The graph is reduced node by node, and solved in reverse ([`reduce`]). A piece
//! that is spilled is replaced by smaller ones around its uses, and the whole is solved again.

mod build;
mod graph;
mod reduce;

use regproof_ir::{AllocError, Allocation, Allocator, Features, Function, Machine};

use crate::assignment::Assignment;
use crate::piece::{Piece, Segment};
use crate::problem::{Pinning, Point, Problem};
use crate::registers::{Mask, bits};

/// The PBQP allocator.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Pbqp;

/// A node of the graph.
struct Node {
    piece: Piece,
    /// The registers that its uses allow and nothing blocks.
    candidates: Mask,
    /// How many times its forebears were spilled.
    generation: u8,
}

impl Allocator for Pbqp {
    fn name(&self) -> String {
        "pbqp".into()
    }

    fn features(&self) -> Features {
        Features::all()
    }

    fn allocate(
        &mut self,
        machine: &Machine,
        function: &Function,
    ) -> Result<Allocation, AllocError> {
        let problem = Problem::new(machine, function, Pinning::Tight)?;
        let mut nodes = Vec::new();
        for life in problem.value_lives().iter() {
            add(&problem, &mut nodes, life.to_piece(), 0)?;
        }
        let mut matrices = build::Matrices::default();
        loop {
            let interference = build::interference(&problem, &nodes)?;
            let mut choices =
                reduce::solve(build::graph(&problem, &nodes, &interference, &mut matrices));
            rescue_minimal(&problem, &nodes, &interference, &mut choices)?;
            let (mut assignment, mut next) =
                (Assignment::new(&problem), Vec::with_capacity(nodes.len()));
            let mut settled = true;
            for (node, choice) in nodes.into_iter().zip(choices) {
                if let Some(index) = choice {
                    let reg = problem.table(node.piece.class).regs[index];
                    node.piece.segments.iter().for_each(|&segment| assignment.place(segment, reg));
                    next.push(node);
                } else {
                    let before = next.len();
                    spill(&problem, &mut next, &node)?;
                    settled &= next.len() == before;
                }
            }
            if settled {
                return crate::rewrite::rewrite(&problem, &assignment);
            }
            nodes = next;
        }
    }
}

fn add(
    problem: &Problem,
    nodes: &mut Vec<Node>,
    piece: Piece,
    generation: u8,
) -> Result<(), AllocError> {
    let candidates = problem.blockers.spared(
        piece.class,
        &piece.segments,
        piece.allowed() & problem.table(piece.class).all,
    );
    let node = Node { piece, candidates, generation };
    match candidates {
        0 if node.piece.is_minimal() => return Err(problem.no_register(node.piece.from())),
        0 => return spill(problem, nodes, &node),
        _ => nodes.push(node),
    }
    Ok(())
}

/// Replaces a node by what is left of it once its value lives on the stack. The first time, uses
/// that are close together share a reload. The second time, each gets its own.
fn spill(problem: &Problem, nodes: &mut Vec<Node>, node: &Node) -> Result<(), AllocError> {
    let piece = &node.piece;
    let parts = if node.generation == 0 {
        let mut runs = Vec::<(Point, Point, usize)>::new();
        for found in &piece.uses {
            let joins = |&(from, to, _): &(Point, Point, usize)| {
                let span = Segment { from, to: found.to, ..piece.segments[0] };
                let all = problem.table(piece.class).all;
                let same_block =
                    problem.layout.block_of(from) == problem.layout.block_of(found.from);
                found.from < to
                    || (same_block
                        && problem.blockers.spared(piece.class, &[span], all).count_ones() * 2
                            > all.count_ones())
            };
            match runs.last_mut() {
                Some(run) if joins(run) => run.1 = found.to,
                _ => runs.push((found.from, found.to, runs.len())),
            }
        }
        let mut parts = piece.carve(runs, None);
        parts.retain(|part| part.uses.len() > 1 || part.uses[0].needs_register);
        parts
    } else {
        piece.minimal_pieces()
    };
    parts.into_iter().try_for_each(|part| add(problem, nodes, part, node.generation + 1))
}

/// The heuristic may leave a minimal piece with no register. It then takes the one whose holders
/// are cheapest to spill, and one always has holders that can be.
fn rescue_minimal(
    problem: &Problem,
    nodes: &[Node],
    interference: &[(u32, u32)],
    choices: &mut [Option<usize>],
) -> Result<(), AllocError> {
    for id in 0..nodes.len() {
        let piece = &nodes[id].piece;
        if choices[id].is_some() || !piece.is_minimal() {
            continue;
        }
        let neighbours = interference
            .iter()
            .filter(|&&(a, b)| a as usize == id || b as usize == id)
            .map(|&(a, b)| (a + b) as usize - id);
        let holders: Vec<(usize, Mask)> = neighbours
            .filter_map(|other| {
                let theirs = &nodes[other].piece;
                let reg = problem.table(theirs.class).regs[choices[other]?];
                Some((
                    other,
                    problem.table(piece.class).conflicts(
                        problem.machine,
                        piece.lanes(),
                        reg,
                        theirs.lanes(),
                    ),
                ))
            })
            .collect();
        let in_the_way = |index: usize| {
            holders.iter().filter(move |(_, mask)| mask >> index & 1 == 1).map(|&(other, _)| other)
        };
        let costs = bits(nodes[id].candidates).map(|index| {
            (
                index,
                in_the_way(index).map(|other| build::spill_cost(&nodes[other].piece)).sum::<f32>(),
            )
        });
        let cheapest =
            costs.filter(|(_, cost)| cost.is_finite()).min_by(|a, b| a.1.total_cmp(&b.1));
        let (index, _) = cheapest.ok_or_else(|| problem.no_register(piece.from()))?;
        in_the_way(index).for_each(|other| choices[other] = None);
        choices[id] = Some(index);
    }
    Ok(())
}
