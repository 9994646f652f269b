//! Live ranges by lane, one value at a time, by walking up from its reads. SSA is not assumed.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Value};
use smallvec::SmallVec;

use super::{Layout, Point};
use crate::piece::Segment;
use crate::registers::Lanes;

/// At `at`, the lanes `needs` are live. Before it, the lanes `kills` are not.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub value: Value,
    pub at: Point,
    pub needs: Lanes,
    pub kills: Lanes,
}

#[derive(Clone, Copy, Default)]
struct BlockLanes {
    live_in: Lanes,
    live_out: Lanes,
    killed: Lanes,
    listed: bool,
}

/// The segments of each of `count` values, in order.
pub fn segments(layout: &Layout, count: usize, accesses: &[Access]) -> Vec<SmallVec<[Segment; 2]>> {
    let mut ends = vec![0; count + 1];
    accesses.iter().for_each(|access| ends[access.value.index() + 1] += 1);
    (1..=count).for_each(|index| ends[index] += ends[index - 1]);
    let mut sorted = accesses.to_vec();
    for access in accesses {
        sorted[ends[access.value.index()]] = *access;
        ends[access.value.index()] += 1;
    }
    let mut walk = Walk {
        layout,
        blocks: index_vec![BlockLanes::default(); layout.blocks.len()],
        listed: Vec::new(),
        stack: Vec::new(),
    };
    let mut start = 0;
    let ranges = ends[..count].iter().map(|&end| {
        let own = &mut sorted[std::mem::replace(&mut start, end)..end];
        own.sort_by_key(|access| access.at);
        walk.value(own)
    });
    ranges.collect()
}

struct Walk<'a> {
    layout: &'a Layout,
    blocks: IndexVec<BlockId, BlockLanes>,
    /// The blocks whose entry in `blocks` is in use.
    listed: Vec<BlockId>,
    stack: Vec<(BlockId, Lanes)>,
}

/// All the accesses at one point, as one.
fn merged(accesses: &[Access]) -> Access {
    accesses.iter().fold(accesses[0], |all, next| Access {
        needs: all.needs | next.needs,
        kills: all.kills | next.kills,
        ..all
    })
}

impl Walk<'_> {
    fn entry(&mut self, block: BlockId) -> &mut BlockLanes {
        if !std::mem::replace(&mut self.blocks[block].listed, true) {
            self.listed.push(block);
        }
        &mut self.blocks[block]
    }

    fn value(&mut self, mut accesses: &[Access]) -> SmallVec<[Segment; 2]> {
        let Some(value) = accesses.first().map(|access| access.value) else {
            return SmallVec::new();
        };
        for access in accesses.chunk_by(|a, b| a.at == b.at).map(merged) {
            let block = self.layout.block_of(access.at);
            let lanes = self.entry(block);
            lanes.killed |= access.kills;
            let exposed = access.needs & !lanes.killed;
            self.stack.extend((exposed != 0).then_some((block, exposed)));
        }
        while let Some((block, lanes)) = self.stack.pop() {
            let new = lanes & !self.blocks[block].live_in;
            self.blocks[block].live_in |= new;
            for &(pred, _) in self.layout.preds[block].iter().filter(|_| new != 0) {
                let lanes = self.entry(pred);
                lanes.live_out |= new;
                let through = new & !lanes.killed & !lanes.live_in;
                self.stack.extend((through != 0).then_some((pred, through)));
            }
        }

        let mut segments = SmallVec::<[Segment; 2]>::new();
        let mut prepend = |from: Point, to: Point, lanes: Lanes| match segments.last_mut() {
            _ if lanes == 0 || from == to => {}
            Some(next) if next.from == to && next.lanes == lanes => next.from = from,
            _ => segments.push(Segment { from, to, value, lanes }),
        };
        self.listed.sort_unstable();
        while let Some(block) = self.listed.pop() {
            let span = &self.layout.blocks[block];
            let (mut live, mut to) = (std::mem::take(&mut self.blocks[block]).live_out, span.end);
            let inside = accesses.iter().rev().take_while(|access| access.at >= span.start).count();
            let own;
            (accesses, own) = accesses.split_at(accesses.len() - inside);
            for access in own.chunk_by(|a, b| a.at == b.at).rev().map(merged) {
                prepend(access.at + 1, to, live);
                prepend(access.at, access.at + 1, live | access.needs);
                (live, to) = ((live | access.needs) & !access.kills, access.at);
            }
            prepend(span.start, to, live);
        }
        segments.reverse();
        segments
    }
}
