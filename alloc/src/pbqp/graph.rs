//! A PBQP graph. Choice 0 of a node is the stack, and choice `i + 1` is its class's register `i`.

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub type NodeId = u32;

/// The cost of each pair of choices of two nodes.
#[derive(Clone)]
pub struct Matrix {
    columns: usize,
    costs: Vec<f32>,
    /// The most choices of the row node that one choice of the column node forbids, and the reverse.
    denies: [u32; 2],
}

impl Matrix {
    pub fn new(rows: usize, columns: usize, mut cost: impl FnMut(usize, usize) -> f32) -> Self {
        let mut costs = Vec::with_capacity(rows * columns);
        let (mut by_column, mut most_by_row) = (vec![0; columns], 0);
        for row in 0..rows {
            costs.extend((0..columns).map(|column| cost(row, column)));
            let forbidden = costs[row * columns..]
                .iter()
                .zip(&mut by_column)
                .filter(|(cost, _)| cost.is_infinite());
            most_by_row = most_by_row.max(forbidden.map(|(_, count)| *count += 1).count() as u32);
        }
        Self { columns, costs, denies: [by_column.into_iter().max().unwrap_or(0), most_by_row] }
    }
}

/// An edge as one of its ends sees it.
#[derive(Clone)]
pub struct Edge {
    matrix: Rc<Matrix>,
    /// Whether this end's choices are the columns.
    transposed: bool,
}

impl Edge {
    #[inline]
    pub fn cost(&self, mine: usize, theirs: usize) -> f32 {
        let (row, column) = if self.transposed { (theirs, mine) } else { (mine, theirs) };
        self.matrix.costs[row * self.matrix.columns + column]
    }

    /// The most choices of this end that one choice of the other forbids.
    fn denies(&self) -> u32 {
        self.matrix.denies[usize::from(self.transposed)]
    }
}

#[derive(Default)]
pub struct Node {
    pub costs: Vec<f32>,
    /// While the node is in the graph, its edges to the others that are.
    pub edges: FxHashMap<NodeId, Edge>,
    /// The most choices that its neighbours can forbid between them.
    pub denied: u32,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
}

impl Graph {
    /// Adds a matrix, whose rows are `a`'s choices, to whatever joins the two already.
    pub fn add_edge(&mut self, a: NodeId, b: NodeId, mut matrix: Rc<Matrix>) {
        if let Some(old) = self.detach(a, b) {
            self.detach(b, a);
            let (rows, columns) = (self.nodes[a as usize].costs.len(), matrix.columns);
            matrix = Rc::new(Matrix::new(rows, columns, |row, column| {
                old.cost(row, column) + matrix.costs[row * columns + column]
            }));
        }
        for (from, to, transposed) in [(a, b, false), (b, a, true)] {
            let (node, edge) =
                (&mut self.nodes[from as usize], Edge { matrix: matrix.clone(), transposed });
            node.denied += edge.denies();
            node.edges.insert(to, edge);
        }
    }

    /// Removes `from`'s end of its edge to `to`.
    pub fn detach(&mut self, from: NodeId, to: NodeId) -> Option<Edge> {
        let node = &mut self.nodes[from as usize];
        node.edges.remove(&to).inspect(|edge| node.denied -= edge.denies())
    }
}
