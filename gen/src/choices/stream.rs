//! Choices from a seed: each question takes the next of its random bytes.
//!
//! Which case a seed gives depends on how many bytes each question takes, and on the order in which
//! the generator asks. Stored campaigns and replay commands name their cases by seed.

use arbitrary::Unstructured;
use regproof_ir::Value;

use super::outline::Outline;
use super::questions::{Choices, Topic, says_yes};

/// One byte chooses among up to this many things evenly enough.
const MAX_COUNT_PER_BYTE: usize = 32;

/// Bytes that are read in order. When they run out, every answer is the plainest.
pub struct Stream<'a> {
    unread: &'a [u8],
}

impl<'a> Stream<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { unread: bytes }
    }

    #[inline]
    fn byte(&mut self) -> u8 {
        self.unread.split_off_first().copied().unwrap_or(0)
    }
}

impl Choices for Stream<'_> {
    #[inline]
    fn turn_to(&mut self, _: Topic) {}

    #[inline]
    fn start_field(&mut self, _: usize) {}

    #[inline]
    fn outline(&self) -> Option<&Outline> {
        None
    }

    #[inline]
    fn below(&mut self, count: usize) -> usize {
        // The bytes are read as a fraction of one, which scales the count.
        match count {
            0 | 1 => 0,
            2..=MAX_COUNT_PER_BYTE => (usize::from(self.byte()) * count) >> u8::BITS,
            _ => {
                let word = u32::from_le_bytes([self.byte(), self.byte(), self.byte(), self.byte()]);
                ((u64::from(word) * count as u64) >> u32::BITS) as usize
            }
        }
    }

    #[inline]
    fn percent(&mut self, chance: u8) -> bool {
        chance > 0 && says_yes(self.byte(), chance)
    }

    fn immediate(&mut self, low: i64, high: i64) -> i64 {
        let mut source = Unstructured::new(self.unread);
        let immediate = source.int_in_range(low..=high).unwrap_or(low);
        self.unread = source.take_rest();
        immediate
    }

    #[inline]
    fn introduce(&mut self, _: Value) {}

    #[inline]
    fn find_value(&mut self, values: &[Value], test: impl Fn(Value) -> bool) -> Option<Value> {
        self.find(values, test)
    }

    #[inline]
    fn evict(&mut self, values: &mut Vec<Value>) {
        let index = self.below(values.len());
        values.swap_remove(index);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::strategies::{bytes, seeded};

    #[test]
    fn with_no_bytes_every_answer_is_the_plainest() {
        let mut stream = Stream::new(&[]);
        assert_eq!(stream.below(1000), 0);
        assert_eq!(stream.between(3, 9), 3);
        assert!(!stream.percent(99));
        assert_eq!(stream.immediate(-4, 4), -4);
    }

    #[test]
    fn a_question_with_one_answer_takes_no_byte() {
        let mut stream = Stream::new(&[255]);
        assert_eq!(stream.below(1), 0);
        assert!(!stream.percent(0));
        assert_eq!(stream.pick::<u8>(&[]), None);
        assert_eq!(stream.below(7), 6);
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn answers_are_in_range(input in bytes(12), count in 1..100_usize) {
            let mut stream = Stream::new(&input);
            prop_assert!(stream.below(count) < count);
            prop_assert!((5..=5 + count).contains(&stream.between(5, 5 + count)));
            prop_assert!((-300..=300).contains(&stream.immediate(-300, 300)));
        }

        #[test]
        fn a_search_finds_the_only_match_from_any_start(input in bytes(4), wanted in 0..6) {
            let items = [0, 1, 2, 3, 4];
            let found = Stream::new(&input).find(&items, |item| item == wanted);
            prop_assert_eq!(found, items.contains(&wanted).then_some(wanted));
        }
    }
}
