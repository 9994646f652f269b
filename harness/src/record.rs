//! What became of one function: the unit that workers hand to the tally.

use std::time::Duration;

use regproof_ir::{Case, Verdict};
use regproof_oracle::Usage;

use crate::cause::Variety;
use crate::coverage::Ingredient;
use crate::finding::Finding;
use crate::fingerprint::Fingerprint;
use crate::judge::Judgement;

/// What became of one function.
pub(crate) struct Report {
    pub target: String,
    pub instructions: u64,
    pub ingredients: Vec<Ingredient>,
    pub results: Vec<Judged>,
    /// The reference's verdict, if the function is in its sample.
    pub reference: Option<Verdict>,
}

/// What one allocator did with it.
pub(crate) struct Judged {
    pub allocator: String,
    pub verdict: Verdict,
    /// If it is verified.
    pub usage: Option<Usage>,
    pub time: Duration,
    /// If it is not.
    pub hit: Option<Hit>,
    /// A baseline excuses the hit.
    pub is_known: bool,
    pub unreachable_blocks: u64,
}

/// How a result that is not verified is listed.
pub(crate) enum Hit {
    /// To be counted with others of its cause.
    Grouped(Box<Finding>),
    /// To be listed by itself.
    Single(Box<Finding>),
    /// An earlier case stands for its cause and variety.
    Again(Fingerprint, Variety),
    /// The reference fails too.
    Shared,
}

impl Hit {
    /// The id of the finding that it counts towards.
    pub fn finding(&self) -> Option<&Fingerprint> {
        match self {
            Self::Grouped(finding) | Self::Single(finding) => Some(&finding.id),
            Self::Again(id, _) => Some(id),
            Self::Shared => None,
        }
    }

    pub fn variety(&self) -> Variety {
        match self {
            Self::Grouped(finding) | Self::Single(finding) => finding.variety.clone(),
            Self::Again(_, variety) => variety.clone(),
            Self::Shared => Variety::Whole,
        }
    }
}

impl Report {
    pub fn new(case: &Case, results: Vec<Judged>) -> Self {
        Self {
            target: case.machine.name().into(),
            instructions: case.function.insts.len() as u64,
            ingredients: Ingredient::of(case),
            results,
            reference: None,
        }
    }
}

impl Judged {
    pub fn new(allocator: &str, case: &Case, judgement: &Judgement, time: Duration) -> Self {
        let usage = judgement.usage(case);
        Self {
            allocator: allocator.into(),
            verdict: judgement.verdict,
            usage,
            time,
            hit: None,
            is_known: false,
            unreachable_blocks: judgement.unreachable_blocks,
        }
    }
}
