//! The text of one function: a YAML document whose last key is the body.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// Some bytes of a [`Document`]'s text.
pub type Span = Range<usize>;

/// A number that an instruction carries through llc. It suggests which instruction from before a
/// pass an instruction is, and the oracles then test that guess.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag(pub(super) u32);

#[cfg(test)]
impl Tag {
    pub fn numbered(number: u32) -> Self {
        Self(number)
    }
}

#[derive(Clone)]
pub struct Document {
    pub name: String,
    /// Without tags, so that it can be shown to the user.
    pub text: String,
    /// The tag of the instruction that starts at each byte of the text.
    pub tags: FxHashMap<usize, Tag>,
}

impl Document {
    pub fn untagged(name: String, text: String) -> Self {
        Self { name, text, tags: FxHashMap::default() }
    }

    /// The keys before the body, and the lines of the body.
    pub fn head_and_body(&self) -> (&str, &str) {
        let Some(line_feed) = self.text.find("\nbody:") else { return (&self.text, "") };
        let (head, rest) = self.text.split_at(line_feed + 1);
        let (_key, body) = rest.split_once('\n').unwrap_or_default();
        (head, body)
    }

    /// The same function with nothing in it. One that the IR defines can't be left out.
    pub fn stub(&self) -> String {
        let name_line = self.text.lines().next().unwrap_or_default();
        format!("{name_line}\ntracksRegLiveness: true\nbody: |\n  bb.0:\n")
    }
}

/// The bytes of `text` that `slice`, a slice of it, covers.
pub fn span_in(text: &str, slice: &str) -> Span {
    let start = slice.as_ptr() as usize - text.as_ptr() as usize;
    debug_assert!(start + slice.len() <= text.len());
    start..start + slice.len()
}
