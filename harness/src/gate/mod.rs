//! The gate: one allocator on a corpus and on fresh cases, held to a baseline or to a reference.
//!
//! A known finding excuses failures of its cause, but never on a case that the baseline has seen
//! verified: that one has got worse, whatever it looks like.

mod baseline;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use regproof_ir::{Case, Verdict};
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::check::is_expected;
use crate::files::Holds;
use crate::record::{Hit, Judged, Report};
use crate::worker::{Claims, Worker};
use crate::{
    Budget, Cases, Contender, Error, Finding, Fingerprint, Input, Output, Setup, Status, Summary,
    input, ordered, pages,
};
pub use baseline::CostChange;
use baseline::{Baseline, Priced};

/// A baseline holds the costs of the corpus, and of this many fresh cases.
const PRICED_CASES: u64 = 600;

/// A gate, ready to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gate {
    /// The oracles, any reference, and the allocator: only the first is run.
    pub setup: Setup,
    /// The files and folders to replay. Their own allocations are ignored.
    pub corpus: Vec<PathBuf>,
    /// The fresh cases.
    pub cases: Cases,
    /// How many of those to run.
    pub budget: Budget,
    /// The file of known findings and costs.
    pub baseline: Option<PathBuf>,
    /// Write that file from this run, instead of reading it.
    pub update_baseline: bool,
    /// The fraction by which a target's cost may exceed the baseline's.
    pub tolerance: f64,
    /// Where it saves the cases that fail.
    pub output: Output,
}

/// The outcome of a [`Gate`].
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
    /// The findings that the baseline lists.
    pub known: Vec<Finding>,
    /// The costs against the baseline's.
    pub costs: Vec<CostChange>,
    /// There is a baseline with costs, but none is of a case that was verified now.
    pub stale_baseline: bool,
    /// The files of the corpus.
    pub corpus: Vec<Replayed>,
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
}

struct Tried {
    report: Option<Report>,
    /// Its cost is 0 unless it is verified.
    priced: Option<Priced>,
    replayed: Replayed,
}

impl Gate {
    /// A gate of a thousand fresh cases, with no corpus and no baseline.
    pub fn new(allocator: Contender) -> Self {
        Self {
            setup: Setup::new([allocator]),
            corpus: Vec::new(),
            cases: Cases::default(),
            budget: Budget::Cases(1000),
            baseline: None,
            update_baseline: false,
            tolerance: 0.02,
            output: Output::Memory,
        }
    }

    /// Runs it, and shows `watch` the tally after each case.
    pub fn run(&self, watch: &mut (dyn FnMut(&Summary) + Send)) -> Result<Gated, Error> {
        self.setup.require(&self.cases)?;
        let stored = self.baseline.as_deref().filter(|_| !self.update_baseline);
        let mut baseline = stored.map(Baseline::read).transpose()?.unwrap_or_default();
        let files = input::find(&self.corpus)?;
        let (start, claims, corpus_size) = (Instant::now(), Claims::default(), files.len() as u64);
        let (last_case, deadline) = self.budget.ends(start, 0.0);
        let batch = self.setup.batch();
        let begin = || {
            let mut worker = Worker::start(&self.setup)?;
            worker.deadline = deadline;
            let (features, claims, files) = (worker.features(), &claims, &files);
            Ok(move |job: u64| match job.checked_sub(corpus_size) {
                None => Some(Input::read(&files[job as usize]).map(|input| {
                    let name = files[job as usize].display().to_string();
                    self.attempt(&mut worker, &input.case, Some(name), job, claims, true)
                })),
                Some(index) => {
                    let in_time = index == 0 || deadline.is_none_or(|end| Instant::now() < end);
                    (index < last_case && in_time).then(|| {
                        if job.is_multiple_of(batch) || index == 0 {
                            let next = index..last_case.min(index + batch - job % batch);
                            worker.prepare(next.map(|index| self.cases.get(index, features)));
                        }
                        let case = self.cases.get(index, features);
                        Ok(self.attempt(
                            &mut worker,
                            &case,
                            None,
                            job,
                            claims,
                            index < PRICED_CASES,
                        ))
                    })
                }
            })
        };

        let mut gated =
            Gated { allocator: self.setup.allocators[0].name().into(), ..Gated::default() };
        let (mut verified, mut regressions) = (Vec::new(), FxHashSet::default());
        ordered::run(&self.setup, 0, batch, begin, |tried: Result<Tried, Error>| {
            let Tried { report, priced, replayed } = tried?;
            match priced {
                Some(priced) if replayed.verdict == Verdict::Verified => verified.push(priced),
                Some(Priced { target, id, .. }) if baseline.cost(&target, &id).is_some() => {
                    regressions.extend(replayed.finding.clone());
                }
                _ => {}
            }
            gated.corpus.extend((gated.corpus.len() < files.len()).then_some(replayed));
            if let Some(report) = report {
                let mut save = |found: &mut Finding| self.output.save_case(&self.setup, found);
                gated.summary.record_saving(report, &mut save)?;
            }
            gated.summary.seconds = start.elapsed().as_secs_f64();
            watch(&gated.summary);
            Ok(ControlFlow::Continue(()))
        })?;
        gated.summary.interrupted = self.setup.is_stopped();
        gated.summary.sort();

        if let (Some(path), true, false) =
            (&self.baseline, self.update_baseline, gated.summary.interrupted)
        {
            baseline = Baseline::new(&gated.allocator, &gated.summary.findings, &verified);
            Holds::Baseline.write(path, &baseline)?;
        }
        let is_known =
            |found: &mut Finding| baseline.knows(found) && !regressions.contains(&found.id);
        gated.known = gated.summary.findings.extract_if(.., is_known).collect();
        gated.costs = baseline.compare(&verified, self.tolerance);
        gated.stale_baseline = gated.costs.is_empty() && !baseline.costs.is_empty();
        gated.passed = gated.status() == Status::Clean;
        Ok(gated)
    }

