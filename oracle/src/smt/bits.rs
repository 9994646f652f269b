//! Ranges of addresses. Each address is of one bit, as Z3's bit-vectors are counted.

use smallvec::SmallVec;

/// A range of bit addresses. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bits {
    pub start: u64,
    pub width: u64,
}

impl Bits {
    pub fn between(start: u64, end: u64) -> Self {
        debug_assert!(start < end);
        Self { start, width: end - start }
    }

    pub fn end(self) -> u64 {
        self.start + self.width
    }

    pub fn slice(self, offset: u64, width: u64) -> Bits {
        debug_assert!(offset + width <= self.width);
        Bits { start: self.start + offset, width }
    }
}

/// The bits of a register, a slot or a value, lowest first. A tuple of registers that are not
/// neighbours is several ranges, and the location of a deleted operand is none.
pub type Place = SmallVec<[Bits; 1]>;

pub fn width_of(place: &[Bits]) -> u64 {
    place.iter().map(|bits| bits.width).sum()
}

/// Pairs the bits of two places from the lowest up, as far as the shorter goes. Each pair is of two
/// ranges of one width.
pub fn align<'a>(left: &'a [Bits], right: &'a [Bits]) -> impl Iterator<Item = (Bits, Bits)> + 'a {
    let mut left = Cursor { ranges: left, used: 0 };
    let mut right = Cursor { ranges: right, used: 0 };
    std::iter::from_fn(move || {
        let width = left.rest_of_range()?.min(right.rest_of_range()?);
        Some((left.take(width), right.take(width)))
    })
}

/// What is left of a place: these ranges, without the first `used` bits of the first.
struct Cursor<'a> {
    ranges: &'a [Bits],
    used: u64,
}

impl Cursor<'_> {
    fn rest_of_range(&self) -> Option<u64> {
        Some(self.ranges.first()?.width - self.used)
    }

    fn take(&mut self, width: u64) -> Bits {
        let taken = self.ranges[0].slice(self.used, width);
        self.used += width;
        if self.used == self.ranges[0].width {
            self.ranges = &self.ranges[1..];
            self.used = 0;
        }
        taken
    }
}
