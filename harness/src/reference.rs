//! The allocator that a run is held against, and what its answers excuse.

use regproof_ir::{Case, Verdict};

use crate::judge::Judge;
use crate::runner::Runner;

/// The reference is tried on this many first cases, and then on one in [`SAMPLE_ONE_IN`].
const ALWAYS_SAMPLED: u64 = 32;
const SAMPLE_ONE_IN: u64 = 8;

pub(crate) struct Reference {
    pub runner: Runner,
    judge: Judge,
}

impl Reference {
    pub fn new(runner: Runner, judge: &Judge) -> Self {
        Self { runner, judge: judge.quick() }
    }

    pub fn verdict(&mut self, case: &Case) -> Verdict {
        self.runner.attempt(&self.judge, case).0.verdict
    }

    /// Its verdict on case number `index` of a run, if that is in the sample. Otherwise it is asked
    /// only about failures, which would not show that it fails on everything.
    pub fn sample(&mut self, case: &Case, index: u64) -> Option<Verdict> {
        if is_sampled(index) { Some(self.verdict(case)) } else { None }
    }
}

/// Targets take turns, so a plain stride would meet only some of them.
fn is_sampled(index: u64) -> bool {
    index < ALWAYS_SAMPLED || index.wrapping_mul(0x9e37_79b9_7f4a_7c15) < u64::MAX / SAMPLE_ONE_IN
}

/// Whether the reference's verdict on a case excuses a failure of the allocator on it. One that
/// was not judged excuses nothing, and wrong code is worse than any other failure.
pub(crate) fn excuses(theirs: Verdict, ours: Verdict) -> bool {
    match ours {
        Verdict::Wrong => theirs == Verdict::Wrong,
        Verdict::Disagreement => false,
        _ => ours.is_finding() && theirs.is_finding(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_meets_every_target_about_as_often() {
        for targets in 1..=12 {
            for target in 0..targets {
                let own = (0..4000).map(|round| round * targets + target);
                let sampled = own.filter(|&index| is_sampled(index)).count();
                assert!((450..580).contains(&sampled), "{target} of {targets}: {sampled}");
            }
        }
    }
}
