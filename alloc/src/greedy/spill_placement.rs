//! Spill placement, after LLVM's `SpillPlacement`: decides on which
//! [edge bundles](super::edge_bundles) a live range had best be in a register.
//!
//! Each bundle is a node that is either in the register or on the stack. A block with a use or with
//! interference *biases* the bundles at its ends one way or the other. A block that the value only
//! passes through *links* its two bundles, since it needs a store or a reload if they differ. The
//! *saving* of an answer, over the stack everywhere, is the sum of the biases of the nodes in the
//! register, less the frequencies of the links whose ends differ.
//!
//! The nodes form a Hopfield network: each in turn takes the side that is better given its
//! neighbours, until none wants to change. Here they start in the register and only ever leave it.
//! That finds a good answer quickly, though not always the best.
//!
//! One live range is placed by [`SpillPlacement::grow`] and then [`SpillPlacement::settle`].

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Function};
use smallvec::SmallVec;

use super::edge_bundles::{BlockBundles, Bundle, bundle_limit, edge_bundles};

/// The bias of a bundle at which the range can't be in the register. No other block's bias, which
/// is finite or this, changes it when the two are added.
pub const MUST_SPILL: f32 = f32::NEG_INFINITY;

/// What a block has to say of the bundles at its ends.
#[derive(Clone, Copy, Debug)]
pub enum BlockConstraint {
    /// What the register saves at each end. That is negative where it costs, and zero where the
    /// range is not live.
    Biased { entry: f32, exit: f32 },
    /// The range passes through with no use and no interference.
    Transparent { frequency: f32 },
}

#[derive(Clone, Copy)]
struct Link {
    other: Bundle,
    frequency: f32,
}

#[derive(Clone, Default)]
struct Node {
    bias: f32,
    links: SmallVec<[Link; 4]>,
    in_register: bool,
    /// It is in [`SpillPlacement::active`].
    is_active: bool,
    /// The growth of the network has reached it, so its bias and links are complete, or else it
    /// must spill.
    is_explored: bool,
}

/// A block of the range that is being placed. Such blocks are named by their position in a list.
struct RangeBlock {
    bundles: BlockBundles,
    /// Its constraint is in the network.
    is_added: bool,
}

/// It is made once for a function, and reset for each range in time that depends on the range only.
pub struct SpillPlacement {
    bundles: IndexVec<BlockId, BlockBundles>,
    nodes: IndexVec<Bundle, Node>,
    blocks: Vec<RangeBlock>,
    /// For each bundle, the positions in `blocks` of the blocks that it touches.
    adjacent: IndexVec<Bundle, SmallVec<[u32; 4]>>,
    /// The bundles that some constraint has touched. The nodes of all others are blank.
    active: Vec<Bundle>,
    worklist: Vec<Bundle>,
}

impl SpillPlacement {
    pub fn new(function: &Function) -> Self {
        Self {
            bundles: edge_bundles(function),
            nodes: index_vec![Node::default(); bundle_limit(function)],
            blocks: Vec::new(),
            adjacent: index_vec![SmallVec::new(); bundle_limit(function)],
            active: Vec::new(),
            worklist: Vec::new(),
        }
    }

    /// Builds the network for a range that is live in `blocks`, as LLVM's `growRegion` does.
    ///
    /// It starts from the blocks at the positions `seeds`, which must include all that favour the
    /// register, and spreads along links. A bundle that it does not reach has nothing to gain, and
    /// stays on the stack. So `constraint_of`, which takes a position and is costly, is asked about
    /// few of a long range's blocks, and about each at most once.
    pub fn grow(
        &mut self,
        blocks: impl Iterator<Item = BlockId>,
        seeds: impl Iterator<Item = usize>,
        mut constraint_of: impl FnMut(usize) -> BlockConstraint,
    ) {
        self.reset(blocks);
        for position in seeds {
            self.add_block(position, &mut constraint_of);
        }
        while let Some(bundle) = self.worklist.pop() {
            if self.nodes[bundle].is_explored {
                continue;
            }
            self.nodes[bundle].is_explored = true;
            for nth in 0..self.adjacent[bundle].len() {
                if self.nodes[bundle].bias == MUST_SPILL {
                    // No other block can change its side, and no region reaches through it.
                    break;
                }
                self.add_block(self.adjacent[bundle][nth] as usize, &mut constraint_of);
            }
        }
    }

