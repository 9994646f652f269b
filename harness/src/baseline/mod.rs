//! What an allocator is held to: what became of each case on a good day.
//!
//! A case is known by the hash of its text, so a change to the corpus or to the generator never
//! makes the results of two different cases meet.

mod costs;
mod memory;
mod stored;
mod stream;

pub use costs::CostChange;
pub(crate) use costs::compare_costs;
pub(crate) use memory::{Baseline, Before};
pub(crate) use stored::{Seen, Stored};
pub(crate) use stream::Stream;
