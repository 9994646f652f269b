//! What llc did with a function, in the form that the harness judges.

use std::time::Duration;

use regproof_ir::backend::{Allocated, Answer, Failure, Translated, Violation};

use crate::pass::Pass;
use crate::translate::{Referee, Translation};
use crate::trial::Trial;

/// The answer of `pass`, whose share of llc's time was `time`.
pub fn answer(trial: Trial, pass: &Pass, time: Duration, referee: Referee) -> Answer {
    Answer { result: result(&trial, pass, referee), time, reproducer: Some(Box::new(trial)) }
}

fn result(trial: &Trial, pass: &Pass, referee: Referee) -> Result<Allocated, Failure> {
    let complaint = trial.complaint().cloned();
    let translation = trial.translate(pass, referee);
    let unmodelled_pass = if pass.is_modelled() { None } else { Some(pass.to_string()) };
    match (translation, complaint) {
        (Ok(Translation::Case(translated)), complaint) => {
            Ok(Allocated::Translated(Box::new(Translated {
                case: translated.case,
                allocation: translated.allocation,
                unreachable_blocks: translated.unreachable_blocks,
                listing: Box::new(translated.listing),
                doubt: translated.doubt.map(Into::into),
                complaint,
                unmodelled_pass,
            })))
        }
        (Ok(Translation::Violation { rule, explanation }), _) => {
            Ok(Allocated::Violating(Box::new(Violation { rule, explanation, unmodelled_pass })))
        }
        // What LLVM's verifier refuses is a bug, whether or not we can read it.
        (Err(_), Some(complaint)) => Err(complaint.into()),
        (Err(failed), None) => Err(failed.into()),
    }
}
