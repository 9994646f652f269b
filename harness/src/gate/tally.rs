//! Gathers a gate's cases, and holds them to the baseline.

use regproof_ir::Verdict;
use rustc_hash::FxHashSet;

use super::jobs::{Source, Tried};
use super::outcome::{Gated, Remembered, Replayed, StaleExpectation};
use crate::baseline::{Baseline, Before, Seen, compare_costs};
use crate::finding::Finding;
use crate::fingerprint::Fingerprint;
use crate::record::Report;

pub(super) struct Tally<'a> {
    pub gated: Gated,
    pub seen: Vec<Seen>,
    /// How many fresh cases have been run.
    pub fresh: u64,
    baseline: Option<&'a Baseline>,
    /// Whether the fresh cases are the baseline's own.
    fresh_are_remembered: bool,
    /// The generated cases that the baseline should remember, and those of them that it does.
    due: u64,
    met: u64,
    /// The distinct cases of the baseline that have been run, and those among them that are fixed.
    run: FxHashSet<Fingerprint>,
    fixed: FxHashSet<Fingerprint>,
    /// Whether any of those has another verdict or cost.
    behaves_differently: bool,
    /// The new findings that have a result on a file or on a remembered case. Nothing that is
    /// learnt later excuses those.
    surely_new: FxHashSet<Fingerprint>,
    /// The findings that have a result on a case that the baseline saw fail in the same way.
    surely_old: FxHashSet<Fingerprint>,
}

/// How sure it is that the allocator is the build that the baseline was made with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sameness {
    /// A file has changed, or the files are not known.
    Different,
    /// Its files are the same, but it may depend on more than those.
    SameFiles,
    /// It is built into this very program.
    Certain,
}

impl<'a> Tally<'a> {
    pub fn new(gated: Gated, baseline: Option<&'a Baseline>, fresh_are_remembered: bool) -> Self {
        Self {
            gated,
            seen: Vec::new(),
            fresh: 0,
            baseline,
            fresh_are_remembered,
            due: 0,
            met: 0,
            run: FxHashSet::default(),
            fixed: FxHashSet::default(),
            behaves_differently: false,
            surely_new: FxHashSet::default(),
            surely_old: FxHashSet::default(),
        }
    }

    /// Takes note of a case, and gives back what the summary is to record of it.
    pub fn note(&mut self, tried: Tried) -> Option<Report> {
        let Tried { source, seen, message, expected, other_build_verifies, report } = tried;
        let before = self.baseline.and_then(|baseline| baseline.before(&seen.id));
        let is_known = report.as_ref().is_some_and(|report| report.results[0].is_known);
        self.note_memory(source, &seen, before);

        let was_verified = other_build_verifies || matches!(before, Some(Before::Verified { .. }));
        if seen.verdict == Verdict::Unsupported && was_verified {
            self.gated.declined.push(seen.name.clone());
        }
        if let (Some(expected), Verdict::Verified) = (expected, seen.verdict) {
            let file = seen.name.clone();
            let line = StaleExpectation { file, expected, would_excuse: !was_verified };
            self.gated.stale_expectations.push(line);
        }
        if let Some(finding) = &seen.finding {
            if is_known && matches!(before, Some(Before::Known(_))) {
                self.surely_old.insert(finding.clone());
            } else if !is_known && (before.is_some() || matches!(source, Source::Corpus(_))) {
                self.surely_new.insert(finding.clone());
            }
        }
        match source {
            Source::Corpus(_) => self.gated.corpus.push(Replayed {
                file: seen.name.clone(),
                verdict: seen.verdict,
                message,
                finding: seen.finding.clone(),
                known: is_known,
            }),
            Source::Fresh(_) => self.fresh += 1,
            Source::Replay(_) => {}
        }
        self.seen.push(seen);
        report
    }

    /// Counts how far the baseline remembers the case, and whether it went as it did then.
    fn note_memory(&mut self, source: Source, seen: &Seen, before: Option<Before>) {
        let Some(baseline) = self.baseline else { return };
        let generated = baseline.stored.generated.as_ref().map_or(0, |stream| stream.count);
        let is_due = match source {
            Source::Corpus(_) => false,
            Source::Replay(_) => true,
            Source::Fresh(index) => self.fresh_are_remembered && index < generated,
        };
        if is_due {
            self.due += 1;
            self.met += u64::from(before.is_some());
        }
        let Some(before) = before else { return };
        self.run.insert(seen.id.clone());
        self.behaves_differently |= match before {
            Before::Verified { cost } => seen.cost != Some(cost),
            Before::Known(_) | Before::Other(_) => seen.verdict != baseline.verdict(before),
        };
        if matches!(before, Before::Known(_)) && seen.verdict == Verdict::Verified {
            self.fixed.insert(seen.id.clone());
        }
    }

    /// Once all the cases are in: compares costs, and excuses what turns out not to be new.
    pub fn hold_to_baseline(&mut self, sameness: Sameness, tolerance: f64) {
        let Some(baseline) = self.baseline else { return };
        let gated = &mut self.gated;
        gated.costs = compare_costs(baseline, &self.seen, tolerance);
        gated.stale_baseline = if baseline.is_version_1() {
            gated.costs.is_empty() && baseline.size() > 0
        } else if self.due == 0 {
            self.run.is_empty()
        } else {
            // Another release's generator makes other cases, which the corpus can't make up for.
            self.met * 2 <= self.due
        };

        // A cause changes when lines move in the allocator's source. The remembered cases show
        // under which cause an old bug now goes.
        let may_be_old = |found: &Finding| {
            found.kind != Verdict::Disagreement && !self.surely_new.contains(&found.id)
        };
        gated.summary.excuse(|found| may_be_old(found) && self.surely_old.contains(&found.id));

        // Other cases show other bugs of an allocator that has many, and those are no regression
        // if it has not changed. Unless that is certain, it must be known to have such bugs.
        let is_unchanged = sameness != Sameness::Different
            && !self.behaves_differently
            && self.surely_new.is_empty()
            && !gated.stale_baseline;
        let has_such = |kind| baseline.stored.known.iter().any(|known| known.kind == kind);
        let listed = gated.summary.findings.len();
        gated.summary.excuse(|found| {
            is_unchanged
                && may_be_old(found)
                && (sameness == Sameness::Certain || has_such(found.kind))
        });

        gated.remembered = Some(Remembered {
            version: if baseline.is_version_1() { 1 } else { 2 },
            cases: baseline.size(),
            run: self.run.len() as u64,
            fixed: self.fixed.len() as u64,
            unlisted_findings: (listed - gated.summary.findings.len()) as u64,
        });
    }
}
