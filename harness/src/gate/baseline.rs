//! What a gate holds an allocator to: the findings that are known, and what each case cost.

use std::collections::BTreeMap;
use std::path::Path;

use regproof_ir::Verdict;
use serde::{Deserialize, Serialize};

use crate::files::Holds;
use crate::{Error, Finding, Fingerprint};

/// How many of a target's cases are named when its cost rises.
const NAMED: usize = 3;

/// A case is known by the hash of its text, so a change to the corpus or to the generator never
/// makes the costs of two different cases meet.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Baseline {
    /// For the reader only: a baseline may be held against any allocator.
    pub allocator: String,
    pub known: Vec<Known>,
    /// By target, then by case.
    pub costs: BTreeMap<String, BTreeMap<Fingerprint, u64>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Known {
    pub kind: Verdict,
    pub cause: String,
}

/// A verified result.
pub(super) struct Priced {
    pub target: String,
    pub id: Fingerprint,
    pub name: String,
    pub cost: u64,
}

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

impl Baseline {
    pub fn new(allocator: &str, findings: &[Finding], priced: &[Priced]) -> Self {
        let known = |found: &Finding| Known { kind: found.kind, cause: found.cause.clone() };
        let mut baseline = Self { allocator: allocator.into(), ..Self::default() };
        baseline.known = findings.iter().map(known).filter(Known::is_allowed).collect();
        baseline.known.sort_unstable();
        for Priced { target, id, cost, .. } in priced {
            baseline.costs.entry(target.clone()).or_default().insert(id.clone(), *cost);
        }
        baseline
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        match path.exists() {
            true => Holds::Baseline.read(path),
            false => Err(crate::files::bad(path, "no such baseline; --update-baseline makes one")),
        }
    }

    pub fn knows(&self, finding: &Finding) -> bool {
        let same = |known: &Known| known.kind == finding.kind && known.cause == finding.cause;
        self.known.iter().any(|known| same(known) && known.is_allowed())
    }

    pub fn cost(&self, target: &str, id: &Fingerprint) -> Option<u64> {
        self.costs.get(target)?.get(id).copied()
    }

    /// `tolerance` is a fraction.
    pub fn compare(&self, priced: &[Priced], tolerance: f64) -> Vec<CostChange> {
        let mut by_target = BTreeMap::<&str, Vec<(u64, &Priced)>>::new();
        for now in priced {
            if let Some(then) = self.cost(&now.target, &now.id) {
                by_target.entry(&now.target).or_default().push((then, now));
            }
        }
        let change = |(target, mut pairs): (&str, Vec<(u64, &Priced)>)| {
            let baseline = pairs.iter().fold(0, |sum: u64, &(then, _)| sum.saturating_add(then));
            let cost = pairs.iter().map(|(_, now)| now.cost).sum();
            pairs.sort_by_key(|&(then, now)| std::cmp::Reverse(now.cost.saturating_sub(then)));
            let risen = pairs.iter().take(NAMED).filter(|&&(then, now)| now.cost > then);
            CostChange {
                target: target.into(),
                cases: pairs.len() as u64,
                baseline,
                cost,
                worse: cost as f64 > baseline as f64 * (1.0 + tolerance),
                most_risen: risen
                    .map(|(then, now)| format!("{} ({then} to {})", now.name, now.cost))
                    .collect(),
            }
        };
        by_target.into_iter().map(change).collect()
    }
}

impl Known {
    /// Oracles that disagree, or don't know, are never something to get used to.
    fn is_allowed(&self) -> bool {
        self.kind.is_finding() && self.kind != Verdict::Disagreement
    }
}
