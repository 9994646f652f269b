//! Storage by the bit: a map from ranges of addresses to slices of whatever was written there.

use std::collections::BTreeMap;

use smallvec::SmallVec;

/// A range of bit addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bits {
    pub start: u64,
    pub width: u64,
}

impl Bits {
    pub fn end(self) -> u64 {
        self.start + self.width
    }

    pub fn slice(self, offset: u64, width: u64) -> Bits {
        Bits { start: self.start + offset, width }
    }
}

/// The contents of some bits: what was written there and from which of its bits on, if anything.
pub type Piece<T> = (Bits, Option<(T, u64)>);

pub struct Store<T> {
    /// By start: the end, the thing written, and the offset into it. Entries never overlap.
    segments: BTreeMap<u64, (u64, T, u64)>,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { segments: BTreeMap::new() }
    }
}

impl<T: Clone> Store<T> {
    /// The pieces that tile `bits`, lowest first.
    pub fn read(&self, bits: Bits) -> SmallVec<[Piece<T>; 2]> {
        let (mut pieces, mut top) = (SmallVec::new(), bits.end());
        for (&start, (end, thing, offset)) in self.segments.range(..top).rev() {
            if *end <= bits.start {
                break;
            }
            if *end < top {
                pieces.push((Bits { start: *end, width: top - end }, None));
            }
            let (low, high) = (start.max(bits.start), top.min(*end));
            pieces.push((
                Bits { start: low, width: high - low },
                Some((thing.clone(), offset + (low - start))),
            ));
            top = low;
            if top == bits.start {
                break;
            }
        }
        if top > bits.start {
            pieces.push((Bits { start: bits.start, width: top - bits.start }, None));
        }
        pieces.reverse();
        pieces
    }

    /// Makes `bits` hold `thing`, from its bit `offset` on.
    pub fn write(&mut self, bits: Bits, thing: T, offset: u64) {
        while let Some((&start, segment)) = self.segments.range_mut(..bits.end()).next_back() {
            if segment.0 <= bits.start {
                break;
            }
            let above = (segment.0 > bits.end())
                .then(|| (segment.0, segment.1.clone(), segment.2 + (bits.end() - start)));
            if start < bits.start {
                segment.0 = bits.start;
            } else {
                self.segments.remove(&start);
            }
            self.segments.extend(above.map(|above| (bits.end(), above)));
        }
        self.segments.insert(bits.start, (bits.end(), thing, offset));
    }
}
