//! Why a function did not come out of llc as a case.

use std::sync::Arc;
use std::time::Duration;

use regproof_ir::backend::{Crash, Failure, Refusal};

use crate::error::Unsupported;

/// A run of llc, or a translation, that gave nothing to judge.
#[derive(Clone, Debug)]
pub(crate) enum Failed {
    /// The function is outside the model, or llc will not read it.
    Unsupported(Unsupported),
    /// The allocator ran out of registers.
    OutOfRegisters,
    /// llc died.
    Crashed(Crash),
    /// LLVM's own verifier stopped llc.
    BadCode(Crash),
    /// llc used up this much processor time.
    TimedOut(Duration),
    /// llc could not be run, for this reason.
    NotRun(String),
}

impl From<Failed> for Failure {
    fn from(failed: Failed) -> Self {
        match failed {
            Failed::Unsupported(what) => Self::Refused(what.into()),
            Failed::OutOfRegisters => Self::GaveUp("it ran out of registers".into()),
            Failed::Crashed(crash) | Failed::BadCode(crash) => Self::Crashed(crash),
            Failed::TimedOut(limit) => Self::TimedOut(limit),
            Failed::NotRun(why) => Self::NotRun(why),
        }
    }
}

impl From<Unsupported> for Refusal {
    fn from(what: Unsupported) -> Self {
        Self::Construct(Arc::new(what))
    }
}

impl Failed {
    /// The error for a file on which a whole run of llc fails in this way.
    pub fn on_file(self, path: &std::path::Path) -> crate::Error {
        let said = match self {
            Self::Unsupported(Unsupported::RefusedByLlc(said)) => said,
            Self::Unsupported(what) => what.to_string(),
            other => Failure::from(other).to_string(),
        };
        crate::Error::Refused(path.into(), said)
    }
}
