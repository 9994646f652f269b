//! Builds the graph: spill costs and hints as vectors; interference, aliasing and coalescing as
//! matrices.

use std::rc::Rc;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{AllocError, ClassId, SubReg, Value};
use rustc_hash::FxHashMap;

use super::Node;
use super::graph::{self, Graph, Matrix, NodeId};
use crate::piece::{Hint, Piece, Segment};
use crate::problem::Problem;
use crate::registers::{Lanes, bits};

/// Past this many interfering pairs the allocator declines, rather than run out of memory.
const MAX_EDGES: usize = 4_000_000;

/// Of two registers that cost the same, the earlier in allocation order wins by this much.
const ORDER_COST: f32 = 1e-4;

/// Interference matrices, which depend only on the two classes and their live lanes. A pair whose
/// registers never overlap has none.
#[derive(Default)]
pub struct Matrices(FxHashMap<[(ClassId, Lanes); 2], Option<Rc<Matrix>>>);

pub fn spill_cost(piece: &Piece) -> f32 {
    if piece.is_minimal() { f32::INFINITY } else { piece.use_weight() + 0.01 }
}

/// The pairs of nodes that are live at once and might want the same register.
pub fn interference(
    problem: &Problem,
    nodes: &[Node],
) -> Result<Vec<(NodeId, NodeId)>, AllocError> {
    let mut segments: Vec<(&Segment, NodeId)> = (0..)
        .zip(nodes)
        .flat_map(|(id, node)| node.piece.segments.iter().map(move |segment| (segment, id)))
        .collect();
    segments.sort_by_key(|(segment, _)| segment.from);
    let (mut live, mut pairs) = (Vec::<(&Segment, NodeId)>::new(), Vec::new());
    for (segment, id) in segments {
        live.retain(|(other, _)| other.to > segment.from);
        let worst = &problem.table(nodes[id as usize].piece.class).worst;
        let rivals =
            live.iter().filter(|&&(_, other)| worst[nodes[other as usize].piece.class] > 0);
        pairs.extend(rivals.map(|&(_, other)| (other.min(id), other.max(id))));
        live.push((segment, id));
        if pairs.len() > 2 * MAX_EDGES {
            distinct(&mut pairs)?;
        }
    }
    distinct(&mut pairs).map(|()| pairs)
}

fn distinct(pairs: &mut Vec<(NodeId, NodeId)>) -> Result<(), AllocError> {
    pairs.sort_unstable();
    pairs.dedup();
    match pairs.len() > MAX_EDGES {
        true => Err(AllocError::Unsupported(format!(
            "the function is past PBQP's limit of {MAX_EDGES} interfering pairs"
        ))),
        false => Ok(()),
    }
}

pub fn graph(
    problem: &Problem,
    nodes: &[Node],
    interference: &[(NodeId, NodeId)],
    matrices: &mut Matrices,
) -> Graph {
    let mut graph = Graph {
        nodes: nodes
            .iter()
            .map(|node| graph::Node { costs: costs(problem, node), ..Default::default() })
            .collect(),
    };
    let kinds: Vec<(ClassId, Lanes)> =
        nodes.iter().map(|node| (node.piece.class, node.piece.lanes())).collect();
    for &(a, b) in interference {
        let key = [kinds[a as usize], kinds[b as usize]];
        if let Some(matrix) = matrices.0.entry(key).or_insert_with(|| aliasing(problem, key)) {
            graph.add_edge(a, b, matrix.clone());
        }
    }
    let mut of_value: IndexVec<Value, Vec<(&Segment, NodeId)>> =
        index_vec![Vec::new(); problem.classes.len()];
    for (id, node) in (0..).zip(nodes) {
        node.piece.segments.iter().for_each(|segment| of_value[segment.value].push((segment, id)));
    }
    for (id, node) in (0..).zip(nodes) {
        for found in &node.piece.uses {
            let Hint::Value { value, at, mine, theirs } = found.hint else { continue };
            // Both ends of a move have a hint, and one matrix serves them.
            let partner = of_value[value]
                .iter()
                .find(|(segment, _)| (segment.from..segment.to).contains(&at));
            if let Some(&(_, other)) = partner.filter(|&&(_, other)| other > id) {
                let ends = [(node.piece.class, mine), (nodes[other as usize].piece.class, theirs)];
                graph.add_edge(id, other, Rc::new(coalescing(problem, ends, found.weight)));
            }
        }
    }
    graph
}

fn costs(problem: &Problem, node: &Node) -> Vec<f32> {
    let mut costs = vec![f32::INFINITY; problem.table(node.piece.class).regs.len() + 1];
    costs[0] = spill_cost(&node.piece);
    bits(node.candidates).for_each(|index| costs[index + 1] = index as f32 * ORDER_COST);
    for found in &node.piece.uses {
        if let Hint::Register { reg, mine } = found.hint {
            let mask = problem.with_part(node.piece.class, mine, reg);
            bits(mask).for_each(|index| costs[index + 1] -= found.weight);
        }
    }
    costs
}

/// Forbids each pair of registers whose live lanes overlap.
fn aliasing(
    problem: &Problem,
    [(class, lanes), (other_class, other_lanes)]: [(ClassId, Lanes); 2],
) -> Option<Rc<Matrix>> {
    let (table, others) = (problem.table(class), &problem.table(other_class).regs);
    let masks: Vec<_> = others
        .iter()
        .map(|&reg| table.conflicts(problem.machine, lanes, reg, other_lanes))
        .collect();
    let cost = |row: usize, column: usize| {
        if row > 0 && column > 0 && masks[column - 1] >> (row - 1) & 1 == 1 {
            f32::INFINITY
        } else {
            0.0
        }
    };
    masks
        .iter()
        .any(|&mask| mask != 0)
        .then(|| Rc::new(Matrix::new(table.regs.len() + 1, others.len() + 1, cost)))
}

/// Rewards each pair of choices that makes a move between these two parts needless.
fn coalescing(problem: &Problem, ends: [(ClassId, Option<SubReg>); 2], weight: f32) -> Matrix {
    let [rows, columns] = ends.map(|(class, part)| {
        let regs =
            problem.table(class).regs.iter().map(|&reg| problem.machine.part_or_whole(reg, part));
        std::iter::once(None).chain(regs).collect::<Vec<_>>()
    });
    Matrix::new(rows.len(), columns.len(), |row, column| {
        if rows[row].is_some() && rows[row] == columns[column] { -weight } else { 0.0 }
    })
}
