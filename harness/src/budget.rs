//! When a run ends.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// When a campaign ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Budget {
    /// After this many cases, over all targets and all shards.
    Cases(u64),
    /// After this much time, over all the runs that it is resumed in.
    Time(Duration),
}

impl Budget {
    /// The number of the first case not to run, and the time to stop at, for a run that starts
    /// with some seconds spent.
    pub(crate) fn ends(self, start: Instant, spent: f64) -> (u64, Option<Instant>) {
        match self {
            Self::Cases(count) => (count, None),
            Self::Time(time) => {
                let spent = Duration::try_from_secs_f64(spent).unwrap_or_default();
                (u64::MAX, start.checked_add(time.saturating_sub(spent)))
            }
        }
    }
}
