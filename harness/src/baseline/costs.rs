//! What the verified cases cost, then and now.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::memory::{Baseline, Before};
use super::stored::Seen;

/// How many of a target's cases are named when its cost rises.
const NAMED: usize = 3;

/// The cost of one target's cases, then and now.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CostChange {
    /// The target.
    pub target: String,
    /// How many cases were verified both then and now.
    pub cases: u64,
    /// Their cost in the baseline.
    pub baseline: u64,
    /// Their cost now.
    pub cost: u64,
    /// It has risen by more than the tolerance.
    pub worse: bool,
    /// The cases whose cost has risen most.
    pub most_risen: Vec<String>,
}

impl CostChange {
    /// The change as people read it, such as `+3.1%`.
    pub fn percent(&self) -> String {
        match (self.baseline, self.cost) {
            (0, 0) => "+0.0%".into(),
            (0, _) => "up from nothing".into(),
            (then, now) => format!("{:+.1}%", (now as f64 / then as f64 - 1.0) * 100.0),
        }
    }
}

/// A case that was verified both times.
struct Pair<'a> {
    name: &'a str,
    then: u64,
    now: u64,
}

/// One change for each target that has such cases. `tolerance` is a fraction.
pub(crate) fn compare_costs(baseline: &Baseline, seen: &[Seen], tolerance: f64) -> Vec<CostChange> {
    let mut by_target = BTreeMap::<&str, Vec<Pair>>::new();
    for case in seen {
        if let Some(now) = case.cost
            && let Some(Before::Verified { cost: then }) = baseline.before(&case.id)
        {
            by_target.entry(&case.target).or_default().push(Pair { name: &case.name, then, now });
        }
    }
    by_target.into_iter().map(|(target, pairs)| change(target, pairs, tolerance)).collect()
}

fn change(target: &str, mut pairs: Vec<Pair>, tolerance: f64) -> CostChange {
    let mut change = CostChange { target: target.into(), ..CostChange::default() };
    for pair in &pairs {
        change.cases += 1;
        change.baseline = change.baseline.saturating_add(pair.then);
        change.cost = change.cost.saturating_add(pair.now);
    }
    change.worse = change.cost as f64 > change.baseline as f64 * (1.0 + tolerance);

    pairs.retain(|pair| pair.now > pair.then);
    pairs.sort_by_key(|pair| Reverse(pair.now - pair.then));
    for Pair { name, then, now } in pairs.iter().take(NAMED) {
        change.most_risen.push(format!("{name} ({then} to {now})"));
    }
    change
}
