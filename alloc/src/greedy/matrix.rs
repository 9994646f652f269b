//! The interference matrix, LLVM's `LiveRegMatrix`: which live range holds each part of the
//! register file at each point.
//!
//! It has a row for each [atom](crate::registers), so registers that overlap interfere through the
//! rows that they share. The segments in a row never overlap. Clobbers and fixed operands are not
//! here: they can't be evicted, and the front end lists them as fixed interference.

use std::ops::ControlFlow;

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::point_set::PointSet;
use super::range_info::RangeId;
use crate::live_range::{LiveRange, Segment};
use crate::point::{Point, Span};
use crate::reg_set::{RegIndex, RegSet};
use crate::registers::{Atom, ClassTable};

/// A span over which another range holds some of a register.
#[derive(Clone, Copy)]
pub struct Interference {
    pub span: Span,
    pub holder: RangeId,
}

/// The segments that hold one atom. The commonest question is whether there is any in a span, which
/// `held` answers 64 points at a time. The other fields say whose a held point is.
#[derive(Clone)]
struct Row {
    held: PointSet,
    /// The first point of each segment.
    starts: PointSet,
    /// The segments, by their first point. An entry counts only while that point is in `starts`, so
    /// removing a segment need not touch this.
    segments: FxHashMap<Point, RowSegment>,
}

#[derive(Clone, Copy)]
struct RowSegment {
    end: Point,
    holder: RangeId,
}

impl Row {
    /// The segment that holds a point, which must be held.
    #[inline]
    fn segment_at(&self, point: Point) -> RowSegment {
        let start = self.starts.last_in(Span { from: Point::START, to: point + 1 });
        self.segments[&start.expect("a held point lies in a segment")]
    }
}

pub struct Matrix {
    rows: IndexVec<Atom, Row>,
}

/// The atoms that a segment takes if it is in this register: those of its live lanes. A lane is
/// one member of a tuple, and both `lanes` and `entry.lane` are masks with a bit for each.
fn atoms<'a>(
    table: &'a ClassTable,
    index: RegIndex,
    segment: &Segment,
) -> impl Iterator<Item = Atom> + use<'a> {
    let lanes = segment.lanes;
    table.atoms[index].iter().filter(move |entry| entry.lane & lanes != 0).map(|entry| entry.atom)
}

/// In each method, `index` names a register of the class that `table` describes.
impl Matrix {
    /// An empty matrix for the points before `end`.
    pub fn new(atom_count: usize, end: Point) -> Self {
        let points = PointSet::new(end);
        let row = Row { held: points.clone(), starts: points, segments: FxHashMap::default() };
        Self { rows: index_vec![row; atom_count] }
    }

    pub fn insert(&mut self, table: &ClassTable, index: RegIndex, range: &LiveRange, id: RangeId) {
        debug_assert!(self.is_free(table, index, range));
        for segment in &range.segments {
            for atom in atoms(table, index, segment) {
                let row = &mut self.rows[atom];
                row.held.insert(segment.span());
                row.starts.insert(Span::at(segment.from));
                row.segments.insert(segment.from, RowSegment { end: segment.to, holder: id });
            }
        }
    }

    pub fn remove(&mut self, table: &ClassTable, index: RegIndex, range: &LiveRange) {
        for segment in &range.segments {
            for atom in atoms(table, index, segment) {
                let row = &mut self.rows[atom];
                row.held.remove(segment.span());
                row.starts.remove(Span::at(segment.from));
            }
        }
    }

