//! Decides whether a failure is new, for the gate and for campaigns alike.
//!
//! Nothing excuses a failure on a case or in a file that the baseline saw verified, nor oracles
//! that disagree.
//! Any other failure is excused by the first of these that holds:
//!
//! 1. its file expects it, unless another build of the allocator verifies the case;
//! 2. the reference fails on the case too, and as badly;
//! 3. the baseline saw it fail on this case in the same way, or lists its cause.

use regproof_ir::{Case, Verdict};

use crate::baseline::{Baseline, Before};
use crate::check::is_expected;
use crate::claims::Claims;
use crate::fingerprint::Fingerprint;
use crate::judge::Judgement;
use crate::record::{Hit, Judged};
use crate::summary::Summary;
use crate::worker::Worker;

/// What can excuse the failures of one run.
#[derive(Default)]
pub(crate) struct Excuses {
    pub baseline: Option<Baseline>,
    /// The allocator that is held to the baseline, by its position in the set-up.
    pub held: usize,
    /// One cause may have both new results and known ones, and each kind gets a case to show.
    pub new: Claims,
    pub known: Claims,
}

/// One result, which is to be listed or excused.
pub(crate) struct Attempt<'a> {
    /// The allocator, by its position in the set-up.
    pub which: usize,
    pub case: &'a Case,
    /// The file of the corpus that it is from, if any.
    pub file: Option<&'a str>,
    /// The number of the case in its run.
    pub index: u64,
    pub judgement: Judgement,
}

impl Excuses {
    /// Fills in how a result is listed.
    pub fn triage(&self, worker: &mut Worker, attempt: Attempt, judged: &mut Judged) {
        let verdict = attempt.judgement.verdict;
        if verdict == Verdict::Verified {
            return;
        }
        let baseline = self.baseline.as_ref().filter(|_| attempt.which == self.held);
        let before = baseline.and_then(|its| its.before(&Fingerprint::of_case(attempt.case)));
        let was_verified = matches!(before, Some(Before::Verified { .. }))
            || baseline.zip(attempt.file).is_some_and(|(its, file)| its.verified_file(file));
        let is_excusable =
            verdict.is_finding() && verdict != Verdict::Disagreement && !was_verified;
        if !is_excusable {
            judged.hit = Some(explain(worker, attempt, &self.new));
            return;
        }

        let own_name = worker.own_name(attempt.which);
        if is_expected(&attempt.case.expect, Some(&own_name), &attempt.judgement)
            && !worker.other_build_verifies(attempt.which, attempt.case)
        {
            return;
        }
        if worker.reference_excuses(attempt.case, verdict) {
            judged.hit = Some(Hit::Shared);
            return;
        }
        match baseline {
            Some(baseline) => self.hold_to(baseline, before, worker, attempt, judged),
            None => judged.hit = Some(explain(worker, attempt, &self.new)),
        }
    }

    fn hold_to(
        &self,
        baseline: &Baseline,
        before: Option<Before>,
        worker: &mut Worker,
        attempt: Attempt,
        judged: &mut Judged,
    ) {
        let verdict = attempt.judgement.verdict;
        let symptom = attempt.judgement.symptom.clone();
        let knows = |cause: &str, in_version_1: &str| {
            baseline.knows(verdict, if baseline.is_version_1() { in_version_1 } else { cause })
        };
        let is_same_as = |position: usize| {
            let known = &baseline.stored.known[position];
            known.kind == verdict && known.signature == symptom.signature()
        };
        // `None` if that depends on a cause that only a reduction can give.
        let is_known = match before {
            Some(Before::Known(position)) if is_same_as(position) => Some(true),
            // Wrong code is worse than whatever else became of the case.
            Some(other) if verdict == Verdict::Wrong && baseline.verdict(other) != verdict => {
                Some(false)
            }
            _ if symptom.is_vague() => None,
            _ => Some(knows(&symptom.to_string(), &symptom.as_version_1().to_string())),
        };
        let claims = if is_known == Some(true) { &self.known } else { &self.new };
        let hit = explain(worker, attempt, claims);
        judged.is_known = match (is_known, &hit) {
            (Some(is_known), _) => is_known,
            (None, Hit::Grouped(finding)) => knows(&finding.cause, &finding.version_1_cause),
            (None, Hit::Single(_) | Hit::Again(..) | Hit::Shared) => false,
        };
        judged.hit = Some(hit);
    }
}

fn explain(worker: &mut Worker, attempt: Attempt, claims: &Claims) -> Hit {
    worker.explain(attempt.which, attempt.case, attempt.judgement, attempt.index, claims)
}

impl Excuses {
    /// Notes the features that an allocator has dropped, and those that the reference keeps out of
    /// the cases. Either would make failures go away without anything being fixed.
    pub fn note_features(&self, worker: &Worker, summary: &mut Summary) {
        let mut dropped = worker.features_dropped();
        if let Some(baseline) = &self.baseline {
            dropped = dropped.with(baseline.features_beyond(worker.features_of(self.held)).iter());
        }
        summary.dropped_features = dropped.iter().collect();
        let untested = worker.allocators_features().beyond(worker.features());
        summary.untested_features = untested.iter().collect();
    }
}
