//! Runs allocators on the same cases, and measures each against the others and the optimum.

mod missed;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use regproof_ir::Case;
use regproof_oracle::Usage;
use regproof_setup::Nature;
use serde::Serialize;

use crate::record::Report;
use crate::worker::{Claims, Worker};
use crate::{Budget, Cases, Contender, Error, Input, Output, Setup, Summary, input, ordered};
pub use missed::Missed;
use missed::Shortlist;

/// A comparison, ready to run.
///
/// ```
/// use regproof_harness::{Budget, Compare, Contender};
///
/// let mut compare = Compare::new(Contender::defaults());
/// (compare.budget, compare.optimum, compare.keep) = (Budget::Cases(3), false, 0);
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

/// How one allocator did on one target.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// The target.
    pub target: String,
    /// The allocator.
    pub allocator: String,
    /// The cases that every allocator got right. Nothing here counts any other.
    pub cases: u64,
    /// What its allocations cost, and what they do.
    pub usage: Usage,
    /// The time that it took, with the trip to its process.
    pub seconds: f64,
    /// The cases where it was far worse than another allocator, or than the optimum.
    pub far_worse: u64,
    /// The cases whose optimum was proved. A compiler has other registers, so it has none.
    pub proved: u64,
    /// Its cost on those.
    pub proved_cost: u64,
    /// The optimum's cost on those.
    pub optimum: u64,
    /// Those where it met the optimum.
    pub at_optimum: u64,
    /// Those where it was cheaper still, by doing something outside the optimum's model.
    pub below_optimum: u64,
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
        let (files, mut setup) = (input::find(&self.paths)?, self.setup.clone());
        let is_measurable = !setup.allocators.iter().all(is_compiler);
        if self.optimum && is_measurable && !setup.allocators.iter().any(is_optimum) {
            setup.allocators.push(Contender::optimal());
        }
        let (start, claims) = (Instant::now(), Claims::default());
        let (last, deadline) = match files.len() {
            0 => self.budget.ends(start, 0.0),
            count => (count as u64, None),
        };
        let batch = if files.is_empty() { setup.batch() } else { 1 };
        let begin = || {
            let mut worker = Worker::start(&setup)?;
            let (features, claims, files) = (worker.features(), &claims, &files);
            Ok(move |index: u64| {
                (index < last && deadline.is_none_or(|end| Instant::now() < end)).then(|| {
                    let case = match files.get(index as usize) {
                        Some(file) => Input::read(file)?.case,
                        None => self.cases.get(index, features),
                    };
                    self.setup.judge.require(&case.machine)?;
                    if batch > 1 && index.is_multiple_of(batch) {
                        worker.prepare(
                            (index..last.min(index + batch)).map(|i| self.cases.get(i, features)),
                        );
                    }
                    Ok((worker.examine(&case, index, claims), case))
                })
            })
        };
        let (mut compared, mut shortlist) = (Compared::default(), Shortlist::new(self, &setup));
        ordered::run(&setup, 0, batch, begin, |result: Result<(Report, Case), Error>| {
            match result {
                Ok((report, case)) => {
                    self.record(&setup, report, &case, &mut compared, &mut shortlist)?
                }
                Err(error) => compared.errors.push(error.to_string()),
            }
            compared.summary.seconds = start.elapsed().as_secs_f64();
            watch(&compared.summary);
            Ok(ControlFlow::Continue(()))
        })?;
        compared.missed = shortlist.reduce()?;
        compared.summary.seconds = start.elapsed().as_secs_f64();
        compared.summary.interrupted = setup.is_stopped();
        compared.summary.sort();
        Ok(compared)
    }

    /// `setup` has the allocators that were asked for, and then perhaps the optimum.
    fn record(
        &self,
        setup: &Setup,
        mut report: Report,
        case: &Case,
        compared: &mut Compared,
        shortlist: &mut Shortlist,
    ) -> Result<(), Error> {
        let asked = self.setup.allocators.len();
        let costs: Vec<Option<u64>> =
            report.results.iter().map(|result| Some(result.usage?.cost)).collect();
        let optimum = setup.allocators.iter().position(is_optimum).and_then(|at| costs[at]);
        if costs[..asked].iter().all(Option::is_some) {
            for (which, result) in report.results[..asked].iter().enumerate() {
                let standing = compared.standing(&report.target, &result.allocator);
                let optimum = optimum.filter(|_| !is_compiler(&setup.allocators[which]));
                standing.add(result.usage.unwrap_or_default(), result.time, optimum);
                standing.far_worse += u64::from(shortlist.consider(case, which, &costs));
            }
        }
        // An optimum that was not asked for is only a yardstick, unless it is at fault.
        let yardstick = report.results.split_off(asked);
        report.results.extend(yardstick.into_iter().filter(|result| result.verdict.is_finding()));
        compared.summary.record_saving(report, &mut |finding| self.output.save_case(setup, finding))
    }
}

fn is_compiler(contender: &Contender) -> bool {
    contender.nature() == Nature::Compiler
}

fn is_optimum(contender: &Contender) -> bool {
    contender.nature() == Nature::Optimum
}

impl Compared {
    fn standing(&mut self, target: &str, allocator: &str) -> &mut Standing {
        let is_it =
            |standing: &Standing| standing.target == target && standing.allocator == allocator;
        let index = self.standings.iter().position(is_it).unwrap_or_else(|| {
            let (target, allocator) = (target.into(), allocator.into());
            self.standings.push(Standing { target, allocator, ..Standing::default() });
            self.standings.len() - 1
        });
        &mut self.standings[index]
    }
}

impl Standing {
    fn add(&mut self, usage: Usage, time: Duration, optimum: Option<u64>) {
        self.cases += 1;
        self.usage += usage;
        self.seconds += time.as_secs_f64();
        if let Some(optimum) = optimum {
            self.proved += 1;
            self.proved_cost += usage.cost;
            self.optimum += optimum;
            self.at_optimum += u64::from(usage.cost == optimum);
            self.below_optimum += u64::from(usage.cost < optimum);
        }
    }
}
