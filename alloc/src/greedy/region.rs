//! Region splitting: carves out of a piece the part of the control-flow graph in which one
//! register is free and worth having, as [`Placement`] judges it.
//!
//! Only the register that promises most in the blocks with uses is tried. To try them all makes
//! the code a few percent cheaper, and the allocator much slower.

use std::ops::Range;

use regproof_ir::BlockId;

use super::placement::{Placement, Stake};
use super::{PieceId, Stage, State};
use crate::piece::{Piece, Segment};
use crate::problem::{Layout, Point};
use crate::registers::{MAX_CLASS_SIZE, Mask, bits};

/// What is left after a region is carved out may be split around this many more.
const MAX_ROUNDS: u8 = 2;

/// A piece in one block.
pub(super) struct Visit {
    pub block: BlockId,
    live_in: bool,
    live_out: bool,
    /// The indices of its segments and uses there.
    segments: Range<usize>,
    pub uses: Range<usize>,
}

pub(super) fn visits(layout: &Layout, piece: &Piece) -> Vec<Visit> {
    let blocks = |segment: &Segment| layout.blocks_between(segment.from, segment.to).len();
    let mut visits = Vec::<Visit>::with_capacity(piece.segments.iter().map(blocks).sum());
    for (index, segment) in piece.segments.iter().enumerate() {
        for block in layout.blocks_between(segment.from, segment.to) {
            let span = &layout.blocks[block];
            if visits.last().is_none_or(|last| last.block != block) {
                let first = visits.last().map_or(0, |last| last.uses.end);
                let count =
                    piece.uses[first..].iter().take_while(|found| found.from < span.end).count();
                visits.push(Visit {
                    block,
                    live_in: segment.from <= span.start,
                    live_out: false,
                    segments: index..index,
                    uses: first..first + count,
                });
            }
            let visit = visits.last_mut().expect("one was just pushed");
            (visit.live_out, visit.segments.end) = (segment.to >= span.end, index + 1);
        }
    }
    visits
}

/// The first point of a block at which a register is not to be had, and the point after the last.
type Trouble = Option<(Point, Point)>;

/// What a register for the piece saves at the entry and at the exit of a block, if it is live there.
fn biases(layout: &Layout, piece: &Piece, visit: &Visit, trouble: Trouble) -> [Option<f32>; 2] {
    let (span, frequency) = (&layout.blocks[visit.block], layout.frequencies[visit.block]);
    let (uses, (first, last)) =
        (&piece.uses[visit.uses.clone()], trouble.unwrap_or((Point::END, Point::START)));
    let bias = |impossible: bool, reaches_a_use: bool| match (impossible, reaches_a_use) {
        (true, _) => f32::NEG_INFINITY,
        (false, true) => frequency,
        (false, false) => -frequency,
    };
    let entry = bias(first <= span.start, uses.first().is_some_and(|found| found.to <= first));
    let terminator = layout.exit(visit.block).step().entry();
    let exit = bias(last > terminator, uses.last().is_some_and(|found| found.from >= last));
    [visit.live_in.then_some(entry), visit.live_out.then_some(exit)]
}

/// A piece that is being split, and the search for its region.
struct Search<'a> {
    state: &'a State<'a>,
    piece: &'a Piece,
    visits: Vec<Visit>,
    /// The indices of the visits that have uses.
    used: Vec<usize>,
    /// The registers that no blocker keeps it from.
    spared: Mask,
}

/// For each visit that the region reaches, what is in the way there.
type Region = Vec<Option<Trouble>>;

impl State<'_> {
    pub(super) fn split_region(&mut self, id: PieceId) -> bool {
        let (piece, layout) = (&self.entries[id].piece, &self.problem.layout);
        let Stage::Region(round) = self.entries[id].stage else { return false };
        if layout.block_of(piece.from()) == layout.block_of(piece.to().previous()) {
            return false;
        }
        let mut placement =
            self.placement.take().unwrap_or_else(|| Placement::new(self.problem.function));
        let visits = visits(layout, piece);
        let used = (0..visits.len()).filter(|&index| !visits[index].uses.is_empty()).collect();
        let (spared, state) = (self.entries[id].candidates, &*self);
        let search = Search { state, piece, visits, used, spared };
        let parts = search.region(&mut placement).map(|region| {
            let reached = search
                .visits
                .iter()
                .zip(region)
                .filter_map(|(visit, trouble)| Some((visit, trouble?)));
            let ranges = reached.flat_map(|(visit, trouble)| {
                search.stretches(
                    visit,
                    trouble,
                    placement.ends[visit.block].map(|end| placement.in_register(end)),
                )
            });
            piece.carve(ranges.flatten().map(|range| (range.start, range.end, 0)), Some(1))
        });
        self.placement = Some(placement);
        let Some(parts) = parts.filter(|parts| parts.len() == 2) else { return false };
        let stage = if round < MAX_ROUNDS { Stage::Region(round + 1) } else { Stage::Local };
        parts.into_iter().for_each(|part| self.add(part, stage));
        true
    }
}

