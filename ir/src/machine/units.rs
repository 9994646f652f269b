//! Sets of register units, as bit sets of a fixed size.
//!
//! The rules and the allocators ask whether registers overlap in their innermost loops. So a set is
//! `Copy`, and its operations run over all of its words with no branch, which the compiler turns
//! into a few vector instructions.

use std::ops::{BitAnd, BitOrAssign, Sub};

use crate::ids::Unit;

const WORD_BITS: usize = u64::BITS as usize;
const WORDS: usize = 8;

/// A set of register units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct UnitSet([u64; WORDS]);

impl UnitSet {
    /// The most units that a machine may have.
    pub const CAPACITY: usize = WORDS * WORD_BITS;

    /// Adds a unit.
    pub fn insert(&mut self, unit: Unit) {
        self.0[unit.index() / WORD_BITS] |= 1 << (unit.index() % WORD_BITS);
    }

    /// Whether a unit is in the set.
    pub fn contains(&self, unit: Unit) -> bool {
        let word = self.0[unit.index() / WORD_BITS];
        (word >> (unit.index() % WORD_BITS)) & 1 == 1
    }

    /// Whether the sets share a unit.
    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        !(*self & *other).is_empty()
    }

    /// Whether every unit of `other` is in this set.
    #[inline]
    pub fn covers(&self, other: &Self) -> bool {
        (*other - *self).is_empty()
    }

    /// Whether the set has no unit.
    #[inline]
    pub fn is_empty(&self) -> bool {
        let mut any_bits = 0;
        for word in self.0 {
            any_bits |= word;
        }
        any_bits == 0
    }

    /// The units, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = Unit> + use<> {
        self.0.into_iter().enumerate().flat_map(|(index, word)| {
            set_bits(word).map(move |bit| Unit::new(index * WORD_BITS + bit))
        })
    }
}

/// The positions of the bits that are set in a word, lowest first.
#[inline]
fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if word == 0 {
            return None;
        }
        let lowest = word.trailing_zeros() as usize;
        // Subtracting 1 flips the lowest set bit and the zeros below it.
        word &= word - 1;
        Some(lowest)
    })
}

impl BitOrAssign for UnitSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 = std::array::from_fn(|word| self.0[word] | other.0[word]);
    }
}

impl BitAnd for UnitSet {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl Sub for UnitSet {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}

impl FromIterator<Unit> for UnitSet {
    fn from_iter<I: IntoIterator<Item = Unit>>(units: I) -> Self {
        let mut set = Self::default();
        for unit in units {
            set.insert(unit);
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    /// Sets over all units, or over so few at the edge of a word that they often meet.
    fn plain_sets() -> impl Strategy<Value = BTreeSet<Unit>> {
        let sets = |units: std::ops::Range<usize>, most| {
            prop::collection::btree_set(units.prop_map(Unit::new), 0..most)
        };
        prop_oneof![sets(0..UnitSet::CAPACITY, 40), sets(61..67, 4)]
    }

    fn plain(set: UnitSet) -> BTreeSet<Unit> {
        set.iter().collect()
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn it_behaves_as_a_plain_set(a in plain_sets(), b in plain_sets()) {
            let a_bits: UnitSet = a.iter().copied().collect();
            let b_bits: UnitSet = b.iter().copied().collect();
            prop_assert!(a_bits.iter().eq(a.iter().copied()));
            for unit in (0..UnitSet::CAPACITY).map(Unit::new) {
                prop_assert_eq!(a_bits.contains(unit), a.contains(&unit));
            }
            prop_assert_eq!(a_bits.is_empty(), a.is_empty());
            prop_assert_eq!(a_bits.intersects(&b_bits), !a.is_disjoint(&b));
            prop_assert_eq!(a_bits.covers(&b_bits), a.is_superset(&b));
            prop_assert_eq!(plain(a_bits & b_bits), &a & &b);
            prop_assert_eq!(plain(a_bits - b_bits), &a - &b);
            let mut union = a_bits;
            union |= b_bits;
            prop_assert_eq!(plain(union), &a | &b);
        }
    }
}
