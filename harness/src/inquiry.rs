//! Finds a small case for a failure, and what else it takes to see the failure again.
//!
//! All of it happens in fresh processes, so that what an allocator remembers of a run neither leads
//! a reduction astray nor is disturbed by one.

use std::time::Instant;

use regproof_ir::Case;
use regproof_setup::Error;

use crate::dependence::Dependence;
use crate::history::History;
use crate::judge::Judge;
use crate::retrial::{Launcher, Retrial};
use crate::shrinker::{Failing, Shrinker};

/// In reducing a failure that comes by chance, a candidate gets so many tries that it can expect this
/// many failures. To miss one only leaves the case larger.
const EXPECTED_FAILURES: u32 = 2;
const MOST_TRIES_OF_A_CANDIDATE: u32 = 64;

/// A failure with what shows it.
pub(crate) struct Evidence {
    pub failing: Failing,
    /// Unless the case alone always shows it.
    pub depends_on: Option<Dependence>,
    /// The requests that must come first.
    pub earlier: Vec<Case>,
}

impl Evidence {
    pub fn steady(failing: Failing) -> Self {
        Self { failing, depends_on: None, earlier: Vec::new() }
    }
}

pub(crate) struct Inquiry<'a> {
    pub launcher: Launcher<'a>,
    pub shrinker: Shrinker<'a>,
    /// The quickest that finds the failure again.
    pub judge: &'a Judge,
    pub history: &'a History<'a>,
    /// When the search for what a failure depends on must end.
    pub deadline: Instant,
}

impl<'a> Inquiry<'a> {
    pub fn retrial<'b>(&self, failing: &'b Failing) -> Retrial<'b>
    where
        'a: 'b,
    {
        let Self { launcher, judge, deadline, .. } = *self;
        Retrial { launcher, judge, case: &failing.case, failure: &failing.judgement, deadline }
    }

    /// The reduced case, unless a fresh process does not fail on the original.
    pub fn reduce_afresh(&mut self, original: &Failing) -> Result<Option<Failing>, Error> {
        let mut runner = self.launcher.start()?;
        if !self.retrial(original).fails_in(&mut runner) {
            return Ok(None);
        }
        Ok(Some(self.shrinker.reduce_in(&mut runner, original)))
    }

    /// For a failure that has once failed to show, on its case or on the reduced one.
    pub fn investigate(&mut self, original: &Failing) -> Result<Evidence, Error> {
        let retrial = self.retrial(original);
        if retrial.is_steady()? {
            // It was the reduction that met something else, in a process that it had used.
            let reduced = self.reduce_after(&[], original);
            let is_good = self.retrial(&reduced).is_steady()?;
            return Ok(Evidence::steady(if is_good { reduced } else { original.clone() }));
        }
        match retrial.find_history(self.history)? {
            Some(earlier) => self.with_history(original, earlier),
            None => self.by_chance(original, retrial.measure_chance()?),
        }
    }

    /// Gives each candidate a process of its own, which has had the `earlier` requests.
    fn reduce_after(&mut self, earlier: &[Case], original: &Failing) -> Failing {
        let launcher = self.launcher;
        self.shrinker.reduce_by(original, &mut |judge, candidate, _| {
            Some(launcher.start_after(earlier).ok()?.attempt(judge, candidate).0)
        })
    }

    fn with_history(&mut self, original: &Failing, earlier: Vec<Case>) -> Result<Evidence, Error> {
        let reduced = self.reduce_after(&earlier, original);
        let is_good = self.retrial(&reduced).depends_on(&earlier)?;
        Ok(Evidence {
            failing: if is_good { reduced } else { original.clone() },
            depends_on: Some(Dependence::EarlierRequests { requests: earlier.len() }),
            earlier,
        })
    }

    fn by_chance(&mut self, original: &Failing, odds: Dependence) -> Result<Evidence, Error> {
        let evidence =
            |failing, odds| Evidence { depends_on: Some(odds), ..Evidence::steady(failing) };
        let Dependence::Chance { failures, tries } = odds else {
            return Ok(evidence(original.clone(), odds));
        };
        let tries_each = (EXPECTED_FAILURES * tries / failures).min(MOST_TRIES_OF_A_CANDIDATE);
        let mut runner = self.launcher.start()?;
        let reduced = self.shrinker.reduce_by(original, &mut |judge, candidate, _| {
            let mut attempts = (0..tries_each).map(|_| runner.attempt(judge, candidate).0);
            attempts.find(|found| found.is_like(&original.judgement))
        });
        Ok(match self.retrial(&reduced).measure_chance()? {
            // A case that always fails shows another bug than one that sometimes does.
            its @ Dependence::Chance { failures, tries } if failures < tries => {
                evidence(reduced, its)
            }
            _ => evidence(original.clone(), odds),
        })
    }
}
