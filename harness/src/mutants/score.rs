//! The counts for one kind of mutant. Each mutant is counted once: as harmful, harmless or deep.

use std::collections::BTreeMap;

use regproof_ir::Verdict;
use regproof_oracle::mutate::{Mutation, Truth};
use serde::Serialize;

use super::trial::Trial;
use crate::oracle::Oracle;

/// What became of the mutants of one kind.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// The kind.
    pub kind: Mutation,
    /// Those that are known to be wrong without asking any oracle under test.
    pub harmful: u64,
    /// How many of those each oracle, alone, found wrong.
    pub caught: BTreeMap<Oracle, u64>,
    /// How many of the harmful break a rule that needs no path. All oracles share those rules.
    pub caught_by_shared_rules: u64,
    /// Those that are right as they were built, or in which neither the interpreter's search nor
    /// any oracle found a fault.
    pub harmless: u64,
    /// How many of those each oracle, alone, verified.
    pub verified: BTreeMap<Oracle, u64>,
    /// Those that the interpreter's search missed, and that it saw fail on an oracle's path.
    pub deep: u64,
}

impl Score {
    pub(super) fn new(kind: Mutation, oracles: &[Oracle]) -> Self {
        let zeros: BTreeMap<Oracle, u64> = oracles.iter().map(|&oracle| (oracle, 0)).collect();
        Self {
            kind,
            harmful: 0,
            caught: zeros.clone(),
            caught_by_shared_rules: 0,
            harmless: 0,
            verified: zeros,
            deep: 0,
        }
    }

    pub(super) fn count(&mut self, trial: &Trial) {
        debug_assert_eq!(self.kind, trial.kind);
        let was_refuted = trial.verdicts.iter().any(|&(_, verdict)| verdict == Verdict::Wrong);
        if trial.truth == Truth::Harmful {
            self.harmful += 1;
            self.caught_by_shared_rules += u64::from(trial.breaks_shared_rule);
            credit(&mut self.caught, trial, Verdict::Wrong);
        } else if trial.truth == Truth::NotSeenToFail && was_refuted {
            self.deep += 1;
        } else {
            self.harmless += 1;
            credit(&mut self.verified, trial, Verdict::Verified);
        }
    }
}

/// Adds one for each oracle that gave the right verdict.
fn credit(counts: &mut BTreeMap<Oracle, u64>, trial: &Trial, right: Verdict) {
    for &(oracle, verdict) in &trial.verdicts {
        if verdict == right {
            *counts.entry(oracle).or_default() += 1;
        }
    }
}
