//! Splitting a piece into its blocks, and inside a block into runs of uses that one register can
//! serve. Each part has fewer uses or fewer points than the whole, so this ends.

use std::ops::ControlFlow;

use super::region::visits;
use super::{PieceId, Stage, State, spill_weight};
use crate::piece::Piece;
use crate::problem::Point;
use crate::registers::bits;

impl State<'_> {
    pub(super) fn split_locally(&mut self, id: PieceId) {
        let (piece, layout) = (&self.entries[id].piece, &self.problem.layout);
        let runs: Vec<(Point, Point)> =
            if layout.block_of(piece.from()) == layout.block_of(piece.to().previous()) {
                self.best_runs(piece)
            } else {
                let used = visits(layout, piece)
                    .into_iter()
                    .map(|visit| &piece.uses[visit.uses])
                    .filter(|uses| !uses.is_empty());
                used.map(|uses| (uses[0].from, uses[uses.len() - 1].to)).collect()
            };
        let mut parts = piece.carve(
            runs.iter().enumerate().map(|(part, &(from, to))| (from, to, part + 1)),
            Some(0),
        );
        if parts.iter().any(|part| part.length() == piece.length()) {
            parts = piece.minimal_pieces();
        }
        for part in parts {
            // A lone use that can read from the stack gains nothing by a reload.
            if part.uses.len() != 1 || part.uses[0].needs_register {
                self.add(part, Stage::Local);
            }
        }
    }

    /// Visits each stretch of a piece over which it can't have a register, and the weight of what
    /// is in the way there.
    fn obstacles(&self, piece: &Piece, index: usize, mut visit: impl FnMut(Point, Point, f32)) {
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
        let forbidding = piece.uses.iter().filter(|found| found.allowed >> index & 1 == 0);
        forbidding.for_each(|found| visit(found.from, found.to, f32::INFINITY));
    }

    /// Groups a block's uses into runs, for the register that needs the fewest: inside a run, all
    /// that is in the way of that register is light enough to evict.
    fn best_runs(&self, piece: &Piece) -> Vec<(Point, Point)> {
        let uses = &piece.uses;
        // Gap `i` is from the start of use `i` to the end of the next. This many must be cut.
        let (mut best, mut heaviest) = (vec![true; uses.len() - 1], vec![0f32; uses.len() - 1]);
        for index in bits(self.problem.table(piece.class).all).filter(|_| uses.len() > 1) {
            heaviest.fill(0.0);
            self.obstacles(piece, index, |from, to, weight| {
                let first = uses[1..].partition_point(|found| found.to <= from);
                let gaps = uses[first..]
                    .iter()
                    .zip(&mut heaviest[first..])
                    .take_while(|(found, _)| found.from < to);
                gaps.for_each(|(_, heaviest)| *heaviest = heaviest.max(weight));
            });
            let cuts = uses.windows(2).zip(&heaviest).map(|(pair, &heaviest)| {
                heaviest >= spill_weight(pair[0].weight + pair[1].weight, pair[1].to - pair[0].from)
            });
            if cuts.clone().filter(|&cut| cut).count() < best.iter().filter(|&&cut| cut).count() {
                best = cuts.collect();
            }
        }
        if !best.contains(&true)
            && (uses[0].from, uses[uses.len() - 1].to) == (piece.from(), piece.to())
        {
            // The whole has failed already, so it is cut at its widest gap.
            let widest = (0..best.len())
                .filter(|&gap| uses[gap + 1].from >= uses[gap].to)
                .max_by_key(|&gap| uses[gap + 1].from - uses[gap].to);
            widest.inspect(|&gap| best[gap] = true);
        }
        let mut runs = vec![(uses[0].from, uses[0].to)];
        for (found, cut) in uses[1..].iter().zip(best) {
            match runs.last_mut() {
                Some(run) if !cut || found.from < run.1 => run.1 = found.to,
                _ => runs.push((found.from, found.to)),
            }
        }
        runs
    }
}
