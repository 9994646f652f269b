//! The tally of a run. It is what `--json` prints and what a campaign stores.

use std::collections::BTreeMap;

use regproof_ir::Verdict;
use regproof_oracle::Usage;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::finding::Fingerprint;
use crate::record::{Hit, Report};
use crate::{Coverage, Error, Finding};

/// The most findings that a campaign lists and saves. Those past it are only counted.
pub(crate) const MAX_FINDINGS: usize = 500;

/// The number of results with each verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts(BTreeMap<Verdict, u64>);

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

    fn add(&mut self, verdict: Verdict, count: u64) {
        add(self.0.entry(verdict).or_default(), count);
    }

    fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(&verdict, &count)| self.add(verdict, count));
    }
}

/// Stored counts are a user's input, and may be anything.
fn add(sum: &mut u64, count: u64) {
    *sum = sum.saturating_add(count);
}

/// The results of one allocator on one target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// The target.
    pub target: String,
    /// The allocator.
    pub allocator: String,
    /// The verdicts.
    pub results: Counts,
    /// The instructions of the functions whose allocations were verified.
    pub instructions: u64,
    /// What those allocations cost, and what they do.
    pub usage: Usage,
    /// The time that the allocator took over them, with the trip to its process.
    pub seconds: f64,
}

/// What a run as a whole came to. The number is the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Every result was verified.
    Clean = 0,
    /// There are findings.
    Findings = 1,
    /// Nothing was found, but something was unknown or unsupported, or nothing ran.
    Undecided = 3,
}

/// The tally of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The number of functions.
    pub cases: u64,
    /// Their instructions.
    pub instructions: u64,
    /// The time on the clock, added up over resumed runs and shards.
    pub seconds: f64,
    /// There is one result for each function and allocator.
    pub results: Counts,
    /// The failures, by cause.
    pub findings: Vec<Finding>,
    /// The unknown and unsupported results, by cause.
    pub undecided: Vec<Finding>,
    /// The results that belong in those two lists, and came after they were full.
    pub unlisted: Counts,
    /// The failures that are not listed because the reference allocator fails on the case too.
    pub shared: u64,
    /// The results by target and allocator.
    pub rows: Vec<Row>,
    /// What the cases contained.
    pub coverage: Coverage,
    /// The run was stopped before its budget was spent.
    pub interrupted: bool,
}

impl Summary {
    /// What the run came to.
    pub fn status(&self) -> Status {
        let unlisted =
            Verdict::iter().any(|verdict| verdict.is_finding() && self.unlisted.get(verdict) > 0);
        if !self.findings.is_empty() || unlisted {
            Status::Findings
        } else if !self.undecided.is_empty() || self.results.total() == 0 {
            Status::Undecided
        } else {
            Status::Clean
        }
    }

    /// For a test.
    ///
    /// # Panics
    ///
    /// With the findings and their reduced cases, unless there are results and all are verified.
    #[track_caller]
    pub fn assert_verified(&self) {
        let (verified, total) = (self.results.get(Verdict::Verified), self.results.total());
        let shown = self.listed().take(5).map(|found| {
            format!(
                "\n\n{} from {}, {} times: {}\n{}\n\n{}",
                found.kind, found.allocator, found.count, found.cause, found.drawn, found.text
            )
        });
        assert!(
            total > 0 && verified == total,
            "{verified} of {total} results are verified{}",
            shown.collect::<String>()
        );
    }

    pub(crate) fn listed(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(&self.undecided)
    }

