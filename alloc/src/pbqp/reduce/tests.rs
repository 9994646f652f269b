use proptest::prelude::*;

use super::*;
use crate::pbqp::graph::choice_of;
use crate::testing;

const CHOICES: usize = 3;
const NODES: usize = 6;

/// A problem in a form that is easy to price.
#[derive(Debug)]
struct Instance {
    vectors: Vec<Vec<f32>>,
    /// Two nodes and the matrix between them, row by row. A pair may come more than once.
    edges: Vec<(usize, usize, Vec<f32>)>,
}

impl Instance {
    fn cost(&self, choices: &[usize]) -> f32 {
        let nodes = self.vectors.iter().zip(choices).map(|(costs, &choice)| costs[choice]);
        let edges =
            self.edges.iter().map(|(a, b, costs)| costs[choices[*a] * CHOICES + choices[*b]]);
        nodes.chain(edges).sum()
    }

    fn optimum(&self) -> f32 {
        let mut best = f32::INFINITY;
        for number in 0..CHOICES.pow(NODES as u32) {
            let digits: Vec<_> =
                (0..NODES as u32).map(|at| number / CHOICES.pow(at) % CHOICES).collect();
            best = best.min(self.cost(&digits));
        }
        best
    }

    fn cost_of_solving(&self) -> f32 {
        let mut graph = Graph { nodes: self.vectors.iter().cloned().map(Node::new).collect() };
        for (a, b, costs) in &self.edges {
            let matrix = Matrix::from_costs(CHOICES, costs.clone());
            graph.add_edge(NodeId::new(*a), NodeId::new(*b), Rc::new(matrix));
        }
        let choices: Vec<_> = solve(graph).iter().map(|reg| reg.map_or(SPILL, choice_of)).collect();
        self.cost(&choices)
    }
}

/// Whole numbers, so that sums are exact, and now and then infinity.
fn costs(count: usize) -> impl Strategy<Value = Vec<f32>> {
    let cost = prop_oneof![7 => (-5i8..10).prop_map(f32::from), 1 => Just(f32::INFINITY)];
    prop::collection::vec(cost, count)
}

/// A ring with chords that do not cross, or any part of one. Such a graph always has a node with at
/// most two neighbours, also after R2. One edge comes twice, the second time from its other end.
fn reducible() -> impl Strategy<Value = Instance> {
    let ends = [(0, 1), (1, 2), (3, 2), (3, 4), (4, 5), (5, 0), (0, 2), (4, 2), (0, 4), (1, 0)];
    let matrices = prop::collection::vec(prop::option::weighted(0.8, costs(CHOICES * CHOICES)), 10);
    (prop::collection::vec(costs(CHOICES), NODES), matrices).prop_map(move |(vectors, matrices)| {
        let edges =
            ends.into_iter().zip(matrices).filter_map(|((a, b), costs)| Some((a, b, costs?)));
        Instance { vectors, edges: edges.collect() }
    })
}

/// A dense interference graph in which every node may be spilled.
fn dense() -> impl Strategy<Value = Instance> {
    let spill_costs = prop::collection::vec(1u8..9, NODES);
    let present = prop::collection::vec(prop::bool::weighted(0.8), NODES * NODES);
    (spill_costs, present).prop_map(|(spill_costs, present)| {
        let interference = vec![0.0, 0.0, 0.0, 0.0, f32::INFINITY, 0.0, 0.0, 0.0, f32::INFINITY];
        let pairs = (0..NODES).flat_map(|a| (0..a).map(move |b| (a, b)));
        let pairs = pairs.filter(|&(a, b)| present[a * NODES + b]);
        Instance {
            vectors: spill_costs.into_iter().map(|cost| vec![cost.into(), 0.0, 0.0]).collect(),
            edges: pairs.map(|(a, b)| (a, b, interference.clone())).collect(),
        }
    })
}

proptest! {
    #![proptest_config(testing::seeded())]

    #[test]
    fn r0_r1_and_r2_find_the_optimum(instance in reducible()) {
        prop_assert_eq!(instance.cost_of_solving(), instance.optimum());
    }

    #[test]
    fn rn_respects_interference_and_does_not_spill_everything(instance in dense()) {
        prop_assert!(instance.cost_of_solving() < instance.cost(&[SPILL; NODES]));
    }
}