    /// Forgets the last range, and lists the blocks of the next.
    fn reset(&mut self, blocks: impl Iterator<Item = BlockId>) {
        for bundle in self.active.drain(..) {
            let node = &mut self.nodes[bundle];
            node.bias = 0.0;
            node.links.clear();
            node.in_register = false;
            node.is_active = false;
            node.is_explored = false;
        }
        for RangeBlock { bundles, .. } in self.blocks.drain(..) {
            self.adjacent[bundles.entry].clear();
            self.adjacent[bundles.exit].clear();
        }
        for (position, block) in (0..).zip(blocks) {
            let bundles = self.bundles[block];
            self.blocks.push(RangeBlock { bundles, is_added: false });
            self.adjacent[bundles.entry].push(position);
            self.adjacent[bundles.exit].push(position);
        }
    }

    /// Puts a block's constraint into the network, and queues the bundles that it may win over.
    fn add_block(
        &mut self,
        position: usize,
        constraint_of: &mut impl FnMut(usize) -> BlockConstraint,
    ) {
        let block = &mut self.blocks[position];
        if block.is_added {
            return;
        }
        block.is_added = true;
        let bundles = block.bundles;
        match constraint_of(position) {
            BlockConstraint::Biased { entry, exit } => {
                self.add_bias(bundles.entry, entry);
                self.add_bias(bundles.exit, exit);
            }
            // A bundle can't differ from itself.
            BlockConstraint::Transparent { .. } if bundles.entry == bundles.exit => {}
            BlockConstraint::Transparent { frequency } => {
                self.add_link(bundles.entry, Link { other: bundles.exit, frequency });
                self.add_link(bundles.exit, Link { other: bundles.entry, frequency });
            }
        }
    }

    #[inline]
    fn add_bias(&mut self, bundle: Bundle, bias: f32) {
        self.activate(bundle).bias += bias;
        if bias > 0.0 {
            self.worklist.push(bundle);
        }
    }

    #[inline]
    fn add_link(&mut self, bundle: Bundle, link: Link) {
        self.activate(bundle).links.push(link);
        self.worklist.push(bundle);
    }

    #[inline]
    fn activate(&mut self, bundle: Bundle) -> &mut Node {
        let node = &mut self.nodes[bundle];
        if !node.is_active {
            node.is_active = true;
            self.active.push(bundle);
        }
        node
    }

    /// Decides the side of each bundle, and returns the saving of that answer.
    ///
    /// Every explored node starts in the register, and a node only ever changes to the stack. So
    /// this ends. It also keeps in the register a whole loop that has no use, of which no one node
    /// would gain by going there first.
    pub fn settle(&mut self) -> f32 {
        for &bundle in &self.active {
            self.nodes[bundle].in_register = self.nodes[bundle].is_explored;
        }
        self.worklist.extend(&self.active);
        while let Some(bundle) = self.worklist.pop() {
            let node = &self.nodes[bundle];
            if !node.in_register || self.gain_from_register(node) > 0.0 {
                continue;
            }
            // Its neighbours have less reason for the register once it has left.
            for link in &node.links {
                if self.nodes[link.other].in_register {
                    self.worklist.push(link.other);
                }
            }
            self.nodes[bundle].in_register = false;
        }
        self.saving()
    }

