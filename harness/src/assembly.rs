//! A case as a program that can be assembled.

use regproof_ir::Case;
use regproof_oracle::Subject;
use regproof_oracle::exec;

use crate::worker::Worker;
use crate::{Error, Judge, Setup};

impl Setup {
    /// The program that `exec` runs for a case, as assembly. A case with no allocation gets one
    /// from the first allocator.
    pub fn assembly(&self, case: &Case) -> Result<String, Error> {
        let failed = |why: String| Error::NoAssembly(case.function.name.to_string(), why);
        let allocation = match &case.allocation {
            Some(own) => own.clone(),
            None => {
                let allocators =
                    vec![self.allocators.first().ok_or(Error::NoneGiven("allocator"))?.clone()];
                let setup = Self { allocators, judge: Judge::new([]), ..self.clone() };
                let judgement = Worker::start(&setup)?.attempt(0, case).1;
                let why = if judgement.mir.is_some() {
                    "LLVM answers with MIR".into()
                } else {
                    judgement.message
                };
                judgement.allocation.ok_or_else(|| failed(why))?
            }
        };
        let subject = Subject::new(&case.machine, &case.function, &allocation);
        exec::assembly(&subject.map_err(|fault| failed(fault.message))?)
            .map_err(|why| failed(why.to_string()))
    }
}
