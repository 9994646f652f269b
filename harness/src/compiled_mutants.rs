//! Lends the workers and the judge to an experiment that an adapter makes on compiled code.

use std::ops::ControlFlow;

use regproof_ir::Verdict;
use regproof_ir::backend::Answer;
use regproof_setup::Error;

use crate::judge::Origin;
use crate::ordered;
use crate::setup::Setup;

impl Setup {
    /// The verdict that [`CheckCompiled`](crate::CheckCompiled) gives an answer, with its reason.
    #[doc(hidden)]
    pub fn verdict_on_compiled(&self, answer: Answer) -> (Verdict, String) {
        // The test for a bug report takes time to write, and has no part in the verdict.
        let answer = Answer { reproducer: None, ..answer };
        let judgement = self.judge.assess(Origin::SourceFile, answer);
        (judgement.verdict, judgement.message)
    }

    /// Runs rounds from number 0 up, until one gives nothing or the run is stopped. `receive` gets
    /// them in order, so what it sees does not depend on the number of workers.
    #[doc(hidden)]
    pub fn run_rounds<T: Send>(
        &self,
        round: impl Fn(u64) -> Option<T> + Sync,
        mut receive: impl FnMut(T) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        ordered::run(self, || Ok(&round), |result| receive(result).map(ControlFlow::Continue))
    }
}
