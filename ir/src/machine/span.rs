//! Spans: runs of bytes in the one space in which all of a machine's registers lie.

use std::ops::Range;

use smallvec::SmallVec;

/// A run of bytes in the machine's register space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// The number of bytes.
    pub bytes: u32,
}

/// The bytes of a register, lowest first. Only a tuple may need more than one span.
pub(crate) type Spans = SmallVec<[Span; 1]>;

impl Span {
    /// The byte after the last.
    pub(crate) fn end(self) -> u32 {
        self.start + self.bytes
    }

    pub(crate) fn overlaps(self, other: Span) -> bool {
        self.start < other.end() && other.start < self.end()
    }
}

/// The spans that hold `bytes` of the concatenation of `spans`. Neighbours are joined, so the same
/// bytes in the same order always give equal lists.
pub(crate) fn slice(spans: &[Span], bytes: Range<u32>) -> Spans {
    let mut sliced = Spans::new();
    // Where `span` starts in the concatenation.
    let mut offset = 0;
    for span in spans {
        let from = bytes.start.max(offset);
        let to = bytes.end.min(offset + span.bytes);
        if from < to {
            let piece = Span { start: span.start + (from - offset), bytes: to - from };
            match sliced.last_mut() {
                Some(last) if last.end() == piece.start => last.bytes += piece.bytes,
                _ => sliced.push(piece),
            }
        }
        offset += span.bytes;
    }
    sliced
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn addresses(spans: &[Span]) -> Vec<u32> {
        spans.iter().flat_map(|span| span.start..span.end()).collect()
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn a_slice_holds_the_bytes_asked_for_in_the_fewest_spans(
            spans in prop::collection::vec((0..12_u32, 1..5_u32), 0..5),
            from in 0..12_u32,
            length in 0..12_u32,
        ) {
            let spans: Vec<_> = spans.iter().map(|&(start, bytes)| Span { start, bytes }).collect();
            let sliced = slice(&spans, from..from + length);
            let expected = addresses(&spans).into_iter().skip(from as usize).take(length as usize);
            prop_assert_eq!(addresses(&sliced), expected.collect::<Vec<_>>());
            prop_assert!(sliced.windows(2).all(|pair| pair[0].end() != pair[1].start));
        }
    }
}
