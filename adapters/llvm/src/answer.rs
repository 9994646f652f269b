//! What llc did with a function, in the form that the harness judges.

use std::time::Duration;

use regproof_ir::backend::{Allocated, Answer, Attachment, Reproducer, Translated};

use crate::pass::Pass;
use crate::translate::Referee;
use crate::trial::Trial;

/// The answer of `pass`, whose share of llc's time was `time`.
pub(crate) fn answer(trial: Trial, pass: &Pass, time: Duration, referee: Referee) -> Answer {
    let complaint = trial.complaint().cloned();
    let result = match (trial.translate(&pass.to_string(), referee), complaint) {
        (Ok(translation), complaint) => Ok(Allocated::Translated(Box::new(Translated {
            case: translation.case,
            allocation: translation.allocation,
            listing: Box::new(translation.listing),
            complaint,
            unmodelled_pass: (!pass.is_modelled()).then(|| pass.to_string()),
        }))),
        // What LLVM's verifier refuses is a bug, whether or not we can read it.
        (Err(_), Some(complaint)) => Err(complaint.into()),
        (Err(failed), None) => Err(failed.into()),
    };
    Answer { result, time, reproducer: Some(Box::new(trial)) }
}

impl Reproducer for Trial {
    fn attachment(&self, remarks: &str) -> Attachment {
        Attachment { extension: "mir", text: self.test(remarks) }
    }
}
