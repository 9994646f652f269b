//! Puts the drafted blocks in the function, sometimes out of order, as an allocator must not count
//! on a def coming before its uses in the text. The entry stays first.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Function};

use super::blocks::Drafts;
use crate::cfg::{ENTRY, Graph};
use crate::choices::{BlockTopic, Choices, Topic};
use crate::mix::Mix;

/// How far ahead a block looks for one to trade places with.
const SHUFFLE_REACH: usize = 8;

/// The blocks of the graph, in the order that the function has them.
pub fn draw_order(choices: &mut impl Choices, mix: &Mix, graph: &Graph) -> Vec<BlockId> {
    let mut order: Vec<BlockId> = graph.indices().collect();
    if mix.shuffled {
        let last = order.len() - 1;
        for position in 1..=last {
            choices.turn_to(Topic::Block(graph[position].origin, BlockTopic::Layout));
            let other = choices.between(position, last.min(position + SHUFFLE_REACH));
            order.swap(position, other);
        }
    }
    order
}

pub fn add_blocks(function: &mut Function, graph: &Graph, mut drafts: Drafts, order: &[BlockId]) {
    debug_assert_eq!(order[0], ENTRY);
    let mut new_ids: IndexVec<BlockId, BlockId> = index_vec![ENTRY; order.len()];
    for (position, &block) in order.iter().enumerate() {
        new_ids[block] = BlockId::new(position);
    }
    function.insts.reserve(drafts.iter().map(|draft| draft.insts.len()).sum());
    for &block in order {
        let mut draft = std::mem::take(&mut drafts[block]);
        for edge in &mut draft.succs {
            edge.target = new_ids[edge.target];
        }
        let params = draft.params.expect("every block is reached");
        let id = function.push_block(params, draft.insts, draft.succs);
        function.blocks[id].frequency = graph[block].frequency;
    }
}
