//! Verdicts: how a result was judged, and how a case expects to be.

use serde::{Deserialize, Serialize};

/// How one result, of one allocator on one function, was judged.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Every oracle asked found it right.
    Verified,
    /// The allocation breaks the contract.
    Wrong,
    /// The allocator panicked, died or broke its protocol.
    Crash,
    /// The allocator did not answer in time.
    Timeout,
    /// The allocator refused a function that has an allocation.
    GaveUp,
    /// The allocator does not take such a function.
    Unsupported,
    /// An oracle could not decide.
    Unknown,
    /// The oracles contradict each other, which is a bug of regproof.
    Disagreement,
}

impl Verdict {
    /// Whether it shows a bug.
    pub fn is_finding(self) -> bool {
        !matches!(self, Verdict::Verified | Verdict::Unsupported | Verdict::Unknown)
    }
}

/// A verdict that a case is known to get.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    /// The verdict.
    pub verdict: Verdict,
    /// The allocator that gets it. With none, it is the verdict on the case's own allocation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// For `wrong`, the name of the rule that is broken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub because: Option<String>,
}
