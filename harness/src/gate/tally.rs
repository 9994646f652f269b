//! Gathers a gate's cases, and holds them to the baseline.

use std::path::Path;

use regproof_ir::Verdict;
use rustc_hash::{FxHashMap, FxHashSet};

use super::jobs::{Source, Tried};
use super::outcome::{Gated, Remembered, Replayed, StaleExpectation};
use crate::baseline::{Baseline, Before, Seen, compare_costs};
use crate::finding::Finding;
use crate::fingerprint::Fingerprint;
use crate::record::{Hit, Report};

/// A bug that hits more cases than this, and none among as many others, is not there by chance: the
/// odds are under one in a thousand.
const RARE_HITS: u64 = 10;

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
    /// It may depend on more than its files. But those are the same, and the fresh cases are of the
    /// baseline's sort, so a change would show as readily on the baseline's own.
    Likely,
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
        let hit = report.as_ref().and_then(|report| report.results[0].hit.as_ref());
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
                variety: hit.map(Hit::variety).unwrap_or_default(),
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
        self.gated.costs = compare_costs(baseline, &self.seen, tolerance);
        self.gated.stale_baseline = self.is_stale(baseline);
        for (file, case) in &baseline.stored.files {
            if !self.run.contains(case) && !Path::new(file).exists() {
                self.gated.missing_files.push(file.clone());
            }
        }

        // A cause changes when lines move in the allocator's source. The remembered cases show
        // under which cause an old bug now goes.
        let mut summary = std::mem::take(&mut self.gated.summary);
        summary.excuse(|found| self.may_be_old(found) && self.surely_old.contains(&found.id));
        let listed = summary.findings_so_far();
        // The hits of one cause may be tallied in several entries.
        let mut hits: FxHashMap<Fingerprint, u64> = FxHashMap::default();
        for found in &summary.findings {
            *hits.entry(found.id.clone()).or_default() += found.count;
        }
        summary.excuse(|found| self.was_always_there(found, hits[&found.id], baseline, sameness));

        self.gated.remembered = Some(Remembered {
            version: if baseline.is_version_1() { 1 } else { 2 },
            cases: baseline.size(),
            run: self.run.len() as u64,
            fixed: self.fixed.len() as u64,
            unlisted_findings: listed.saturating_sub(summary.findings_so_far()) as u64,
        });
        self.gated.summary = summary;
    }

    /// Whether too few of this run's cases are the baseline's. Another release's generator makes
    /// other cases, and a corpus can't make up for that.
    fn is_stale(&self, baseline: &Baseline) -> bool {
        if baseline.is_version_1() {
            // It does not say which cases it should have, and it has none that failed.
            let possible = baseline.size().min(self.seen.len() as u64);
            self.run.len() as u64 * 4 < possible
        } else if self.due == 0 && self.fresh == 0 {
            self.run.is_empty()
        } else {
            self.met * 2 <= self.due
        }
    }

    fn may_be_old(&self, found: &Finding) -> bool {
        found.kind != Verdict::Disagreement && !self.surely_new.contains(&found.id)
    }

    /// Other cases show other bugs of an allocator that has many, and those are no regression if
    /// it has not changed.
    fn was_always_there(
        &self,
        found: &Finding,
        hits: u64,
        baseline: &Baseline,
        sameness: Sameness,
    ) -> bool {
        let behaves_the_same =
            !self.behaves_differently && self.surely_new.is_empty() && !self.gated.stale_baseline;
        if !behaves_the_same || !self.may_be_old(found) {
            return false;
        }
        match sameness {
            Sameness::Different => false,
            Sameness::Certain => true,
            // It must be a kind of bug that the allocator is known to have, and so rare that the
            // baseline's cases may well have missed it.
            Sameness::Likely => {
                let remembered = self.run.len() as u64;
                baseline.stored.known.iter().any(|known| known.kind == found.kind)
                    && hits * remembered <= RARE_HITS * remembered.max(self.fresh)
            }
        }
    }
}
