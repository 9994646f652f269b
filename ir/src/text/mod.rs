//! The text format: one declaration, instruction or edit a line. `docs/cases.md` and
//! `docs/machines.md` describe it.
//!
//! The parser descends recursively over the tokens of one [`line`](mod@line) at a time. It gives the
//! stored form, and checks only the grammar: names mean nothing to it.

mod body;
mod case;
mod inst;
mod lexer;
mod line;
mod locate;
mod machine;
mod pattern;
mod print;
mod remat_names;

pub(crate) use case::parse_case;
pub(crate) use locate::locate;
pub(crate) use machine::parse_machine;
pub(crate) use print::{print_case, print_machine};
