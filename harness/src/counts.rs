//! Counts of results by verdict.

use std::collections::BTreeMap;

use regproof_ir::Verdict;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

/// The number of results with each verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts(BTreeMap<Verdict, u64>);

/// Every verdict is there from the start, so that a reader of the JSON finds each key.
impl Default for Counts {
    fn default() -> Self {
        Self(Verdict::iter().map(|verdict| (verdict, 0)).collect())
    }
}

impl Counts {
    /// The number with this verdict.
    pub fn get(&self, verdict: Verdict) -> u64 {
        self.0.get(&verdict).copied().unwrap_or(0)
    }

    /// The number with any verdict.
    pub fn total(&self) -> u64 {
        self.0.values().fold(0, |sum, &count| sum.saturating_add(count))
    }

    pub(crate) fn add(&mut self, verdict: Verdict, count: u64) {
        add(self.0.entry(verdict).or_default(), count);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (&verdict, &count) in &other.0 {
            self.add(verdict, count);
        }
    }
}

/// Stored counts are a user's input, and may be anything.
pub(crate) fn add(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}
