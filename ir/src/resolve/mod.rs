//! Turns the stored form into the model: names become ids, and defaults are filled in.
//!
//! Whatever comes out has passed the validator.

mod allocation;
mod classes;
mod function;
mod inst;
pub(crate) mod names;
mod template;
