//! An interval: the stretch of a web between two points, and where it is best split.

use crate::piece::{Life, Segment, Use};
use crate::problem::{Layout, Point};
use crate::registers::Lanes;

/// The search for a cheap place to split looks back over this many blocks.
const BLOCKS_SEARCHED: usize = 32;

#[derive(Clone, Copy)]
pub struct Interval<'a> {
    pub web: &'a Life<'a>,
    pub index: usize,
    pub from: Point,
    pub to: Point,
    pub lanes: Lanes,
    /// The web's segments, from the first that has not ended.
    pub remaining: &'a [Segment],
    /// The uses from its start to the end of its web.
    pub uses: &'a [Use],
}

impl<'a> Interval<'a> {
    /// All of a web from `from` on.
    pub fn new(web: &'a Life<'a>, index: usize, from: Point) -> Self {
        let (mut remaining, mut uses) = (web.segments, web.uses);
        if from > remaining[0].from {
            remaining = &remaining[remaining.partition_point(|segment| segment.to <= from)..];
            uses = &uses[uses.partition_point(|found| found.to <= from)..];
        }
        let lanes = remaining.iter().fold(0, |lanes, segment| lanes | segment.lanes);
        Self { web, index, from, to: web.to(), lanes, remaining, uses }
    }

    pub fn segments(&self) -> impl Iterator<Item = Segment> + use<'a> {
        self.clipped(self.to)
    }

    pub fn clipped(&self, to: Point) -> impl Iterator<Item = Segment> + use<'a> {
        let from = self.from;
        let clipped = self.remaining.iter().map(move |segment| Segment {
            from: segment.from.max(from),
            to: segment.to.min(to),
            ..*segment
        });
        clipped.take_while(|segment| segment.from < segment.to)
    }

    /// Drops the segments that end by `point`, and returns the next.
    pub fn skip_to(&mut self, point: Point) -> Option<Segment> {
        while self.remaining.first()?.to <= point {
            self.remaining = &self.remaining[1..];
        }
        self.segments().next().filter(|segment| segment.to > point)
    }

    fn uses_after(&self, point: Point) -> &'a [Use] {
        &self.web.uses[self.web.uses.partition_point(|found| found.to <= point)..]
    }

    /// The first use that needs a register, and has not ended by `point`.
    pub fn next_need(&self, point: Point) -> Option<&'a Use> {
        self.uses_after(point)
            .iter()
            .find(|found| found.needs_register)
            .filter(|found| found.from < self.to)
    }

    pub fn first_overlap(&self, other: &Interval) -> Option<Point> {
        let (mut mine, mut theirs) = (self.segments(), other.segments());
        let (mut a, mut b) = (mine.next()?, theirs.next()?);
        loop {
            if a.to <= b.from {
                a = mine.next()?;
            } else if b.to <= a.from {
                b = theirs.next()?;
            } else {
                return Some(a.from.max(b.from));
            }
        }
    }

    /// The latest point up to `limit` that cuts no use, and the end of the last use before it.
    fn last_cut(&self, limit: Point) -> (Point, Point) {
        let uses = self.web.uses;
        let next = uses.partition_point(|found| found.to <= limit);
        let latest = uses.get(next).map_or(limit, |found| found.from.min(limit));
        (latest, uses[..next].last().map_or(self.from, |found| found.to.max(self.from)))
    }

    /// Where to end, for a register that is free up to `limit`.
    pub fn end_before(&self, layout: &Layout, limit: Point) -> Point {
        if limit >= self.to {
            return self.to;
        }
        let (latest, after_uses) = self.last_cut(limit);
        cheapest(layout, after_uses.max(self.from + 1), latest)
    }

    /// Where to end, to be out of its register by `limit`.
    pub fn end_for_eviction(&self, layout: &Layout, limit: Point) -> Point {
        let (latest, after_uses) = self.last_cut(limit);
        cheapest(layout, after_uses, latest).max(self.from)
    }

    /// Where to come back from the stack: later than `after`, and in time for a use at `need`.
    pub fn reload_point(&self, layout: &Layout, after: Point, need: Point) -> Point {
        let (_, after_uses) = self.last_cut(need);
        if need.is_between_instructions() {
            cheapest(layout, after_uses.max(after + 1), need)
        } else {
            need
        }
    }
}

/// The cheapest point to split at from `earliest` to `latest`: the end of a colder block if there
/// is one, or else as late as can be, but between instructions if that is possible.
fn cheapest(layout: &Layout, earliest: Point, latest: Point) -> Point {
    if earliest >= latest {
        return latest;
    }
    let between = latest.min(latest.step().early());
    let mut best = (layout.frequency(latest), if between >= earliest { between } else { latest });
    for block in layout.blocks_between(earliest, latest).rev().take(BLOCKS_SEARCHED) {
        let before_terminator = layout.exit(block).step().early();
        if layout.frequencies[block] < best.0 && (earliest..=latest).contains(&before_terminator) {
            best = (layout.frequencies[block], before_terminator);
        }
    }
    best.1
}
