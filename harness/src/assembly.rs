//! A case as a program that can be assembled.

use regproof_ir::{Allocation, Case};
use regproof_oracle::{Subject, Valid, exec};
use regproof_setup::{Error, Nature};

use crate::judge::Judge;
use crate::setup::Setup;
use crate::worker::Worker;

impl Setup {
    /// The program that `exec` runs for a case, as assembly. A case with no allocation gets one
    /// from the first allocator.
    pub fn assembly(&self, case: &Case) -> Result<String, Error> {
        let valid = Valid::new(&case.machine, &case.function)
            .map_err(|invalid| no_assembly(case, invalid))?;
        let allocation = match &case.allocation {
            Some(own) => own.clone(),
            None => self.first_allocation(case)?,
        };
        let subject = Subject::new(valid, &allocation).map_err(|fault| no_assembly(case, fault))?;
        exec::assembly(&subject).map_err(|why| no_assembly(case, why))
    }

    /// What the first allocator makes of a case, right or wrong.
    fn first_allocation(&self, case: &Case) -> Result<Allocation, Error> {
        let first = self.allocators.first().ok_or(Error::NoneGiven("allocator"))?;
        if first.nature() == Nature::Compiler {
            let why = format!("{} answers with code of its own", first.name());
            return Err(no_assembly(case, why));
        }
        let setup = Self { allocators: vec![first.clone()], judge: Judge::new([]), ..self.clone() };
        let (_, judgement) = Worker::start(&setup)?.attempt(0, case);
        judgement.allocation.ok_or_else(|| no_assembly(case, judgement.message))
    }
}

fn no_assembly(case: &Case, why: impl ToString) -> Error {
    Error::NoAssembly(case.function.name.to_string(), why.to_string())
}
