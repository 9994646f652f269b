//! One worker: runs its own copies of the allocators on a case, and turns failures into findings.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use regproof_ir::{Case, Features, Verdict};
use regproof_oracle::Usage;
use rustc_hash::FxHashMap;

use crate::cause::Symptom;
use crate::coverage::Ingredient;
use crate::finding::{Fingerprint, UNSAVED, exhibit};
use crate::runner::{Runner, execute_ahead};
use crate::summary::MAX_FINDINGS;
use crate::{Error, Finding, Judge, Judgement, Setup, llvm, reduce};

/// The longest that a run spends on reducing one case. Only a slow or hanging allocator gets near.
const REDUCTION_TIME: Duration = Duration::from_secs(30);

/// What became of one function.
pub(crate) struct Report {
    pub target: String,
    pub instructions: u64,
    pub ingredients: Vec<Ingredient>,
    pub results: Vec<Judged>,
}

/// What one allocator did with it.
pub(crate) struct Judged {
    pub allocator: String,
    pub verdict: Verdict,
    /// If it is verified.
    pub usage: Option<Usage>,
    pub time: Duration,
    /// If it is not.
    pub hit: Option<Hit>,
}

pub(crate) enum Hit {
    /// To be counted with others of its cause.
    Grouped(Box<Finding>),
    /// To be listed by itself.
    Single(Box<Finding>),
    /// An earlier case stands for its cause.
    Again(Fingerprint),
    /// The reference fails too.
    Shared,
}

impl Report {
    pub fn new(case: &Case, results: Vec<Judged>) -> Self {
        Self {
            target: case.machine.name().into(),
            instructions: case.function.insts.len() as u64,
            ingredients: Ingredient::of(case),
            results,
        }
    }
}

impl Judged {
    pub fn new(allocator: &str, case: &Case, judgement: &Judgement, time: Duration) -> Self {
        let usage = judgement.usage(case);
        Self { allocator: allocator.into(), verdict: judgement.verdict, usage, time, hit: None }
    }
}

/// For each cause that is known without a reduction, the first case that a worker has met it in.
/// Only that case is reduced, whichever worker comes first.
#[derive(Default)]
pub(crate) struct Claims(Mutex<FxHashMap<Fingerprint, u64>>);

impl Claims {
    pub fn claim(&self, id: &Fingerprint, index: u64) -> bool {
        let mut firsts = self.0.lock().expect("nothing here panics");
        let wins = firsts.get(id).map_or(firsts.len() < 4 * MAX_FINDINGS, |&first| index < first);
        if wins {
            firsts.insert(id.clone(), index);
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

impl<'a> Worker<'a> {
    pub fn start(setup: &'a Setup) -> Result<Self, Error> {
        let start = |contender: &crate::Contender| contender.start(setup);
        Ok(Self {
            setup,
            allocators: setup.allocators.iter().map(start).collect::<Result<_, _>>()?,
            reference: setup.reference.as_ref().map(start).transpose()?,
            deadline: None,
        })
    }

    /// What all the allocators take.
    pub fn features(&self) -> Features {
        let all = self.allocators.iter().chain(&self.reference);
        all.fold(Features::all(), |common, allocator| common.intersection(allocator.features()))
    }

    /// The name by which `expect` lines know an allocator.
    pub fn own_name(&self, which: usize) -> String {
        self.allocators[which].name()
    }

    /// Tells the allocators that work in batches which cases come next.
    pub fn prepare(&mut self, cases: impl Iterator<Item = Case>) {
        if self.setup.judge.executes() {
            let cases: Vec<_> = cases.map(Arc::new).collect();
            return execute_ahead(&mut self.allocators, &cases, || self.setup.is_stopped());
        }
        let batched = self.allocators.iter_mut().filter_map(|runner| match runner {
            Runner::Llvm(allocator) => Some(allocator),
            Runner::Plain(..) | Runner::Optimal(_) => None,
        });
        llvm::prepare(&mut batched.collect::<Vec<_>>(), cases);
    }

    /// Runs one allocator on a case.
    pub fn attempt(&mut self, which: usize, case: &Case) -> (Judged, Judgement) {
        let (judgement, time) = self.allocators[which].attempt(&self.setup.judge, case);
        (Judged::new(self.setup.allocators[which].name(), case, &judgement, time), judgement)
    }

    /// What an allocator does with a candidate of the reducer, and the `later` ones may follow.
    pub fn probe(
        &mut self,
        which: usize,
        judge: &Judge,
        case: &Case,
        later: &mut dyn Iterator<Item = Case>,
    ) -> Judgement {
        if let Runner::Llvm(allocator) = &mut self.allocators[which] {
            allocator.look_ahead(case, later);
        }
        self.allocators[which].attempt(judge, case).0
    }

    /// Runs every allocator on case number `index` of a run, and reduces what fails.
    pub fn examine(&mut self, case: &Case, index: u64, claims: &Claims) -> Report {
        let results = (0..self.allocators.len()).map(|which| {
            let (judged, judgement) = self.attempt(which, case);
            Judged { hit: self.triage(which, case, judgement, index, claims), ..judged }
        });
        Report::new(case, results.collect())
    }

    fn reference_verifies(&mut self, case: &Case) -> bool {
        let judge = self.setup.judge.quick();
        let reference = self.reference.as_mut();
        reference
            .is_none_or(|reference| reference.attempt(&judge, case).0.verdict == Verdict::Verified)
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
        let (verdict, name) = (judgement.verdict, self.setup.allocators[which].name());
        if verdict == Verdict::Verified {
            return None;
        } else if verdict.is_finding()
            && verdict != Verdict::Disagreement
            && !self.reference_verifies(case)
        {
            return Some(Hit::Shared);
        }
        let symptom = Symptom::of(&judgement);
        let mut deadline = Instant::now() + REDUCTION_TIME;
        if !symptom.vague {
            let id = Fingerprint::of_finding(verdict, name, &symptom.cause(case));
            if !claims.claim(&id, index) {
                return Some(Hit::Again(id));
            }
            deadline =
                self.deadline.map_or(deadline, |end| deadline.min(end + Duration::from_secs(2)));
        }
        let (reduced, judgement) = match verdict.is_finding() {
            true => self.reduce(which, case, judgement, Some(deadline)),
            false => (case.clone(), judgement),
        };
        let mut finding =
            self.finding(which, reduced, judgement, UNSAVED, |reduced| symptom.cause(reduced));
        finding.origin = case.function.name.to_string();
        finding.rank = (if symptom.vague { finding.text.len() } else { 0 }, index);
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
        let (setup, symptom) = (self.setup, Symptom::of(&judgement));
        let between_oracles = judgement.is_between_oracles();
        let judge = setup.judge.for_showing(&judgement);
        let out_of_time = || setup.is_stopped() || deadline.is_some_and(|end| Instant::now() > end);
        let reduced = reduce::reduce(case, &out_of_time, &mut |candidate, later| {
            let found = self.probe(which, &judge, candidate, later);
            let same = Symptom::of(&found) == symptom
                && (between_oracles || self.reference_verifies(candidate));
            if same {
                judgement = found;
            }
            same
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
        cause: impl FnOnce(&Case) -> String,
    ) -> Finding {
        let (case, judgement) = exhibit(case, judgement, &self.setup.judge, &self.own_name(which));
        let source = case.to_source(file);
        Finding::on(
            &case,
            Some(&source),
            &judgement,
            self.setup.allocators[which].name(),
            cause(&case),
        )
    }
}
