//! What a failure depends on, if its case alone does not always show it.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::history;

/// A replay is given so many tries that it can expect this many failures.
const EXPECTED_FAILURES: u64 = 30;
/// The tries that a replay is given for a failure that was not seen again.
const BLIND_TRIES: u64 = 10_000;

/// What it takes, besides its case, for a failure to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Dependence {
    /// A fresh process gets the case right, and fails on it after the requests that are saved with it.
    EarlierRequests {
        /// How many those are.
        requests: usize,
    },
    /// The same request fails only sometimes.
    Chance {
        /// How often it failed in this way.
        failures: u32,
        /// How often it was tried.
        tries: u32,
    },
    /// It failed once, and neither its earlier requests nor more tries made it fail again.
    Unknown {
        /// How often it was tried again.
        tries: u32,
    },
}

impl Dependence {
    /// The words that a cause ends with. They have no numbers, which differ from run to run.
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::EarlierRequests { .. } => "only after earlier requests",
            Self::Chance { .. } => "only by chance",
            Self::Unknown { .. } => "not seen again",
        }
    }

    /// The flags with which `check` shows the failure of the case in this file.
    pub(crate) fn replay_flags(self, case: &Path) -> [String; 2] {
        match self {
            Self::EarlierRequests { .. } => {
                ["--after".into(), history::beside(case).to_string_lossy().into()]
            }
            Self::Chance { failures, tries } => {
                let enough = EXPECTED_FAILURES * u64::from(tries) / u64::from(failures.max(1));
                ["--repeat".into(), enough.max(1).to_string()]
            }
            Self::Unknown { .. } => ["--repeat".into(), BLIND_TRIES.to_string()],
        }
    }
}

impl fmt::Display for Dependence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EarlierRequests { requests } => {
                let ending = if *requests == 1 { "" } else { "s" };
                write!(
                    f,
                    "A fresh process fails on this case only after {requests} earlier request{ending}."
                )
            }
            Self::Chance { failures, tries } => {
                write!(f, "This case fails by chance: it did in {failures} of {tries} tries.")
            }
            Self::Unknown { tries } => {
                write!(f, "This case failed once, and not in {tries} more tries.")
            }
        }
    }
}
