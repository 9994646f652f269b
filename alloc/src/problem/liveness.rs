//! Live ranges by lane, by walking up from the reads. SSA is not assumed.
//!
//! Most values never leave a block, and need no walk. The others are walked 64 lanes at a time, one
//! bit each: values that are made near one another are mostly live in the same blocks.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Value};
use smallvec::SmallVec;

use super::block_set::BlockSet;
use super::{Layout, Point, Table};
use crate::piece::Segment;
use crate::registers::{Lanes, bits};

/// At `at`, the lanes `needs` are live. Before it, the lanes `kills` are not.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub at: Point,
    pub needs: Lanes,
    pub kills: Lanes,
}

/// The lanes of all the values of a batch.
type Word = u64;

#[derive(Clone, Copy, Default)]
struct BlockLanes {
    live_in: Word,
    live_out: Word,
    killed: Word,
    /// What is live in, and has not been passed on to the predecessors.
    pending: Word,
}

/// The start of a block, and the lanes that are live just before it, if those are others.
type Border = (Point, Lanes);

struct Walk<'a> {
    layout: &'a Layout,
    accesses: &'a Table<Access>,
    segments: Table<Segment>,
    blocks: IndexVec<BlockId, BlockLanes>,
    /// The blocks whose entry in `blocks` is in use, and those with something pending.
    listed: BlockSet,
    queue: BlockSet,
    /// For each bit in use: its value, that value's first bit, and all its lanes.
    batch: Vec<(Value, usize, Lanes)>,
    /// At each value's first bit, its borders, the last first.
    borders: Vec<SmallVec<[Border; 4]>>,
    reversed: Vec<Segment>,
}

/// The segments of each of `count` values, in order.
pub fn segments(layout: &Layout, count: usize, accesses: &[(Value, Access)]) -> Table<Segment> {
    let mut accesses = Table::grouped(count, accesses, |value| value);
    accesses.sort_each(|access| access.at);
    let mut walk = Walk {
        layout,
        accesses: &accesses,
        segments: Table::new(count),
        blocks: index_vec![BlockLanes::default(); layout.blocks.len()],
        listed: BlockSet::new(layout.blocks.len()),
        queue: BlockSet::new(layout.blocks.len()),
        batch: Vec::new(),
        borders: Vec::new(),
        reversed: Vec::new(),
    };
    walk.segments.reserve(accesses.keys().len());
    accesses.keys().iter().for_each(|&value| walk.add(value));
    walk.finish_batch();
    walk.segments
}

/// The accesses, with all those at one point as one.
fn merged(accesses: &[Access]) -> impl DoubleEndedIterator<Item = Access> {
    accesses.chunk_by(|a, b| a.at == b.at).map(|alike| {
        alike[1..].iter().fold(alike[0], |all, next| Access {
            needs: all.needs | next.needs,
            kills: all.kills | next.kills,
            ..all
        })
    })
}

