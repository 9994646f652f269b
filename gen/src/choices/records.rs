//! Choices from a fuzzer's input, such that a small change of the input changes few answers.
//!
//! The input is a header and a list of *records*:
//!
//! ```text
//! mix | machine | classes | signature    block  * step  * step  # block  * step ..
//! '------------ the header ---------'
//! ```
//!
//! The parts of the header have fixed sizes. After it, a few byte values are *marks*: `*` starts
//! the record of a step, and `#` that of a block. Four things keep a change local.
//!
//! - **A topic reads only its own record.** As marks and not offsets delimit the records, bytes
//!   that are inserted or deleted move no other record's answers. They change, add or remove the
//!   instructions whose records they touch.
//! - **A record has a name**, which is a hash of its first bytes and not its position. Where a
//!   record is too short, the missing answers are hashes of its name. So a short record is as
//!   varied as a long one.
//! - **A value is chosen by its name**, which comes from the record that defined it. Each candidate
//!   gets a score from its name and the question's byte, and the highest wins (rendezvous hashing).
//!   Another candidate then changes the answer only if it wins itself.
//! - **A value's name sets its lifetime.** A full pool evicts the value that is due first, so two
//!   pools that differ in a value are the same again soon after that value is due.

use std::ops::Range;

use arbitrary::Unstructured;
use index_vec::IndexVec;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::Value;
use rustc_hash::FxHashMap;

use super::outline::Outline;
use super::questions::{BlockTopic, Choices, Topic, says_yes};

// The parts of the header.
const MIX: Range<usize> = 0..82;
const MACHINE: Range<usize> = MIX.end..MIX.end + 38;
const CLASSES: Range<usize> = MACHINE.end..MACHINE.end + 9;
const SIGNATURE: Range<usize> = CLASSES.end..CLASSES.end + 8;
const HEADER_BYTES: usize = SIGNATURE.end;

/// How many of a record's first bytes make its name.
const NAME_BYTES: usize = 2;

/// What a mark starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mark {
    Block,
    Step,
}

impl Mark {
    /// One byte value in 32 is a mark, and one mark in eight starts a block. So random bytes give
    /// records that are long enough for most instructions, and blocks of about seven steps. The
    /// marks are spread out, and are none of the bytes that fuzzers favour, such as 0 and 255.
    fn of(byte: u8) -> Option<Self> {
        if byte == BLOCK_MARK {
            Some(Mark::Block)
        } else if byte % 32 == STEP_MARK {
            Some(Mark::Step)
        } else {
            None
        }
    }
}

const STEP_MARK: u8 = 21;
const BLOCK_MARK: u8 = STEP_MARK + 4 * 32;

/// A hash that tells one record or value from the others, wherever it stands in the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Name(u64);

impl Name {
    /// A name that depends on this one and on `detail`, and resembles neither.
    fn and(self, detail: usize) -> Self {
        Self(SplitMix64::seed_from_u64(self.0 ^ detail as u64).next_u64())
    }
}

#[derive(Clone, Copy, Default)]
struct Record<'a> {
    name: Name,
    /// The answers, a byte for each question.
    bytes: &'a [u8],
}

impl<'a> Record<'a> {
    /// Takes the first `name_bytes` of the bytes for the name, and leaves the rest for answers.
    fn new(bytes: &'a [u8], name_bytes: usize) -> Self {
        let (head, bytes) = bytes.split_at(name_bytes.min(bytes.len()));
        let mut name = Name::default();
        for &byte in head {
            name = name.and(byte.into());
        }
        Self { name, bytes }
    }

    /// A part of the record, under a name of its own.
    fn part(self, range: Range<usize>) -> Self {
        Self { name: self.name.and(range.start), bytes: clip(self.bytes, range) }
    }

    /// A record with no bytes, for a minor topic. All its answers follow from this record's name.
    fn offshoot(self, kind: Offshoot, index: usize) -> Self {
        // Counting down keeps these names apart from those of the parts.
        Self { name: self.name.and(usize::MAX - kind as usize).and(index), bytes: &[] }
    }

    /// The part of a block's record that answers a topic.
    fn about(self, topic: BlockTopic) -> Self {
        match topic {
            BlockTopic::Predecessor => self.part(0..2),
            BlockTopic::Successors => self.part(2..8),
            BlockTopic::Loop => self.part(8..12),
            BlockTopic::Frequency => self.part(12..13),
            BlockTopic::Params => self.part(13..17),
            BlockTopic::LastUses => self.part(17..18),
            BlockTopic::Layout => self.part(18..19),
            BlockTopic::Terminator => self.part(19..usize::MAX),
            BlockTopic::Args(edge) => self.offshoot(Offshoot::Args, edge),
            BlockTopic::SplitEdge(edge) => self.offshoot(Offshoot::SplitEdge, edge),
        }
    }
}

/// The topics that have no bytes of their own.
#[derive(Clone, Copy)]
enum Offshoot {
    Template,
    Preload,
    Args,
    SplitEdge,
}

/// As much of a range of the bytes as there is.
fn clip(bytes: &[u8], range: Range<usize>) -> &[u8] {
    &bytes[range.start.min(bytes.len())..range.end.min(bytes.len())]
}

/// How far the questions about one topic have got.
#[derive(Default)]
struct Cursor<'a> {
    /// What is unread of the current field, which is the whole record until a field is started.
    field: Record<'a>,
    /// The bytes that later fields take.
    after_field: &'a [u8],
    /// How many answers the field has given beyond its bytes.
    overrun: usize,
    /// The name of the last value that was introduced under this topic.
    last_value: Name,
}

impl<'a> Cursor<'a> {
    fn new(record: Record<'a>) -> Self {
        let last_value = record.name.and(0);
        Self { field: record, after_field: record.bytes, overrun: 0, last_value }
    }

