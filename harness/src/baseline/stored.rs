//! A baseline's file. The fields that have a default are those that version 1 lacks.

use std::collections::BTreeMap;

use regproof_ir::{Feature, Verdict};
use serde::{Deserialize, Serialize};

use super::stream::Stream;
use crate::builds::Build;
use crate::finding::Finding;
use crate::fingerprint::Fingerprint;

/// Each case is in just one of `known`, `costs` and `others`, so that a diff shows what moved.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Stored {
    /// A gate may hold any allocator to it. A campaign of several holds this one.
    pub allocator: String,
    /// What the allocator took.
    #[serde(default)]
    pub features: Vec<Feature>,
    #[serde(default)]
    pub build: Build,
    #[serde(default)]
    pub generated: Option<Stream>,
    /// The case that each file of the corpus held.
    #[serde(default)]
    pub files: BTreeMap<String, Fingerprint>,
    pub known: Vec<Known>,
    /// The verified cases: by target, then by case.
    pub costs: BTreeMap<String, BTreeMap<Fingerprint, u64>>,
    /// The cases whose verdict excuses nothing: the undecided, and those that something else
    /// excused.
    #[serde(default)]
    pub others: BTreeMap<Verdict, Vec<Fingerprint>>,
}

/// A finding that the allocator is known to have.
#[derive(Serialize, Deserialize)]
pub(crate) struct Known {
    pub kind: Verdict,
    pub cause: String,
    /// What stays of the cause when the allocator's source is edited elsewhere.
    #[serde(default)]
    pub signature: String,
    #[serde(default)]
    pub cases: Vec<Fingerprint>,
}

/// What became of one case in this run.
pub(crate) struct Seen {
    pub target: String,
    pub id: Fingerprint,
    /// The file, or the name of the generated function.
    pub name: String,
    pub is_file: bool,
    pub verdict: Verdict,
    /// If it is verified.
    pub cost: Option<u64>,
    /// The finding that it counts towards.
    pub finding: Option<Fingerprint>,
}

impl Known {
    /// Oracles that disagree, or don't know, are never something to get used to.
    pub fn may_have(kind: Verdict) -> bool {
        kind.is_finding() && kind != Verdict::Disagreement
    }
}

impl Stored {
    /// Fills in the results of a run.
    pub fn record(&mut self, findings: &[Finding], seen: &[Seen]) {
        let mut known = BTreeMap::new();
        for finding in findings.iter().filter(|finding| Known::may_have(finding.kind)) {
            let Finding { kind, cause, signature, .. } = finding.clone();
            known.insert(&finding.id, Known { kind, cause, signature, cases: Vec::new() });
        }
        for case in seen {
            let id = case.id.clone();
            if case.is_file {
                self.files.insert(case.name.clone(), id.clone());
            }
            if let Some(cost) = case.cost {
                self.costs.entry(case.target.clone()).or_default().insert(id, cost);
            } else if let Some(known) = case.finding.as_ref().and_then(|its| known.get_mut(its)) {
                known.cases.push(id);
            } else {
                self.others.entry(case.verdict).or_default().push(id);
            }
        }
        self.known = known.into_values().collect();
        self.known.sort_unstable_by(|a, b| (a.kind, &a.cause).cmp(&(b.kind, &b.cause)));
    }
}
