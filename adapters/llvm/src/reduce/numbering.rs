//! The numbers by which MIR names registers, blocks and the entries of its tables.
//!
//! llc numbers them all afresh when it reads a function. A test is given those very numbers, so that
//! what is said of its output can be found in its text.

use rustc_hash::FxHashMap;

use crate::mir::numbered;

/// What a number is the number of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Register,
    Block,
    Stack,
    FixedStack,
    Constant,
    JumpTable,
}

const PREFIXES: [(Kind, &str); 6] = [
    (Kind::Register, "%"),
    (Kind::Block, "%bb."),
    (Kind::Stack, "%stack."),
    (Kind::FixedStack, "%fixed-stack."),
    (Kind::Constant, "%const."),
    (Kind::JumpTable, "%jump-table."),
];

/// A place in a text that names something by its number.
pub struct Reference {
    pub kind: Kind,
    pub number: u32,
    /// The number's bytes, with any name of the IR's that follows it.
    span: std::ops::Range<usize>,
}

/// The references in a text, but for those in strings.
pub fn references(text: &str) -> Vec<Reference> {
    let mut found = Vec::new();
    let mut is_in_string = false;
    for (place, sign) in text.match_indices(['%', '"', '\n']) {
        if sign != "%" {
            is_in_string = sign == "\"" && !is_in_string;
            continue;
        }
        for (kind, prefix) in PREFIXES {
            let Some(number) = numbered(&text[place..], prefix).filter(|_| !is_in_string) else {
                continue;
            };
            let start = place + prefix.len();
            let belongs = |letter: char| match kind {
                Kind::Stack => letter.is_alphanumeric() || "-_$.".contains(letter),
                _ => letter.is_ascii_digit(),
            };
            let end = text.len() - text[start..].trim_start_matches(belongs).len();
            found.push(Reference { kind, number, span: start..end });
        }
    }
    found
}

/// The new number of each thing that is left.
#[derive(Default)]
pub struct Numbering {
    numbers: FxHashMap<(Kind, u32), u32>,
    counts: FxHashMap<Kind, u32>,
}

impl Numbering {
    /// Gives a thing the next number of its kind, unless it has one.
    pub fn add(&mut self, kind: Kind, old: u32) -> u32 {
        *self.numbers.entry((kind, old)).or_insert_with(|| {
            let count = self.counts.entry(kind).or_default();
            *count += 1;
            *count - 1
        })
    }

    /// A text with the new numbers, unless it names something that has none.
    pub fn apply(&self, text: &str) -> Option<String> {
        let mut renumbered = String::with_capacity(text.len());
        let mut copied = 0;
        for Reference { kind, number, span } in references(text) {
            renumbered += &text[copied..span.start];
            renumbered += &self.numbers.get(&(kind, number))?.to_string();
            copied = span.end;
        }
        Some(renumbered + &text[copied..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_is_numbered_by_itself_and_a_string_is_left_alone() {
        let text = "%7.lo = OP &\"%7\", %stack.9.x.addr, %bb.7, %4, %subreg.lo";
        let mut numbering = Numbering::default();
        assert_eq!(numbering.apply(text), None);
        for reference in references(text) {
            numbering.add(reference.kind, reference.number);
        }
        let expected = "%0.lo = OP &\"%7\", %stack.0, %bb.0, %1, %subreg.lo";
        assert_eq!(numbering.apply(text).as_deref(), Some(expected));
    }
}