    fn byte(&mut self) -> u8 {
        if let Some(&byte) = self.field.bytes.split_off_first() {
            return byte;
        }
        self.overrun += 1;
        self.field.name.and(self.overrun).0 as u8
    }
}

/// A fuzzer's input, split into records.
pub struct Records<'a> {
    input: &'a [u8],
    outline: Outline,
    blocks: Vec<Record<'a>>,
    steps: Vec<Record<'a>>,
    value_names: IndexVec<Value, Name>,
    cursor: Cursor<'a>,
}

impl<'a> Records<'a> {
    /// Reads the entry block's record, and others until there are `most` in all.
    pub fn new(input: &'a [u8], most: usize) -> Self {
        let body = clip(input, HEADER_BYTES..usize::MAX);
        let mut contents = body.split(|&byte| Mark::of(byte).is_some());
        let marks = body.iter().filter_map(|&byte| Mark::of(byte));

        // The entry block needs no mark.
        let entry = Record::new(contents.next().unwrap_or_default(), NAME_BYTES);
        let mut blocks = vec![entry];
        let mut steps = Vec::new();
        let mut outline = Outline::new();
        let mut namesakes = FxHashMap::<Name, usize>::default();
        for (mark, content) in marks.zip(contents).take(most.saturating_sub(1)) {
            let mut record = Record::new(content, NAME_BYTES);
            // Fuzzers copy records. The values of a copy must not tie with those of the original.
            let count = namesakes.entry(record.name).or_default();
            *count += 1;
            record.name = record.name.and(*count);
            match mark {
                Mark::Block => {
                    blocks.push(record);
                    outline.add_block();
                }
                Mark::Step => {
                    steps.push(record);
                    outline.add_step();
                }
            }
        }
        let value_names = IndexVec::new();
        Self { input, outline, blocks, steps, value_names, cursor: Cursor::default() }
    }

    /// A part of the header. Its first byte names it.
    fn header(&self, part: Range<usize>) -> Record<'a> {
        let start = part.start;
        let record = Record::new(clip(self.input, part), 1);
        Record { name: record.name.and(start), ..record }
    }

    /// When a value should leave a pool of `capacity` values, counted in values defined. Half of
    /// them outlast one turnover of the pool, a quarter two, and so on, much as if evictions were
    /// random.
    fn due(&self, value: Value, capacity: usize) -> usize {
        let Name(name) = self.value_names[value];
        let turnovers = name.trailing_zeros() as usize;
        let remainder = (name >> 32) as usize % capacity;
        value.index() + turnovers * capacity + remainder
    }
}

impl Choices for Records<'_> {
    fn turn_to(&mut self, topic: Topic) {
        let record = match topic {
            Topic::Mix => self.header(MIX),
            Topic::Machine => self.header(MACHINE),
            Topic::Classes => self.header(CLASSES),
            Topic::Template(index) => self.header(CLASSES).offshoot(Offshoot::Template, index),
            Topic::Signature => self.header(SIGNATURE),
            Topic::Preload(index) => self.header(SIGNATURE).offshoot(Offshoot::Preload, index),
            Topic::Block(block, topic) => self.blocks[block].about(topic),
            Topic::Step(step) => self.steps[step],
            Topic::LastUse(value) => {
                // Not the value's own name, from which that of the next value follows.
                Record { name: self.value_names[value].and(usize::MAX), bytes: &[] }
            }
        };
        self.cursor = Cursor::new(record);
    }

    fn start_field(&mut self, width: usize) {
        let cursor = &mut self.cursor;
        let (bytes, after) = cursor.after_field.split_at(width.min(cursor.after_field.len()));
        cursor.field = Record { name: cursor.field.name.and(0), bytes };
        cursor.after_field = after;
        cursor.overrun = 0;
    }

    fn outline(&self) -> Option<&Outline> {
        Some(&self.outline)
    }

    /// It takes its byte even if there is nothing to choose, so that the next answer stays put.
    fn below(&mut self, count: usize) -> usize {
        let byte = usize::from(self.cursor.byte());
        // A mark is never an answer. Up to this count, each number has another byte that gives it.
        if count <= 128 {
            return (byte * count) >> u8::BITS;
        }
        let low_byte = usize::from(self.cursor.byte());
        ((byte << u8::BITS | low_byte) * count) >> u16::BITS
    }

    fn percent(&mut self, chance: u8) -> bool {
        says_yes(self.cursor.byte(), chance)
    }

    fn immediate(&mut self, low: i64, high: i64) -> i64 {
        // One byte is enough: to an allocator, immediates are only equal or not.
        let Name(bits) = Name::default().and(self.cursor.byte().into());
        Unstructured::new(&bits.to_le_bytes()).int_in_range(low..=high).unwrap_or(low)
    }

    fn introduce(&mut self, value: Value) {
        debug_assert_eq!(value, self.value_names.next_idx());
        self.cursor.last_value = self.cursor.last_value.and(0);
        self.value_names.push(self.cursor.last_value);
    }

    fn find_value(&mut self, values: &[Value], test: impl Fn(Value) -> bool) -> Option<Value> {
        let byte = usize::from(self.cursor.byte());
        let candidates = values.iter().copied().filter(|&value| test(value));
        candidates.max_by_key(|&value| self.value_names[value].and(byte))
    }

    fn evict(&mut self, values: &mut Vec<Value>) {
        let capacity = values.len();
        let due_first = (0..capacity).min_by_key(|&index| self.due(values[index], capacity));
        // The others keep their order, which would otherwise remember every earlier eviction.
        values.remove(due_first.expect("there is a value to evict"));
    }
}

#[cfg(test)]
mod tests;
