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
    /// The blocks around it have been asked for their stakes.
    explored: bool,
}

/// What a block has to say of the bundles at its ends.
pub enum Stake {
    /// What a register saves at each, where the piece is live.
    Biases([Option<f32>; 2]),
    /// It costs this much if the two decide differently.
    Link(f32),
}

pub struct Placement {
    /// The bundles at the entry and at the exit of each block.
    pub ends: IndexVec<BlockId, [Bundle; 2]>,
    nodes: IndexVec<Bundle, Node>,
    /// The piece's blocks around each bundle, by their number, and the bundles that have any.
    around: IndexVec<Bundle, SmallVec<[u32; 4]>>,
    selected: Vec<Bundle>,
    /// For each of the piece's blocks, whether it has been asked.
    asked: Vec<bool>,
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
            around: index_vec![SmallVec::new(); leader.len()],
            selected: Vec::new(),
            asked: Vec::new(),
            listed: Vec::new(),
            todo: Vec::new(),
        }
    }

    /// Numbers the blocks of the piece that is to be placed.
    pub fn select(&mut self, blocks: impl ExactSizeIterator<Item = BlockId>) {
        self.selected.drain(..).for_each(|bundle| self.around[bundle].clear());
        self.asked.resize(blocks.len(), false);
        for (number, block) in (0..).zip(blocks) {
            for bundle in self.ends[block] {
                self.selected.extend(self.around[bundle].is_empty().then_some(bundle));
                self.around[bundle].push(number);
            }
        }
    }

    /// Builds a network from the stakes of the `first` blocks, and of each block beside a bundle
    /// that a register might yet pay for. Any other bundle is on the stack.
    pub fn grow(&mut self, first: &[usize], mut stake: impl FnMut(usize) -> (BlockId, Stake)) {
        self.clear();
        first.iter().for_each(|&number| self.ask(number, &mut stake));
        while let Some(bundle) = self.todo.pop() {
            for at in 0..self.around[bundle].len() {
                if self.nodes[bundle].explored || self.nodes[bundle].bias == f32::NEG_INFINITY {
                    break;
                }
                self.ask(self.around[bundle][at] as usize, &mut stake);
            }
            self.nodes[bundle].explored = true;
        }
    }

    fn ask(&mut self, number: usize, stake: &mut impl FnMut(usize) -> (BlockId, Stake)) {
        if std::mem::replace(&mut self.asked[number], true) {
            return;
        }
        let (block, stake) = stake(number);
        let [entry, exit] = self.ends[block];
        match stake {
            Stake::Biases(biases) => {
                for (bundle, bias) in [entry, exit].into_iter().zip(biases) {
                    self.node(bundle).bias += bias.unwrap_or(0.0);
                    self.todo.extend((bias > Some(0.0)).then_some(bundle));
                }
            }
            Stake::Link(_) if entry == exit => {}
            Stake::Link(weight) => {
                self.node(entry).links.push((exit, weight));
                self.node(exit).links.push((entry, weight));
                self.todo.extend([entry, exit]);
            }
        }
    }

    fn clear(&mut self) {
        self.asked.fill(false);
        for bundle in self.listed.drain(..) {
            let node = &mut self.nodes[bundle];
            (node.bias, node.in_register, node.listed, node.explored) = (0.0, false, false, false);
            node.links.clear();
        }
    }

    fn node(&mut self, bundle: Bundle) -> &mut Node {
        if !std::mem::replace(&mut self.nodes[bundle].listed, true) {
            self.listed.push(bundle);
        }
        &mut self.nodes[bundle]
    }

    pub fn in_register(&self, bundle: Bundle) -> bool {
        self.nodes[bundle].in_register
    }

    /// Settles the network, and returns what its answer saves over the stack everywhere.
    ///
    /// It starts with a register everywhere, and a node only ever changes to the stack, which
    /// lowers the total cost each time. So it ends, and keeps whole loops that no use lies in.
    pub fn settle(&mut self) -> f32 {
        for &bundle in &self.listed {
            self.nodes[bundle].in_register = self.nodes[bundle].explored;
        }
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
