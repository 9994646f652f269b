//! One worker: runs its own copies of the allocators on a case, and turns failures into findings.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use regproof_ir::{Case, Features, Verdict};
use regproof_setup::{Error, Starter};
use rustc_hash::FxHashMap;

use crate::cause::Cause;
use crate::finding::{Finding, Fingerprint, UNSAVED, exhibit};
use crate::judge::{Judge, Judgement};
use crate::record::{Hit, Judged, Report};
use crate::reduce;
use crate::runner::{Runner, execute_batches};
use crate::setup::Setup;
use crate::summary::MAX_FINDINGS;

/// The longest that a run spends on reducing one case. Only a slow or hanging allocator gets near.
const REDUCTION_TIME: Duration = Duration::from_secs(30);
/// How long a reduction may go on after the run's time is up.
const OVERTIME: Duration = Duration::from_secs(2);
/// The most causes that are reduced. It is more than are listed, as workers run ahead of the tally.
const MAX_CLAIMS: usize = 4 * MAX_FINDINGS;

/// For each cause that is known without a reduction, the first case that a worker has met it in.
/// Only that case is reduced, whichever worker comes first.
#[derive(Default)]
pub(crate) struct Claims(Mutex<FxHashMap<Fingerprint, u64>>);

impl Claims {
    /// Whether case number `index` is the earliest so far with this cause.
    pub fn claim(&self, id: &Fingerprint, index: u64) -> bool {
        let mut earliest = self.0.lock().expect("nothing here panics");
        let wins = match earliest.get(id) {
            Some(&other) => index < other,
            None => earliest.len() < MAX_CLAIMS,
        };
        if wins {
            earliest.insert(id.clone(), index);
        }
        wins
    }
}

pub(crate) struct Worker<'a> {
    setup: &'a Setup,
    allocators: Vec<Runner>,
    reference: Option<Runner>,
    /// When the run's time is up.
    pub deadline: Option<Instant>,
}

impl Setup {
    /// What all the allocators take. This starts those that are commands, to ask them.
    pub fn features(&self) -> Result<Features, Error> {
        Ok(Worker::start(self)?.features())
    }
}

impl<'a> Worker<'a> {
    pub fn start(setup: &'a Setup) -> Result<Self, Error> {
        let mut starter = Starter::new(setup.options());
        let mut start = |contender| Runner::start(&mut starter, contender);
        let allocators = setup.allocators.iter().map(&mut start).collect::<Result<_, _>>()?;
        let reference = setup.reference.as_ref().map(start).transpose()?;
        Ok(Self { setup, allocators, reference, deadline: None })
    }

    /// What all the allocators take.
    pub fn features(&self) -> Features {
        let mut common = Features::all();
        for runner in self.allocators.iter().chain(&self.reference) {
            common = common.intersection(runner.features());
        }
        common
    }

    /// The name by which `expect` lines know an allocator.
    pub fn own_name(&self, which: usize) -> String {
        self.allocators[which].name()
    }

    /// Says which cases come next, so that what works in batches can do so.
    pub fn prepare(&mut self, cases: impl Iterator<Item = Case>) {
        let setup = self.setup;
        if setup.batch() == 1 {
            return;
        }
        let cases: Vec<_> = cases.map(Arc::new).collect();
        for runner in &mut self.allocators {
            runner.prepare(&cases, &setup.judge, &|| setup.is_stopped());
        }
        if setup.judge.executes() {
            execute_batches(&mut self.allocators);
        }
    }

    /// Runs one allocator on a case.
    pub fn attempt(&mut self, which: usize, case: &Case) -> (Judged, Judgement) {
        let (judgement, time) = self.allocators[which].attempt(&self.setup.judge, case);
        (Judged::new(self.setup.allocators[which].name(), case, &judgement, time), judgement)
    }

