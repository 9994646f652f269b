//! LLVM under test: what llc did to a function is translated into a case, and judged like any other.

mod allocator;
mod files;

use regproof_ir::{AllocError, Verdict};
use regproof_llvm::{Pass, Trial};
use regproof_oracle::Usage;

use crate::{Judge, Judgement};
pub(crate) use allocator::{LlvmAllocator, prepare};
pub use files::CheckLlvm;

/// What a judgement of MIR has in place of an allocation.
#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    /// If it is verified.
    pub usage: Option<Usage>,
    /// The fault, drawn on the MIR.
    pub drawn: Option<String>,
    /// What tells the fault from others of its rule, if that needs no reduction.
    pub circumstance: Option<String>,
    /// If it is a finding, the function as a test for LLVM.
    pub test: Option<String>,
}

/// Judges what a pass did. `failed` says what it means that there is no result to verify.
fn judge_trial(
    judge: &Judge,
    trial: &Trial,
    pass: &Pass,
    failed: impl Fn(AllocError) -> Judgement,
) -> Judgement {
    let mut evidence = Evidence::default();
    let mut judgement = match trial.translate() {
        Err(error) => failed(error),
        Ok(translation) => {
            let (case, allocation) = (&translation.case, &translation.allocation);
            let mut judgement = judge.verify(case, allocation);
            match (judgement.verdict, &judgement.fault) {
                (Verdict::Verified, _) => {
                    evidence.usage = Some(Usage::of(&case.machine, &case.function, allocation))
                }
                (Verdict::Wrong, Some(fault)) => {
                    let (message, drawn) = translation.explain(fault, &pass.to_string());
                    (judgement.message, evidence.drawn) = (message, Some(drawn));
                    evidence.circumstance = translation.circumstance(fault);
                }
                _ => {}
            }
            judgement
        }
    };
    if let Some(complaint) = trial.complaint().filter(|_| !judgement.verdict.is_finding()) {
        (judgement, evidence.usage) = (failed(complaint.clone()), None);
    }
    if judgement.verdict == Verdict::Wrong && !pass.is_modelled() {
        judgement.verdict = Verdict::Unknown;
        judgement.message =
            format!("{pass} may do more than the model knows of: {}", judgement.message);
    }
    evidence.test = judgement
        .verdict
        .is_finding()
        .then(|| trial.test(evidence.drawn.as_ref().unwrap_or(&judgement.message)));
    Judgement { mir: Some(Box::new(evidence)), ..judgement }
}
