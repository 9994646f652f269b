//! Spill placement: decides on which edges a value had best be in a register.
//!
//! Edges that leave or enter the same block form a *bundle*, and decide together. Each bundle is a
//! node of a Hopfield network. A block biases the bundles at its ends towards a register or the
//! stack, and a block that the value merely passes through links them, by its frequency.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Function};
use smallvec::SmallVec;

index_vec::define_index_type! {
    pub struct Bundle = u32;
}

#[derive(Clone, Default)]
struct Node {
    bias: f32,
    links: SmallVec<[(Bundle, f32); 4]>,
    in_register: bool,
    listed: bool,
}

pub struct Placement {
    /// The bundles at the entry and at the exit of each block.
    pub ends: IndexVec<BlockId, [Bundle; 2]>,
    nodes: IndexVec<Bundle, Node>,
    listed: Vec<Bundle>,
    todo: Vec<Bundle>,
}

impl Placement {
    pub fn new(function: &Function) -> Self {
        let mut leader: Vec<usize> = (0..function.blocks.len() * 2).collect();
        let root = |leader: &mut Vec<usize>, mut end: usize| {
            while leader[end] != end {
                leader[end] = leader[leader[end]];
                end = leader[end];
            }
            end
        };
        for (id, block) in function.blocks.iter_enumerated() {
            for edge in &block.succs {
                let (exit, entry) = (
                    root(&mut leader, id.index() * 2 + 1),
                    root(&mut leader, edge.target.index() * 2),
                );
                leader[entry] = exit;
            }
        }
        let ends = (0..function.blocks.len())
            .map(|block| [0, 1].map(|side| Bundle::new(root(&mut leader, block * 2 + side))))
            .collect();
        Self {
            ends,
            nodes: index_vec![Node::default(); leader.len()],
            listed: Vec::new(),
            todo: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        for bundle in self.listed.drain(..) {
            let node = &mut self.nodes[bundle];
            (node.bias, node.in_register, node.listed) = (0.0, false, false);
            node.links.clear();
        }
    }

    fn node(&mut self, bundle: Bundle) -> &mut Node {
        if !std::mem::replace(&mut self.nodes[bundle].listed, true) {
            self.listed.push(bundle);
        }
        &mut self.nodes[bundle]
    }

    /// A positive bias is what a register there saves.
    pub fn bias(&mut self, bundle: Bundle, bias: f32) {
        self.node(bundle).bias += bias;
    }

    /// It costs `weight` if the two decide differently.
    pub fn link(&mut self, a: Bundle, b: Bundle, weight: f32) {
        if a != b {
            self.node(a).links.push((b, weight));
            self.node(b).links.push((a, weight));
        }
    }

    pub fn in_register(&self, bundle: Bundle) -> bool {
        self.nodes[bundle].in_register
    }

    /// Settles the network, and returns what its answer saves over the stack everywhere.
    ///
    /// It starts with a register everywhere, and a node only ever changes to the stack, which
    /// lowers the total cost each time. So it ends, and keeps whole loops that no use lies in.
    pub fn settle(&mut self) -> f32 {
        self.listed.iter().for_each(|&bundle| self.nodes[bundle].in_register = true);
        self.todo.extend(&self.listed);
        while let Some(bundle) = self.todo.pop() {
            let node = &self.nodes[bundle];
            let pull: f32 = node
                .links
                .iter()
                .map(
                    |&(other, weight)| if self.nodes[other].in_register { weight } else { -weight },
                )
                .sum();
            if node.in_register && node.bias + pull <= 0.0 {
                self.todo.extend(
                    node.links
                        .iter()
                        .map(|&(other, _)| other)
                        .filter(|&other| self.nodes[other].in_register),
                );
                self.nodes[bundle].in_register = false;
            }
        }
        let saving = |node: &Node| {
            node.bias
                - node
                    .links
                    .iter()
                    .filter(|&&(other, _)| !self.nodes[other].in_register)
                    .map(|&(_, weight)| weight)
                    .sum::<f32>()
        };
        self.listed
            .iter()
            .map(|&bundle| &self.nodes[bundle])
            .filter(|node| node.in_register)
            .map(saving)
            .sum()
    }
}
