//! Builds the graph of one round. Spill costs and hints at fixed registers go into the vectors.
//! Interference, with the aliasing of registers, and the moves between values go into the matrices.

use std::rc::Rc;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{ClassId, Reg, SubReg, Value};
use rustc_hash::FxHashMap;

use super::graph::{Graph, Matrix, Node, NodeId, SPILL, choice_of, register_of};
use super::interference::Pair;
use super::spill::{RangeInfo, Ranges};
use crate::live_range::Hint;
use crate::point::Span;
use crate::problem::Problem;
use crate::reg_set::{RegIndex, RegSet};
use crate::registers::Lanes;

/// Of two registers that cost the same, the earlier in allocation order wins by this much.
const ORDER_COST: f32 = 1e-4;

/// All that an interference matrix depends on, at one of its ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    class: ClassId,
    lanes: Lanes,
}

pub struct GraphBuilder<'a> {
    problem: &'a Problem<'a>,
    /// The interference matrices so far, which all edges and all rounds share. Shapes whose
    /// registers never overlap have none.
    matrices: FxHashMap<(Shape, Shape), Option<Rc<Matrix>>>,
}

impl<'a> GraphBuilder<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Self {
        Self { problem, matrices: FxHashMap::default() }
    }

    pub fn build(&mut self, ranges: &Ranges, interfering: &[Pair]) -> Graph {
        let nodes = ranges.iter().map(|info| Node::new(cost_vector(self.problem, info)));
        let mut graph = Graph { nodes: nodes.collect() };
        self.add_interference_edges(&mut graph, ranges, interfering);
        self.add_coalescing_edges(&mut graph, ranges);
        graph
    }

    fn add_interference_edges(&mut self, graph: &mut Graph, ranges: &Ranges, pairs: &[Pair]) {
        let shapes: IndexVec<NodeId, Shape> = ranges
            .iter()
            .map(|info| Shape { class: info.range.class, lanes: info.range.lanes() })
            .collect();
        for &[a, b] in pairs {
            let make = || interference_matrix(self.problem, shapes[a], shapes[b]).map(Rc::new);
            if let Some(matrix) = self.matrices.entry((shapes[a], shapes[b])).or_insert_with(make) {
                graph.add_edge(a, b, matrix.clone());
            }
        }
    }

    fn add_coalescing_edges(&self, graph: &mut Graph, ranges: &Ranges) {
        let problem = self.problem;
        let mut nodes_of_value: IndexVec<Value, Vec<(Span, NodeId)>> =
            index_vec![Vec::new(); problem.classes.len()];
        for (node, info) in ranges.iter_enumerated() {
            for segment in &info.range.segments {
                nodes_of_value[segment.value].push((segment.span(), node));
            }
        }
        for (node, info) in ranges.iter_enumerated() {
            for use_ in &info.range.uses {
                let Hint::Value { part, other, other_part, at } = use_.hint else { continue };
                // Where the other end of the move has been spilled, it has no node.
                let partner = nodes_of_value[other].iter().find(|(span, _)| span.contains(at));
                let Some(&(_, partner)) = partner else { continue };
                // Both ends of a move have a hint, and one matrix serves them.
                if node < partner {
                    let rows = part_by_choice(problem, info.range.class, part);
                    let columns = part_by_choice(problem, ranges[partner].range.class, other_part);
                    let matrix = coalescing_matrix(&rows, &columns, use_.weight);
                    graph.add_edge(node, partner, Rc::new(matrix));
                }
            }
        }
    }
}

fn cost_vector(problem: &Problem, info: &RangeInfo) -> Vec<f32> {
    let class = info.range.class;
    let mut costs = vec![f32::INFINITY; problem.table(class).regs.len() + 1];
    costs[SPILL] = info.spill_cost();
    for index in info.candidates.iter() {
        costs[choice_of(index)] = index.index() as f32 * ORDER_COST;
    }
    for use_ in &info.range.uses {
        if let Hint::Register { part, reg } = use_.hint {
            for index in problem.with_part(class, part, reg).iter() {
                costs[choice_of(index)] -= use_.weight;
            }
        }
    }
    costs
}

/// Forbids each pair of registers whose live lanes overlap. `None` if no pair does.
fn interference_matrix(problem: &Problem, rows: Shape, columns: Shape) -> Option<Matrix> {
    let table = problem.table(rows.class);
    let conflicts: IndexVec<RegIndex, RegSet> = problem
        .table(columns.class)
        .regs
        .iter()
        .map(|&reg| table.conflicts(problem.machine, rows.lanes, reg, columns.lanes))
        .collect();
    if conflicts.iter().all(|denied| denied.is_empty()) {
        return None;
    }
    let cost = |row, column| match (register_of(row), register_of(column)) {
        (Some(mine), Some(theirs)) if conflicts[theirs].contains(mine) => f32::INFINITY,
        _ => 0.0,
    };
    Some(Matrix::from_fn(table.regs.len() + 1, conflicts.len() + 1, cost))
}

/// For each choice of a node, the register that then holds a part of its value, if one does.
fn part_by_choice(problem: &Problem, class: ClassId, part: Option<SubReg>) -> Vec<Option<Reg>> {
    let parts =
        problem.table(class).regs.iter().map(|&reg| problem.machine.part_or_whole(reg, part));
    let on_the_stack = std::iter::once(None);
    on_the_stack.chain(parts).collect()
}

/// Rewards each pair of choices that puts both ends of a move in one register.
fn coalescing_matrix(rows: &[Option<Reg>], columns: &[Option<Reg>], weight: f32) -> Matrix {
    Matrix::from_fn(rows.len(), columns.len(), |row, column| {
        if rows[row].is_some() && rows[row] == columns[column] { -weight } else { 0.0 }
    })
}
