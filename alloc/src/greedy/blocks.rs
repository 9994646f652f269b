//! A live range seen block by block, as by LLVM's `SplitAnalysis`.

use regproof_ir::BlockId;

use crate::layout::Layout;
use crate::live_range::{LiveRange, Segment, Use};

/// What a live range has in one block.
pub struct LiveBlock<'a> {
    pub block: BlockId,
    /// Whether the range is live at the block's first point, and at its last.
    pub live_in: bool,
    pub live_out: bool,
    /// The segments that touch the block. The first and the last may reach outside it.
    pub segments: &'a [Segment],
    pub uses: &'a [Use],
}

/// The blocks in which a range is live, in order.
pub fn live_blocks<'a>(layout: &Layout, range: &'a LiveRange) -> Vec<LiveBlock<'a>> {
    let segments = &range.segments[..];
    let most = segments.iter().map(|segment| layout.blocks_in(segment.span()).len()).sum();
    let mut blocks = Vec::<LiveBlock>::with_capacity(most);
    let mut later_uses = &range.uses[..];
    for (position, segment) in segments.iter().enumerate() {
        for block in layout.blocks_in(segment.span()) {
            let span = layout.blocks[block];
            let live_out = segment.to >= span.to;
            if let Some(last) = blocks.last_mut()
                && last.block == block
            {
                // An earlier segment ended in this block, and this one joins it.
                last.segments = &segments[position - last.segments.len()..=position];
                last.live_out = live_out;
                continue;
            }
            let use_count = later_uses.iter().take_while(|use_| use_.from < span.to).count();
            let (uses, rest) = later_uses.split_at(use_count);
            later_uses = rest;
            blocks.push(LiveBlock {
                block,
                live_in: segment.from <= span.from,
                live_out,
                segments: std::slice::from_ref(segment),
                uses,
            });
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use regproof_ir::ClassId;

    use super::*;
    use crate::live_range::LiveRangeRef;
    use crate::live_range::tests::{register_use, segment};
    use crate::testing;

    #[test]
    fn a_block_gathers_its_segments_and_uses() {
        let case = testing::case("a:\n op\n jump -> b\nb:\n jump -> c\nc:\n op\n ret");
        let range = LiveRangeRef {
            class: ClassId::new(0),
            segments: &[segment(2, 4), segment(6, 14)],
            uses: &[register_use(2, 4), register_use(6, 8), register_use(13, 14)],
        };
        let range = range.to_range();
        let found: Vec<_> = live_blocks(&Layout::new(&case.function), &range)
            .iter()
            .map(|live| (live.live_in, live.live_out, live.segments.len(), live.uses.len()))
            .collect();
        assert_eq!(found, [(false, true, 2, 2), (true, true, 1, 0), (true, false, 1, 1)]);
    }
}
