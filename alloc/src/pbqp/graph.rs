//! A PBQP graph. A solution makes one *choice* at each node, and costs the sum of what each node
//! asks for its choice and each edge asks for its two. An infinite cost forbids.
//!
//! Choice 0 of a node is the stack, and choice `i + 1` is register `i` of its class. Two nodes have
//! at most one edge between them.

use std::rc::Rc;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use crate::reg_set::RegIndex;

index_vec::define_index_type! {
    /// A node of the graph, and the live range that it stands for.
    pub struct NodeId = u32;
}

/// For each node, its register, or `None` for the stack.
pub type Solution = IndexVec<NodeId, Option<RegIndex>>;

/// The choice of the stack.
pub const SPILL: usize = 0;

pub fn choice_of(register: RegIndex) -> usize {
    register.index() + 1
}

pub fn register_of(choice: usize) -> Option<RegIndex> {
    choice.checked_sub(1).map(RegIndex::new)
}

/// The cost of each pair of choices of two nodes.
pub struct Matrix {
    columns: usize,
    /// Row by row.
    costs: Vec<f32>,
    /// The most rows that one column forbids, and the most columns that one row forbids.
    most_rows_denied: u32,
    most_columns_denied: u32,
}

impl Matrix {
    pub fn from_fn(rows: usize, columns: usize, cost: impl Fn(usize, usize) -> f32) -> Self {
        let mut costs = Vec::with_capacity(rows * columns);
        for row in 0..rows {
            costs.extend((0..columns).map(|column| cost(row, column)));
        }
        Self::from_costs(columns, costs)
    }

    /// `costs` holds one row after another.
    pub fn from_costs(columns: usize, costs: Vec<f32>) -> Self {
        let mut denied_by_column = vec![0; columns];
        let mut most_columns_denied = 0;
        for row in costs.chunks_exact(columns) {
            let mut denied_by_row = 0;
            for (cost, by_column) in row.iter().zip(&mut denied_by_column) {
                let is_denied = u32::from(cost.is_infinite());
                *by_column += is_denied;
                denied_by_row += is_denied;
            }
            most_columns_denied = most_columns_denied.max(denied_by_row);
        }
        let most_rows_denied = denied_by_column.into_iter().max().unwrap_or(0);
        Self { columns, costs, most_rows_denied, most_columns_denied }
    }

    #[inline]
    pub fn cost(&self, row: usize, column: usize) -> f32 {
        self.costs[row * self.columns + column]
    }
}

/// An edge as one of its ends sees it. Both ends share the matrix, and so may many edges.
pub struct Edge {
    matrix: Rc<Matrix>,
    /// Whether this end's choices are the columns.
    transposed: bool,
}

impl Edge {
    #[inline]
    pub fn cost(&self, mine: usize, theirs: usize) -> f32 {
        if self.transposed {
            self.matrix.cost(theirs, mine)
        } else {
            self.matrix.cost(mine, theirs)
        }
    }

    /// The most choices of this end that one choice of the other forbids.
    fn most_denied(&self) -> u32 {
        if self.transposed { self.matrix.most_columns_denied } else { self.matrix.most_rows_denied }
    }
}

pub struct Node {
    /// The cost of each choice.
    pub costs: Vec<f32>,
    edges: FxHashMap<NodeId, Edge>,
    /// The sum of [`Edge::most_denied`] over the edges.
    most_denied: u32,
}

impl Node {
    pub fn new(costs: Vec<f32>) -> Self {
        Self { costs, edges: FxHashMap::default(), most_denied: 0 }
    }

    pub fn degree(&self) -> usize {
        self.edges.len()
    }

    /// The most choices that its neighbours can forbid between them.
    pub fn most_denied(&self) -> u32 {
        self.most_denied
    }

    fn attach(&mut self, other: NodeId, edge: Edge) {
        self.most_denied += edge.most_denied();
        self.edges.insert(other, edge);
    }

    fn detach(&mut self, other: NodeId) -> Option<Edge> {
        let edge = self.edges.remove(&other)?;
        self.most_denied -= edge.most_denied();
        Some(edge)
    }
}

/// A neighbour of a node, and the edge to it as that node sees it.
pub struct Adjacent {
    pub node: NodeId,
    pub edge: Edge,
}

pub struct Graph {
    pub nodes: IndexVec<NodeId, Node>,
}

impl Graph {
    /// Adds a matrix, whose rows are `a`'s choices, to whatever joins the two already.
    pub fn add_edge(&mut self, a: NodeId, b: NodeId, mut matrix: Rc<Matrix>) {
        debug_assert!(a != b && matrix.columns == self.nodes[b].costs.len());
        if let Some(old) = self.nodes[a].detach(b) {
            self.nodes[b].detach(a);
            let sum = |row, column| old.cost(row, column) + matrix.cost(row, column);
            matrix = Rc::new(Matrix::from_fn(self.nodes[a].costs.len(), matrix.columns, sum));
        }
        self.nodes[a].attach(b, Edge { matrix: matrix.clone(), transposed: false });
        self.nodes[b].attach(a, Edge { matrix, transposed: true });
    }

    /// Removes all the edges of a node, and returns them in order of neighbour.
    pub fn isolate(&mut self, id: NodeId) -> Vec<Adjacent> {
        let node = &mut self.nodes[id];
        node.most_denied = 0;
        let mut neighbors: Vec<Adjacent> =
            node.edges.drain().map(|(node, edge)| Adjacent { node, edge }).collect();
        neighbors.sort_unstable_by_key(|neighbor| neighbor.node);
        for neighbor in &neighbors {
            self.nodes[neighbor.node].detach(id);
        }
        neighbors
    }
}
