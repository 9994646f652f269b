//! Functions that have been taken up to a pass, and the runs that take them through it.

use std::sync::Arc;

use regproof_ir::Case;

use crate::failed::Failed;
use crate::llc::{Llc, Outputs};
use crate::mir::{Document, Function, Module, ModuleText};
use crate::pass::{GREEDY, Pass, Regalloc, STACK_SLOT_COLORING, flags};
use crate::survey::Survey;
use crate::tables::Tables;
use crate::targets::target::Target;
use crate::trial::{Output, Stage, Trial};
use crate::write;

/// The flag that starts llc at the first pass that takes a function out of SSA form.
pub const START_IN_SSA_FORM: &str = "-start-before=detect-dead-lanes";

/// Functions that are ready for a pass.
pub struct Prepared {
    llc: Llc,
    tables: &'static Tables,
    /// The flags that every run needs.
    flags: Vec<String>,
    module: Arc<Module>,
    survey: Arc<Survey>,
    tagged: ModuleText,
    /// For each function, the trial that it did not get past, if any.
    failed: Vec<Option<Trial>>,
}

impl Prepared {
    /// The functions of a module that is ready as it is.
    pub fn new(llc: &Llc, tables: &'static Tables, flags: Vec<String>, mut module: Module) -> Self {
        let tagged = module.tag(tables);
        let failed = vec![None; module.documents.len()];
        let module = Arc::new(module);
        let survey = Survey::new(llc, tables, &flags, &module);
        Self { llc: llc.clone(), tables, flags, module, survey, tagged, failed }
    }

    /// The functions of a module, once the passes that the `lowering` flags choose have run on
    /// them.
    pub fn lowered(
        llc: &Llc,
        tables: &'static Tables,
        flags: Vec<String>,
        module: Module,
        lowering: &[String],
    ) -> Result<Self, Failed> {
        let all = (0..module.documents.len()).collect();
        let input = Arc::new(module);
        let survey = Survey::new(llc, tables, &flags, &input);
        let stage = Arc::new(Stage { tables, input, flags: [&flags, lowering].concat(), survey });
        let input = &*stage.input;
        let Outputs { ir, functions } =
            llc.run_each(input, &input.untagged(), all, &stage.flags)?;

        let mut documents = Vec::with_capacity(functions.len());
        let mut failed = vec![None; functions.len()];
        for (index, output) in functions.into_iter().enumerate() {
            match output {
                Ok(document) => documents.push(document),
                Err(why) => {
                    let original = &input.documents[index];
                    documents.push(Document::untagged(original.name.clone(), original.stub()));
                    failed[index] = Some(Trial { stage: stage.clone(), index, outcome: Err(why) });
                }
            }
        }
        Ok(Self { failed, ..Self::new(llc, tables, flags, Module { ir, documents }) })
    }

    /// Writes cases of one target as MIR in SSA form, and takes them up to the coalescer.
    pub fn generate(
        llc: &Llc,
        target: &'static dyn Target,
        cases: &[&Case],
    ) -> Result<Self, Failed> {
        let tables = llc.tables(target).map_err(|error| Failed::NotRun(error.to_string()))?;
        let written = write::module(tables, cases);
        let processor = flags(target.idioms().processor_flags);
        let lowering = flags(&[START_IN_SSA_FORM, "-stop-before=register-coalescer"]);
        let mut prepared = Self::lowered(llc, tables, processor, written.module, &lowering)?;

        let stage = prepared.stage(&[]);
        for (index, refusal) in written.refusals.into_iter().enumerate() {
            if let Some(refusal) = refusal {
                let outcome = Err(Failed::Unsupported(refusal));
                prepared.failed[index] = Some(Trial { stage: stage.clone(), index, outcome });
            }
        }
        Ok(prepared)
    }

