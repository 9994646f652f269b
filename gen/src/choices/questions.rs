//! The questions that the generator may ask, and the topics that it asks about.

use regproof_ir::Value;

use super::outline::Outline;

/// What a run of questions is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    /// The features of the case, and how often each construct comes up.
    Mix,
    /// The synthetic machine.
    Machine,
    /// The register classes that the function is mostly about.
    Classes,
    /// Whether the machine's template with this index is used.
    Template(usize),
    /// The function's calling convention, and its arguments.
    Signature,
    /// The value with this index among those that fill the registers on entry.
    Preload(usize),
    /// Something about a block. Blocks are numbered as they were before any edge was split.
    Block(usize, BlockTopic),
    /// The step with this index in the [`Outline`].
    Step(usize),
    /// An instruction that reads this value before the function returns.
    LastUse(Value),
}

/// What is asked about one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockTopic {
    /// The earlier block that makes it reachable.
    Predecessor,
    /// Its other forward edges.
    Successors,
    /// Its backward edge.
    Loop,
    /// Whether it is cold.
    Frequency,
    /// Its parameters.
    Params,
    /// Whether it reads the pool before it returns.
    LastUses,
    /// Its terminator.
    Terminator,
    /// Its place in the function.
    Layout,
    /// The arguments of its edge with this index.
    Args(usize),
    /// The terminator of the block that splits its edge with this index.
    SplitEdge(usize),
}

/// A source of decisions.
pub trait Choices {
    /// Says what the next questions are about.
    fn turn_to(&mut self, topic: Topic);

    /// Starts a *field* of the topic: a group of questions that has `width` bytes to itself, so
    /// that the next field gets the same answers however many questions this one asks.
    fn start_field(&mut self, width: usize);

    /// The blocks and steps of the function, if this source settles them.
    fn outline(&self) -> Option<&Outline>;

    /// A number from 0 up to but not including `count`, or 0 if there is none.
    fn below(&mut self, count: usize) -> usize;

    /// True this many times in a hundred.
    fn percent(&mut self, chance: u8) -> bool;

    /// An immediate from `low` to `high`, both included.
    fn immediate(&mut self, low: i64, high: i64) -> i64;

    /// Takes note of a new value. Every value must be introduced, in order.
    fn introduce(&mut self, value: Value);

    /// One of the values that pass a test.
    fn find_value(&mut self, values: &[Value], test: impl Fn(Value) -> bool) -> Option<Value>;

    /// Removes one of the values. There must be one.
    fn evict(&mut self, values: &mut Vec<Value>);

    /// One of the values.
    fn pick_value(&mut self, values: &[Value]) -> Option<Value> {
        self.find_value(values, |_| true)
    }

    /// A number from `low` to `high`, both included.
    fn between(&mut self, low: usize, high: usize) -> usize {
        low + self.below(high + 1 - low)
    }

    /// One of a few alternatives.
    fn one_of<T: Copy, const N: usize>(&mut self, alternatives: [T; N]) -> T {
        alternatives[self.below(N)]
    }

    /// One of the items.
    fn pick<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len())).copied()
    }

    /// One of the items that pass a test: the first, going round from a random start.
    fn find<T: Copy>(&mut self, items: &[T], test: impl Fn(T) -> bool) -> Option<T> {
        let (before, after) = items.split_at(self.below(items.len()));
        after.iter().chain(before).copied().find(|&item| test(item))
    }
}

/// Whether a byte is among the highest `chance` in a hundred, so that zero says no where it can.
#[inline]
pub fn says_yes(byte: u8, chance: u8) -> bool {
    u32::from(byte) * 100 >= 256 * u32::from(100u8.saturating_sub(chance))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chance_is_met_by_its_share_of_the_bytes() {
        for chance in 0..=100 {
            let yes = (0..=u8::MAX).filter(|&byte| says_yes(byte, chance)).count();
            assert_eq!(yes, 256 * usize::from(chance) / 100);
            assert_eq!(says_yes(0, chance), chance == 100);
        }
    }
}
