//! A set of points, with one bit for each. Every span that it is given holds at least one point.

use crate::point::{Point, Span};

const WORD_BITS: usize = u64::BITS as usize;

#[derive(Clone)]
pub struct PointSet {
    words: Vec<u64>,
}

/// The index of each word that holds points of a span, with the mask of those points.
#[inline]
fn masks(span: Span) -> impl DoubleEndedIterator<Item = (usize, u64)> {
    debug_assert!(!span.is_empty());
    let first = span.from.index();
    let last = span.to.index() - 1;
    (first / WORD_BITS..last / WORD_BITS + 1).map(move |word| {
        let mut mask = u64::MAX;
        if word == first / WORD_BITS {
            mask &= u64::MAX << (first % WORD_BITS);
        }
        if word == last / WORD_BITS {
            mask &= u64::MAX >> (WORD_BITS - 1 - last % WORD_BITS);
        }
        (word, mask)
    })
}

impl PointSet {
    /// An empty set, with room for the points before `end`.
    pub fn new(end: Point) -> Self {
        Self { words: vec![0; end.index() / WORD_BITS + 1] }
    }

    pub fn insert(&mut self, span: Span) {
        for (word, mask) in masks(span) {
            self.words[word] |= mask;
        }
    }

    pub fn remove(&mut self, span: Span) {
        for (word, mask) in masks(span) {
            self.words[word] &= !mask;
        }
    }

    #[inline]
    pub fn first_in(&self, span: Span) -> Option<Point> {
        for (word, mask) in masks(span) {
            let members = self.words[word] & mask;
            if members != 0 {
                return Some(Point::new(word * WORD_BITS + members.trailing_zeros() as usize));
            }
        }
        None
    }

    #[inline]
    pub fn last_in(&self, span: Span) -> Option<Point> {
        for (word, mask) in masks(span).rev() {
            let members = self.words[word] & mask;
            if members != 0 {
                return Some(Point::new(word * WORD_BITS + members.ilog2() as usize));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::testing;

    const END: usize = 256;

    fn span() -> impl Strategy<Value = Span> {
        (0..END, 0..END).prop_map(|(a, b)| Span::at(Point::new(a)).hull(Span::at(Point::new(b))))
    }

    proptest! {
        #![proptest_config(testing::seeded())]

        #[test]
        fn agrees_with_a_tree_set(rounds in prop::collection::vec((span(), span(), span()), 1..8)) {
            let mut set = PointSet::new(Point::new(END));
            let mut model = BTreeSet::new();
            for (inserted, removed, asked) in rounds {
                set.insert(inserted);
                model.extend((inserted.from.index()..inserted.to.index()).map(Point::new));
                set.remove(removed);
                model.retain(|&point| !removed.contains(point));
                let members = model.range(asked.from..asked.to).copied();
                prop_assert_eq!(set.first_in(asked), members.clone().min());
                prop_assert_eq!(set.last_in(asked), members.max());
            }
        }
    }
}
