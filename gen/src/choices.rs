//! Draws choices from a fuzzer's bytes. When those run out, every draw gives the plainest answer.

use arbitrary::Unstructured;

/// It reads the bytes in place, as most draws take one, and marks them as used when it is dropped.
pub struct Choices<'u, 'd> {
    source: &'u mut Unstructured<'d>,
    rest: &'d [u8],
}

impl Drop for Choices<'_, '_> {
    fn drop(&mut self) {
        *self.source = Unstructured::new(self.rest);
    }
}

impl<'u, 'd> Choices<'u, 'd> {
    pub fn new(source: &'u mut Unstructured<'d>) -> Self {
        Self { rest: source.peek_bytes(source.len()).unwrap_or_default(), source }
    }

    #[inline]
    fn byte(&mut self) -> u8 {
        self.rest.split_off_first().copied().unwrap_or(0)
    }

    /// A number from 0 up to but not including `count`, or 0 if there is none.
    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        match count {
            0 | 1 => 0,
            2..=32 => (usize::from(self.byte()) * count) >> 8,
            _ => {
                ((u64::from(u32::from_le_bytes([(); 4].map(|()| self.byte()))) * count as u64)
                    >> 32) as usize
            }
        }
    }

    /// A number from `low` to `high`, both included.
    pub fn between(&mut self, low: usize, high: usize) -> usize {
        low + self.below(high + 1 - low)
    }

    /// True this many times in a hundred.
    #[inline]
    pub fn percent(&mut self, chance: u8) -> bool {
        chance > 0 && u32::from(self.byte()) * 100 >= 256 * u32::from(100u8.saturating_sub(chance))
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }

    /// One of the items that pass a test, starting the search at a random one.
    pub fn find<'a, T>(
        &mut self,
        items: &'a [T],
        test: impl FnMut(&&'a T) -> bool,
    ) -> Option<&'a T> {
        let (before, after) = items.split_at(self.below(items.len()));
        after.iter().chain(before).find(test)
    }

    pub fn immediate(&mut self, (low, high): (i64, i64)) -> i64 {
        let mut source = Unstructured::new(self.rest);
        let immediate = source.int_in_range(low..=high).unwrap_or(low);
        self.rest = source.take_rest();
        immediate
    }
}
