//! Tries an allocator feature by feature, whatever it declares, to learn which it can.
//!
//! [`needs`] knows which features occur only beside others. [`probe`] runs the cases for one set of
//! features, and reduces the first that fails. [`run`] decides which sets to try, and [`outcome`]
//! holds the answer. A feature is `ok` only if cases that really had it were verified.

mod needs;
mod outcome;
mod probe;
mod run;

pub use outcome::{Conformance, Support, Tried};
pub use run::Conform;
