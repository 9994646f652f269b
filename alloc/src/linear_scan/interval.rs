//! An interval, which is the stretch of a live range between two points, and where it is best
//! split.
//!
//! To split an interval copies nothing: its end moves forward, and the rest of the live range is
//! queued as a new interval. No split point lies inside a use.

use crate::layout::Layout;
use crate::live_range::{LiveRangeRef, Segment, Use, segments_from};
use crate::point::{Point, Span};
use crate::registers::Lanes;

/// The search for a cheap place to split looks back over this many blocks.
const BLOCKS_SEARCHED: usize = 32;

index_vec::define_index_type! {
    /// A live range, numbered in order of start.
    pub struct RangeId = u32;
}

#[derive(Clone, Copy)]
pub struct Interval<'a> {
    /// The whole live range that it is a stretch of.
    pub range: &'a LiveRangeRef<'a>,
    pub id: RangeId,
    pub from: Point,
    pub to: Point,
    /// Every lane that is live from its start to the end of the range.
    pub lanes: Lanes,
    /// The range's segments, from the first that the scan has not passed.
    remaining: &'a [Segment],
    /// The uses from its start to the end of the range.
    pub uses: &'a [Use],
}

impl<'a> Interval<'a> {
    /// All of a live range from `from` on.
    pub fn new(range: &'a LiveRangeRef<'a>, id: RangeId, from: Point) -> Self {
        let mut remaining = range.segments;
        let mut uses = range.uses;
        if from > range.start() {
            remaining = segments_from(remaining, from);
            uses = uses_from(uses, from);
        }
        let lanes = remaining.iter().fold(0, |lanes, segment| lanes | segment.lanes);
        Self { range, id, from, to: range.end(), lanes, remaining, uses }
    }

    pub fn ending_at(&self, to: Point) -> Self {
        Self { to, ..*self }
    }

    /// The same interval, with the segments that [`Interval::skip_to`] has dropped.
    pub fn rewound(&self) -> Self {
        Self::new(self.range, self.id, self.from).ending_at(self.to)
    }

    /// Its segments, but for those that have been skipped.
    pub fn segments(&self) -> impl Iterator<Item = Segment> + use<'a> {
        let span = Span { from: self.from, to: self.to };
        let clipped = self.remaining.iter().map(move |segment| segment.clipped(span));
        clipped.take_while(|segment| !segment.is_empty())
    }

    /// Drops the segments that end by `point`, and returns the next, if the interval has one.
    pub fn skip_to(&mut self, point: Point) -> Option<Segment> {
        while self.remaining.first()?.to <= point {
            self.remaining = &self.remaining[1..];
        }
        self.segments().next().filter(|segment| segment.to > point)
    }

    /// Its first use that needs a register and has not ended by `point`.
    pub fn next_register_use(&self, point: Point) -> Option<&'a Use> {
        let next = uses_from(self.range.uses, point).iter().find(|use_| use_.needs_register)?;
        (next.from < self.to).then_some(next)
    }

    /// The first point at which both are live.
    pub fn first_overlap(&self, other: &Interval) -> Option<Point> {
        let mut my_segments = self.segments();
        let mut their_segments = other.segments();
        let mut mine = my_segments.next()?;
        let mut theirs = their_segments.next()?;
        loop {
            if mine.to <= theirs.from {
                mine = my_segments.next()?;
            } else if theirs.to <= mine.from {
                theirs = their_segments.next()?;
            } else {
                return Some(mine.from.max(theirs.from));
            }
        }
    }

    /// The last stretch up to `limit` that holds no use.
    fn last_window(&self, limit: Point) -> SplitWindow {
        let uses = self.range.uses;
        let (before, after) = uses.split_at(uses.partition_point(|use_| use_.to <= limit));
        SplitWindow {
            earliest: before.last().map_or(self.from, |use_| use_.to.max(self.from)),
            latest: after.first().map_or(limit, |use_| use_.from.min(limit)),
        }
    }

    /// Where to end, given a register that is free up to `limit`.
    pub fn end_before(&self, layout: &Layout, limit: Point) -> Point {
        if limit >= self.to {
            return self.to;
        }
        self.last_window(limit).after(self.from).cheapest(layout)
    }

    /// Where to end, to be out of its register by `limit`. That may leave nothing of it.
    pub fn end_for_eviction(&self, layout: &Layout, limit: Point) -> Point {
        self.last_window(limit).cheapest(layout).max(self.from)
    }

    /// Where to come back from the stack: later than `after`, and in time for a use at `needed`.
    pub fn reload_point(&self, layout: &Layout, after: Point, needed: Point) -> Point {
        // A use that starts inside a step is a def, which needs no reload.
        if !needed.is_between_instructions() {
            return needed;
        }
        SplitWindow { latest: needed, ..self.last_window(needed) }.after(after).cheapest(layout)
    }
}

