//! Which piece holds each part of the register file at each point.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::PieceId;
use super::points::Points;
use crate::piece::{Piece, Segment};
use crate::problem::Point;
use crate::registers::{ClassTable, Mask, bits};

#[derive(Clone, Copy)]
pub struct Held {
    pub from: Point,
    pub to: Point,
    pub piece: PieceId,
}

/// For each atom, stretches that don't overlap.
pub struct Matrix {
    held: Vec<Points>,
    /// The first point of each stretch, and at that its end and its holder.
    starts: Vec<Points>,
    holders: Vec<FxHashMap<Point, (Point, PieceId)>>,
}

/// The atoms of a register that a segment's live lanes take.
fn atoms<'a>(
    table: &'a ClassTable,
    index: usize,
    segment: &Segment,
) -> impl Iterator<Item = usize> + use<'a> {
    let lanes = segment.lanes;
    let live = table.atoms[index].iter().filter(move |&&(lane, _)| lane & lanes != 0);
    live.map(|&(_, atom)| usize::from(atom))
}

impl Matrix {
    pub fn new(atoms: usize, end: Point) -> Self {
        let empty = vec![Points::new(end); atoms];
        Self { held: empty.clone(), starts: empty, holders: vec![FxHashMap::default(); atoms] }
    }

    pub fn insert(&mut self, table: &ClassTable, index: usize, piece: &Piece, id: PieceId) {
        for segment @ &Segment { from, to, .. } in &piece.segments {
            for atom in atoms(table, index, segment) {
                self.held[atom].insert(from, to);
                self.starts[atom].insert(from, from + 1);
                self.holders[atom].insert(from, (to, id));
            }
        }
    }

    pub fn remove(&mut self, table: &ClassTable, index: usize, piece: &Piece) {
        for segment @ &Segment { from, to, .. } in &piece.segments {
            for atom in atoms(table, index, segment) {
                self.held[atom].remove(from, to);
                self.starts[atom].remove(from, from + 1);
            }
        }
    }

    /// Visits what would overlap `piece` in this register, clipped to the overlap.
    #[inline]
    pub fn interference(
        &self,
        table: &ClassTable,
        index: usize,
        piece: &Piece,
        mut visit: impl FnMut(Held) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        for segment in &piece.segments {
            for atom in atoms(table, index, segment) {
                let mut next = segment.from;
                while next < segment.to
                    && let Some(from) = self.held[atom].first(next, segment.to)
                {
                    let start = self.starts[atom].last(Point::START, from + 1);
                    let (to, piece) = self.holders[atom][&start.expect("a stretch has a start")];
                    visit(Held { from, to: to.min(segment.to), piece })?;
                    next = to;
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// The first point of a segment at which this register is held, and the point after the last,
    /// for each of its atoms.
    #[inline]
    pub fn extents(
        &self,
        table: &ClassTable,
        index: usize,
        segment: &Segment,
    ) -> impl Iterator<Item = (Point, Point)> {
        atoms(table, index, segment).filter_map(|atom| {
            let first = self.held[atom].first(segment.from, segment.to)?;
            Some((first, self.held[atom].last(first, segment.to)? + 1))
        })
    }

    /// Those of these registers that nothing holds during a segment.
    pub fn free(&self, table: &ClassTable, among: Mask, segment: &Segment) -> Mask {
        let is_held = |&index: &usize| self.is_held(table, index, segment);
        bits(among).filter(is_held).fold(among, |free, index| free & !(1 << index))
    }

    #[inline]
    fn is_held(&self, table: &ClassTable, index: usize, segment: &Segment) -> bool {
        atoms(table, index, segment)
            .any(|atom| self.held[atom].first(segment.from, segment.to).is_some())
    }

    pub fn is_free(&self, table: &ClassTable, index: usize, piece: &Piece) -> bool {
        !piece.segments.iter().any(|segment| self.is_held(table, index, segment))
    }
}
