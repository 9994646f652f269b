//! What shows of a failure before it is reduced.

use regproof_ir::{Features, Rule, Verdict};
use regproof_oracle::mutate::Mutation;

use super::crash::CrashSite;
use super::gist::Gist;
use crate::oracle::Oracle;

/// How a result failed. A reduction must keep it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Symptom {
    /// The result is verified.
    #[error("")]
    Nothing,
    /// The allocation breaks this rule.
    #[error("{0}")]
    Broken(Rule),
    /// A compiler's code breaks this rule, at an instruction that has something particular.
    #[error("{rule}, with {circumstance}")]
    BrokenWith { rule: Rule, circumstance: String },
    /// The fault shows on the processor, and not in the model.
    #[error("{0}, on the processor alone")]
    OnProcessor(Rule),
    #[error("can't allocate")]
    GaveUp,
    #[error("no answer in time")]
    TimedOut,
    #[error("{0}")]
    Crashed(CrashSite),
    /// The case has these features, which the allocator does not declare.
    #[error("the allocator does not take {0}")]
    NotTaken(Features),
    /// An allocator, an adapter or an oracle gives a reason of its own.
    #[error("{0}")]
    Stated(Gist),
    #[error("the allocator did not run")]
    NotRun,
    #[error("the case is not valid")]
    InvalidCase,
    /// The allocator failed, and no allocation is known to exist.
    #[error("the function may have no allocation")]
    NoWitness,
    #[error("no oracle was asked")]
    NoOracle,
    #[error("_ finds the allocation right, and _ finds it wrong")]
    OraclesDiffer,
    /// An oracle, asked alone, does not give the verdict that a mutant is known to deserve.
    #[error("`{oracle}` answers {answer} for a `{kind}` mutant that should be {expected}")]
    MutantMisjudged { oracle: Oracle, answer: Verdict, kind: Mutation, expected: Verdict },
    #[error("Z3's limit came before the optimum")]
    SearchLimit,
    /// The cheapest allocation does not cost what the search says.
    #[error("the optimum misses its bound")]
    MissedBound,
    /// There seems to be a fault, in the work of this pass.
    #[error("{0} may do more than the model knows of")]
    UnmodelledPass(String),
}

impl Symptom {
    /// Whether it takes a reduction to tell one bug with this symptom from another.
    pub fn is_vague(&self) -> bool {
        matches!(self, Self::Broken(_) | Self::GaveUp)
    }

    /// Its words without the line of a crash, which moves when the source is edited elsewhere.
    pub fn signature(&self) -> String {
        match self {
            Self::Crashed(site) => site.without_line().to_string(),
            other => other.to_string(),
        }
    }

    /// The symptom by which format version 1 knows the same failure.
    pub fn as_version_1(&self) -> Self {
        match self {
            Self::Crashed(site) => Self::Crashed(site.as_version_1()),
            Self::Stated(words) => Self::Stated(words.as_version_1()),
            other => other.clone(),
        }
    }
}
