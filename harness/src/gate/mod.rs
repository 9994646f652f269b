//! The gate: one allocator on a corpus and on generated cases, held to a baseline or a reference.
//!
//! [`jobs`] says which cases run, [`crate::excuses`] which failures are new, and [`tally`] what
//! else has got worse.

mod jobs;
mod outcome;
mod run;
mod tally;

pub use outcome::{Gated, Remembered, Replayed, StaleExpectation};
pub use run::Gate;
