//! What llc did with a function, in the form that the harness judges.

use std::time::Duration;

use regproof_ir::backend::{Allocated, Answer, Failure, Translated};

use crate::pass::Pass;
use crate::translate::Referee;
use crate::trial::Trial;

/// The answer of `pass`, whose share of llc's time was `time`.
pub fn answer(trial: Trial, pass: &Pass, time: Duration, referee: Referee) -> Answer {
    Answer { result: result(&trial, pass, referee), time, reproducer: Some(Box::new(trial)) }
}

fn result(trial: &Trial, pass: &Pass, referee: Referee) -> Result<Allocated, Failure> {
    let name = pass.to_string();
    let complaint = trial.complaint().cloned();
    match (trial.translate(&name, referee), complaint) {
        (Ok(translation), complaint) => Ok(Allocated::Translated(Box::new(Translated {
            case: translation.case,
            allocation: translation.allocation,
            unreachable_blocks: translation.unreachable_blocks,
            listing: Box::new(translation.listing),
            complaint,
            unmodelled_pass: if pass.is_modelled() { None } else { Some(name) },
        }))),
        // What LLVM's verifier refuses is a bug, whether or not we can read it.
        (Err(_), Some(complaint)) => Err(complaint.into()),
        (Err(failed), None) => Err(failed.into()),
    }
}
