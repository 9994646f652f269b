//! Takes functions up to a pass, and then through it.

use std::path::Path;
use std::sync::Arc;

use regproof_ir::Case;
use regproof_ir::backend::Crash;

use crate::failed::Failed;
use crate::llc::Failure;
use crate::mir::{Document, Function, Module};
use crate::pass::{STACK_SLOT_COLORING, words};
use crate::tables::Tables;
use crate::translate::{Referee, Translation, translate};
use crate::{Arch, Error, Llc, Pass, Regalloc, Unsupported, write};

/// A pass that runs after all that can be verified. If llc gets to it, it was never stopped.
const LATE_PASS: &str = "-funclet-layout";

/// How many times its usual time llc gets to take a file up to the pass.
const PATIENCE: u32 = 100;

/// A run of llc that a function can be cut out of.
struct Stage {
    input: Arc<Module>,
    flags: Vec<String>,
}

/// What llc did with one function.
#[derive(Clone)]
pub struct Trial {
    tables: &'static Tables,
    stage: Arc<Stage>,
    index: usize,
    /// The function before the pass, if that is not the stage's input, and after it.
    outcome: Result<(Option<Document>, Document), Failed>,
    complaint: Option<Crash>,
}

/// Functions that are ready for a pass.
pub struct Prepared {
    llc: Llc,
    tables: &'static Tables,
    /// Those of the user's flags that every run needs.
    flags: Vec<String>,
    module: Arc<Module>,
    tagged: (String, Vec<String>),
    /// For each function, the trial that it did not get past, if any.
    failed: Vec<Option<Trial>>,
}

impl Trial {
    /// The function's name.
    pub fn name(&self) -> &str {
        &self.stage.input.documents[self.index].name
    }

    /// Its target.
    pub fn arch(&self) -> Arch {
        self.tables.arch
    }

    /// The number of its instructions before the pass.
    pub fn instructions(&self) -> usize {
        Function::parse(&self.stage.input.documents[self.index])
            .map_or(0, |function| function.insts().count())
    }

    /// The function and what the pass made of it as a case, or why there is none.
    pub fn translate(&self, pass: &str, referee: Referee) -> Result<Translation, Failed> {
        let (before, after) = self.outcome.as_ref().map_err(Clone::clone)?;
        let before = before.as_ref().unwrap_or(&self.stage.input.documents[self.index]);
        translate(self.tables, before, after, pass, referee).map_err(Failed::Unsupported)
    }

    /// What LLVM's own verifier holds against the pass's output.
    pub fn complaint(&self) -> Option<&Crash> {
        self.complaint.as_ref()
    }

    /// A `.mir` file with this function alone, a RUN line that does the same to it, and `remarks`.
    pub fn test(&self, remarks: &str) -> String {
        let triple = format!("-mtriple={}", self.stage.input.triple());
        let flags = self.stage.flags.iter().filter(|flag| !flag.contains("-mtriple="));
        let flags = [&triple].into_iter().chain(flags).map(|flag| {
            let plain = flag
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "-_=,+.".contains(letter));
            if plain {
                flag.into()
            } else {
                shlex::try_quote(flag).unwrap_or_default().into_owned()
            }
        });
        let remarks = remarks.lines().map(|line| {
            format!("{}\n", format!("# {}", line.replace(char::is_control, " ")).trim_end())
        });
        let (flags, remarks) =
            (flags.collect::<Vec<String>>().join(" "), remarks.collect::<String>());
        format!("# RUN: llc {flags} %s -o -\n#\n{remarks}{}", self.stage.input.extract(self.index))
    }
}

/// The flags that say which passes run, which are ours to give.
fn chooses_passes(flag: &str) -> bool {
    let flag = flag.trim_start_matches('-');
    flag == "O0"
        || ["start-", "stop-", "run-pass", "regalloc="].iter().any(|start| flag.starts_with(start))
}

/// The flags for the target in a MIR file's comments, as in a RUN line, that `given` lacks.
fn target_flags(mir: &str, given: &[String]) -> Vec<String> {
    let mut comments = mir
        .lines()
        .map(|line| line.trim_start_matches('\u{feff}').trim_start())
        .filter(|line| line.starts_with('#'));
    let words: Vec<&str> = comments
        .find(|line| line.contains("llc "))
        .unwrap_or_default()
        .split_whitespace()
        .collect();
    let value = |name: &str| {
        let at = words.iter().position(|word| {
            word.starts_with('-') && word.trim_start_matches('-').split('=').next() == Some(name)
        })?;
        let value =
            words[at].split_once('=').map(|(_, value)| value).or(words.get(at + 1).copied())?;
        (!given.iter().any(|flag| flag.trim_start_matches('-').starts_with(name)))
            .then(|| format!("-{name}={}", value.trim_matches(['"', '\''])))
    };
    ["mtriple", "march", "mcpu", "mattr"].into_iter().filter_map(value).collect()
}

