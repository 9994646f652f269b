//! Verifiers of register allocations. They know nothing of any allocator.
//!
//! An allocation is right when it keeps the [`Rule`]s: on every path, each instruction that remains
//! reads the same bits as in the original, and every constraint holds. The rules that need no path
//! are checked once, by [`Subject::new`]. The rest is decided three times over, by code that shares
//! no analysis and no model of storage: [`checker`], [`smt`] and [`interp`].

mod cost;
pub mod exec;
pub mod mutate;
pub mod smt;

pub use cost::Usage;
pub use regproof_ir::{Fault, Path, Rule};
pub use regproof_kernel::{Outcome, Subject, Valid, checker, interp};
