//! Why a function did not come out of llc as a case.

use std::io;
use std::path::Path;
use std::time::Duration;

use regproof_ir::backend::{Crash, Failure};

use crate::error::Error;
use crate::unsupported::Unsupported;

/// A run of llc, or a translation, that gave nothing to judge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failed {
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
    /// llc could not be run, for this reason of the system's.
    NotRun(String),
    /// llc ended well, and what it wrote is no MIR.
    NoOutput,
    /// llc ended well, and what it wrote lacks the function.
    LeftOut,
}

impl From<io::Error> for Failed {
    fn from(error: io::Error) -> Self {
        Self::NotRun(error.to_string())
    }
}

impl From<Failed> for Failure {
    fn from(failed: Failed) -> Self {
        match failed {
            Failed::Unsupported(what) => Self::Refused(what.into()),
            Failed::OutOfRegisters => Self::GaveUp("it ran out of registers".into()),
            Failed::Crashed(crash) | Failed::BadCode(crash) => Self::Crashed(crash),
            Failed::TimedOut(limit) => Self::TimedOut(limit),
            Failed::NotRun(why) => Self::NotRun(why),
            Failed::NoOutput => Self::NotRun("llc wrote no MIR".into()),
            Failed::LeftOut => Self::NotRun("llc left the function out".into()),
        }
    }
}

impl Failed {
    /// The error for a file on which a whole run of llc fails in this way.
    pub fn on_file(self, path: &Path) -> Error {
        let said = match self {
            Self::Unsupported(Unsupported::RefusedByLlc(said)) => said,
            Self::Unsupported(what) => what.to_string(),
            other => Failure::from(other).to_string(),
        };
        Error::Refused(path.into(), said)
    }
}