/// Those of these uses that have not ended by `point`.
fn uses_from(uses: &[Use], point: Point) -> &[Use] {
    &uses[uses.partition_point(|use_| use_.to <= point)..]
}

/// The points, both ends included, at any of which an interval could be split.
struct SplitWindow {
    earliest: Point,
    latest: Point,
}

impl SplitWindow {
    fn after(self, point: Point) -> Self {
        Self { earliest: self.earliest.max(point + 1), ..self }
    }

    /// The paper's optimal split position: the end of a colder block if there is one, which moves
    /// the store or reload out of a loop. Otherwise it is as late as can be, but between
    /// instructions if possible, where the rest of the range can go straight to another register.
    fn cheapest(self, layout: &Layout) -> Point {
        let Self { earliest, latest } = self;
        if earliest >= latest {
            return latest;
        }
        let between = latest.min(latest.step().early());
        let mut best = if between >= earliest { between } else { latest };
        let mut best_frequency = layout.frequency(latest);
        let blocks = layout.blocks_in(Span { from: earliest, to: latest });
        for block in blocks.rev().take(BLOCKS_SEARCHED) {
            let before_terminator = layout.terminator(block).early();
            if layout.frequencies[block] < best_frequency
                && (earliest..=latest).contains(&before_terminator)
            {
                best = before_terminator;
                best_frequency = layout.frequencies[block];
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regproof_ir::ClassId;

    use super::*;
    use crate::live_range::segment_at;
    use crate::live_range::tests::{register_use, segment, segments};
    use crate::testing;

    #[test]
    fn a_reload_for_a_use_in_a_loop_goes_before_the_loop() {
        let case = testing::case("a:\n op\n jump -> b\nb frequency 8:\n op\n op\n jump -> b");
        let layout = Layout::new(&case.function);
        let range = LiveRangeRef {
            class: ClassId::new(0),
            segments: &[segment(2, 20)],
            uses: &[register_use(2, 4), register_use(13, 14)],
        };
        let interval = Interval::new(&range, RangeId::new(0), Point::new(4));
        assert_eq!(interval.reload_point(&layout, Point::new(4), Point::new(13)), Point::new(5));
        assert_eq!(interval.reload_point(&layout, Point::new(8), Point::new(13)), Point::new(13));
    }

    proptest! {
        #![proptest_config(testing::seeded())]

        #[test]
        fn the_first_overlap_is_the_first_point_in_both(
            a in segments(40),
            b in segments(40),
            from in 0..40usize,
            to in 0..40usize,
        ) {
            let [first, second] = [&a, &b].map(|segments| LiveRangeRef {
                class: ClassId::new(0),
                segments,
                uses: &[],
            });
            let late = Interval::new(&first, RangeId::new(0), Point::new(from));
            let early =
                Interval::new(&second, RangeId::new(1), Point::START).ending_at(Point::new(to));
            let in_both =
                |&at: &Point| segment_at(&a, at).is_some() && segment_at(&b, at).is_some();
            prop_assert_eq!(late.first_overlap(&early), (from..to).map(Point::new).find(in_both));
        }
    }
}
