//! The generator of functions that are valid, allocatable, and awkward.
//!
//! A [`Generator`] makes a case in four stages:
//!
//! 1. It draws a [`mix`]: the features that this case has, and how often each construct comes up.
//! 2. It takes the machine that it was given, or draws a [`synthetic`] one.
//! 3. It draws the shape of the control-flow graph, in [`cfg`](mod@cfg).
//! 4. It fills the blocks with instructions, in [`body`].
//!
//! Every stage takes its decisions from [`choices`], which come from a seed or from a fuzzer's
//! bytes. Both drive the same code.
//!
//! No case is thrown away. An instruction is kept only if registers can be found for it, and those
//! assignments join into the [`witness()`], which proves that the function can be allocated.

mod body;
mod catalog;
mod cfg;
mod choices;
mod generator;
#[cfg(test)]
mod locality;
mod mix;
mod profile;
#[cfg(test)]
mod strategies;
mod synthetic;
mod witness;

pub use generator::{Generator, Target};
pub use profile::Profile;
pub use witness::{Unallocatable, witness};
