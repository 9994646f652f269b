//! The parts in which the hits of one cause are tallied, each with a case of its own.

use serde::{Deserialize, Serialize};

use super::crash::CrashSite;
use super::symptom::Symptom;

/// The lots of a crash that a process can outlive.
const LOTS: u64 = 32;
/// The lots of a crash for which each step of a reduction may cost a new process.
const COSTLY_LOTS: u64 = 4;

/// Which hits of a cause one case stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Variety {
    /// All that are in no other variety.
    #[default]
    Whole,
    /// Those whose cases' numbers fall in this lot. Several bugs may crash at one place, and to
    /// reduce every crash would take too long, so the first of each lot is a sample of its lot.
    Lot(u64),
    /// Those that their case alone does not always show.
    Unsteady,
}

impl Variety {
    /// That of case number `index`, if its failure is steady.
    pub fn of(symptom: &Symptom, index: u64) -> Self {
        let lots = match symptom {
            Symptom::Crashed(CrashSite::Panic { .. } | CrashSite::Reported(_)) => LOTS,
            Symptom::Crashed(CrashSite::Exception { .. } | CrashSite::Death { .. }) => COSTLY_LOTS,
            _ => return Self::Whole,
        };
        // Targets and shards take turns, so the number is scattered before it is divided.
        Self::Lot((index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % lots)
    }

    pub fn is_whole(&self) -> bool {
        *self == Self::Whole
    }

    /// What tells its file from those of the cause's other varieties.
    pub fn file_suffix(&self) -> String {
        match self {
            Self::Whole => String::new(),
            Self::Lot(lot) => format!("-{lot}"),
            Self::Unsteady => "-unsteady".into(),
        }
    }
}
