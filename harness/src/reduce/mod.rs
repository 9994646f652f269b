//! The reducer: makes a case smaller for as long as it stays interesting.
//!
//! Each pass proposes steps on a [`Draft`]. A step's result is offered to the test only if it is
//! valid, reads no value that might be undefined, has no feature that the original lacks, and
//! has a witness. Passes repeat until none changes anything, and no step undoes another, so the
//! result depends only on the case and the test.

mod control;
mod draft;
mod insts;
mod machine;
mod operands;
mod plainer;

use regproof_ir::{Case, Features};
use rustc_hash::FxHashSet;

use crate::{Judge, Oracle};
use draft::Draft;

/// A change to a draft, which gives `None` if it does not apply.
type Step = Box<dyn Fn(&mut Draft) -> Option<()>>;

/// Whether a candidate is interesting. It also gets those that will follow if it is not, which are
/// made only if it looks at them.
pub(crate) type Predicate<'a> = dyn FnMut(&Case, &mut dyn Iterator<Item = Case>) -> bool + 'a;

/// Proposes steps.
type Pass = fn(&Draft) -> Vec<Step>;

fn step(change: impl Fn(&mut Draft) -> Option<()> + 'static) -> Step {
    Box::new(change)
}

/// In stages, coarsest first. A stage runs only once those before it can do no more.
const STAGES: [&[Pass]; 4] = [
    &[control::cut_edges, insts::remove_runs, control::merge_blocks, control::remove_params],
    &[operands::remove, insts::simplify, operands::simplify, machine::shrink],
    &[operands::share_values, control::straighten, insts::join, operands::first_choices],
    &[plainer::unshare, plainer::press],
];

struct Reducer<'a> {
    best: Draft,
    best_case: Option<Case>,
    features: Features,
    needs_witness: bool,
    judge: Judge,
    /// The hashes of the candidates that have been tried.
    tried: FxHashSet<u64>,
    out_of_time: &'a dyn Fn() -> bool,
    test: &'a mut Predicate<'a>,
}

/// The last case that `test` accepted, or the one given if it accepted none.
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
    reducer.attempt(&step(|_| Some(())), &[]);
    let mut stage = 0;
    while stage < STAGES.len() && !out_of_time() {
        let changed =
            STAGES[stage].iter().fold(false, |changed, &pass| reducer.run(pass) | changed);
        stage = if changed { 0 } else { stage + 1 };
    }
    reducer.best_case.unwrap_or_else(|| case.clone())
}

impl Reducer<'_> {
    fn run(&mut self, pass: Pass) -> bool {
        let (mut steps, mut next, mut changed) = (pass(&self.best), 0, false);
        while next < steps.len() && !(self.out_of_time)() {
            if self.attempt(&steps[next], &steps[next + 1..]) {
                (steps, changed) = (pass(&self.best), true);
            } else {
                next += 1;
            }
        }
        changed
    }

    fn attempt(&mut self, step: &Step, later: &[Step]) -> bool {
        let apply = |step: &Step| {
            let mut draft = self.best.clone();
            let case = step(&mut draft).and_then(|()| draft.settle())?;
            Some((draft, case))
        };
        let Some((draft, case)) = apply(step) else { return false };
        let accepted = self.tried.insert(draft.identity())
            && Features::of(&case.machine, &case.function).beyond(self.features) == Features::NONE
            && (!self.needs_witness || self.judge.witness(&case).is_ok())
            && (self.test)(&case, &mut later.iter().filter_map(apply).map(|(_, case)| case));
        if accepted {
            (self.best, self.best_case) = (draft, Some(case));
        }
        accepted
    }
}
