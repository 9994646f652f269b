//! Live ranges by lane, found by walking up from the reads. SSA is not assumed.
//!
//! A lane is live at a point if an access there needs it, or if some path leads from there to such
//! an access without passing one that kills it. The segments of a value are the longest stretches
//! over which the same lanes are live.
//!
//! Most values never leave a block, and need no walk. The others are walked in *batches* of up to
//! 64 lanes, with one bit for each: values that are made near one another are mostly live in the
//! same blocks. A walk touches only the blocks in which something of its batch is live or accessed.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Value};
use smallvec::SmallVec;

use super::block_set::BlockSet;
use super::table::Table;
use crate::layout::Layout;
use crate::live_range::Segment;
use crate::point::Point;
use crate::reg_set::bits;
use crate::registers::Lanes;

/// At `at`, the lanes `needs` are live. Before it, the lanes `kills` are not. So a read needs, and
/// a def both needs and kills, which gives even a dead def a register.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub at: Point,
    pub needs: Lanes,
    pub kills: Lanes,
}

/// The segments of each of `value_count` values, in order. The accesses may come in any order.
pub fn segments(
    layout: &Layout,
    value_count: usize,
    accesses: &[(Value, Access)],
) -> Table<Segment> {
    let mut accesses = Table::grouped(value_count, accesses, |value| value);
    accesses.sort_each(|access| access.at);
    let mut analysis = Analysis {
        layout,
        accesses: &accesses,
        segments: Table::new(value_count),
        batch: Vec::new(),
        blocks: index_vec![BlockLanes::default(); layout.blocks.len()],
        touched: BlockSet::new(layout.blocks.len()),
        worklist: BlockSet::new(layout.blocks.len()),
        borders: Vec::new(),
        reversed: Vec::new(),
    };
    analysis.segments.reserve(accesses.keys().len());
    for &value in accesses.keys() {
        analysis.add_value(value);
    }
    analysis.finish_batch();
    analysis.segments
}

/// A set of the lanes of all the values of a batch.
type BatchLanes = u64;

/// A value of the batch, and the bits that stand for its lanes.
#[derive(Clone, Copy)]
struct Member {
    value: Value,
    first_bit: usize,
    /// The lanes that have a bit: all up to the highest that is live into any block.
    lanes: Lanes,
}

impl Member {
    fn to_batch(self, lanes: Lanes) -> BatchLanes {
        BatchLanes::from(lanes & self.lanes) << self.first_bit
    }

    fn own_lanes(self, batch: BatchLanes) -> Lanes {
        (batch >> self.first_bit) as Lanes & self.lanes
    }
}

#[derive(Clone, Copy, Default)]
struct BlockLanes {
    live_in: BatchLanes,
    live_out: BatchLanes,
    killed: BatchLanes,
    /// What is live in, and has not been passed on to the predecessors.
    pending: BatchLanes,
}

/// A point between two blocks of the layout at which a value's live lanes change, because what is
/// live out of the first is not what is live into the second.
#[derive(Clone, Copy)]
struct Border {
    at: Point,
    live_before: Lanes,
}

struct Analysis<'a> {
    layout: &'a Layout,
    accesses: &'a Table<Access>,
    /// The result so far.
    segments: Table<Segment>,
    /// For each bit in use, the value that it belongs to.
    batch: Vec<Member>,
    blocks: IndexVec<BlockId, BlockLanes>,
    /// The blocks whose entry in `blocks` may not be blank.
    touched: BlockSet,
    /// The blocks with something pending.
    worklist: BlockSet,
    /// At each member's first bit, its borders, the last first.
    borders: Vec<SmallVec<[Border; 4]>>,
    /// An empty list, kept for its room.
    reversed: Vec<Segment>,
}

/// The accesses of a value, with all those at one point as one.
fn merged(accesses: &[Access]) -> impl DoubleEndedIterator<Item = Access> {
    accesses.chunk_by(|a, b| a.at == b.at).map(|at_one_point| {
        let mut all = at_one_point[0];
        for access in &at_one_point[1..] {
            all.needs |= access.needs;
            all.kills |= access.kills;
        }
        all
    })
}

