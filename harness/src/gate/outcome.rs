//! What a gate came to, and why.

use regproof_ir::{Features, Verdict};
use serde::Serialize;

use crate::baseline::CostChange;
use crate::cause::Variety;
use crate::finding::Finding;
use crate::fingerprint::Fingerprint;
use crate::status::{FEWEST_FOR_A_RATE, Status};
use crate::summary::Summary;

/// How many cases a reason names.
const NAMED: usize = 3;

/// The outcome of a [`Gate`](crate::Gate).
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Gated {
    /// Whether [`Gated::status`] is clean.
    pub passed: bool,
    /// The allocator.
    pub allocator: String,
    /// The tally. Its findings are the new ones.
    #[serde(flatten)]
    pub summary: Summary,
    /// The findings that the baseline excuses.
    pub known: Vec<Finding>,
    /// The costs against the baseline's.
    pub costs: Vec<CostChange>,
    /// There is a baseline, but it remembers none or few of the cases that it should.
    pub stale_baseline: bool,
    /// The files of the baseline's corpus that are gone.
    pub missing_files: Vec<String>,
    /// If a baseline was read, how much of it this run met.
    pub remembered: Option<Remembered>,
    /// The cases that the baseline or another build verified, and that are now unsupported.
    pub declined: Vec<String>,
    /// The files that expect a failure, and that are verified.
    pub stale_expectations: Vec<StaleExpectation>,
    /// The files of the corpus.
    pub corpus: Vec<Replayed>,
}

/// How a run and its baseline overlap.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Remembered {
    /// The version of the baseline's format.
    pub version: u32,
    /// The cases in the baseline.
    pub cases: u64,
    /// How many of those were run.
    pub run: u64,
    /// How many of those had failed, and are verified.
    pub fixed: u64,
    /// How many of the known findings the baseline does not list. They are on cases that it never
    /// saw, of an allocator that has not changed.
    pub unlisted_findings: u64,
}

/// An `expect` line for a failure that no longer happens.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StaleExpectation {
    /// The file.
    pub file: String,
    /// What it expects.
    pub expected: Verdict,
    /// Whether the line would excuse the failure if it came back, which fails the gate. It would
    /// not if the baseline or another build verifies the case.
    pub would_excuse: bool,
}

/// What became of one file of the corpus.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Replayed {
    /// The file.
    pub file: String,
    /// The verdict. A file that is unsupported is left out of the tally.
    pub verdict: Verdict,
    /// Why, unless it is verified.
    pub message: String,
    /// The finding that it counts towards. It has none if the file expects the verdict, or if the
    /// reference fails too.
    pub finding: Option<Fingerprint>,
    /// Which entry of that finding's cause, until the entries are grouped.
    #[serde(skip)]
    pub(crate) variety: Variety,
    /// Whether the baseline excuses that finding on this file.
    pub known: bool,
}

impl Gated {
    /// Findings if anything has got worse; undecided if the gate did not get to judge all that it
    /// was asked to.
    pub fn status(&self) -> Status {
        let is_worse = self.costs.iter().any(|change| change.worse)
            || !self.declined.is_empty()
            || self.stale_expectations.iter().any(|line| line.would_excuse);
        let is_unjudged =
            self.stale_baseline || !self.missing_files.is_empty() || self.verified_nothing();
        match self.summary.status() {
            _ if is_worse => Status::Findings,
            Status::Clean if is_unjudged => Status::Undecided,
            status => status,
        }
    }

    /// An allocator that fails on every case can't get worse, so its excuses make no pass. Nor do a
    /// few files that it verifies, if it fails on all of many generated cases.
    fn verified_nothing(&self) -> bool {
        let files = |verdict| self.corpus.iter().filter(|file| file.verdict == verdict).count();
        let tallied_files = (self.corpus.len() - files(Verdict::Unsupported)) as u64;
        let generated = self.summary.cases.saturating_sub(tallied_files);
        let verified = self.summary.results.get(Verdict::Verified);
        let only_files = verified == files(Verdict::Verified) as u64;
        verified == 0 || (only_files && generated >= FEWEST_FOR_A_RATE)
    }

