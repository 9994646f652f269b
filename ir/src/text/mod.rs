//! The text format: one declaration, instruction or edit a line. `docs/cases.md` and
//! `docs/machines.md` describe it.

mod case;
mod inst;
mod line;
mod machine;
mod pattern;
mod print;

pub(crate) use case::parse_case;
pub(crate) use line::find_word;
pub(crate) use machine::parse_machine;
pub(crate) use print::{print_case, print_machine};