impl Analysis<'_> {
    /// Finds a value's segments at once if it is live into no block, and adds it to the batch if
    /// it is.
    fn add_value(&mut self, value: Value) {
        if let Some(segment) = self.only_segment(value) {
            self.segments.set(value, [segment]);
            return;
        }
        let exposed = self.upward_exposed(value);
        if exposed == 0 {
            self.build_segments(value, &[]);
            return;
        }
        let member = self.join_batch(value, exposed);
        for access in merged(&self.accesses[value]) {
            let block = self.layout.block_of(access.at);
            let lanes = self.touch(block);
            lanes.killed |= member.to_batch(access.kills);
            let live_in = member.to_batch(access.needs) & !lanes.killed;
            self.make_live_in(block, live_in);
        }
    }

    /// The commonest case: a value that is written once, and then read whole in the same block.
    fn only_segment(&self, value: Value) -> Option<Segment> {
        let (def, reads) = self.accesses[value].split_first()?;
        let last = reads.last()?;
        let lanes = def.kills;
        let is_simple = lanes != 0
            && def.needs & !lanes == 0
            && reads.iter().all(|read| read.needs == lanes && read.kills == 0)
            && self.layout.block_of(def.at) == self.layout.block_of(last.at);
        is_simple.then_some(Segment { from: def.at, to: last.at + 1, value, lanes })
    }

    /// The lanes that some block needs before it kills them.
    fn upward_exposed(&self, value: Value) -> Lanes {
        let mut exposed = 0;
        let mut block_end = Point::START;
        let mut killed_in_block = 0;
        for access in merged(&self.accesses[value]) {
            if access.at >= block_end {
                block_end = self.layout.blocks[self.layout.block_of(access.at)].to;
                killed_in_block = 0;
            }
            killed_in_block |= access.kills;
            exposed |= access.needs & !killed_in_block;
        }
        exposed
    }

    /// Gives a value bits for its exposed lanes, in a new batch if this one is full.
    fn join_batch(&mut self, value: Value, exposed: Lanes) -> Member {
        let lanes = Lanes::MAX >> exposed.leading_zeros();
        let width = (Lanes::BITS - exposed.leading_zeros()) as usize;
        if self.batch.len() + width > BatchLanes::BITS as usize {
            self.finish_batch();
        }
        let member = Member { value, first_bit: self.batch.len(), lanes };
        self.batch.resize(member.first_bit + width, member);
        if self.borders.len() <= member.first_bit {
            self.borders.resize_with(member.first_bit + 1, SmallVec::new);
        }
        member
    }

    fn touch(&mut self, block: BlockId) -> &mut BlockLanes {
        self.touched.insert(block);
        &mut self.blocks[block]
    }

    fn make_live_in(&mut self, block: BlockId, lanes: BatchLanes) {
        let entry = &mut self.blocks[block];
        let new = lanes & !entry.live_in;
        if new != 0 {
            entry.live_in |= new;
            entry.pending |= new;
            self.worklist.insert(block);
        }
    }

    /// Finds the segments of every value of the batch, and leaves the batch empty.
    fn finish_batch(&mut self) {
        self.propagate();
        self.find_borders();
        while let Some(&Member { value, first_bit, .. }) = self.batch.last() {
            self.batch.truncate(first_bit);
            let mut borders = std::mem::take(&mut self.borders[first_bit]);
            self.build_segments(value, &borders);
            borders.clear();
            self.borders[first_bit] = borders;
        }
    }

    /// Passes what is live into each block up to its predecessors, until nothing changes.
    fn propagate(&mut self) {
        let layout = self.layout;
        while let Some(block) = self.worklist.pop_last() {
            let new = std::mem::take(&mut self.blocks[block].pending);
            for edge in &layout.incoming[block] {
                let predecessor = self.touch(edge.source);
                predecessor.live_out |= new;
                let live_through = new & !predecessor.killed;
                self.make_live_in(edge.source, live_through);
            }
        }
    }

    /// Turns the touched blocks into borders, from the last to the first, and blanks them.
    fn find_borders(&mut self) {
        // The first point of the block that was handled last, and what is live into it.
        let mut next_entry = Point::END;
        let mut next_live_in = 0;
        while let Some(block) = self.touched.pop_last() {
            let lanes = std::mem::take(&mut self.blocks[block]);
            let span = self.layout.blocks[block];
            if span.to != next_entry {
                // Untouched blocks lie between, in which nothing is live.
                self.add_borders(next_entry, 0, next_live_in);
                next_live_in = 0;
            }
            self.add_borders(span.to, lanes.live_out, next_live_in);
            next_entry = span.from;
            next_live_in = lanes.live_in;
        }
        self.add_borders(next_entry, 0, next_live_in);
    }

    /// A value of which several lanes change gets the same border several times, which is harmless.
    #[inline]
    fn add_borders(&mut self, at: Point, before: BatchLanes, after: BatchLanes) {
        for bit in bits(before ^ after) {
            let member = self.batch[bit];
            self.borders[member.first_bit]
                .push(Border { at, live_before: member.own_lanes(before) });
        }
    }

    /// Goes backwards through a value's accesses and its borders, which come the last first.
    fn build_segments(&mut self, value: Value, mut borders: &[Border]) {
        let mut sweep =
            BackwardSweep { value, position: Point::END, live: 0, found: &mut self.reversed };
        for access in merged(&self.accesses[value]).rev() {
            while let [border, earlier @ ..] = borders
                && border.at > access.at
            {
                sweep.cross(*border);
                borders = earlier;
            }
            sweep.move_to(access.at + 1);
            sweep.live |= access.needs;
            sweep.move_to(access.at);
            sweep.live &= !access.kills;
        }
        for &border in borders {
            sweep.cross(border);
        }
        self.segments.set(value, self.reversed.drain(..).rev());
    }
}

/// Makes the segments of one value, from the end of the function to its start.
struct BackwardSweep<'a> {
    value: Value,
    position: Point,
    /// The lanes that are live just before `position`.
    live: Lanes,
    /// The segments from `position` on, the last first.
    found: &'a mut Vec<Segment>,
}

impl BackwardSweep<'_> {
    #[inline]
    fn move_to(&mut self, from: Point) {
        let to = std::mem::replace(&mut self.position, from);
        if self.live == 0 || from == to {
            return;
        }
        match self.found.last_mut() {
            Some(next) if next.from == to && next.lanes == self.live => next.from = from,
            _ => self.found.push(Segment { from, to, value: self.value, lanes: self.live }),
        }
    }

    #[inline]
    fn cross(&mut self, border: Border) {
        self.move_to(border.at);
        self.live = border.live_before;
    }
}

#[cfg(test)]
mod tests;
