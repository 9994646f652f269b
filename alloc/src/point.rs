//! Positions in a function, which LLVM calls slot indexes.
//!
//! A *step* is what runs without a break: one instruction, or one packet of them. Steps are
//! numbered through the whole function in block order, and each has four *points*:
//!
//! | Point | The moves just before it | What happens at it |
//! |---|---|---|
//! | entry | Those between the parts of a split range | The copies into operands read. |
//! | early | The same, and the copies into operands | Uses read, and early defs write. |
//! | late | None | Late uses read, defs write, and clobbers strike. |
//! | exit | The copies out of operands | Those copies have written. |
//!
//! Where a value is said to be at a point, it is there after the moves before that point.

use std::ops::{Add, Sub};

index_vec::define_index_type! {
    /// An instruction or a packet.
    pub struct Step = u32;
}

pub const POINTS_PER_STEP: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point(u32);

/// The points from `from` up to `to`, which is not included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub from: Point,
    pub to: Point,
}

impl Step {
    /// Before the copies into the step's operands.
    pub fn entry(self) -> Point {
        Point(self.raw() * POINTS_PER_STEP)
    }

    /// Uses read, and early defs write.
    pub fn early(self) -> Point {
        self.entry() + 1
    }

    /// Defs write, and clobbers strike.
    pub fn late(self) -> Point {
        self.entry() + 2
    }

    /// After the copies out of the step's operands.
    pub fn exit(self) -> Point {
        self.entry() + 3
    }

    /// The point after its last, which is the entry of the next step.
    pub fn end(self) -> Point {
        self.entry() + POINTS_PER_STEP
    }
}

impl Point {
    /// The first point of every function.
    pub const START: Point = Point(0);
    /// A point later than any in a function, which stands for "never".
    pub const END: Point = Point(u32::MAX - 3);

    pub fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn step(self) -> Step {
        Step::from_raw(self.0 / POINTS_PER_STEP)
    }

    /// Whether a value can change its register just before this point: it is an entry or an early
    /// point, so the step has not begun.
    pub fn is_between_instructions(self) -> bool {
        self.0 % POINTS_PER_STEP < 2
    }

    pub fn previous(self) -> Point {
        Point(self.0 - 1)
    }
}

impl Add<u32> for Point {
    type Output = Point;
    fn add(self, points: u32) -> Point {
        Point(self.0 + points)
    }
}

impl Sub for Point {
    type Output = u32;
    fn sub(self, earlier: Point) -> u32 {
        self.0 - earlier.0
    }
}

impl Span {
    /// The span that starts after every point and ends before every point. Its hull with any other
    /// span is that span.
    pub const EMPTY: Span = Span { from: Point::END, to: Point::START };

    /// The span of one point.
    pub fn at(point: Point) -> Self {
        Self { from: point, to: point + 1 }
    }

    pub fn is_empty(self) -> bool {
        self.from >= self.to
    }

    pub fn contains(self, point: Point) -> bool {
        self.from <= point && point < self.to
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.from < other.to && other.from < self.to
    }

    /// The smallest span that holds both.
    pub fn hull(self, other: Span) -> Span {
        Span { from: self.from.min(other.from), to: self.to.max(other.to) }
    }
}
