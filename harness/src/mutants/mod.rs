//! Tests the testers: puts faults into right allocations, and counts what each oracle catches.
//!
//! A *mutant* is a verified allocation with one change. Each oracle is asked about it alone, so that
//! none can hide behind another, and an oracle that gets one wrong is a finding. [`run`] makes the
//! mutants, [`trial`] judges one, and [`score`] sums up those of one kind.

mod run;
mod score;
mod trial;

pub use run::{Mutate, Mutated};
pub use score::Score;
