//! Finds the place of a problem in the text that was read.

use super::lexer::find_word;
use crate::diagnostic::{ReadError, Source};
use crate::problem::{Place, Problem};

/// The error for a problem, drawn on the text if its place is there.
pub fn locate(problem: Problem, source: &Source) -> ReadError {
    let span = match &problem.place {
        Place::Bytes(span) => Some(span.clone()),
        Place::Site(site) => source.span(*site),
        Place::Word(word) => find_word(&source.text, word),
        Place::Declaration(_) => None,
    };
    match span {
        Some(span) => ReadError::at(source, span, problem.cause.to_string()),
        None => problem.in_file(&source.name),
    }
}