impl Search<'_> {
    fn trouble(&self, visit: &Visit, index: usize) -> Trouble {
        let (State { problem, matrix, .. }, piece) = (self.state, self.piece);
        let (span, mut first, mut last) =
            (&problem.layout.blocks[visit.block], Point::END, Point::START);
        let mut note = |(from, to): (Point, Point)| (first, last) = (first.min(from), last.max(to));
        for segment in &piece.segments[visit.segments.clone()] {
            let segment = Segment {
                from: segment.from.max(span.start),
                to: segment.to.min(span.end),
                ..*segment
            };
            matrix.extents(problem.table(piece.class), index, &segment).for_each(&mut note);
            if self.spared >> index & 1 == 0 {
                let _ =
                    problem.blockers.scan(piece.class, &segment, &mut (1 << index), |at, _, _| {
                        note((at, at + 1))
                    });
            }
        }
        let forbidding =
            piece.uses[visit.uses.clone()].iter().filter(|found| found.allowed >> index & 1 == 0);
        forbidding.for_each(|found| note((found.from, found.to)));
        (first < last).then_some((first, last))
    }

    /// The registers that the piece could have from `from` to `to` in a block, with these uses.
    fn open(&self, visit: &Visit, (from, to): (Point, Point), allowed: Mask) -> Mask {
        let (State { problem, matrix, .. }, class) = (self.state, self.piece.class);
        let (table, all) =
            (problem.table(class), self.piece.segments[visit.segments.clone()].iter());
        let clipped =
            all.map(|own| Segment { from: own.from.max(from), to: own.to.min(to), ..*own });
        clipped.filter(|segment| segment.from < segment.to).fold(
            allowed & table.all,
            |open, segment| {
                matrix.free(table, problem.blockers.spared(class, &[segment], open), &segment)
            },
        )
    }

    /// The register that can carry the piece between its uses and the ends of their blocks most often.
    fn most_promising(&self) -> Option<usize> {
        let (layout, mut promises) = (&self.state.problem.layout, [0.0; MAX_CLASS_SIZE]);
        for visit in self.used.iter().map(|&at| &self.visits[at]) {
            let (span, uses) = (&layout.blocks[visit.block], &self.piece.uses[visit.uses.clone()]);
            let (first, last) = (&uses[0], &uses[uses.len() - 1]);
            let tail = last.from.min(layout.exit(visit.block).step().entry());
            let entry =
                visit.live_in.then(|| self.open(visit, (span.start, first.to), first.allowed));
            let exit = visit.live_out.then(|| self.open(visit, (tail, span.end), last.allowed));
            for index in entry.into_iter().chain(exit).flat_map(bits) {
                promises[index] += layout.frequencies[visit.block];
            }
        }
        // Of those that promise the same, one that no call in between destroys comes first.
        let worth = |index: usize| (promises[index], self.spared >> index & 1);
        let all = bits(self.state.problem.table(self.piece.class).all);
        let best = all.reduce(|best, next| if worth(next) > worth(best) { next } else { best });
        best.filter(|&index| promises[index] > 0.0)
    }

    fn region(&self, placement: &mut Placement) -> Option<Region> {
        let index = self.most_promising()?;
        placement.select(self.visits.iter().map(|visit| visit.block));
        let troubles = self.grow(placement, index);
        (placement.settle() > 0.0).then_some(troubles)
    }

    /// Sets up the network for one register, outwards from the uses for as far as it may pay.
    fn grow(&self, placement: &mut Placement, index: usize) -> Region {
        let (layout, mut reached) = (&self.state.problem.layout, vec![None; self.visits.len()]);
        placement.grow(&self.used, |at| {
            let visit = &self.visits[at];
            let trouble = self.trouble(visit, index);
            reached[at] = Some(trouble);
            let passes =
                visit.uses.is_empty() && trouble.is_none() && visit.live_in && visit.live_out;
            let stake = match passes {
                true => Stake::Link(layout.frequencies[visit.block]),
                false => Stake::Biases(biases(layout, self.piece, visit, trouble)),
            };
            (visit.block, stake)
        });
        reached
    }

    /// The stretches of one block that belong to the region: from its entry, and up to its exit.
    fn stretches(
        &self,
        visit: &Visit,
        trouble: Trouble,
        ends: [bool; 2],
    ) -> [Option<Range<Point>>; 2] {
        let (span, piece) = (&self.state.problem.layout.blocks[visit.block], self.piece);
        let (enters, leaves) = (visit.live_in && ends[0], visit.live_out && ends[1]);
        if trouble.is_none() && enters && leaves {
            return [Some(span.clone()), None];
        }
        let (first, last) = trouble.unwrap_or((span.end, span.start));
        let uses = &piece.uses[visit.uses.clone()];
        let head = enters.then(|| {
            let served = uses
                .iter()
                .take_while(|found| found.to <= first)
                .last()
                .map_or(span.start + 1, |found| found.to);
            // Ending between instructions lets the rest of the piece take another register.
            let between =
                if served.is_between_instructions() { served } else { served.next_step() };
            span.start..if between <= first { between } else { served }
        });
        let terminator = span.end.previous().step().entry();
        let tail = leaves.then(|| {
            uses.iter().find(|found| found.from >= last).map_or(terminator, |found| found.from)
                ..span.end
        });
        [head, tail]
    }
}
