//! The trusted core of regproof: the rules, the symbolic checker and the interpreter.

#![forbid(unsafe_code)]
#![allow(missing_docs)]

pub mod checker;
pub mod interp;
mod outcome;
pub mod rules;
mod subject;
mod valid;

pub use outcome::Outcome;
use regproof_ir::{Fault, Path, Rule};
pub use subject::{Subject, reverse_postorder};
pub use valid::Valid;
