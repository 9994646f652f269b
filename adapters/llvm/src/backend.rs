//! One of LLVM's allocators on generated cases, many to a run of llc.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use regproof_ir::backend::{Answer, Backend, Narrowed};
use regproof_ir::{Case, Features, Function};
use strum::IntoEnumIterator;

use crate::answer::answer;
use crate::error::Unsupported;
use crate::failed::Failed;
use crate::llc::Llc;
use crate::pass::{Pass, Regalloc};
use crate::target::Arch;
use crate::translate::Referee;
use crate::trial::Prepared;
use crate::write::{arch_of, as_llvm_sees, features};

/// An llc, as one worker uses it. The allocators that it gives out are asked for the same cases in
/// turn, so they share the run that takes those up to the coalescer.
pub struct Driver {
    llc: Llc,
    referee: Referee,
    /// For each target, the last cases that were prepared.
    recent: RefCell<Vec<Batch>>,
}

struct Batch {
    arch: Arch,
    functions: Vec<Function>,
    prepared: Rc<Prepared>,
}

impl Driver {
    /// A driver of this llc.
    pub fn new(llc: Llc, referee: Referee) -> Rc<Self> {
        Rc::new(Self { llc, referee, recent: RefCell::default() })
    }

    /// One of the llc's allocators.
    pub fn allocator(self: &Rc<Self>, regalloc: Regalloc) -> impl Backend + use<> {
        LlvmAllocator { driver: self.clone(), regalloc }
    }

    fn prepare(&self, arch: Arch, cases: &[&Case]) -> Result<Rc<Prepared>, Failed> {
        let functions = || cases.iter().map(|case| &case.function);
        let mut recent = self.recent.borrow_mut();
        for batch in recent.iter() {
            if batch.arch == arch && batch.functions.iter().eq(functions()) {
                return Ok(batch.prepared.clone());
            }
        }
        let prepared = Rc::new(Prepared::generate(&self.llc, arch, cases)?);
        recent.retain(|batch| batch.arch != arch);
        let functions = functions().cloned().collect();
        recent.push(Batch { arch, functions, prepared: prepared.clone() });
        Ok(prepared)
    }
}

struct LlvmAllocator {
    driver: Rc<Driver>,
    regalloc: Regalloc,
}

impl LlvmAllocator {
    /// The answers for cases of one target, from one run of llc if that works.
    fn answer_for(&self, arch: Arch, cases: &[&Case]) -> Vec<Answer> {
        match self.run(arch, cases) {
            Ok(answers) => answers,
            Err(failed) if cases.len() == 1 => vec![Answer::failed(failed.into())],
            Err(_) => cases.iter().flat_map(|&case| self.answer_for(arch, &[case])).collect(),
        }
    }

    fn run(&self, arch: Arch, cases: &[&Case]) -> Result<Vec<Answer>, Failed> {
        let prepared = self.driver.prepare(arch, cases)?;
        let start = Instant::now();
        let trials = prepared.allocate(self.regalloc)?;
        let share = start.elapsed() / cases.len() as u32;
        let pass = Pass::Allocator(self.regalloc);
        let answers = trials.into_iter();
        Ok(answers.map(|trial| answer(trial, &pass, share, self.driver.referee)).collect())
    }
}

impl Backend for LlvmAllocator {
    fn name(&self) -> String {
        Pass::Allocator(self.regalloc).to_string()
    }

    fn features(&self) -> Features {
        features()
    }

    fn answer(&mut self, cases: &[&Case]) -> Vec<Answer> {
        // Each answer with the position of its case, as the targets are run one after another.
        let mut answers = Vec::new();
        for (position, case) in cases.iter().enumerate() {
            if let Err(what) = arch_of(&case.machine) {
                answers.push((position, Answer::failed(Failed::Unsupported(what).into())));
            }
        }
        for arch in Arch::iter() {
            let is_ours = |position: &usize| arch_of(&cases[*position].machine) == Ok(arch);
            let positions: Vec<usize> = (0..cases.len()).filter(is_ours).collect();
            let ours: Vec<&Case> = positions.iter().map(|&position| cases[position]).collect();
            if !ours.is_empty() {
                answers.extend(positions.into_iter().zip(self.answer_for(arch, &ours)));
            }
        }
        answers.sort_by_key(|&(position, _)| position);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }

    fn narrow(&self, case: &Case) -> Option<Narrowed> {
        Some(Narrowed { case: as_llvm_sees(case), otherwise: Unsupported::NoRoom.into() })
    }
}
