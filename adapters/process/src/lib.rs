//! Allocators in processes of their own, so that nothing they do can end a run.
//!
//! [`Isolated`] puts any Rust allocator in a forked child. [`External`] talks to a command in any
//! language, and [`serve`] is the other end of that protocol. Both replace a process that has
//! misbehaved before they ask it anything more.

mod child;
mod external;
mod isolated;
mod panics;
mod protocol;
mod serve;

use std::time::Duration;

pub use external::{External, StartError};
pub use isolated::Isolated;
pub use protocol::protocol_schema;
pub use serve::serve;

/// What an allocator's process may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The time for one function. It gets as much again for each 2,000 of its instructions.
    pub timeout: Duration,
    /// The bytes of memory that the process and its children may hold. Only Linux enforces it.
    pub memory: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(2), memory: 2 << 30 }
    }
}

impl Limits {
    fn time_for(&self, function: &regproof_ir::Function) -> Duration {
        self.timeout.saturating_mul(1 + (function.insts.len() / 2000) as u32)
    }
}