    /// Visits each overlap that `range` would have in this register, until `visit` breaks. A holder
    /// is visited once for each segment and atom in which it overlaps.
    #[inline]
    pub fn for_each_interference(
        &self,
        table: &ClassTable,
        index: RegIndex,
        range: &LiveRange,
        mut visit: impl FnMut(Interference) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        for segment in &range.segments {
            for atom in atoms(table, index, segment) {
                let row = &self.rows[atom];
                let mut unsearched = segment.span();
                while !unsearched.is_empty()
                    && let Some(from) = row.held.first_in(unsearched)
                {
                    let RowSegment { end, holder } = row.segment_at(from);
                    visit(Interference { span: Span { from, to: end.min(segment.to) }, holder })?;
                    unsearched.from = end;
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// The smallest span that holds all the interference of a segment in this register. It is
    /// [`Span::EMPTY`] if there is none.
    #[inline]
    pub fn interference_hull(
        &self,
        table: &ClassTable,
        index: RegIndex,
        segment: &Segment,
    ) -> Span {
        let mut hull = Span::EMPTY;
        for atom in atoms(table, index, segment) {
            let held = &self.rows[atom].held;
            if let Some(first) = held.first_in(segment.span())
                && let Some(last) = held.last_in(Span { from: first, to: segment.to })
            {
                hull = hull.hull(Span { from: first, to: last + 1 });
            }
        }
        hull
    }

    /// Those of `registers` in which a segment has no interference.
    pub fn free_among(&self, table: &ClassTable, registers: RegSet, segment: &Segment) -> RegSet {
        registers.filter(|index| !self.interferes(table, index, segment))
    }

    pub fn is_free(&self, table: &ClassTable, index: RegIndex, range: &LiveRange) -> bool {
        !range.segments.iter().any(|segment| self.interferes(table, index, segment))
    }

    #[inline]
    fn interferes(&self, table: &ClassTable, index: RegIndex, segment: &Segment) -> bool {
        let mut atoms = atoms(table, index, segment);
        atoms.any(|atom| self.rows[atom].held.first_in(segment.span()).is_some())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use regproof_ir::ClassId;

    use super::*;
    use crate::live_range::tests::segments;
    use crate::live_range::{LiveRangeRef, segment_at};
    use crate::registers::Registers;
    use crate::testing;

    const END: usize = 150;

    /// A range of any class of the test machine, and a register for it.
    fn attempt() -> impl Strategy<Value = (LiveRange, RegIndex)> {
        let registers = Registers::of(&testing::machine());
        (0..4usize, 0..4usize, 1..4u8, segments(END)).prop_map(
            move |(class, reg, lanes, mut live)| {
                let class = ClassId::new(class);
                let table = &registers.classes[class];
                for segment in &mut live {
                    segment.lanes = (lanes & table.all_lanes).max(1);
                }
                let range = LiveRangeRef { class, segments: &live, uses: &[] }.to_range();
                (range, RegIndex::new(reg % table.regs.len()))
            },
        )
    }

    proptest! {
        #![proptest_config(testing::seeded())]

        /// Each range evicts whatever is in its way, so removals are tried as well.
        #[test]
        fn agrees_with_comparing_all_pairs(attempts in prop::collection::vec(attempt(), 1..12)) {
            let machine = testing::machine();
            let registers = Registers::of(&machine);
            let mut matrix = Matrix::new(registers.atom_count, Point::new(END));
            let mut present = BTreeSet::<usize>::new();
            for (id, (range, index)) in attempts.iter().enumerate() {
                let table = &registers.classes[range.class];
                let mut expected = BTreeSet::new();
                for &holder in &present {
                    let (other, other_index) = &attempts[holder];
                    let reg = registers.classes[other.class].regs[*other_index];
                    if table.conflicts(&machine, range.lanes(), reg, other.lanes()).contains(*index)
                    {
                        let is_live = |range: &LiveRange, at| {
                            segment_at(&range.segments, Point::new(at)).is_some()
                        };
                        let shared =
                            (0..END).filter(|&at| is_live(range, at) && is_live(other, at));
                        expected.extend(shared.map(|at| (holder, at)));
                    }
                }
                let mut found = BTreeSet::new();
                let _ = matrix.for_each_interference(
                    table,
                    *index,
                    range,
                    |Interference { span, holder }| {
                        found.extend(
                            (span.from.index()..span.to.index()).map(|at| (holder.index(), at)),
                        );
                        ControlFlow::Continue(())
                    },
                );
                prop_assert_eq!(&found, &expected);
                prop_assert_eq!(matrix.is_free(table, *index, range), expected.is_empty());
                for segment in &range.segments {
                    let points = expected.iter().map(|&(_, at)| Point::new(at));
                    let inside = points.filter(|&at| segment.span().contains(at));
                    let hull = inside.map(Span::at).fold(Span::EMPTY, Span::hull);
                    prop_assert_eq!(matrix.interference_hull(table, *index, segment), hull);
                }

                for (holder, _) in expected {
                    if present.remove(&holder) {
                        let (other, other_index) = &attempts[holder];
                        matrix.remove(&registers.classes[other.class], *other_index, other);
                    }
                }
                matrix.insert(table, *index, range, RangeId::new(id));
                present.insert(id);
            }
        }
    }
}
