//! The trait that an allocator implements to be tested.

use serde::{Deserialize, Serialize};

use crate::allocation::Allocation;
use crate::features::Features;
use crate::function::Function;
use crate::machine::Machine;

/// A register allocator under test.
///
/// Each worker thread gets an allocator of its own, so one may keep buffers between calls.
pub trait Allocator {
    /// The name that reports show.
    fn name(&self) -> String;

    /// What its input may contain. The generator stays inside this, and a function that needs
    /// more is counted as unsupported without a call to [`Allocator::allocate`].
    fn features(&self) -> Features;

    /// Allocates a valid function.
    fn allocate(
        &mut self,
        machine: &Machine,
        function: &Function,
    ) -> Result<Allocation, AllocError>;
}

/// Why an allocator gave no allocation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum AllocError {
    /// It holds that no allocation exists. That is a finding if one does.
    #[error("can't allocate: {0}")]
    GaveUp(String),
    /// The function is outside what it supports.
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// It panicked, died, or broke its protocol.
    #[error("{0}")]
    Crash(String),
    /// It did not answer in time.
    #[error("no answer within {}s", .0.as_secs_f64())]
    Timeout(std::time::Duration),
    /// It answered with something that is no allocation of the function.
    #[error("{0}")]
    Malformed(String),
    /// It could not be started, so nothing is known of what it would do.
    #[error("the allocator did not run: {0}")]
    NotRun(String),
}

impl<A: Allocator + ?Sized> Allocator for Box<A> {
    fn name(&self) -> String {
        (**self).name()
    }

    fn features(&self) -> Features {
        (**self).features()
    }

    fn allocate(
        &mut self,
        machine: &Machine,
        function: &Function,
    ) -> Result<Allocation, AllocError> {
        (**self).allocate(machine, function)
    }
}
