//! Asks llc, and then the oracles, whether candidates still fail.

use std::sync::Arc;
use std::time::Duration;

use regproof_ir::backend::{Answer, Attachment, Reduced, Reproducer};

use super::Reduction;
use super::context::{Context, Signature};
use super::draft::{Block, Draft, Item};
use super::print::{Printed, print};
use crate::answer::answer;
use crate::llc::Llc;
use crate::mir::Module;
use crate::prepared::Prepared;
use crate::trial::{Stage, Trial};

/// A draft that has been repaired and written.
#[derive(Clone)]
pub struct Candidate {
    pub draft: Draft,
    pub text: String,
    pub instructions: usize,
}

/// How many candidates go into one run of llc.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Company {
    Many,
    /// One, under the function's own name.
    Alone,
}

pub struct Tester<'a> {
    pub reduction: &'a Reduction,
    pub llc: &'a Llc,
    pub context: Context,
    pub company: Company,
    pub fails: &'a dyn Fn(Answer) -> bool,
}

/// A reduced function, and the run that it fails in.
struct Test {
    stage: Arc<Stage>,
    file: String,
}

impl Candidate {
    pub fn of(mut draft: Draft) -> Option<Self> {
        if draft.blocks.is_empty() {
            return None;
        }
        let liveness = draft.repair()?;
        let Printed { text, instructions } = print(&draft, &liveness)?;
        Some(Self { draft, text, instructions })
    }

    /// Every step of a search lowers this, so that the search ends. A line of the original counts
    /// for more than the stand-ins or the plain terminators that may take its place.
    pub fn size(&self) -> (usize, Signature, usize) {
        let weight = |block: &Block| {
            let stand_ins = block.items.iter().filter(|it| matches!(it, Item::StandIn(..))).count();
            let ending = usize::from(block.ending.is_some());
            4 * (1 + block.lines().count() + block.edges.len() + ending) + stand_ins.min(1)
        };
        let blocks: usize = self.draft.blocks.iter().map(weight).sum();
        let details = self.draft.details.len();
        (blocks + details + self.instructions, self.draft.signature, self.text.len())
    }
}

impl Tester<'_> {
    /// For each candidate, whether it fails as the whole function did.
    pub fn test(&self, candidates: &[&Candidate]) -> Vec<bool> {
        let mut trials = Vec::new();
        if self.company == Company::Many {
            let functions = candidates.iter().map(|it| (it.draft.signature, it.text.as_str()));
            trials = self.run(self.context.together(functions));
        } else {
            trials.extend(candidates.iter().map(|candidate| self.run_alone(candidate)));
        }
        trials.into_iter().map(|trial| trial.is_some_and(|trial| self.fails(trial))).collect()
    }

    /// The candidate as a test, if it fails by itself too.
    pub fn confirm(&self, candidate: &Candidate) -> Option<Reduced> {
        let trial = self.run_alone(candidate).filter(|trial| self.fails(trial.clone()))?;
        let file = self.context.file(candidate.draft.signature, &candidate.text);
        let test = Test { stage: trial.stage.clone(), file };
        let instructions = trial.instructions();
        let answer = Answer { reproducer: Some(Box::new(test)), ..self.answer(trial) };
        Some(Reduced { answer, instructions })
    }

    fn run_alone(&self, candidate: &Candidate) -> Option<Trial> {
        self.run(self.context.alone(candidate.draft.signature, &candidate.text)).pop()?
    }

    /// A trial for each function of a module that LLVM's verifier accepts.
    fn run(&self, module: Module) -> Vec<Option<Trial>> {
        let stage = &self.reduction.trial.stage;
        let count = module.documents.len();
        // llc verifies what it reads, and prints it in the one form that we translate.
        let reading = ["-run-pass=none".into()];
        let flags = stage.common_flags().to_vec();
        let run = Prepared::lowered(self.llc, stage.tables, flags, module, &reading)
            .and_then(|prepared| prepared.follow(&stage.recipe));
        let Ok(trials) = run else { return vec![None; count] };
        let was_read = |trial: &Trial| trial.stage.flags == stage.flags;
        trials.into_iter().map(|trial| Some(trial).filter(was_read)).collect()
    }

    fn answer(&self, trial: Trial) -> Answer {
        answer(trial, &self.reduction.pass, Duration::ZERO, self.reduction.referee)
    }

    fn fails(&self, trial: Trial) -> bool {
        (self.fails)(Answer { reproducer: None, ..self.answer(trial) })
    }
}

impl Reproducer for Test {
    fn attachment(&self, remarks: &str) -> Attachment {
        self.stage.test(remarks, &self.file)
    }
}
