//! A comparison from start to end: where its cases come from, and how each is counted.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use regproof_ir::{Case, Features};
use regproof_setup::{Contender, Error, Nature};
use serde::Serialize;

use super::missed::Missed;
use super::shortlist::Shortlist;
use super::standing::Standing;
use crate::budget::Budget;
use crate::cases::Cases;
use crate::claims::Claims;
use crate::input::{self, Input};
use crate::output::Output;
use crate::record::Report;
use crate::setup::Setup;
use crate::summary::Summary;
use crate::sweep::{Job, Sweep};
use crate::worker::Worker;

/// A comparison, ready to run.
///
/// ```
/// use regproof_harness::{Budget, Compare, Contender};
///
/// let mut compare = Compare::new(Contender::defaults());
/// compare.budget = Budget::Cases(3);
/// compare.optimum = false;
/// compare.keep = 0;
/// let compared = compare.run(&mut |_| {})?;
/// assert_eq!(compared.standings.len(), 9);
/// # Ok::<(), regproof_harness::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compare {
    /// The allocators, and the oracles that must verify an allocation before it counts.
    pub setup: Setup,
    /// Files and folders of cases. With none, cases are generated.
    pub paths: Vec<PathBuf>,
    /// The generated cases.
    pub cases: Cases,
    /// How many of those to run.
    pub budget: Budget,
    /// Whether to search for each case's optimum, though `optimal` is not among the allocators.
    pub optimum: bool,
    /// A cost is far worse than another if it is this many times as high, and 4 or more above it.
    pub factor: f64,
    /// For each allocator, how many of the cases where it is far worse to reduce.
    pub keep: usize,
    /// Where to save those, and any findings.
    pub output: Output,
}

/// The outcome of [`Compare`].
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Compared {
    /// The verdicts, and the findings.
    #[serde(flatten)]
    pub summary: Summary,
    /// The measurements.
    pub standings: Vec<Standing>,
    /// The missed optimizations, reduced.
    pub missed: Vec<Missed>,
    /// The errors of the files that could not be read.
    pub errors: Vec<String>,
}

impl Compare {
    /// A comparison on a hundred cases for the three built-in machines, kept in memory.
    pub fn new(allocators: impl IntoIterator<Item = Contender>) -> Self {
        Self {
            setup: Setup::new(allocators),
            paths: Vec::new(),
            cases: Cases::default(),
            budget: Budget::Cases(100),
            optimum: true,
            factor: 2.0,
            keep: 2,
            output: Output::Memory,
        }
    }

    /// Runs it, and shows `watch` the tally after each case.
    pub fn run(&self, watch: &mut (dyn FnMut(&Summary) + Send)) -> Result<Compared, Error> {
        self.setup.require(&self.cases)?;
        let setup = self.setup_with_optimum();
        let files = input::find(&self.paths)?;
        let start = Instant::now();
        let (end, deadline) = if files.is_empty() {
            self.budget.ends(start, 0.0)
        } else {
            (files.len() as u64, None)
        };
        let sweep = Sweep { setup: &setup, jobs: 0..end, deadline, untimed: 0 };
        let supply = Supply { compare: self, files, claims: Claims::default() };

        let mut compared = Compared::default();
        let mut shortlist = Shortlist::new(&setup, self.factor, self.keep);
        sweep.run_past_errors(&supply, |result| {
            match result {
                Ok(examined) => {
                    self.measure(&setup, &examined, &mut compared.standings, &mut shortlist);
                    self.tally(&setup, examined.report, &mut compared.summary)?;
                }
                Err(error) => compared.errors.push(error.to_string()),
            }
            compared.summary.seconds = start.elapsed().as_secs_f64();
            watch(&compared.summary);
            Ok(ControlFlow::Continue(()))
        })?;

        compared.missed = shortlist.reduce(&self.output)?;
        compared.summary.seconds = start.elapsed().as_secs_f64();
        compared.summary.interrupted = setup.is_stopped();
        self.output.conclude(&mut compared.summary)?;
        Ok(compared)
    }

    /// The allocators that were asked for, and after them the optimum if it is needed as a yardstick.
    fn setup_with_optimum(&self) -> Setup {
        let mut setup = self.setup.clone();
        let can_be_measured = !setup.allocators.iter().all(is_compiler);
        if self.optimum && can_be_measured && !setup.allocators.iter().any(is_optimum) {
            setup.allocators.push(Contender::optimal());
        }
        setup
    }

    /// Adds a case to the standings, if all the allocators that were asked for got it right.
    fn measure(
        &self,
        setup: &Setup,
        Examined { case, report }: &Examined,
        standings: &mut Vec<Standing>,
        shortlist: &mut Shortlist,
    ) {
        debug_assert_eq!(report.results.len(), setup.allocators.len());
        let asked = &report.results[..self.setup.allocators.len()];
        let usages: Option<Vec<_>> = asked.iter().map(|result| result.usage).collect();
        let Some(usages) = usages else { return };
        let costs: Vec<Option<u64>> =
            report.results.iter().map(|result| Some(result.usage?.cost)).collect();
        let optimum = setup.allocators.iter().position(is_optimum).and_then(|which| costs[which]);
        for (which, (result, usage)) in asked.iter().zip(usages).enumerate() {
            let optimum = if is_compiler(&setup.allocators[which]) { None } else { optimum };
            let standing = Standing::find_or_add(standings, &report.target, &result.allocator);
            standing.add(usage, result.time, optimum);
            if shortlist.consider(case, which, &costs) {
                standing.far_worse += 1;
            }
        }
    }

    /// Counts a case's verdicts, and saves its findings.
    fn tally(&self, setup: &Setup, mut report: Report, summary: &mut Summary) -> Result<(), Error> {
        // An optimum that was not asked for is only a yardstick, unless it is at fault.
        let yardstick = report.results.split_off(self.setup.allocators.len());
        report.results.extend(yardstick.into_iter().filter(|result| result.verdict.is_finding()));
        summary.record_saving(report, &mut |finding| self.output.save_case(setup, finding))
    }
}

/// Where the cases come from, and when they end.
struct Supply<'a> {
    compare: &'a Compare,
    files: Vec<PathBuf>,
    claims: Claims,
}

impl Job for Supply<'_> {
    type Outcome = Examined;

    fn case(&self, job: u64, features: Features) -> Result<Option<Case>, Error> {
        let case = match self.files.get(job as usize) {
            Some(file) => Input::read(file)?.case,
            None => self.compare.cases.get(job, features),
        };
        self.compare.setup.judge.require(&case.machine)?;
        Ok(Some(case))
    }

    fn examine(&self, worker: &mut Worker, job: u64, case: &Case) -> Examined {
        Examined { case: case.clone(), report: worker.examine(case, job, &self.claims) }
    }
}

/// A case, and what each allocator did with it.
struct Examined {
    case: Case,
    report: Report,
}

fn is_compiler(contender: &Contender) -> bool {
    contender.nature() == Nature::Compiler
}

fn is_optimum(contender: &Contender) -> bool {
    contender.nature() == Nature::Optimum
}