/// Whether a function has yet to be taken out of SSA form.
fn is_ssa(tables: &Tables, document: &Document) -> bool {
    let Ok(function) = Function::parse(document) else { return false };
    function.insts().any(|inst| {
        let operands = tables.form(inst.opcode).map_or(&[][..], |form| &form.operands);
        let name = |at: usize| {
            inst.operands
                .get(at)?
                .register
                .filter(|register| register.is_virtual())
                .map(|register| register.name)
        };
        let defined = |at: usize| {
            inst.operands
                .get(at)
                .and_then(|operand| operand.register)
                .is_some_and(|register| !register.undef)
        };
        matches!(inst.opcode, "PHI" | "REG_SEQUENCE" | "INSERT_SUBREG")
            || operands
                .iter()
                .enumerate()
                .any(|(at, info)| info.tied.is_some_and(|def| defined(at) && name(at) != name(def)))
    })
}

impl Prepared {
    /// Takes a `.ll`, `.bc` or `.mir` file up to a pass.
    pub fn read(llc: &Llc, path: &Path, flags: &[String], pass: &Pass) -> Result<Self, Error> {
        let refused = |failed: Failed| failed.on_file(path);
        // Instruction selection is not under test, and is far slower than any allocator.
        let mut patient = llc.clone();
        patient.timeout = llc.timeout.saturating_mul(PATIENCE);
        let run = |flags: &[String], more: &str| {
            patient
                .run(path, &[flags, &words(more)].concat())
                .map_err(|Failure { error, .. }| refused(error))
        };
        let bytes = std::fs::read(path).map_err(|error| Error::Io(path.into(), error))?;
        let is_mir =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mir"));
        let stops = pass.stops();
        let mut common: Vec<String> =
            flags.iter().filter(|flag| !chooses_passes(flag)).cloned().collect();
        let module = if is_mir {
            common.extend(target_flags(&String::from_utf8_lossy(&bytes), flags));
            patient.reprint(path, &bytes, &common).map_err(refused)?
        } else {
            let mut attempts =
                stops.iter().map(|stop| run(&[flags, stop].concat(), "-debug-pass=Arguments"));
            let stopped = attempts
                .find(|attempt| !attempt.as_ref().is_ok_and(|(_, said)| said.contains(LATE_PASS)));
            let (mut module, _) =
                stopped.ok_or_else(|| Error::NotInPipeline(path.into(), pass.to_string()))??;
            module.strip_debug_info();
            module
        };
        let arch = Arch::of_triple(module.triple())
            .ok_or_else(|| Error::Target(path.into(), module.triple().into()))?;
        let tables = Tables::of(arch, llc.version);
        let start =
            flags.iter().find(|flag| flag.trim_start_matches('-').starts_with("start-")).cloned();
        let ssa = || {
            module
                .documents
                .iter()
                .any(|document| is_ssa(tables, document))
                .then(|| "-start-before=detect-dead-lanes".into())
        };
        let lowering =
            start.or_else(ssa).filter(|_| is_mir).map(|start| [&[start], &stops[0][..]].concat());
        Self::new(llc, tables, common, module, lowering).map_err(refused)
    }

    /// Writes cases of one target as MIR in SSA form, and takes them up to the coalescer.
    pub fn generate(llc: &Llc, arch: Arch, cases: &[&Case]) -> Result<Self, Failed> {
        let tables = Tables::of(arch, llc.version);
        let written: Vec<Result<Document, Unsupported>> = cases
            .iter()
            .enumerate()
            .map(|(index, case)| write::function(tables, case, index))
            .collect();
        let module = write::module(arch, &written);
        let lowering = words("-start-before=detect-dead-lanes -stop-before=register-coalescer");
        let mut prepared =
            Self::new(llc, tables, words(write::flags(arch)), module, Some(lowering))?;
        for (index, why) in written
            .into_iter()
            .enumerate()
            .filter_map(|(index, written)| Some((index, written.err()?)))
        {
            let stage = Arc::new(Stage { input: prepared.module.clone(), flags: Vec::new() });
            prepared.failed[index] = Some(Trial {
                tables,
                stage,
                index,
                outcome: Err(Failed::Unsupported(why)),
                complaint: None,
            });
        }
        Ok(prepared)
    }

