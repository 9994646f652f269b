//! Places in a case, and messages drawn on its text as a compiler would.

use std::fmt;
use std::ops::Range;

use codespan_reporting::diagnostic::{self, Diagnostic};
use codespan_reporting::files::SimpleFile;
use codespan_reporting::term;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::ids::{BlockId, EditId, InstId};

/// A place in a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Site {
    /// The function as a whole.
    Function,
    /// The head of a block.
    Block(BlockId),
    /// The edge to a block's successor of this index.
    Edge(BlockId, u32),
    /// An instruction.
    Inst(InstId),
    /// An instruction's operand of this index.
    Operand(InstId, usize),
    /// An edit.
    Edit(EditId),
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Site::Function => f.write_str("the function"),
            Site::Block(block) => write!(f, "block {}", block.index()),
            Site::Edge(block, index) => write!(f, "edge {index} of block {}", block.index()),
            Site::Inst(inst) => write!(f, "instruction {}", inst.index()),
            Site::Operand(inst, index) => {
                write!(f, "operand {index} of instruction {}", inst.index())
            }
            Site::Edit(edit) => edit.fmt(f),
        }
    }
}

/// A remark on a place in a case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    /// The place.
    pub site: Site,
    /// The remark.
    pub text: String,
}

/// The bytes of a case's text that each site covers.
pub(crate) type Spans = FxHashMap<Site, Range<usize>>;

/// The text of a case, and where each part of the case stands in it.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) spans: Spans,
}

impl Source {
    /// Text as it was read, with any line endings.
    pub(crate) fn new(name: &str, text: &str) -> Self {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        Self { name: name.into(), text, ..Self::default() }
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The bytes of the text that a site covers.
    pub fn span(&self, site: Site) -> Option<Range<usize>> {
        self.spans.get(&site).cloned()
    }

    /// Draws an error on the text. The first label is the primary one.
    pub fn render(&self, message: &str, labels: &[Label], notes: &[String]) -> String {
        let mut marks = Vec::new();
        for label in labels {
            let Some(span) = self.span(label.site) else { continue };
            let mark =
                if marks.is_empty() { Mark::primary((), span) } else { Mark::secondary((), span) };
            marks.push(mark.with_message(&label.text));
        }
        draw(&self.name, &self.text, message, marks, notes)
    }
}

/// An underlined stretch of the one file that is drawn.
type Mark = diagnostic::Label<()>;

fn draw(file: &str, text: &str, message: &str, marks: Vec<Mark>, notes: &[String]) -> String {
    let diagnostic =
        Diagnostic::error().with_message(message).with_labels(marks).with_notes(notes.to_vec());
    let config = term::Config { chars: term::Chars::ascii(), ..term::Config::default() };
    match term::emit_into_string(&config, &SimpleFile::new(file, text), &diagnostic) {
        Ok(drawn) => drawn.trim_end().to_owned(),
        Err(_) => format!("error: {file}: {message}"),
    }
}

/// Input that is no valid case or machine. It displays as the file, the place and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{drawn}")]
pub struct ReadError {
    cause: String,
    drawn: String,
}

/// A line longer than this is named by number and not drawn.
const LONGEST_DRAWN_LINE: usize = 400;

impl ReadError {
    /// An error in `file` whose cause names the place itself, or that has no one place.
    pub fn new(file: &str, cause: impl fmt::Display) -> Self {
        Self { cause: cause.to_string(), drawn: format!("error: {file}: {cause}") }
    }

    /// An error drawn on the bytes `span` of a text.
    pub(crate) fn at(source: &Source, span: Range<usize>, cause: String) -> Self {
        let text = &source.text;
        let line_start = text[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
        let line = text[line_start..].lines().next().unwrap_or_default();
        if line.len() > LONGEST_DRAWN_LINE {
            let line_number = text[..line_start].matches('\n').count() + 1;
            let column = span.start - line_start + 1;
            return Self::new(&format!("{}:{line_number}:{column}", source.name), cause);
        }
        let drawn = draw(&source.name, text, &cause, vec![Mark::primary((), span)], &[]);
        Self { cause, drawn }
    }

    /// The cause, without the file or the drawing.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

/// `"; did you mean `x`?"` for the candidate nearest to a mistyped name, or nothing if none is near.
pub fn suggest<S: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = S>) -> String {
    // Edit distance takes quadratic time, and a file may hold a word of any length.
    let typed: String = typed.chars().take(64).collect();
    let distance = |name: &S| strsim::osa_distance(&typed, name.as_ref());
    let most_slips = typed.len().div_ceil(3);
    match candidates.into_iter().min_by_key(distance) {
        Some(nearest) if distance(&nearest) <= most_slips => {
            format!("; did you mean `{}`?", nearest.as_ref())
        }
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_name_is_suggested() {
        assert_eq!(suggest("fxied", ["stack", "fixed"]), "; did you mean `fixed`?");
        assert_eq!(suggest("register", ["stack", "fixed"]), "");
    }

    #[test]
    fn a_long_line_is_named_and_not_drawn() {
        let source = Source::new("f", &format!("a\r\n{}", "b".repeat(LONGEST_DRAWN_LINE + 1)));
        assert_eq!(ReadError::at(&source, 4..5, "bad".into()).to_string(), "error: f:2:3: bad");
    }
}
