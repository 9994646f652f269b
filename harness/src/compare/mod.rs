//! Runs allocators on the same cases, and measures each against the others and the optimum.
//!
//! Only a case that every allocator gets right is measured, so all the figures for one target are
//! over the same cases. [`run`] drives the comparison and [`standing`] sums it up. The [`shortlist`]
//! keeps the cases where an allocator is furthest behind, and reduces each to a [`missed`]
//! optimization.

mod missed;
mod run;
mod shortlist;
mod standing;

pub use missed::Missed;
pub use run::{Compare, Compared};
pub use standing::Standing;
