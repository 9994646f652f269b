//! Reduces a case so that an allocator goes on failing on it in the same way, and the reference
//! goes on giving no excuse.

use std::time::Instant;

use regproof_ir::{Case, Verdict};

use crate::judge::{Judge, Judgement};
use crate::reduce;
use crate::reference::{self, Reference};
use crate::runner::Runner;
use crate::setup::Setup;

/// A case, and how an allocator fails on it.
#[derive(Clone)]
pub(crate) struct Failing {
    pub case: Case,
    pub judgement: Judgement,
}

/// What the allocator does with a candidate, if it could be asked. The later candidates may follow.
pub(crate) type Probe<'a> =
    dyn FnMut(&Judge, &Case, &mut dyn Iterator<Item = Case>) -> Option<Judgement> + 'a;

pub(crate) struct Shrinker<'a> {
    pub setup: &'a Setup,
    pub reference: Option<&'a mut Reference>,
    pub deadline: Option<Instant>,
}

impl Shrinker<'_> {
    /// The smallest case found on which one process fails in the same way.
    pub fn reduce_in(&mut self, runner: &mut Runner, failing: &Failing) -> Failing {
        self.reduce_by(failing, &mut |judge, candidate, later| {
            runner.look_ahead(candidate, later);
            Some(runner.attempt(judge, candidate).0)
        })
    }

    pub fn reduce_by(&mut self, failing: &Failing, probe: &mut Probe) -> Failing {
        let Self { setup, reference, deadline } = self;
        let mut judgement = failing.judgement.clone();
        let between_oracles = judgement.is_between_oracles();
        let judge = setup.judge.for_showing(&judgement);
        let out_of_time = || setup.is_stopped() || deadline.is_some_and(|end| Instant::now() > end);
        let verdict = judgement.verdict;
        // The reference must stay right. If it was not, but gave no excuse, it must give none.
        let was_right = reference.as_mut().is_none_or(|reference| {
            let theirs = reference.verdict(&failing.case);
            theirs == Verdict::Verified || reference::excuses(theirs, verdict)
        });
        let mut reference_allows = |candidate: &Case| {
            let Some(reference) = reference else { return true };
            let theirs = reference.verdict(candidate);
            if was_right {
                theirs == Verdict::Verified
            } else {
                !reference::excuses(theirs, verdict)
            }
        };
        let case = reduce::reduce(&failing.case, &out_of_time, &mut |candidate, later| {
            let Some(found) = probe(&judge, candidate, later) else { return false };
            let still_fails =
                found.is_like(&judgement) && (between_oracles || reference_allows(candidate));
            if still_fails {
                judgement = found;
            }
            still_fails
        });
        Failing { case, judgement }
    }
}