    fn new(
        llc: &Llc,
        tables: &'static Tables,
        flags: Vec<String>,
        mut module: Module,
        lowering: Option<Vec<String>>,
    ) -> Result<Self, Failed> {
        let mut failed = vec![None; module.documents.len()];
        if let Some(lowering) = lowering {
            let stage = Arc::new(Stage {
                input: Arc::new(module),
                flags: [&flags[..], &lowering].concat(),
            });
            let input = &*stage.input;
            let texts = (
                input.ir.clone(),
                input.documents.iter().map(|document| document.text.clone()).collect(),
            );
            let (ir, results) =
                llc.run_each(input, &texts, (0..failed.len()).collect(), &stage.flags)?;
            let lowered = results.into_iter().enumerate().map(|(index, result)| {
                result.unwrap_or_else(|error| {
                    failed[index] = Some(Trial {
                        tables,
                        stage: stage.clone(),
                        index,
                        outcome: Err(error),
                        complaint: None,
                    });
                    Document {
                        text: input.documents[index].stub(),
                        ..input.documents[index].clone()
                    }
                })
            });
            module = Module { ir, documents: lowered.collect() };
        }
        let tagged = module.tag(tables);
        Ok(Self { llc: llc.clone(), tables, flags, module: Arc::new(module), tagged, failed })
    }

    /// Runs a pass on every function.
    pub fn run(&self, pass: &Pass) -> Result<Vec<Trial>, Failed> {
        let allocate = Regalloc::Greedy.alone(self.tables.arch);
        let unallocated = || {
            self.module
                .documents
                .iter()
                .flat_map(Function::parse)
                .any(|function| function.has_virtual_registers())
        };
        match pass {
            Pass::Allocator(regalloc) => self.trials(None, regalloc.alone(self.tables.arch)),
            Pass::Named(name) if name == STACK_SLOT_COLORING && unallocated() => {
                self.trials(Some(&allocate), vec![format!("{},{name}", allocate[0])])
            }
            Pass::Named(name) => self.trials(None, vec![format!("-run-pass={name}")]),
        }
    }

    /// Runs the coalescer and an allocator on every function, with LLVM's own verifier on.
    pub fn allocate(&self, regalloc: Regalloc) -> Result<Vec<Trial>, Failed> {
        let flags = regalloc.with_coalescer(self.tables.arch);
        let mut trials =
            self.trials(None, [&flags[..], &words("-verify-machineinstrs")].concat())?;
        // What the verifier refuses is never printed, and we may have more to say of it.
        let refused = |index: &usize| matches!(&trials[*index].outcome, Err(Failed::BadCode(_)));
        let refused: Vec<usize> = self.ready().filter(refused).collect();
        if !refused.is_empty() {
            let mut outputs = self.outputs(refused.clone(), &flags)?;
            for &index in refused.iter().rev() {
                if let Ok(output) = outputs.swap_remove(index) {
                    let trial = &mut trials[index];
                    if let Err(Failed::BadCode(complaint)) =
                        std::mem::replace(&mut trial.outcome, Ok((None, output)))
                    {
                        trial.complaint = Some(complaint);
                    }
                }
            }
        }
        Ok(trials)
    }

    /// The functions that have got as far as the pass.
    fn ready(&self) -> impl Iterator<Item = usize> {
        (0..self.failed.len()).filter(|&index| self.failed[index].is_none())
    }

    fn outputs(
        &self,
        wanted: Vec<usize>,
        flags: &[String],
    ) -> Result<Vec<Result<Document, Failed>>, Failed> {
        Ok(self.llc.run_each(&self.module, &self.tagged, wanted, &[&self.flags, flags].concat())?.1)
    }

    /// With `first`, what those flags make of a function is the original.
    fn trials(&self, first: Option<&[String]>, flags: Vec<String>) -> Result<Vec<Trial>, Failed> {
        let run = |flags: &[String]| self.outputs(self.ready().collect(), flags);
        let (mut originals, results) =
            (first.map(run).transpose()?.into_iter().flatten(), run(&flags)?);
        let stage = Arc::new(Stage {
            input: self.module.clone(),
            flags: [&self.flags[..], &flags].concat(),
        });
        let trial = |(index, after): (usize, Result<Document, Failed>)| {
            let outcome = originals.next().transpose().and_then(|before| Ok((before, after?)));
            self.failed[index].clone().unwrap_or(Trial {
                tables: self.tables,
                stage: stage.clone(),
                index,
                outcome,
                complaint: None,
            })
        };
        Ok(results.into_iter().enumerate().map(trial).collect())
    }
}
