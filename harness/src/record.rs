//! What became of one function: the unit that workers hand to the tally.

use std::time::Duration;

use regproof_ir::{Case, Verdict};
use regproof_oracle::Usage;

use crate::coverage::Ingredient;
use crate::finding::{Finding, Fingerprint};
use crate::judge::Judgement;

/// What became of one function.
pub(crate) struct Report {
    pub target: String,
    pub instructions: u64,
    pub ingredients: Vec<Ingredient>,
    pub results: Vec<Judged>,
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
}

/// How a result that is not verified is listed.
pub(crate) enum Hit {
    /// To be counted with others of its cause.
    Grouped(Box<Finding>),
    /// To be listed by itself.
    Single(Box<Finding>),
    /// An earlier case stands for its cause.
    Again(Fingerprint),
    /// The reference fails too.
    Shared,
}

impl Report {
    pub fn new(case: &Case, results: Vec<Judged>) -> Self {
        Self {
            target: case.machine.name().into(),
            instructions: case.function.insts.len() as u64,
            ingredients: Ingredient::of(case),
            results,
        }
    }
}

impl Judged {
    pub fn new(allocator: &str, case: &Case, judgement: &Judgement, time: Duration) -> Self {
        let usage = judgement.usage(case);
        Self { allocator: allocator.into(), verdict: judgement.verdict, usage, time, hit: None }
    }
}
