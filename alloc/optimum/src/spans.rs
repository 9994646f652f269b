//! Runs of bytes, in any one space of addresses. A list of spans holds something low bytes first.

use std::ops::Range;

use regproof_ir::{Machine, Span, UnitSet};

/// The byte after the last.
pub fn end(span: Span) -> u32 {
    span.start + span.bytes
}

/// Whether `span` shares a byte with any of `spans`.
pub fn meets(spans: &[Span], span: Span) -> bool {
    spans.iter().any(|&other| other.start < end(span) && span.start < end(other))
}

/// Whether any of `spans` has this byte.
pub fn contains(spans: &[Span], byte: u32) -> bool {
    meets(spans, Span { start: byte, bytes: 1 })
}

/// Whether every byte of `span` is in one of `spans`.
pub fn covers(spans: &[Span], span: Span) -> bool {
    (span.start..end(span)).all(|byte| contains(spans, byte))
}

/// The spans that hold `bytes` of something that lies in `spans`.
pub fn slice(spans: &[Span], bytes: &Range<u32>) -> Vec<Span> {
    let mut parts = Vec::new();
    // How many bytes of the thing lie in the spans before this one.
    let mut base = 0;
    for span in spans {
        let from = bytes.start.max(base);
        let to = bytes.end.min(base + span.bytes);
        if from < to {
            parts.push(Span { start: span.start + (from - base), bytes: to - from });
        }
        base += span.bytes;
    }
    parts
}

/// The bytes of some register units, with neighbours joined.
pub fn of_units(machine: &Machine, units: UnitSet) -> Vec<Span> {
    let mut spans = Vec::<Span>::new();
    for unit in units.iter() {
        let span = machine.units()[unit];
        match spans.last_mut() {
            Some(last) if end(*last) == span.start => last.bytes += span.bytes,
            _ => spans.push(span),
        }
    }
    spans
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::brute_force::seeded;

    fn addresses(spans: &[Span]) -> Vec<u32> {
        spans.iter().flat_map(|&span| span.start..end(span)).collect()
    }

    fn span() -> impl Strategy<Value = Span> {
        (0..20u32, 1..8u32).prop_map(|(start, bytes)| Span { start, bytes })
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn spans_behave_as_the_lists_of_their_bytes(
            spans in prop::collection::vec(span(), 0..4),
            other in span(),
        ) {
            let all = addresses(&spans);
            let theirs = addresses(&[other]);
            prop_assert_eq!(meets(&spans, other), theirs.iter().any(|byte| all.contains(byte)));
            prop_assert_eq!(covers(&spans, other), theirs.iter().all(|byte| all.contains(byte)));
            let part = all.iter().copied().skip(other.start as usize).take(other.bytes as usize);
            let sliced = slice(&spans, &(other.start..end(other)));
            prop_assert_eq!(addresses(&sliced), Vec::from_iter(part));
        }
    }
}
