//! Prints cases and machines so that they parse back to the same thing.

mod case;
mod inst;
mod machine;
mod words;

pub use case::print_case;
pub use machine::print_machine;
