//! Places in a case, and messages drawn on its text as a compiler would.

use std::fmt;
use std::ops::Range;

use codespan_reporting::diagnostic::{self, Diagnostic};
use codespan_reporting::files::SimpleFile;
use codespan_reporting::term;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{BlockId, EditId, InstId};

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

/// The text of a case, and where each part of the case stands in it.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) spans: FxHashMap<Site, Range<usize>>,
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
        let marks = labels.iter().filter_map(|label| Some((self.span(label.site)?, &*label.text)));
        draw(&self.name, &self.text, message, marks, notes)
    }
}

fn draw<'a>(
    name: &str,
    text: &str,
    message: &str,
    marks: impl Iterator<Item = (Range<usize>, &'a str)>,
    notes: &[String],
) -> String {
    let labels = marks.enumerate().map(|(index, (span, text))| {
        let label =
            if index == 0 { diagnostic::Label::primary } else { diagnostic::Label::secondary };
        label((), span).with_message(text)
    });
    let diagnostic = Diagnostic::error()
        .with_message(message)
        .with_labels_iter(labels)
        .with_notes(notes.to_vec());
    let config = term::Config { chars: term::Chars::ascii(), ..term::Config::default() };
    match term::emit_into_string(&config, &SimpleFile::new(name, text), &diagnostic) {
        Ok(drawn) => drawn.trim_end().to_owned(),
        Err(_) => format!("error: {name}: {message}"),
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

    pub(crate) fn at(file: &str, text: &str, span: Range<usize>, cause: String) -> Self {
        let start = text[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
        if text[start..].lines().next().is_some_and(|line| line.len() > LONGEST_DRAWN_LINE) {
            let line = text[..start].matches('\n').count() + 1;
            return Self::new(&format!("{file}:{line}:{}", span.start - start + 1), cause);
        }
        Self { drawn: draw(file, text, &cause, std::iter::once((span, "")), &[]), cause }
    }

    /// The cause, without the file or the drawing.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

/// `"; did you mean `x`?"` for the candidate nearest to a mistyped name, or nothing if none is near.
pub fn suggest<S: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = S>) -> String {
    let typed: String = typed.chars().take(64).collect();
    let scored =
        candidates.into_iter().map(|name| (strsim::osa_distance(&typed, name.as_ref()), name));
    match scored.min_by_key(|(distance, _)| *distance) {
        Some((distance, name)) if distance <= typed.len().div_ceil(3) => {
            format!("; did you mean `{}`?", name.as_ref())
        }
        _ => String::new(),
    }
}
