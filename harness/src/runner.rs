//! An allocator that a worker has started.

use std::time::{Duration, Instant};

use regproof_ir::{AllocError, Allocator, Case, Features};

use crate::llvm::LlvmAllocator;
use crate::{Judge, Judgement};

pub(crate) enum Runner {
    /// It answers with an allocation of the case.
    Plain(Box<dyn Allocator>),
    /// It answers with MIR, which is judged against the MIR that it was given.
    Llvm(LlvmAllocator),
}

impl Runner {
    /// The name by which `expect` lines know it.
    pub fn name(&self) -> String {
        match self {
            Self::Plain(allocator) => allocator.name(),
            Self::Llvm(allocator) => allocator.pass().to_string(),
        }
    }

    pub fn features(&self) -> Features {
        match self {
            Self::Plain(allocator) => allocator.features(),
            Self::Llvm(_) => regproof_llvm::features(),
        }
    }

    /// Runs it on a case, and gives the judgement and the allocator's own time.
    pub fn attempt(&mut self, judge: &Judge, case: &Case) -> (Judgement, Duration) {
        match (takes(self.features(), case), self) {
            (Err(error), _) => (judge.assess(case, Err(error)), Duration::ZERO),
            (Ok(()), Self::Llvm(allocator)) => allocator.attempt(judge, case),
            (Ok(()), Self::Plain(allocator)) => {
                let start = Instant::now();
                let result = allocate(&mut **allocator, case);
                let time = start.elapsed();
                (judge.assess(case, result), time)
            }
        }
    }
}

/// Whether an allocator with these features takes the case.
pub(crate) fn takes(features: Features, case: &Case) -> Result<(), AllocError> {
    match Features::of(&case.machine, &case.function).beyond(features) {
        Features::NONE => Ok(()),
        beyond => Err(AllocError::Unsupported(format!("the allocator does not take {beyond}"))),
    }
}

pub(crate) fn allocate(
    allocator: &mut dyn Allocator,
    case: &Case,
) -> Result<regproof_ir::Allocation, AllocError> {
    match allocator.allocate(&case.machine, &case.function) {
        // A busy computer can make anything late once.
        Err(AllocError::Timeout(_)) => allocator.allocate(&case.machine, &case.function),
        result => result,
    }
}
