//! The greedy search: tries each step on the best draft so far, and keeps it if the test accepts it.

use regproof_ir::{Case, Features};
use rustc_hash::FxHashSet;

use super::draft::Draft;
use super::step::{Pass, Step, step};
use super::{control, insts, machine, operands, plainer, registers};
use crate::judge::Judge;
use crate::oracle::Oracle;

/// Whether a candidate is interesting. It also gets the candidates that will follow if this one is
/// not, so that a compiler can be run once for many. They are made only if it looks at them.
pub(crate) type Predicate<'a> = dyn FnMut(&Case, &mut dyn Iterator<Item = Case>) -> bool + 'a;

/// The passes in stages, coarsest first. A stage runs only once those before it can do no more.
pub const STAGES: [&[Pass]; 4] = [
    &[control::cut_edges, insts::remove_runs, control::merge_blocks, control::remove_params],
    &[operands::remove, insts::simplify, operands::simplify, machine::shrink],
    &[operands::share_values, control::straighten, insts::join, registers::first_choices],
    &[plainer::unshare, plainer::press],
];

/// Reduces a valid case. Gives the last candidate that `test` accepted, or the case itself if it
/// accepted none.
pub(crate) fn reduce<'a>(
    case: &Case,
    out_of_time: &'a dyn Fn() -> bool,
    test: &'a mut Predicate<'a>,
) -> Case {
    let judge = Judge::new([Oracle::Checker]);
    let mut reducer = Reducer {
        best: Draft::of(case),
        best_case: None,
        features: Features::of(&case.machine, &case.function),
        needs_witness: judge.witness(case).is_ok(),
        judge,
        tried: FxHashSet::default(),
        out_of_time,
        test,
    };
    // A step that does nothing still puts the case in canonical form.
    reducer.attempt(&step(|_| {}), &[]);

    let mut stage = 0;
    while stage < STAGES.len() && !out_of_time() {
        let mut changed = false;
        for &pass in STAGES[stage] {
            changed |= reducer.run(pass);
        }
        // A fine change can free a coarse one, which is worth more.
        stage = if changed { 0 } else { stage + 1 };
    }
    reducer.best_case.unwrap_or_else(|| case.clone())
}

struct Reducer<'a> {
    /// What the next step starts from.
    best: Draft,
    /// The same as a case, once the test has accepted a candidate.
    best_case: Option<Case>,
    /// What the original has. An allocator that takes it need not take more.
    features: Features,
    /// The original has a witness. A candidate without one might fail only as it has no allocation.
    needs_witness: bool,
    /// The judge of witnesses.
    judge: Judge,
    /// The identities of the candidates so far.
    tried: FxHashSet<u64>,
    out_of_time: &'a dyn Fn() -> bool,
    test: &'a mut Predicate<'a>,
}

/// What a step makes of a draft, once that is mended and found valid.
pub struct Candidate {
    pub draft: Draft,
    pub case: Case,
}

impl Candidate {
    pub fn after(step: &Step, start: &Draft) -> Option<Self> {
        let mut draft = start.clone();
        step(&mut draft)?;
        let case = draft.settle()?;
        Some(Self { draft, case })
    }
}

impl Reducer<'_> {
    /// Goes once through the steps of a pass, and says whether any was kept.
    fn run(&mut self, pass: Pass) -> bool {
        let mut steps = pass(&self.best);
        let mut next = 0;
        let mut changed = false;
        while next < steps.len() && !(self.out_of_time)() {
            if self.attempt(&steps[next], &steps[next + 1..]) {
                // The old steps are stale. The new list begins with much the same steps as have
                // just failed, so the search goes on from the same place in it.
                steps = pass(&self.best);
                changed = true;
            } else {
                next += 1;
            }
        }
        changed
    }

    /// Tries one step, and says whether it was kept. The `later` ones follow if it is not.
    fn attempt(&mut self, step: &Step, later: &[Step]) -> bool {
        let Some(Candidate { draft, case }) = Candidate::after(step, &self.best) else {
            return false;
        };
        let is_new = self.tried.insert(draft.identity());
        if !is_new || !self.is_fair(&case) {
            return false;
        }
        let mut later_cases =
            later.iter().filter_map(|step| Some(Candidate::after(step, &self.best)?.case));
        if !(self.test)(&case, &mut later_cases) {
            return false;
        }
        self.best = draft;
        self.best_case = Some(case);
        true
    }

    /// Whether an allocator that ought to handle the original ought to handle this too.
    fn is_fair(&self, candidate: &Case) -> bool {
        let features = Features::of(&candidate.machine, &candidate.function);
        if features.beyond(self.features) != Features::NONE {
            return false;
        }
        !self.needs_witness || self.judge.witness(candidate).is_ok()
    }
}
