//! One of LLVM's allocators on generated cases, many to a process.

use std::time::{Duration, Instant};

use regproof_ir::{AllocError, Case, Verdict};
use regproof_llvm::{Arch, Llc, Pass, Prepared, Regalloc, Trial, arch_of, as_llvm_sees};
use strum::IntoEnumIterator;

use crate::{Judge, Judgement};

/// How many instructions cost llc about as much as starting it does.
const LOOK_AHEAD: usize = 400;

/// What llc did with a case, and the case's share of the time.
struct Ready {
    case: Case,
    trial: Trial,
    time: Duration,
}

pub(crate) struct LlvmAllocator {
    llc: Llc,
    regalloc: Regalloc,
    /// The results for the cases that come next.
    batch: Vec<Ready>,
    /// Those for the candidates that a reduction may come to.
    ahead: Vec<Ready>,
}

/// Runs the allocators on the cases that they will be asked for next. A batch that fails as a whole
/// leaves nothing ready, and each case then meets the error by itself.
pub(crate) fn prepare(allocators: &mut [&mut LlvmAllocator], cases: impl Iterator<Item = Case>) {
    let Some(llc) = allocators.first().map(|allocator| allocator.llc.clone()) else { return };
    let cases: Vec<Case> = cases.collect();
    allocators.iter_mut().for_each(|allocator| allocator.batch.clear());
    for arch in Arch::iter() {
        let cases: Vec<&Case> =
            cases.iter().filter(|case| arch_of(&case.machine) == Ok(arch)).collect();
        let prepared = (!cases.is_empty()).then(|| Prepared::generate(&llc, arch, &cases));
        let Some(Ok(prepared)) = prepared else { continue };
        for allocator in &mut *allocators {
            allocator.batch.extend(allocator.allocate(&prepared, &cases).unwrap_or_default());
        }
    }
}

impl Ready {
    fn is_for(&self, case: &Case) -> bool {
        arch_of(&case.machine) == Ok(self.trial.arch()) && self.case.function == case.function
    }
}

impl LlvmAllocator {
    pub fn new(llc: Llc, regalloc: Regalloc) -> Self {
        Self { llc, regalloc, batch: Vec::new(), ahead: Vec::new() }
    }

    pub fn pass(&self) -> Pass {
        Pass::Allocator(self.regalloc)
    }

    pub fn attempt(&self, judge: &Judge, case: &Case) -> (Judgement, Duration) {
        let has_witness =
            |strict: Case| regproof_gen::witness(&strict.machine, &strict.function).is_ok();
        let failed = |error| match error {
            AllocError::GaveUp(_) if !has_witness(as_llvm_sees(case)) => Judgement::new(
                Verdict::Unsupported,
                "the case needs a high byte register, or a register that two operands share, and LLVM offers neither",
            ),
            error => judge.assess(case, Err(error)),
        };
        let judged = |ready: &Ready| {
            (super::judge_trial(judge, &ready.trial, &self.pass(), failed), ready.time)
        };
        match self.ready(case) {
            Some(ready) => judged(ready),
            None => self
                .run(&[case])
                .map_or_else(|error| (failed(error), Duration::ZERO), |alone| judged(&alone[0])),
        }
    }

    /// Unless the result for `case` is ready, gets it along with those for some `later` cases.
    pub fn look_ahead(&mut self, case: &Case, later: &mut dyn Iterator<Item = Case>) {
        if self.ready(case).is_none() {
            let later = later.take(LOOK_AHEAD / (case.function.insts.len() + 8));
            let later: Vec<Case> =
                later.filter(|other| arch_of(&other.machine) == arch_of(&case.machine)).collect();
            self.ahead =
                self.run(&[case].into_iter().chain(&later).collect::<Vec<_>>()).unwrap_or_default();
        }
    }

    fn ready(&self, case: &Case) -> Option<&Ready> {
        self.batch.iter().chain(&self.ahead).find(|ready| ready.is_for(case))
    }

    /// The cases are for one target.
    fn run(&self, cases: &[&Case]) -> Result<Vec<Ready>, AllocError> {
        let arch =
            arch_of(&cases[0].machine).map_err(|why| AllocError::Unsupported(why.to_string()))?;
        self.allocate(&Prepared::generate(&self.llc, arch, cases)?, cases)
    }

    fn allocate(&self, prepared: &Prepared, cases: &[&Case]) -> Result<Vec<Ready>, AllocError> {
        let start = Instant::now();
        let trials = prepared.allocate(self.regalloc)?;
        let time = start.elapsed() / cases.len() as u32;
        Ok(cases
            .iter()
            .zip(trials)
            .map(|(&case, trial)| Ready { case: case.clone(), trial, time })
            .collect())
    }
}
