//! A run of mutants from start to end.

use std::ops::ControlFlow;
use std::time::Instant;

use regproof_ir::{Allocation, Case, Verdict};
use regproof_oracle::mutate::Mutation;
use regproof_setup::{Contender, Error};
use serde::Serialize;
use strum::IntoEnumIterator;

use super::score::Score;
use super::trial::Trial;
use crate::budget::Budget;
use crate::cases::Cases;
use crate::claims::Claims;
use crate::finding::Finding;
use crate::ordered;
use crate::output::Output;
use crate::record::Report;
use crate::setup::Setup;
use crate::summary::Summary;
use crate::worker::Worker;

/// A run of mutants, ready to start.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mutate {
    /// The allocators, which take turns to supply the allocation, and the oracles under test.
    pub setup: Setup,
    /// The cases. Each gets one mutant of every kind that it has a place for.
    pub cases: Cases,
    /// When it ends.
    pub budget: Budget,
    /// Where it saves the mutants that an oracle gets wrong.
    pub output: Output,
}

/// The outcome of [`Mutate`].
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Mutated {
    /// The tally of the unchanged allocations. A mutant that an oracle gets wrong is a finding.
    #[serde(flatten)]
    pub summary: Summary,
    /// The kinds of fault.
    pub mutants: Vec<Score>,
    /// The kinds of change that keep an allocation right.
    pub rewrites: Vec<Score>,
}

/// What became of one case.
struct Examined {
    /// Of the allocations as they were made.
    report: Report,
    trials: Vec<Trial>,
}

impl Default for Mutate {
    fn default() -> Self {
        let setup = Setup::new(Contender::defaults());
        Self { setup, cases: Cases::default(), budget: Budget::Cases(100), output: Output::Memory }
    }
}

impl Mutate {
    /// Runs it, and shows `watch` the tally after each case.
    pub fn run(&self, watch: &mut (dyn FnMut(&Summary) + Send)) -> Result<Mutated, Error> {
        self.setup.require(&self.cases)?;
        let start = Instant::now();
        let (end, deadline) = self.budget.ends(start, 0.0);
        let claims = &Claims::default();
        let start_worker = || {
            let mut worker = Worker::start(&self.setup)?;
            let features = worker.features();
            Ok(move |index| {
                if index >= end || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                    return None;
                }
                let case = self.cases.get(index, features);
                Some(self.examine(&mut worker, &case, index, claims))
            })
        };

        let oracles = &self.setup.judge.oracles;
        let mut scores: Vec<Score> =
            Mutation::iter().map(|kind| Score::new(kind, oracles)).collect();
        let mut summary = Summary::default();
        ordered::run(&self.setup, start_worker, |Examined { report, trials }| {
            let mut save = |finding: &mut Finding| self.output.save_case(&self.setup, finding);
            summary.record_saving(report, &mut save)?;
            for trial in trials {
                scores[trial.kind as usize].count(&trial);
                if let Some(finding) = trial.finding {
                    summary.note_saving(finding, &mut save)?;
                }
            }
            summary.seconds = start.elapsed().as_secs_f64();
            watch(&summary);
            Ok(ControlFlow::Continue(()))
        })?;

        summary.interrupted = self.setup.is_stopped();
        self.output.conclude(&mut summary)?;
        let (rewrites, mutants) = scores.into_iter().partition(|score| score.kind.is_rewrite());
        Ok(Mutated { summary, mutants, rewrites })
    }

    /// Runs every allocator on case number `index`, and mutates the allocation of one of them.
    fn examine(&self, worker: &mut Worker, case: &Case, index: u64, claims: &Claims) -> Examined {
        // The targets take turns too, so an allocator's turn lasts for a round of all of them.
        let round = index / self.cases.targets.len() as u64;
        let supplier = round as usize % self.setup.allocators.len();
        let mut results = Vec::new();
        let mut trials = Vec::new();
        for which in 0..self.setup.allocators.len() {
            let (mut judged, judgement) = worker.attempt(which, case);
            if which == supplier
                && judgement.verdict == Verdict::Verified
                && let Some(allocation) = &judgement.allocation
            {
                trials = self.try_mutants(case, index, allocation);
            }
            judged.hit = worker.triage(which, case, judgement, index, claims);
            results.push(judged);
        }
        Examined { report: Report::new(case, results), trials }
    }

    /// Tries one mutant of each kind that a right allocation has a place for.
    fn try_mutants(&self, case: &Case, index: u64, right: &Allocation) -> Vec<Trial> {
        let mut trials = Vec::new();
        for kind in Mutation::iter() {
            if let Some(mutant) = kind.apply(&case.machine, &case.function, right, index) {
                trials.push(Trial::of(&self.setup.judge, case, index, kind, mutant));
            }
        }
        trials
    }
}
