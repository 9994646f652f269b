//! The interpreter: runs the original and the allocated program side by side, on concrete bytes.
//!
//! Copies and constants mean what they say. Any other instruction gives both programs the same
//! random results, once they have been seen to feed it the same inputs. It proves nothing about
//! the paths that it does not run, but a fault that it reports has happened. Every counterexample
//! of the other oracles is replayed here, and takes its message from here.
//!
//! In the order in which to read them:
//!
//! 1. [`bytes`] and [`random`] are what the programs compute with.
//! 2. [`original`] and [`allocated`] are the storage of the two programs.
//! 3. [`run`] says what each packet, edge and edit does, and [`walks`] chooses the paths.
//! 4. [`explain`] and [`timeline`] describe a fault. No verdict depends on them.

mod allocated;
mod bytes;
mod explain;
mod original;
mod random;
mod run;
mod timeline;
mod walks;

pub use original::{Def, Original};
pub use timeline::{Step, Timeline};
pub use walks::{confirm, explore, replay, walk};