    /// Runs a pass on every function.
    pub fn run(&self, pass: &Pass) -> Result<Vec<Trial>, Failed> {
        match pass {
            Pass::Allocator(regalloc) => self.trials(&regalloc.alone(self.tables.target)),
            Pass::Named(name) if name == STACK_SLOT_COLORING && self.has_virtual_registers() => {
                self.trials_after_greedy(name)
            }
            Pass::Named(name) => self.trials(&[format!("-run-pass={name}")]),
        }
    }

    /// Runs the coalescer and an allocator on every function, with LLVM's own verifier on.
    pub fn allocate(&self, regalloc: Regalloc) -> Result<Vec<Trial>, Failed> {
        let unverified = regalloc.with_coalescer(self.tables.target);
        let verified = [unverified.clone(), flags(&["-verify-machineinstrs"])].concat();
        let mut trials = self.trials(&verified)?;

        // What the verifier refuses is never printed, and we may have more to say of it.
        let mut refused = self.ready();
        refused.retain(|&index| matches!(trials[index].outcome, Err(Failed::BadCode(_))));
        if refused.is_empty() {
            return Ok(trials);
        }
        let outputs = self.outputs(refused, &unverified)?;
        for (trial, output) in trials.iter_mut().zip(outputs) {
            if let (Err(Failed::BadCode(complaint)), Ok(after)) = (&trial.outcome, output) {
                let complaint = Some(complaint.clone());
                trial.outcome = Ok(Output { before: None, after, complaint });
            }
        }
        Ok(trials)
    }

    fn has_virtual_registers(&self) -> bool {
        self.module.documents.iter().any(|document| {
            Function::parse(self.tables.target, document)
                .is_ok_and(|function| function.has_virtual_registers())
        })
    }

    /// Runs a pass that needs an allocator in the same process. What the allocator alone makes of a
    /// function is then the original.
    fn trials_after_greedy(&self, pass: &str) -> Result<Vec<Trial>, Failed> {
        let originals = self.outputs(self.ready(), &[format!("-run-pass={GREEDY}")])?;
        let mut trials = self.trials(&[format!("-run-pass={GREEDY},{pass}")])?;
        for (trial, original) in trials.iter_mut().zip(originals) {
            if self.failed[trial.index].is_some() {
                continue;
            }
            match (original, &mut trial.outcome) {
                (Err(why), outcome) => *outcome = Err(why),
                (Ok(original), Ok(output)) => output.before = Some(original),
                (Ok(_), Err(_)) => {}
            }
        }
        Ok(trials)
    }

    /// A trial for each function, of the passes that these flags choose.
    fn trials(&self, passes: &[String]) -> Result<Vec<Trial>, Failed> {
        let outputs = self.outputs(self.ready(), passes)?;
        let stage = self.stage(passes);
        let mut trials = Vec::with_capacity(outputs.len());
        for (index, output) in outputs.into_iter().enumerate() {
            if let Some(earlier) = &self.failed[index] {
                trials.push(earlier.clone());
                continue;
            }
            let outcome = output.map(|after| Output { before: None, after, complaint: None });
            trials.push(Trial { stage: stage.clone(), index, outcome });
        }
        Ok(trials)
    }

    fn stage(&self, passes: &[String]) -> Arc<Stage> {
        let flags = [&self.flags, passes].concat();
        Arc::new(Stage {
            tables: self.tables,
            input: self.module.clone(),
            flags,
            survey: self.survey.clone(),
        })
    }

    /// The functions that have got as far as the pass.
    fn ready(&self) -> Vec<usize> {
        (0..self.failed.len()).filter(|&index| self.failed[index].is_none()).collect()
    }

    /// A result for each function, which is a failure for one that is not `wanted`.
    fn outputs(
        &self,
        wanted: Vec<usize>,
        passes: &[String],
    ) -> Result<Vec<Result<Document, Failed>>, Failed> {
        let flags = [&self.flags, passes].concat();
        Ok(self.llc.run_each(&self.module, &self.tagged, wanted, &flags)?.functions)
    }
}