    /// How much more is saved with this node in the register than on the stack, as the others
    /// stand.
    fn gain_from_register(&self, node: &Node) -> f32 {
        let mut pull = 0.0;
        for link in &node.links {
            if self.nodes[link.other].in_register {
                pull += link.frequency;
            } else {
                pull -= link.frequency;
            }
        }
        node.bias + pull
    }

    fn saving(&self) -> f32 {
        let mut saving = 0.0;
        for &bundle in &self.active {
            let node = &self.nodes[bundle];
            if node.in_register {
                let broken = node.links.iter().filter(|link| !self.nodes[link.other].in_register);
                saving += node.bias - broken.map(|link| link.frequency).sum::<f32>();
            }
        }
        saving
    }

    /// Whether the settled answer has the range in the register as control enters a block.
    pub fn enters_in_register(&self, block: BlockId) -> bool {
        self.nodes[self.bundles[block].entry].in_register
    }

    /// The same as control leaves a block.
    pub fn leaves_in_register(&self, block: BlockId) -> bool {
        self.nodes[self.bundles[block].exit].in_register
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing;

    const MAX_BLOCKS: usize = 5;

    /// Whole numbers, so that sums are exact.
    fn constraint() -> impl Strategy<Value = BlockConstraint> {
        let bias = || prop_oneof![6 => (-3i8..6).prop_map(f32::from), 1 => Just(MUST_SPILL)];
        prop_oneof![
            (bias(), bias()).prop_map(|(entry, exit)| BlockConstraint::Biased { entry, exit }),
            (1u8..5).prop_map(|times| BlockConstraint::Transparent { frequency: times.into() }),
        ]
    }

    /// The saving of the answer that has a bit set for each bundle in the register.
    fn saving_of(answer: u32, bundles: &[BlockBundles], constraints: &[BlockConstraint]) -> f32 {
        let mut saving = 0.0;
        for (bundles, constraint) in bundles.iter().zip(constraints) {
            let enters = answer >> bundles.entry.index() & 1 == 1;
            let leaves = answer >> bundles.exit.index() & 1 == 1;
            saving += match *constraint {
                BlockConstraint::Biased { entry, exit } => {
                    (if enters { entry } else { 0.0 }) + (if leaves { exit } else { 0.0 })
                }
                BlockConstraint::Transparent { frequency } if enters != leaves => -frequency,
                BlockConstraint::Transparent { .. } => 0.0,
            };
        }
        saving
    }

    proptest! {
        #![proptest_config(testing::seeded())]

        /// Several ranges in turn, to try the reset as well.
        #[test]
        fn the_saving_is_right_and_no_bundle_that_the_best_answer_needs_is_spilled(
            function in testing::control_flow(MAX_BLOCKS),
            ranges in prop::collection::vec(prop::collection::vec(constraint(), MAX_BLOCKS), 3),
        ) {
            let mut placement = SpillPlacement::new(&function);
            let bundles = edge_bundles(&function).raw;
            for constraints in ranges {
                let is_biased =
                    |&at: &usize| matches!(constraints[at], BlockConstraint::Biased { .. });
                let seeds = (0..bundles.len()).filter(is_biased);
                placement.grow(function.blocks.indices(), seeds, |at| constraints[at]);
                let saving = placement.settle();

                let mut answer = 0;
                for (block, ends) in function.blocks.indices().zip(&bundles) {
                    answer |= u32::from(placement.enters_in_register(block)) << ends.entry.index();
                    answer |= u32::from(placement.leaves_in_register(block)) << ends.exit.index();
                }
                prop_assert!(saving.is_finite());
                prop_assert_eq!(saving, saving_of(answer, &bundles, &constraints));
                let best_within = |allowed: u32| {
                    let answers = (0..1 << bundle_limit(&function)).filter(|x| x & !allowed == 0);
                    answers.map(|x| saving_of(x, &bundles, &constraints)).fold(0.0, f32::max)
                };
                prop_assert_eq!(best_within(answer), best_within(u32::MAX));
            }
        }
    }
}
