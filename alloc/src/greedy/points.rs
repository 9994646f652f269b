//! A set of points, one bit each.

use crate::problem::Point;

#[derive(Clone, Default)]
pub struct Points(Vec<u64>);

fn bit(point: Point) -> usize {
    (point - Point::START) as usize
}

/// The words that hold the points from `from` up to `to`, each with the mask of those.
fn words(from: Point, to: Point) -> impl DoubleEndedIterator<Item = (usize, u64)> {
    let (first, last) = (bit(from), bit(to) - 1);
    (first / 64..last / 64 + 1).map(move |word| {
        let low = if word == first / 64 { u64::MAX << (first % 64) } else { u64::MAX };
        (word, if word == last / 64 { low & u64::MAX >> (63 - last % 64) } else { low })
    })
}

impl Points {
    /// An empty set, with room for the points before `end`.
    pub fn new(end: Point) -> Self {
        Self(vec![0; bit(end) / 64 + 1])
    }

    pub fn insert(&mut self, from: Point, to: Point) {
        words(from, to).for_each(|(word, mask)| self.0[word] |= mask);
    }

    pub fn remove(&mut self, from: Point, to: Point) {
        words(from, to).for_each(|(word, mask)| self.0[word] &= !mask);
    }

    /// The first member from `from` up to `to`, which is later.
    #[inline]
    pub fn first(&self, from: Point, to: Point) -> Option<Point> {
        let (word, mask) = words(from, to).find(|&(word, mask)| self.0[word] & mask != 0)?;
        Some(Point::START + (word as u32 * 64 + (self.0[word] & mask).trailing_zeros()))
    }

    #[inline]
    pub fn last(&self, from: Point, to: Point) -> Option<Point> {
        let (word, mask) = words(from, to).rfind(|&(word, mask)| self.0[word] & mask != 0)?;
        Some(Point::START + (word as u32 * 64 + (self.0[word] & mask).ilog2()))
    }
}
