//! The tally of a run. It is what `--json` prints and what a campaign stores.

use std::collections::BTreeMap;

use regproof_ir::{Feature, Verdict};
use regproof_oracle::Usage;
use regproof_setup::Error;
use serde::{Deserialize, Serialize};

use crate::counts::{Counts, add};
use crate::coverage::Coverage;
use crate::finding::Finding;
use crate::findings::{self, List};
use crate::groups;
use crate::record::{Hit, Judged, Report};

/// How many findings a failed assertion shows.
const ASSERTED_FINDINGS: usize = 5;

/// Writes a finding's case, and makes the finding refer to the file.
pub(crate) type Save<'a> = dyn FnMut(&mut Finding) -> Result<(), Error> + 'a;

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

/// The tally of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The number of functions.
    pub cases: u64,
    /// Their instructions.
    pub instructions: u64,
    /// Their blocks that no path reaches, and that are therefore not judged.
    #[serde(default)]
    pub unreachable_blocks: u64,
    /// The time on the clock, added up over resumed runs and shards.
    pub seconds: f64,
    /// There is one result for each function and allocator.
    pub results: Counts,
    /// The failures: one finding for each bug that there seems to be. While a run is under way, each
    /// cause has entries of its own.
    pub findings: Vec<Finding>,
    /// The unknown and unsupported results, by cause.
    pub undecided: Vec<Finding>,
    /// The results that belong in those two lists, and came after they were full.
    pub unlisted: Counts,
    /// The failures that a baseline excuses, by cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known: Vec<Finding>,
    /// In a campaign, the share of the cases that the baseline may excuse.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) known_limit: Option<f64>,
    /// The failures that are not listed because the reference allocator fails on the case too.
    pub shared: u64,
    /// If there is a reference, its verdicts on a sample of each target's cases.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub reference: BTreeMap<String, Counts>,
    /// The features that the baseline or another build has, and that the allocator has dropped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_features: Vec<Feature>,
    /// The features that no case had because the reference does not take them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untested_features: Vec<Feature>,
    /// The results by target and allocator.
    pub rows: Vec<Row>,
    /// What the cases contained.
    pub coverage: Coverage,
    /// The run was stopped before its budget was spent.
    pub interrupted: bool,
    /// How many shards of a merged campaign are not there.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub missing_shards: u64,
    /// How many shards of a merged campaign were run by another build than its first. One of them
    /// may be left from an earlier night, in place of a shard that did not run.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub rebuilt_shards: u64,
    /// How many parts of a merged campaign have excuses that can't be relied on.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub doubtful_parts: u64,
    /// The folder held a finished campaign, so this run judged nothing. It is not stored.
    #[serde(skip)]
    pub already_finished: bool,
    /// Sentences on which builds the tally is of, if that is not one that is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Summary {
    /// For a test.
    ///
    /// # Panics
    ///
    /// With the findings and their reduced cases, unless there are results and all are verified.
    #[track_caller]
    pub fn assert_verified(&self) {
        let verified = self.results.get(Verdict::Verified);
        let total = self.results.total();
        let mut shown = String::new();
        for found in self.listed().take(ASSERTED_FINDINGS) {
            let Finding { kind, allocator, count, cause, drawn, text, .. } = found;
            shown +=
                &format!("\n\n{kind} from {allocator}, {count} times: {cause}\n{drawn}\n\n{text}");
        }
        assert!(
            total > 0 && verified == total,
            "{verified} of {total} results are verified{shown}"
        );
    }

    /// The findings that keep it from being clean.
    pub(crate) fn listed(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(&self.undecided)
    }

    /// All the findings that have a case.
    pub(crate) fn all_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        self.findings.iter_mut().chain(&mut self.undecided).chain(&mut self.known)
    }

    fn list(&mut self, kind: Verdict, is_known: bool) -> List<'_> {
        if is_known {
            // What is known and does not fit the list is still no reason to fail.
            return List { findings: &mut self.known, overflow: None };
        }
        let findings = match kind {
            Verdict::Unknown | Verdict::Unsupported => &mut self.undecided,
            _ => &mut self.findings,
        };
        List { findings, overflow: Some(&mut self.unlisted) }
    }

    /// The row of a target and an allocator. A new one goes after the target's other rows.
    fn row(&mut self, target: &str, allocator: &str) -> &mut Row {
        let is_it = |row: &Row| row.target == target && row.allocator == allocator;
        if let Some(position) = self.rows.iter().position(is_it) {
            return &mut self.rows[position];
        }
        let last_of_target = self.rows.iter().rposition(|row| row.target == target);
        let position = last_of_target.map_or(self.rows.len(), |last| last + 1);
        let row = Row { target: target.into(), allocator: allocator.into(), ..Row::default() };
        self.rows.insert(position, row);
        &mut self.rows[position]
    }

    pub(crate) fn record(&mut self, report: Report) {
        add(&mut self.cases, 1);
        add(&mut self.instructions, report.instructions);
        let unreachable = report.results.iter().map(|result| result.unreachable_blocks).max();
        add(&mut self.unreachable_blocks, unreachable.unwrap_or(0));
        self.coverage.record(&report.ingredients);
        if let Some(verdict) = report.reference {
            self.reference.entry(report.target.clone()).or_default().add(verdict, 1);
        }
        for Judged { allocator, verdict, usage, time, hit, is_known, .. } in report.results {
            self.results.add(verdict, 1);
            let row = self.row(&report.target, &allocator);
            row.results.add(verdict, 1);
            if let Some(usage) = usage {
                add(&mut row.instructions, report.instructions);
                row.usage += usage;
                row.seconds += time.as_secs_f64();
            }
            match hit {
                None => {}
                Some(Hit::Grouped(finding)) => self.list(finding.kind, is_known).note(*finding),
                Some(Hit::Single(finding)) => {
                    self.list(finding.kind, is_known).findings.push(*finding)
                }
                Some(Hit::Again(id, variety)) => {
                    self.list(verdict, is_known).count(verdict, &id, &variety, 1)
                }
                Some(Hit::Shared) => add(&mut self.shared, 1),
            }
        }
    }

    /// Records a case, after `save` has stored each finding's case that the tally will keep.
    pub(crate) fn record_saving(
        &mut self,
        mut report: Report,
        save: &mut Save,
    ) -> Result<(), Error> {
        for result in &mut report.results {
            if let Some(Hit::Grouped(finding)) = &mut result.hit {
                finding.is_known = result.is_known;
                if self.list(finding.kind, result.is_known).wants(finding) {
                    save(finding)?;
                }
            }
        }
        self.record(report);
        Ok(())
    }

    /// The same for a finding that is the result of no allocator.
    pub(crate) fn note_saving(
        &mut self,
        mut finding: Finding,
        save: &mut Save,
    ) -> Result<(), Error> {
        let mut list = self.list(finding.kind, false);
        if list.wants(&finding) {
            save(&mut finding)?;
        }
        list.note(finding);
        Ok(())
    }

    /// Moves the findings that turn out not to be new among the known.
    pub(crate) fn excuse(&mut self, is_old: impl Fn(&Finding) -> bool) {
        let old: Vec<Finding> = self.findings.extract_if(.., |found| is_old(found)).collect();
        for finding in old {
            self.list(finding.kind, true).note(finding);
        }
    }

    /// Adds a run on other cases.
    pub fn merge(&mut self, mut other: Self) {
        self.ungroup();
        other.ungroup();
        add(&mut self.cases, other.cases);
        add(&mut self.instructions, other.instructions);
        add(&mut self.unreachable_blocks, other.unreachable_blocks);
        add(&mut self.shared, other.shared);
        add(&mut self.missing_shards, other.missing_shards);
        add(&mut self.rebuilt_shards, other.rebuilt_shards);
        add(&mut self.doubtful_parts, other.doubtful_parts);
        self.seconds += other.seconds;
        self.interrupted |= other.interrupted;
        self.already_finished |= other.already_finished;
        self.notes.extend(other.notes);
        self.results.merge(&other.results);
        self.unlisted.merge(&other.unlisted);
        for (target, sample) in other.reference {
            self.reference.entry(target).or_default().merge(&sample);
        }
        self.coverage.merge(&other.coverage);
        unite(&mut self.dropped_features, other.dropped_features);
        unite(&mut self.untested_features, other.untested_features);
        for theirs in other.rows {
            let row = self.row(&theirs.target, &theirs.allocator);
            row.results.merge(&theirs.results);
            add(&mut row.instructions, theirs.instructions);
            row.usage += theirs.usage;
            row.seconds += theirs.seconds;
        }
        for finding in other.findings.into_iter().chain(other.undecided) {
            self.list(finding.kind, false).note(finding);
        }
        for finding in other.known {
            self.list(finding.kind, true).note(finding);
        }
        self.group();
    }

    /// Makes one finding of the causes that seem to be of one bug, and puts the gravest first.
    /// Nothing more can be recorded until [`Summary::ungroup`] has undone that.
    pub(crate) fn group(&mut self) {
        for list in [&mut self.findings, &mut self.undecided, &mut self.known] {
            groups::group(list);
            findings::sort(list);
        }
    }

    pub(crate) fn ungroup(&mut self) {
        for list in [&mut self.findings, &mut self.undecided, &mut self.known] {
            groups::ungroup(list);
        }
    }

    /// How many findings a run that is under way would have if it ended here.
    #[doc(hidden)]
    pub fn findings_so_far(&self) -> usize {
        groups::count(&self.findings)
    }
}

fn unite(features: &mut Vec<Feature>, more: Vec<Feature>) {
    features.extend(more);
    features.sort_unstable();
    features.dedup();
}
