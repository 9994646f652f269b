//! Edge bundles, as in LLVM's `EdgeBundles`.
//!
//! Edges that leave the same block, or enter the same block, are in one *bundle*. If a value is in
//! the same place on all the edges of a bundle, no edge needs a move of its own. So region
//! splitting decides bundle by bundle, and puts its moves inside blocks.

use index_vec::IndexVec;
use regproof_ir::{BlockId, Function};

use crate::union_find::UnionFind;

index_vec::define_index_type! {
    /// A bundle. There are two numbers for each block, of which not all are used.
    pub struct Bundle = u32;
}

/// The bundles at the two ends of a block. In a loop they may be the same.
#[derive(Clone, Copy)]
pub struct BlockBundles {
    pub entry: Bundle,
    pub exit: Bundle,
}

/// The bundles that a block would have if there were no edges.
fn own_bundles(block: BlockId) -> BlockBundles {
    BlockBundles { entry: Bundle::new(block.index() * 2), exit: Bundle::new(block.index() * 2 + 1) }
}

/// A number above that of every bundle.
pub fn bundle_limit(function: &Function) -> usize {
    function.blocks.len() * 2
}

pub fn edge_bundles(function: &Function) -> IndexVec<BlockId, BlockBundles> {
    let mut sets = UnionFind::new(bundle_limit(function));
    for (id, block) in function.blocks.iter_enumerated() {
        for edge in &block.succs {
            let exit = sets.leader(own_bundles(id).exit);
            let entry = sets.leader(own_bundles(edge.target).entry);
            sets.absorb(exit, entry);
        }
    }
    let mut bundles = IndexVec::with_capacity(function.blocks.len());
    for own in function.blocks.indices().map(own_bundles) {
        bundles.push(BlockBundles { entry: sets.leader(own.entry), exit: sets.leader(own.exit) });
    }
    bundles
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn a_diamond_has_one_bundle_at_its_fork_and_another_at_its_join() {
        let case = testing::case("a:\n branch -> b, c\nb:\n jump -> d\nc:\n jump -> d\nd:\n ret");
        let [a, b, c, d] = edge_bundles(&case.function).raw[..] else { panic!("four blocks") };
        assert!(a.exit == b.entry && a.exit == c.entry);
        assert!(d.entry == b.exit && d.entry == c.exit);
        assert_ne!(a.exit, d.entry);
    }
}
