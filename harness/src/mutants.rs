//! Tests the testers: puts faults into right allocations, and counts what each oracle catches.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Instant;

use regproof_ir::{Case, Verdict};
use regproof_oracle::Rule;
use regproof_oracle::mutate::{Mutant, Mutation, Truth};
use serde::Serialize;
use strum::IntoEnumIterator;

use crate::finding::{OWN, UNSAVED};
use crate::record::{Judged, Report};
use crate::worker::{Claims, Worker};
use crate::{
    Budget, Cases, Contender, Error, Finding, Judge, Judgement, Oracle, Output, Setup, Summary,
    ordered,
};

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

/// What became of the mutants of one kind.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// The kind.
    pub kind: Mutation,
    /// Those that are known to be wrong without asking any oracle under test.
    pub harmful: u64,
    /// How many of those each oracle, alone, found wrong.
    pub caught: BTreeMap<Oracle, u64>,
    /// Those that are right as they were built, or in which neither the interpreter's search nor
    /// any oracle found a fault.
    pub harmless: u64,
    /// How many of those each oracle, alone, verified.
    pub verified: BTreeMap<Oracle, u64>,
    /// Those that the interpreter's search missed, and that it saw fail on an oracle's path.
    pub deep: u64,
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

struct Trial {
    kind: Mutation,
    truth: Truth,
    verdicts: Vec<(Oracle, Verdict)>,
    finding: Option<Finding>,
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
        let (start, claims) = (Instant::now(), Claims::default());
        let (last_case, deadline) = self.budget.ends(start, 0.0);
        let begin = || {
            let mut worker = Worker::start(&self.setup)?;
            let (features, claims) = (worker.features(), &claims);
            Ok(move |index| {
                (index < last_case && deadline.is_none_or(|end| Instant::now() < end))
                    .then(|| self.case(&mut worker, self.cases.get(index, features), index, claims))
            })
        };
        let zeros: BTreeMap<Oracle, u64> =
            self.setup.judge.oracles.iter().map(|&oracle| (oracle, 0)).collect();
        let score = |kind| Score {
            kind,
            harmful: 0,
            caught: zeros.clone(),
            harmless: 0,
            verified: zeros.clone(),
            deep: 0,
        };
        let (mut scores, mut summary): (Vec<Score>, _) =
            (Mutation::iter().map(score).collect(), Summary::default());
        ordered::run(&self.setup, 0, 1, begin, |(report, trials): (Report, Vec<Trial>)| {
            let mut save = |finding: &mut Finding| self.output.save_case(&self.setup, finding);
            summary.record_saving(report, &mut save)?;
            for trial in trials {
                scores[trial.kind as usize].count(&trial);
                trial.finding.map(|finding| summary.note_saving(finding, &mut save)).transpose()?;
            }
            summary.seconds = start.elapsed().as_secs_f64();
            watch(&summary);
            Ok(ControlFlow::Continue(()))
        })?;
        summary.interrupted = self.setup.is_stopped();
        summary.sort();
        let (rewrites, mutants) = scores.into_iter().partition(|score| score.kind.is_rewrite());
        Ok(Mutated { summary, mutants, rewrites })
    }

    fn case(
        &self,
        worker: &mut Worker,
        case: Case,
        index: u64,
        claims: &Claims,
    ) -> (Report, Vec<Trial>) {
        let count = self.setup.allocators.len();
        let turn = (index / self.cases.targets.len() as u64) as usize % count;
        let (mut results, mut trials) = (Vec::new(), Vec::new());
        for which in 0..count {
            let (judged, judgement) = worker.attempt(which, &case);
            if let (Verdict::Verified, Some(right), true) =
                (judgement.verdict, &judgement.allocation, which == turn)
            {
                trials.extend(Mutation::iter().filter_map(|kind| {
                    let mutant = kind.apply(&case.machine, &case.function, right, index)?;
                    Some(self.trial(&case, kind, mutant, index))
                }));
            }
            let hit = worker.triage(which, &case, judgement, index, claims);
            results.push(Judged { hit, ..judged });
        }
        (Report::new(&case, results), trials)
    }

    fn trial(
        &self,
        case: &Case,
        kind: Mutation,
        Mutant { allocation, truth, .. }: Mutant,
        index: u64,
    ) -> Trial {
        let alone = |&oracle: &Oracle| {
            let judge = Judge { oracles: vec![oracle], ..self.setup.judge.clone() };
            (oracle, judge.verify(case, &allocation))
        };
        let answers: Vec<(Oracle, Judgement)> =
            self.setup.judge.oracles.iter().map(alone).collect();
        // A wrong value is only ever reported once the interpreter has seen it.
        let replayed = answers.iter().any(|(_, answer)| answer.rule() == Some(Rule::WrongValue));
        let expected = match truth {
            Truth::Harmful => Verdict::Wrong,
            Truth::NotSeenToFail if replayed => Verdict::Wrong,
            _ => Verdict::Verified,
        };
        let odd = answers.iter().find(|(oracle, answer)| {
            answer.verdict != expected && (oracle.proves() || expected == Verdict::Verified)
        });
        let finding = odd.map(|(oracle, answer)| {
            let verdict = if answer.verdict == Verdict::Unknown {
                Verdict::Unknown
            } else {
                Verdict::Disagreement
            };
            let cause = format!(
                "`{oracle}` answers {} for a `{kind}` mutant that should be {expected}",
                answer.verdict
            );
            let mut case = case.clone();
            case.allocation = Some(allocation.clone());
            case.sort_edits();
            let judgement =
                Judgement::stated(verdict, format!("{cause}\n{}", answer.message).trim_end());
            let mut finding =
                Finding::on(&case, Some(&case.to_source(UNSAVED)), &judgement, OWN, cause);
            finding.rank = (finding.text.len(), index);
            finding
        });
        let verdicts =
            answers.into_iter().map(|(oracle, answer)| (oracle, answer.verdict)).collect();
        Trial { kind, truth, verdicts, finding }
    }
}

impl Score {
    fn count(&mut self, trial: &Trial) {
        let refuted = trial.verdicts.iter().any(|&(_, verdict)| verdict == Verdict::Wrong);
        let (total, by_oracle, wanted) = match trial.truth {
            Truth::Harmful => (&mut self.harmful, &mut self.caught, Verdict::Wrong),
            Truth::NotSeenToFail if refuted => return self.deep += 1,
            _ => (&mut self.harmless, &mut self.verified, Verdict::Verified),
        };
        *total += 1;
        for &(oracle, verdict) in &trial.verdicts {
            *by_oracle.entry(oracle).or_default() += u64::from(verdict == wanted);
        }
    }
}
