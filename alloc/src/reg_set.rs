//! Sets of the registers of one class, each in one word.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

index_vec::define_index_type! {
    /// A register's position in the allocation order of a class. It means nothing without the
    /// class.
    pub struct RegIndex = usize;
    DISABLE_MAX_INDEX_CHECK = true;
}

/// A set of one class's registers. Bit `i` stands for the `i`th in allocation order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(u64);

/// The positions of the set bits, lowest first.
pub fn bits(word: impl Into<u64>) -> impl Iterator<Item = usize> + Clone {
    let mut word: u64 = word.into();
    std::iter::from_fn(move || {
        if word == 0 {
            return None;
        }
        let lowest = word.trailing_zeros() as usize;
        word &= word - 1;
        Some(lowest)
    })
}

impl RegSet {
    /// The most registers that a class may have.
    pub const CAPACITY: usize = u64::BITS as usize;
    pub const EMPTY: RegSet = RegSet(0);
    /// No restriction. It has more members than most classes do, so intersect it before iterating.
    pub const ANY: RegSet = RegSet(u64::MAX);

    pub fn only(index: RegIndex) -> Self {
        Self(1 << index.index())
    }

    pub fn contains(self, index: RegIndex) -> bool {
        (self.0 >> index.index()) & 1 == 1
    }

    pub fn remove(&mut self, index: RegIndex) {
        *self -= Self::only(index);
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    /// The members, in allocation order.
    pub fn iter(self) -> impl Iterator<Item = RegIndex> + Clone {
        bits(self.0).map(RegIndex::new)
    }

    pub fn first(self) -> Option<RegIndex> {
        self.iter().next()
    }

    /// The members that pass a test.
    #[inline]
    pub fn filter(self, mut test: impl FnMut(RegIndex) -> bool) -> RegSet {
        self.iter().filter(|&index| test(index)).collect()
    }

    /// The member with the greatest key. Of several, it is the first in allocation order.
    #[inline]
    pub fn best_by<K: PartialOrd>(self, key: impl Fn(RegIndex) -> K) -> Option<RegIndex> {
        self.iter().reduce(|best, next| if key(next) > key(best) { next } else { best })
    }
}

impl FromIterator<RegIndex> for RegSet {
    #[inline]
    fn from_iter<I: IntoIterator<Item = RegIndex>>(members: I) -> Self {
        members.into_iter().fold(Self::EMPTY, |set, index| set | Self::only(index))
    }
}

impl BitAnd for RegSet {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for RegSet {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for RegSet {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitAndAssign for RegSet {
    fn bitand_assign(&mut self, other: Self) {
        *self = *self & other;
    }
}

impl BitOrAssign for RegSet {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl SubAssign for RegSet {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_come_in_allocation_order() {
        let set: RegSet = [63, 0, 5].map(RegIndex::new).into_iter().collect();
        assert_eq!(set.iter().map(RegIndex::index).collect::<Vec<_>>(), [0, 5, 63]);
        assert_eq!((set - RegSet::only(RegIndex::new(0))).first(), Some(RegIndex::new(5)));
    }

    #[test]
    fn the_first_of_equals_is_the_best() {
        assert_eq!(RegSet::ANY.best_by(|index| index.index().min(7)), Some(RegIndex::new(7)));
        assert_eq!(RegSet::EMPTY.best_by(|index| index), None);
    }
}
