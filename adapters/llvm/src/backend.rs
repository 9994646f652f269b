//! One of LLVM's allocators on generated cases, many to a run of llc.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

use regproof_ir::backend::{Answer, Backend, Narrowed};
use regproof_ir::{Case, Features, Function};

use crate::answer::answer;
use crate::failed::Failed;
use crate::llc::Llc;
use crate::pass::{Pass, Regalloc};
use crate::prepared::Prepared;
use crate::targets::{self, target::Target};
use crate::translate::Referee;
use crate::unsupported::Unsupported;
use crate::write::{as_llvm_sees, features, target_of};

/// An llc, as one worker uses it. The allocators that it gives out are asked for the same cases in
/// turn, so they share the run that takes those up to the coalescer.
pub struct Driver {
    llc: Llc,
    referee: Referee,
    /// For each target, the last cases that were prepared.
    recent: RefCell<Vec<Batch>>,
}

struct Batch {
    /// The target's name.
    target: &'static str,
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

    fn prepare(
        &self,
        target: &'static dyn Target,
        cases: &[&Case],
    ) -> Result<Rc<Prepared>, Failed> {
        let name = target.identity().name;
        let functions = || cases.iter().map(|case| &case.function);
        let mut recent = self.recent.borrow_mut();
        for batch in recent.iter() {
            if batch.target == name && batch.functions.iter().eq(functions()) {
                return Ok(batch.prepared.clone());
            }
        }
        let prepared = Rc::new(Prepared::generate(&self.llc, target, cases)?);
        recent.retain(|batch| batch.target != name);
        let functions = functions().cloned().collect();
        recent.push(Batch { target: name, functions, prepared: prepared.clone() });
        Ok(prepared)
    }
}

struct LlvmAllocator {
    driver: Rc<Driver>,
    regalloc: Regalloc,
}

impl LlvmAllocator {
    /// The answers for cases of one target, from one run of llc if that works.
    fn answer_for(&self, target: &'static dyn Target, cases: &[&Case]) -> Vec<Answer> {
        match self.run(target, cases) {
            Ok(answers) => answers,
            Err(failed) if cases.len() == 1 => vec![Answer::failed(failed.into())],
            Err(_) => cases.iter().flat_map(|&case| self.answer_for(target, &[case])).collect(),
        }
    }

    fn run(&self, target: &'static dyn Target, cases: &[&Case]) -> Result<Vec<Answer>, Failed> {
        let prepared = self.driver.prepare(target, cases)?;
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
        // The targets are run one after another, so the answers do not come in order.
        let mut answers: Vec<Option<Answer>> = cases.iter().map(|_| None).collect();
        let mut targets_of_cases = Vec::with_capacity(cases.len());
        for (position, case) in cases.iter().enumerate() {
            match target_of(&case.machine) {
                Ok(target) => targets_of_cases.push(Some(target.identity().name)),
                Err(what) => {
                    targets_of_cases.push(None);
                    answers[position] = Some(Answer::failed(Failed::Unsupported(what).into()));
                }
            }
        }
        for &target in targets::ALL {
            let name = Some(target.identity().name);
            let positions: Vec<usize> =
                (0..cases.len()).filter(|&position| targets_of_cases[position] == name).collect();
            if positions.is_empty() {
                continue;
            }
            let own: Vec<&Case> = positions.iter().map(|&position| cases[position]).collect();
            for (position, answer) in positions.into_iter().zip(self.answer_for(target, &own)) {
                answers[position] = Some(answer);
            }
        }
        answers.into_iter().map(|answer| answer.expect("each case has been answered")).collect()
    }

    fn files(&mut self) -> Vec<PathBuf> {
        self.driver.llc.files()
    }

    fn narrow(&self, case: &Case) -> Option<Narrowed> {
        let target = target_of(&case.machine).ok()?;
        Some(Narrowed { case: as_llvm_sees(target, case), otherwise: Unsupported::NoRoom.into() })
    }
}
