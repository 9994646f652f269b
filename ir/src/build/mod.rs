//! Builds a machine from its description, and refuses one that contradicts itself.
//!
//! [`passes`] is the place to start. It calls on [`registers`], [`classes`], [`transfers`] and
//! [`overlaps`].

mod builtin;
mod checks;
mod classes;
mod overlaps;
mod passes;
mod registers;
mod transfers;

pub(crate) use passes::build_machine;
