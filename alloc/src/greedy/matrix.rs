//! Which piece holds each part of the register file at each point.

use std::ops::ControlFlow;

use super::PieceId;
use crate::piece::{Piece, Segment};
use crate::problem::Point;
use crate::registers::{ClassTable, bits};

#[derive(Clone, Copy)]
pub struct Held {
    pub from: Point,
    pub to: Point,
    pub piece: PieceId,
}

/// For each atom, stretches that don't overlap, in order.
pub struct Matrix(Vec<Vec<Held>>);

/// The atoms of a register that a segment's live lanes take.
fn atoms<'a>(
    table: &'a ClassTable,
    index: usize,
    segment: &Segment,
) -> impl Iterator<Item = usize> + use<'a> {
    bits(segment.lanes)
        .flat_map(move |lane| &table.atoms[index][lane])
        .map(|&atom| usize::from(atom))
}

impl Matrix {
    pub fn new(atoms: usize) -> Self {
        Self(vec![Vec::new(); atoms])
    }

    pub fn insert(&mut self, table: &ClassTable, index: usize, piece: &Piece, id: PieceId) {
        for segment in &piece.segments {
            for atom in atoms(table, index, segment) {
                let at = self.0[atom].partition_point(|held| held.from < segment.from);
                self.0[atom].insert(at, Held { from: segment.from, to: segment.to, piece: id });
            }
        }
    }

    pub fn remove(&mut self, table: &ClassTable, index: usize, piece: &Piece) {
        for segment in &piece.segments {
            for atom in atoms(table, index, segment) {
                let at = self.0[atom].partition_point(|held| held.from < segment.from);
                self.0[atom].remove(at);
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
            for line in atoms(table, index, segment).map(|atom| &self.0[atom]) {
                let first = line.partition_point(|held| held.to <= segment.from);
                for held in line[first..].iter().take_while(|held| held.from < segment.to) {
                    visit(Held {
                        from: held.from.max(segment.from),
                        to: held.to.min(segment.to),
                        ..*held
                    })?;
                }
            }
        }
        ControlFlow::Continue(())
    }

    pub fn is_free(&self, table: &ClassTable, index: usize, piece: &Piece) -> bool {
        self.interference(table, index, piece, |_| ControlFlow::Break(())).is_continue()
    }
}
