//! Keeps a rebuilt allocator's results out of an older build's tally.
//!
//! A new build shows in a file that it runs from. Not every file can be seen, so its features and
//! its verdicts on the campaign's first cases are compared too.

use regproof_ir::Verdict;

use super::state::State;
use crate::builds::{Build, Difference};
use crate::cases::Cases;
use crate::worker::Worker;

/// How many cases are tried again on resuming.
pub(super) const FIRST_CASES: usize = 16;

/// How an allocator shows that it is not the one that a campaign started with.
#[derive(Debug, thiserror::Error)]
pub(super) enum Change {
    #[error("its file `{0}` is not the same")]
    File(String),
    #[error("its stated build is not the same")]
    Stated,
    #[error("it takes other features")]
    Features,
    #[error("case {case} was {then}, and is {now}")]
    Verdict { case: u64, then: Verdict, now: Verdict },
}

pub(super) fn find_change(
    state: &State,
    build: &Build,
    worker: &mut Worker,
    cases: &Cases,
) -> Option<Change> {
    match state.build.as_ref().and_then(|then| build.difference(then)) {
        Some(Difference::File(file)) => return Some(Change::File(file.into())),
        Some(Difference::Stated) => return Some(Change::Stated),
        None => {}
    }
    let features = worker.features();
    if state.features.as_ref().is_some_and(|then| !features.iter().eq(then.iter().copied())) {
        return Some(Change::Features);
    }
    let numbers = (0..).map(|own| state.plan.shard.case(own));
    let tried: Vec<_> = numbers.zip(state.first_verdicts.iter().take(FIRST_CASES)).collect();
    worker.prepare(tried.iter().map(|&(number, _)| cases.get(number, features)));
    for (number, verdicts) in tried {
        let case = cases.get(number, features);
        for (which, &then) in verdicts.iter().enumerate().take(state.plan.allocators.len()) {
            // These two depend on limits, which a resumed run may change, and on the computer.
            let is_stable = |verdict| !matches!(verdict, Verdict::Timeout | Verdict::Unknown);
            if !is_stable(then) {
                continue;
            }
            let now = worker.attempt(which, &case).0.verdict;
            if now != then && is_stable(now) {
                return Some(Change::Verdict { case: number, then, now });
            }
        }
    }
    None
}