impl Walk<'_> {
    fn entry(&mut self, block: BlockId) -> &mut BlockLanes {
        self.listed.insert(block);
        &mut self.blocks[block]
    }

    fn make_live_in(&mut self, block: BlockId, lanes: Word) {
        let entry = &mut self.blocks[block];
        let new = lanes & !entry.live_in;
        if new != 0 {
            self.queue.insert(block);
        }
        entry.live_in |= new;
        entry.pending |= new;
    }

    /// The life of a value that is written once, and then read whole in the same block.
    fn within_one_block(&self, value: Value) -> Option<Segment> {
        let (first, rest) = self.accesses[value].split_first()?;
        let (lanes, last) = (first.kills, rest.last()?);
        let is_local = lanes != 0
            && first.needs & !lanes == 0
            && rest.iter().all(|access| (access.needs, access.kills) == (lanes, 0))
            && self.layout.block_of(first.at) == self.layout.block_of(last.at);
        is_local.then_some(Segment { from: first.at, to: last.at + 1, value, lanes })
    }

    fn add(&mut self, value: Value) {
        let (layout, accesses) = (self.layout, &self.accesses[value]);
        if let Some(segment) = self.within_one_block(value) {
            return self.segments.set(value, [segment]);
        }
        let (mut block_end, mut killed, mut exposed) = (Point::START, 0, 0);
        for access in merged(accesses) {
            if access.at >= block_end {
                (block_end, killed) = (layout.blocks[layout.block_of(access.at)].end, 0);
            }
            killed |= access.kills;
            exposed |= access.needs & !killed;
        }
        if exposed == 0 {
            return self.cut_segments(value, &[]);
        }
        let width = (Lanes::BITS - exposed.leading_zeros()) as usize;
        if self.batch.len() + width > Word::BITS as usize {
            self.finish_batch();
        }
        let (first, all) = (self.batch.len(), Lanes::MAX >> exposed.leading_zeros());
        self.batch.resize(first + width, (value, first, all));
        self.borders.resize_with(self.borders.len().max(first + 1), SmallVec::new);
        let word = |lanes: Lanes| Word::from(lanes & all) << first;
        for access in merged(accesses) {
            let block = layout.block_of(access.at);
            let entry = self.entry(block);
            entry.killed |= word(access.kills);
            let exposed = word(access.needs) & !entry.killed;
            self.make_live_in(block, exposed);
        }
    }

    fn finish_batch(&mut self) {
        let layout = self.layout;
        while let Some(block) = self.queue.pop_last() {
            let new = std::mem::take(&mut self.blocks[block].pending);
            for &(pred, _) in &layout.preds[block] {
                let entry = self.entry(pred);
                entry.live_out |= new;
                let through = new & !entry.killed;
                self.make_live_in(pred, through);
            }
        }
        let mut border = |at: Point, before: Word, after: Word| {
            for (_, first, all) in bits(before ^ after).map(|bit| self.batch[bit]) {
                self.borders[first].push((at, (before >> first) as Lanes & all));
            }
        };
        // What is live as the block after this one starts, and that point.
        let mut next = (Point::END, 0);
        while let Some(block) = self.listed.pop_last() {
            let (lanes, span) = (std::mem::take(&mut self.blocks[block]), &layout.blocks[block]);
            if next.0 != span.end {
                border(next.0, 0, std::mem::take(&mut next.1));
            }
            border(span.end, lanes.live_out, next.1);
            next = (span.start, lanes.live_in);
        }
        border(next.0, 0, next.1);
        while let Some(&(value, first, _)) = self.batch.last() {
            self.batch.truncate(first);
            let mut borders = std::mem::take(&mut self.borders[first]);
            self.cut_segments(value, &borders);
            borders.clear();
            self.borders[first] = borders;
        }
    }

    /// Goes backwards through a value's accesses and borders.
    fn cut_segments(&mut self, value: Value, borders: &[Border]) {
        let reversed = &mut self.reversed;
        let mut prepend = |from: Point, to: Point, lanes: Lanes| match reversed.last_mut() {
            _ if lanes == 0 || from == to => {}
            Some(next) if next.from == to && next.lanes == lanes => next.from = from,
            _ => reversed.push(Segment { from, to, value, lanes }),
        };
        let (mut borders, mut live, mut to) = (borders.iter().peekable(), 0, Point::END);
        for access in merged(&self.accesses[value]).rev() {
            while let Some(&(at, lanes)) = borders.next_if(|border| border.0 > access.at) {
                prepend(at, to, live);
                (live, to) = (lanes, at);
            }
            prepend(access.at + 1, to, live);
            prepend(access.at, access.at + 1, live | access.needs);
            (live, to) = ((live | access.needs) & !access.kills, access.at);
        }
        for &(at, lanes) in borders {
            prepend(at, to, live);
            (live, to) = (lanes, at);
        }
        self.segments.set(value, self.reversed.drain(..).rev());
    }
}
