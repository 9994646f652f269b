//! Region splitting: carves out of a piece the part of the control-flow graph in which one
//! register is free and worth having, as [`Placement`] judges it.

use std::ops::{ControlFlow, Range};

use regproof_ir::BlockId;

use super::placement::Placement;
use super::{PieceId, Stage, State};
use crate::piece::Piece;
use crate::problem::{Layout, Point};
use crate::registers::bits;

/// What is left after a region is carved out may be split around this many more.
const MAX_ROUNDS: u8 = 3;

/// A piece in one block.
pub(super) struct Visit {
    pub block: BlockId,
    live_in: bool,
    live_out: bool,
    /// The indices of its uses there.
    pub uses: Range<usize>,
}

pub(super) fn visits(layout: &Layout, piece: &Piece) -> Vec<Visit> {
    let mut visits = Vec::<Visit>::new();
    for segment in &piece.segments {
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
                    uses: first..first + count,
                });
            }
            visits.last_mut().expect("one was just pushed").live_out = segment.to >= span.end;
        }
    }
    visits
}

/// The first point of a block at which a register is not to be had, and the point after the last.
type Trouble = Option<(Point, Point)>;

impl State<'_> {
    /// Visits each stretch of a piece over which it can't have a register, and the weight of what
    /// is in the way there.
    pub(super) fn obstacles(
        &self,
        piece: &Piece,
        index: usize,
        mut visit: impl FnMut(Point, Point, f32),
    ) {
        let _ = self.matrix.interference(self.problem.table(piece.class), index, piece, |held| {
            visit(held.from, held.to, self.entries[held.piece].weight);
            ControlFlow::Continue(())
        });
        for segment in &piece.segments {
            let _ =
                self.problem.blockers.scan(piece.class, segment, &mut (1 << index), |at, _, _| {
                    visit(at, at + 1, f32::INFINITY)
                });
        }
        piece
            .uses
            .iter()
            .filter(|found| found.allowed >> index & 1 == 0)
            .for_each(|found| visit(found.from, found.to, f32::INFINITY));
    }

    fn troubles(&self, piece: &Piece, visits: &[Visit], index: usize, troubles: &mut Vec<Trouble>) {
        let layout = &self.problem.layout;
        troubles.clear();
        troubles.resize(visits.len(), None);
        self.obstacles(piece, index, |from, to, _| {
            let block = layout.block_of(from);
            let first = visits.partition_point(|visit| visit.block < block);
            for (visit, trouble) in visits[first..].iter().zip(&mut troubles[first..]) {
                if layout.blocks[visit.block].start >= to {
                    break;
                }
                *trouble = Some(
                    trouble.map_or((from, to), |(first, last)| (first.min(from), last.max(to))),
                );
            }
        });
    }

    /// Sets up and settles the network for one register, and returns what the register saves.
    fn place(
        &self,
        placement: &mut Placement,
        piece: &Piece,
        visits: &[Visit],
        troubles: &[Trouble],
    ) -> f32 {
        let layout = &self.problem.layout;
        placement.clear();
        for (visit, trouble) in visits.iter().zip(troubles) {
            let (span, frequency, [entry, exit]) = (
                &layout.blocks[visit.block],
                layout.frequencies[visit.block],
                placement.ends[visit.block],
            );
            let uses = &piece.uses[visit.uses.clone()];
            if uses.is_empty() && trouble.is_none() && visit.live_in && visit.live_out {
                placement.link(entry, exit, frequency);
                continue;
            }
            let (first, last) = trouble.unwrap_or((Point::END, Point::START));
            let bias = |impossible: bool, reaches_a_use: bool| match (impossible, reaches_a_use) {
                (true, _) => f32::NEG_INFINITY,
                (false, true) => frequency,
                (false, false) => -frequency,
            };
            if visit.live_in {
                placement.bias(
                    entry,
                    bias(first <= span.start, uses.first().is_some_and(|found| found.to <= first)),
                );
            }
            if visit.live_out {
                let reaches = uses.last().is_some_and(|found| found.from >= last);
                placement.bias(exit, bias(last > layout.exit(visit.block).step().entry(), reaches));
            }
        }
        placement.settle()
    }

    pub(super) fn split_region(&mut self, id: PieceId) -> bool {
        let (piece, layout) = (&self.entries[id].piece, &self.problem.layout);
        let Stage::Region(round) = self.entries[id].stage else { return false };
        if layout.block_of(piece.from()) == layout.block_of(piece.to().previous()) {
            return false;
        }
        let mut placement =
            self.placement.take().unwrap_or_else(|| Placement::new(self.problem.function));
        let (visits, mut troubles) = (visits(layout, piece), Vec::new());
        let (mut best, mut most) = (None, 0.0);
        for index in bits(self.problem.table(piece.class).all) {
            self.troubles(piece, &visits, index, &mut troubles);
            let saving = self.place(&mut placement, piece, &visits, &troubles);
            if saving > most {
                (best, most) = (Some(index), saving);
            }
        }
        let parts = best.map(|index| {
            self.troubles(piece, &visits, index, &mut troubles);
            self.place(&mut placement, piece, &visits, &troubles);
            let ranges = visits
                .iter()
                .zip(&troubles)
                .flat_map(|(visit, trouble)| self.region_in(&placement, piece, visit, *trouble));
            piece.carve(ranges.flatten().map(|range| (range.start, range.end, 0)), Some(1))
        });
        self.placement = Some(placement);
        let Some(parts) = parts.filter(|parts| parts.len() == 2) else { return false };
        let stage = if round < MAX_ROUNDS { Stage::Region(round + 1) } else { Stage::Local };
        parts.into_iter().for_each(|part| self.add(part, stage));
        true
    }

    /// The stretches of one block that belong to the region: from its entry, and up to its exit.
    fn region_in(
        &self,
        placement: &Placement,
        piece: &Piece,
        visit: &Visit,
        trouble: Trouble,
    ) -> [Option<Range<Point>>; 2] {
        let (span, [entry, exit]) =
            (&self.problem.layout.blocks[visit.block], placement.ends[visit.block]);
        let (enters, leaves) = (
            visit.live_in && placement.in_register(entry),
            visit.live_out && placement.in_register(exit),
        );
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
