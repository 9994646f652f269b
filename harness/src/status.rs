//! What a tally comes to. It is clean only if nothing new was found and nothing was left undone.

use regproof_ir::{Features, Verdict};
use strum::IntoEnumIterator;

use crate::counts::Counts;
use crate::summary::Summary;

/// Fewer cases than this say nothing of a rate.
pub(crate) const FEWEST_FOR_A_RATE: u64 = 8;

/// What a run as a whole came to. The number is the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// All that was asked for was done, and every result was verified or excused.
    Clean = 0,
    /// There are findings.
    Findings = 1,
    /// Nothing was found, but something was unknown, unsupported or left undone.
    Undecided = 3,
}

/// Something that a run left undone. With any, its status is not clean.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Gap {
    #[error("nothing was judged")]
    NothingJudged,
    #[error("it was interrupted")]
    Interrupted,
    #[error(
        "the campaign in this folder was finished already, so nothing was run; give a larger budget or another folder"
    )]
    AlreadyFinished,
    #[error("shards missing: {0}")]
    MissingShards(u64),
    #[error("shards of another build: {0}; run them again, or give --allow-rebuilt")]
    RebuiltShards(u64),
    #[error("parts whose excuses can't be relied on: {0}")]
    DoubtfulParts(u64),
    #[error(
        "the reference verifies only {verified} of {sampled} sampled cases, so the comparison says little"
    )]
    WeakReference { verified: u64, sampled: u64 },
    #[error("on {target} the reference verifies only {verified} of {sampled} sampled cases")]
    WeakReferenceOn { target: String, verified: u64, sampled: u64 },
    #[error("the reference excuses {excused} of {results} results, so the comparison says little")]
    MostlyExcused { excused: u64, results: u64 },
    #[error(
        "the baseline's causes excuse {excused} of {cases} cases, so many that a new bug may hide among them; run the gate"
    )]
    KnownEverywhere { excused: u64, cases: u64 },
}

impl Summary {
    /// What the run came to.
    pub fn status(&self) -> Status {
        let has_unlisted_finding =
            Verdict::iter().any(|verdict| verdict.is_finding() && self.unlisted.get(verdict) > 0);
        if !self.findings.is_empty() || has_unlisted_finding || !self.dropped_features.is_empty() {
            Status::Findings
        } else if !self.undecided.is_empty() || !self.gaps().is_empty() {
            Status::Undecided
        } else {
            Status::Clean
        }
    }

    /// What keeps the run from being complete.
    pub fn gaps(&self) -> Vec<Gap> {
        let mut gaps = Vec::new();
        if self.results.total() == 0 {
            gaps.push(Gap::NothingJudged);
        }
        if self.interrupted {
            gaps.push(Gap::Interrupted);
        }
        if self.already_finished {
            gaps.push(Gap::AlreadyFinished);
        }
        if self.missing_shards > 0 {
            gaps.push(Gap::MissingShards(self.missing_shards));
        }
        if self.rebuilt_shards > 0 {
            gaps.push(Gap::RebuiltShards(self.rebuilt_shards));
        }
        if self.doubtful_parts > 0 {
            gaps.push(Gap::DoubtfulParts(self.doubtful_parts));
        }
        gaps.extend(self.doubt());
        gaps
    }

    /// Why its excuses can't be relied on, if they can't.
    pub(crate) fn doubt(&self) -> Option<Gap> {
        self.weak_reference().or_else(|| self.known_everywhere())
    }

    /// Only where the reference is right can a failure show. So it must be right on most cases,
    /// and on a fair share of each target's.
    fn weak_reference(&self) -> Option<Gap> {
        let sample = self.whole_sample();
        let sampled = sample.total();
        let verified = sample.get(Verdict::Verified);
        if sampled > 0 && verified <= sampled / 2 {
            return Some(Gap::WeakReference { verified, sampled });
        }
        for (target, sample) in &self.reference {
            let sampled = sample.total();
            let verified = sample.get(Verdict::Verified);
            if sampled >= FEWEST_FOR_A_RATE && verified < sampled / 4 {
                return Some(Gap::WeakReferenceOn { target: target.clone(), verified, sampled });
            }
        }
        let results = self.results.total();
        if self.shared > results / 2 {
            return Some(Gap::MostlyExcused { excused: self.shared, results });
        }
        None
    }

    /// A campaign runs cases that its baseline never saw, so only their number can show that a
    /// known bug has spread.
    fn known_everywhere(&self) -> Option<Gap> {
        let limit = self.known_limit?;
        let excused = self.known.iter().map(|found| found.count).fold(0, u64::saturating_add);
        let is_all = excused > 0 && excused >= self.cases;
        let is_too_many =
            excused >= FEWEST_FOR_A_RATE && excused as f64 > limit * self.cases as f64;
        if is_all || is_too_many {
            return Some(Gap::KnownEverywhere { excused, cases: self.cases });
        }
        None
    }

    fn whole_sample(&self) -> Counts {
        let mut whole = Counts::default();
        for sample in self.reference.values() {
            whole.merge(sample);
        }
        whole
    }

    /// What else there is to know about how much the run covered, as sentences.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        let sample = self.whole_sample();
        if sample.total() > 0 {
            remarks.push(format!(
                "The reference excused {} of {} results. It verifies {} of {} sampled cases.",
                self.shared,
                self.results.total(),
                sample.get(Verdict::Verified),
                sample.total()
            ));
        }
        if !self.untested_features.is_empty() {
            let features: Features = self.untested_features.iter().copied().collect();
            remarks
                .push(format!("Not generated, as the reference does not take them: {features}."));
        }
        remarks.extend(self.notes.iter().cloned());
        remarks
    }
}
