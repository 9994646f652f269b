//! One of LLVM's allocators on generated cases, many to a process.

use std::time::{Duration, Instant};

use regproof_ir::{AllocError, Case};
use regproof_llvm::{Arch, Llc, Pass, Prepared, Regalloc, Trial, arch_of};
use strum::IntoEnumIterator;

use crate::{Judge, Judgement};

pub(crate) struct LlvmAllocator {
    llc: Llc,
    regalloc: Regalloc,
    /// The results for the cases that come next, and each one's share of the time.
    ready: Vec<(Case, Trial, Duration)>,
}

/// Runs the allocators on the cases that they will be asked for next. A batch that fails as a whole
/// leaves nothing ready, and each case then meets the error by itself.
pub(crate) fn prepare(allocators: &mut [&mut LlvmAllocator], cases: impl Iterator<Item = Case>) {
    let Some(llc) = allocators.first().map(|allocator| allocator.llc.clone()) else { return };
    let cases: Vec<Case> = cases.collect();
    allocators.iter_mut().for_each(|allocator| allocator.ready.clear());
    for arch in Arch::iter() {
        let cases: Vec<&Case> =
            cases.iter().filter(|case| arch_of(&case.machine) == Ok(arch)).collect();
        let prepared = (!cases.is_empty()).then(|| Prepared::generate(&llc, arch, &cases));
        let Some(Ok(prepared)) = prepared else { continue };
        for allocator in &mut *allocators {
            let start = Instant::now();
            let trials = prepared.allocate(allocator.regalloc).unwrap_or_default();
            let share = start.elapsed() / cases.len() as u32;
            allocator.ready.extend(
                cases.iter().zip(trials).map(|(&case, trial)| (case.clone(), trial, share)),
            );
        }
    }
}

impl LlvmAllocator {
    pub fn new(llc: Llc, regalloc: Regalloc) -> Self {
        Self { llc, regalloc, ready: Vec::new() }
    }

    pub fn pass(&self) -> Pass {
        Pass::Allocator(self.regalloc)
    }

    pub fn attempt(&mut self, judge: &Judge, case: &Case) -> (Judgement, Duration) {
        let failed = |error| judge.assess(case, Err(error));
        match self.trial(case) {
            Ok((trial, time)) => (super::judge_trial(judge, &trial, &self.pass(), failed), time),
            Err(error) => (failed(error), Duration::ZERO),
        }
    }

    fn trial(&mut self, case: &Case) -> Result<(Trial, Duration), AllocError> {
        let same = |ready: &Case| {
            ready.function == case.function && std::sync::Arc::ptr_eq(&ready.machine, &case.machine)
        };
        if let Some(at) = self.ready.iter().position(|(ready, ..)| same(ready)) {
            let (_, trial, time) = self.ready.swap_remove(at);
            return Ok((trial, time));
        }
        let arch =
            arch_of(&case.machine).map_err(|why| AllocError::Unsupported(why.to_string()))?;
        let (prepared, start) = (Prepared::generate(&self.llc, arch, &[case])?, Instant::now());
        Ok((prepared.allocate(self.regalloc)?.remove(0), start.elapsed()))
    }
}