    /// Each reason why it did not pass, as a phrase.
    pub fn reasons(&self) -> Vec<String> {
        let summary = &self.summary;
        let mut reasons = Vec::new();
        let mut count = |what: &str, count: u64| {
            if count > 0 {
                reasons.push(format!("{what}: {count}"));
            }
        };
        count("new findings", summary.findings.len() as u64);
        count("results past the limit of findings", summary.unlisted.total());
        count(
            "unknown or unsupported results",
            summary.undecided.iter().map(|its| its.count).sum(),
        );
        if !summary.dropped_features.is_empty() {
            let dropped: Features = summary.dropped_features.iter().copied().collect();
            reasons.push(format!("the allocator no longer takes {dropped}"));
        }
        if !self.declined.is_empty() {
            let named = self.declined[..self.declined.len().min(NAMED)].join(", ");
            let all = self.declined.len();
            reasons
                .push(format!("cases that were verified and are unsupported: {all}, as {named}"));
        }
        for line in self.stale_expectations.iter().filter(|line| line.would_excuse) {
            reasons.push(line.phrase());
        }
        if self.stale_baseline {
            let how_many = match &self.remembered {
                Some(remembered) if remembered.run > 0 => "few",
                _ => "none",
            };
            reasons.push(format!("the baseline has {how_many} of these cases, so update it"));
        }
        if let Some(first) = self.missing_files.first() {
            let all = self.missing_files.len();
            reasons.push(format!("files of the baseline that are gone: {all}, as {first}"));
        }
        reasons.extend(summary.gaps().iter().map(ToString::to_string));
        if self.verified_nothing() && summary.results.total() > 0 {
            reasons.push("no generated case was verified".into());
        }
        for change in self.costs.iter().filter(|change| change.worse) {
            reasons.push(format!("the cost on {} is {}", change.target, change.percent()));
        }
        reasons
    }

    /// What else there is to know about how much the gate covered, as sentences.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = self.summary.remarks();
        let is_skipped = |file: &&Replayed| file.verdict == Verdict::Unsupported;
        let skipped = self.corpus.iter().filter(is_skipped).count();
        if skipped > 0 {
            let files = if skipped == 1 { "file" } else { "files" };
            remarks.push(format!(
                "Skipped, as the allocator does not take them: {skipped} {files} of the corpus."
            ));
        }
        for line in self.stale_expectations.iter().filter(|line| !line.would_excuse) {
            remarks.push(format!("{}.", line.phrase()));
        }
        if let Some(remembered) = &self.remembered {
            remembered.remark(&mut remarks);
        }
        remarks
    }
}

impl StaleExpectation {
    pub(crate) fn phrase(&self) -> String {
        let Self { file, expected, .. } = self;
        format!("{file} passes unexpectedly, so its line `expect {expected}` is stale: remove it")
    }
}

impl Remembered {
    fn remark(&self, remarks: &mut Vec<String>) {
        let Self { version, cases, run, fixed, unlisted_findings } = self;
        if run < cases {
            remarks.push(format!("Of the baseline's {cases} cases, {run} were run."));
        }
        if *fixed > 0 {
            remarks.push(format!(
                "Cases that the baseline excuses, and that no longer need it: {fixed}. Update it, so that they can't fail again."
            ));
        }
        if *unlisted_findings > 0 {
            remarks.push(format!(
                "Findings that the baseline does not list, but that are not new, as the allocator has not changed: {unlisted_findings}."
            ));
        }
        if *version == 1 {
            remarks.push(
                "The baseline is of version 1, which remembers only some cases and no features. Update it."
                    .into(),
            );
        }
    }
}