    pub(crate) fn listed_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        self.findings.iter_mut().chain(&mut self.undecided)
    }

    fn list(&mut self, kind: Verdict) -> &mut Vec<Finding> {
        match kind {
            Verdict::Unknown | Verdict::Unsupported => &mut self.undecided,
            _ => &mut self.findings,
        }
    }

    /// Whether [`Summary::note`] would keep this finding's case.
    fn wants(&mut self, finding: &Finding) -> bool {
        let list = self.list(finding.kind);
        match list.iter().find(|known| known.id == finding.id) {
            Some(known) => finding.rank < known.rank,
            None => list.len() < MAX_FINDINGS,
        }
    }

    fn note(&mut self, mut finding: Finding) {
        if !self.wants(&finding) {
            return self.note_again(finding.kind, &finding.id, finding.count);
        }
        let list = self.list(finding.kind);
        match list.iter_mut().find(|known| known.id == finding.id) {
            Some(known) => {
                add(&mut finding.count, known.count);
                *known = finding;
            }
            None => list.push(finding),
        }
    }

    fn note_again(&mut self, kind: Verdict, id: &Fingerprint, count: u64) {
        match self.list(kind).iter_mut().find(|known| known.id == *id) {
            Some(known) => add(&mut known.count, count),
            None => self.unlisted.add(kind, count),
        }
    }

    fn row(&mut self, target: &str, allocator: &str) -> &mut Row {
        let found =
            self.rows.iter().position(|row| row.target == target && row.allocator == allocator);
        let index = found.unwrap_or_else(|| {
            let after = self
                .rows
                .iter()
                .rposition(|row| row.target == target)
                .map_or(self.rows.len(), |last| last + 1);
            self.rows.insert(
                after,
                Row { target: target.into(), allocator: allocator.into(), ..Row::default() },
            );
            after
        });
        &mut self.rows[index]
    }

    pub(crate) fn record(&mut self, report: Report) {
        self.cases += 1;
        self.instructions += report.instructions;
        self.coverage.record(&report.ingredients);
        for result in report.results {
            self.results.add(result.verdict, 1);
            let row = self.row(&report.target, &result.allocator);
            row.results.add(result.verdict, 1);
            if let Some(usage) = result.usage {
                row.instructions += report.instructions;
                row.usage += usage;
                row.seconds += result.time.as_secs_f64();
            }
            match result.hit {
                None => {}
                Some(Hit::Grouped(finding)) => self.note(*finding),
                Some(Hit::Single(finding)) => self.list(finding.kind).push(*finding),
                Some(Hit::Again(id)) => self.note_again(result.verdict, &id, 1),
                Some(Hit::Shared) => self.shared += 1,
            }
        }
    }

    /// Records a case, after `save` has stored each finding's case that the tally will keep.
    pub(crate) fn record_saving(
        &mut self,
        mut report: Report,
        save: &mut dyn FnMut(&mut Finding) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for result in &mut report.results {
            if let Some(Hit::Grouped(finding)) = &mut result.hit
                && self.wants(finding)
            {
                save(finding)?;
            }
        }
        self.record(report);
        Ok(())
    }

    /// The same for a finding that is the result of no allocator.
    pub(crate) fn note_saving(
        &mut self,
        mut finding: Finding,
        save: &mut dyn FnMut(&mut Finding) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.wants(&finding) {
            save(&mut finding)?;
        }
        self.note(finding);
        Ok(())
    }

    /// Adds a run on other cases.
    pub fn merge(&mut self, other: Self) {
        add(&mut self.cases, other.cases);
        add(&mut self.instructions, other.instructions);
        add(&mut self.shared, other.shared);
        self.seconds += other.seconds;
        self.interrupted |= other.interrupted;
        self.results.merge(&other.results);
        self.unlisted.merge(&other.unlisted);
        self.coverage.merge(&other.coverage);
        for theirs in other.rows {
            let row = self.row(&theirs.target, &theirs.allocator);
            row.results.merge(&theirs.results);
            add(&mut row.instructions, theirs.instructions);
            row.usage += theirs.usage;
            row.seconds += theirs.seconds;
        }
        other.findings.into_iter().chain(other.undecided).for_each(|finding| self.note(finding));
        self.sort();
    }

    /// Puts the most frequent findings first.
    pub(crate) fn sort(&mut self) {
        for list in [&mut self.findings, &mut self.undecided] {
            list.sort_by(|a, b| (b.count, &a.id).cmp(&(a.count, &b.id)));
        }
    }
}