    /// What an allocator does with a candidate of the reducer, which the `later` ones may follow.
    pub fn probe(
        &mut self,
        which: usize,
        judge: &Judge,
        case: &Case,
        later: &mut dyn Iterator<Item = Case>,
    ) -> Judgement {
        self.allocators[which].look_ahead(case, later);
        self.allocators[which].attempt(judge, case).0
    }

    /// Runs every allocator on case number `index` of a run, and reduces what fails.
    pub fn examine(&mut self, case: &Case, index: u64, claims: &Claims) -> Report {
        let mut results = Vec::new();
        for which in 0..self.allocators.len() {
            let (mut judged, judgement) = self.attempt(which, case);
            judged.hit = self.triage(which, case, judgement, index, claims);
            results.push(judged);
        }
        Report::new(case, results)
    }

    /// Whether the reference gets the case right. With none, every failure counts.
    fn reference_verifies(&mut self, case: &Case) -> bool {
        let Some(reference) = &mut self.reference else { return true };
        reference.attempt(&self.setup.judge.quick(), case).0.verdict == Verdict::Verified
    }

    /// Finds the cause of a result that is not verified.
    pub fn triage(
        &mut self,
        which: usize,
        case: &Case,
        judgement: Judgement,
        index: u64,
        claims: &Claims,
    ) -> Option<Hit> {
        let verdict = judgement.verdict;
        if verdict == Verdict::Verified {
            return None;
        }
        // No reference excuses oracles that disagree: that is our own fault.
        let is_excusable = verdict.is_finding() && verdict != Verdict::Disagreement;
        if is_excusable && !self.reference_verifies(case) {
            return Some(Hit::Shared);
        }

        let symptom = judgement.symptom.clone();
        let mut deadline = Instant::now() + REDUCTION_TIME;
        // A vague symptom gets its cause from the reduction, which must therefore be finished
        // even if the run's time is up. Any other is reduced only to be shown, and only once.
        if !symptom.is_vague() {
            let name = self.setup.allocators[which].name();
            let id = Fingerprint::of_finding(verdict, name, &symptom.to_string());
            if !claims.claim(&id, index) {
                return Some(Hit::Again(id));
            }
            if let Some(end) = self.deadline {
                deadline = deadline.min(end + OVERTIME);
            }
        }
        let (reduced, judgement) = if verdict.is_finding() {
            self.reduce(which, case, judgement, Some(deadline))
        } else {
            (case.clone(), judgement)
        };

        let cause = Cause::of(&symptom, &reduced);
        let mut finding = self.finding(which, reduced, judgement, UNSAVED, cause.to_string());
        finding.origin = case.function.name.to_string();
        let size = if symptom.is_vague() { finding.text.len() } else { 0 };
        finding.rank = (size, index);
        Some(Hit::Grouped(Box::new(finding)))
    }

    /// The smallest case found on which an allocator fails as it does on this one.
    pub fn reduce(
        &mut self,
        which: usize,
        case: &Case,
        mut judgement: Judgement,
        deadline: Option<Instant>,
    ) -> (Case, Judgement) {
        let setup = self.setup;
        let between_oracles = judgement.is_between_oracles();
        let judge = setup.judge.for_showing(&judgement);
        let out_of_time = || setup.is_stopped() || deadline.is_some_and(|end| Instant::now() > end);
        let reduced = reduce::reduce(case, &out_of_time, &mut |candidate, later| {
            let found = self.probe(which, &judge, candidate, later);
            let still_fails = found.is_like(&judgement)
                && (between_oracles || self.reference_verifies(candidate));
            if still_fails {
                judgement = found;
            }
            still_fails
        });
        (reduced, judgement)
    }

    /// A finding whose text has the allocator's answer written in.
    pub fn finding(
        &self,
        which: usize,
        case: Case,
        judgement: Judgement,
        file: &str,
        cause: String,
    ) -> Finding {
        let (case, judgement) = exhibit(case, judgement, &self.setup.judge, &self.own_name(which));
        let source = case.to_source(file);
        Finding::on(&case, Some(&source), &judgement, self.setup.allocators[which].name(), cause)
    }
}
