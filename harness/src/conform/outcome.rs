//! What trying an allocator feature by feature came to.

use regproof_ir::{Feature, Features};
use serde::Serialize;

use super::needs::{in_order, needed_by};
use crate::finding::Finding;
use crate::status::Status;

/// Whether an allocator takes a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Support {
    /// Cases had it, and all were verified.
    Ok,
    /// On a case with it, the allocator was wrong, crashed, hung or gave up.
    Fails,
    /// The allocator answered that such a case is unsupported.
    Refused,
    /// Such a case could not be judged.
    Unknown,
    /// It can't be tried, as plain code or a feature that it needs is not `ok`.
    Blocked,
    /// No generated case had it, or the run was stopped first.
    Untested,
}

/// The result for one feature, or for plain code.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tried {
    /// The feature. There is none for plain code.
    pub feature: Option<Feature>,
    /// Whether the allocator declares it. Every allocator takes plain code.
    pub declared: bool,
    /// The result.
    pub support: Support,
    /// How many verified cases had it.
    pub cases: u64,
    /// The other features of the failing case, or the features that block this one.
    pub with: Vec<Feature>,
    /// The failing case, reduced.
    pub finding: Option<Finding>,
}

/// The outcome of [`Conform`](crate::Conform).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Conformance {
    /// The allocator.
    pub allocator: String,
    /// The result for code with no feature.
    pub plain: Tried,
    /// The result for each feature.
    pub features: Vec<Tried>,
    /// The features that passed, alone and all together. Empty if the run was stopped.
    pub declarable: Vec<Feature>,
    /// The run was stopped before its end.
    pub interrupted: bool,
}

impl Tried {
    fn untested(feature: Option<Feature>, declared: bool) -> Self {
        let support = Support::Untested;
        Self { feature, declared, support, cases: 0, with: Vec::new(), finding: None }
    }
}

impl Conformance {
    pub(super) fn untested(allocator: &str, declared: Features) -> Self {
        let untested = |feature| Tried::untested(Some(feature), declared.has(feature));
        Self {
            allocator: allocator.into(),
            plain: Tried::untested(None, true),
            features: in_order().map(untested).collect(),
            declarable: Vec::new(),
            interrupted: false,
        }
    }

    /// What the run came to. It is clean if all that the allocator declares is `ok`.
    pub fn status(&self) -> Status {
        let mut status = if self.interrupted { Status::Undecided } else { Status::Clean };
        for tried in self.all() {
            match tried.support {
                Support::Fails | Support::Refused if tried.declared => return Status::Findings,
                Support::Blocked | Support::Untested if tried.declared => {
                    status = Status::Undecided;
                }
                Support::Unknown => status = Status::Undecided,
                _ => {}
            }
        }
        status
    }

    /// The results for plain code and for each feature.
    pub fn all(&self) -> impl Iterator<Item = &Tried> {
        std::iter::once(&self.plain).chain(&self.features)
    }

    /// The features that are `ok` so far.
    pub(super) fn passing(&self) -> Features {
        let passing = self.features.iter().filter(|tried| tried.support == Support::Ok);
        passing.filter_map(|tried| tried.feature).collect()
    }

    pub(super) fn of(&mut self, feature: Option<Feature>) -> &mut Tried {
        let entry = self.features.iter_mut().find(|tried| tried.feature == feature);
        entry.unwrap_or(&mut self.plain)
    }

    /// Counts a verified case with these features.
    pub(super) fn count(&mut self, features: Features) {
        if features == Features::NONE {
            self.plain.cases += 1;
        }
        for feature in in_order().filter(|&feature| features.has(feature)) {
            self.of(Some(feature)).cases += 1;
        }
    }

    /// Holds a failure against a feature or against plain code, and blocks all that needs it.
    pub(super) fn fail(
        &mut self,
        culprit: Option<Feature>,
        support: Support,
        with: Features,
        finding: Finding,
    ) {
        debug_assert_ne!(support, Support::Ok);
        let tried = self.of(culprit);
        tried.support = support;
        tried.with = with.iter().collect();
        tried.finding = Some(finding);
        for feature in in_order() {
            if self.of(Some(feature)).support == Support::Ok {
                self.block_if_in_need(feature);
            }
        }
    }

    /// Blocks a feature if plain code, or one that it needs, is not `ok`. Says whether it did.
    pub(super) fn block_if_in_need(&mut self, feature: Feature) -> bool {
        let lacking = needed_by(feature).beyond(self.passing());
        if lacking == Features::NONE && self.plain.support == Support::Ok {
            return false;
        }
        let tried = self.of(Some(feature));
        tried.support = Support::Blocked;
        tried.with = lacking.iter().collect();
        true
    }
}