    /// Runs the allocator on a case, which is from the corpus if it has a file.
    fn attempt(
        &self,
        worker: &mut Worker,
        case: &Case,
        file: Option<String>,
        job: u64,
        claims: &Claims,
        price: bool,
    ) -> Tried {
        let (judged, judgement) = worker.attempt(0, case);
        let (verdict, message) = (judgement.verdict, judgement.message.clone());
        let skipped = file.is_some() && verdict == Verdict::Unsupported;
        let expected = verdict.is_finding()
            && is_expected(&case.expect, Some(&worker.own_name(0)), &judgement);
        let hit =
            if skipped || expected { None } else { worker.triage(0, case, judgement, job, claims) };
        let finding = match &hit {
            Some(Hit::Grouped(found) | Hit::Single(found)) => Some(found.id.clone()),
            Some(Hit::Again(id)) => Some(id.clone()),
            Some(Hit::Shared) | None => None,
        };
        let file = file.unwrap_or_else(|| case.function.name.to_string());
        let priced = (price && self.baseline.is_some()).then(|| Priced {
            target: case.machine.name().into(),
            id: Fingerprint::of(&[
                &Case::new(case.machine.clone(), case.function.clone()).to_text()
            ]),
            name: file.clone(),
            cost: judged.usage.map_or(0, |usage| usage.cost),
        });
        let report = (!skipped).then(|| Report::new(case, vec![Judged { hit, ..judged }]));
        Tried { report, priced, replayed: Replayed { file, verdict, message, finding } }
    }
}

impl Gated {
    /// Findings if there is a new one or a cost has risen; undecided if the gate did not get to
    /// judge all that it was asked to.
    pub fn status(&self) -> Status {
        let unjudged = self.summary.results.get(Verdict::Verified) == 0 && self.known.is_empty();
        match self.summary.status() {
            _ if self.costs.iter().any(|change| change.worse) => Status::Findings,
            Status::Clean if self.summary.interrupted || self.stale_baseline || unjudged => {
                Status::Undecided
            }
            status => status,
        }
    }

    /// Each reason why it did not pass, as a phrase.
    pub fn reasons(&self) -> Vec<String> {
        let summary = &self.summary;
        let undecided = summary.undecided.iter().map(|found| found.count).sum::<u64>();
        let worse = self.costs.iter().filter(|change| change.worse);
        [
            (!summary.findings.is_empty(), format!("new findings: {}", summary.findings.len())),
            (
                summary.unlisted.total() > 0,
                format!("results past the limit of findings: {}", summary.unlisted.total()),
            ),
            (undecided > 0, format!("unknown or unsupported results: {undecided}")),
            (self.stale_baseline, "the baseline has the cost of none of these cases".into()),
            (summary.interrupted, "it was interrupted".into()),
            (summary.results.get(Verdict::Verified) == 0, "nothing was verified".into()),
        ]
        .into_iter()
        .filter_map(|(holds, reason)| (holds && !self.passed).then_some(reason))
        .chain(worse.map(|change| format!("the cost on {} is {}", change.target, change.percent())))
        .collect()
    }

    /// The outcome as JUnit XML.
    pub fn junit(&self) -> String {
        pages::junit(self)
    }

    /// The outcome as Markdown, for a pull request or a job's summary.
    pub fn markdown(&self) -> String {
        pages::markdown(self)
    }
}
