//! Verifies LLVM's passes on users' files.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use regproof_ir::{AllocError, Verdict};
use regproof_llvm::{Llc, Pass, Prepared, Regalloc, Trial};

use crate::cause::Symptom;
use crate::worker::{Hit, Judged, Report};
use crate::{Checked, Error, Finding, Fingerprint, Judgement, Output, Setup, store};

/// A check of what llc does to the functions in some files, ready to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckLlvm {
    /// The oracles and the llc. Its allocators are not used.
    pub setup: Setup,
    /// The `.ll`, `.bc` and `.mir` files.
    pub paths: Vec<PathBuf>,
    /// The passes, each of which is verified by itself.
    pub passes: Vec<Pass>,
    /// More flags for llc.
    pub flags: Vec<String>,
    /// Where it saves the functions that fail.
    pub output: Output,
}

/// What one pass did to each function of a file.
struct Run<'a> {
    pass: &'a Pass,
    /// Each function's share.
    time: Duration,
    trials: Vec<Trial>,
}

/// A user's function has no witness, so llc may be right to run out of registers.
fn failure(error: AllocError) -> Judgement {
    match error {
        AllocError::Unsupported(what) => Judgement::new(Verdict::Unsupported, what),
        AllocError::Crash(_) => Judgement::new(Verdict::Crash, error),
        AllocError::Timeout(_) => Judgement::new(Verdict::Timeout, error),
        _ => Judgement::new(Verdict::Unknown, error),
    }
}

impl CheckLlvm {
    /// A check of the greedy allocator in the newest llc on `PATH`.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self {
            setup: Setup::new([]),
            paths: paths.into_iter().collect(),
            passes: vec![Pass::Allocator(Regalloc::Greedy)],
            flags: Vec::new(),
            output: Output::Memory,
        }
    }

    /// Runs it. A file that llc refuses does not keep the others from being checked.
    pub fn run(&self) -> Result<Checked, Error> {
        let (llc, start, mut checked) =
            (self.setup.find_llc()?, Instant::now(), Checked::default());
        let files = self.paths.par_iter().filter(|_| !self.setup.is_stopped());
        let files: Vec<_> =
            self.setup.pool()?.install(|| files.map(|path| self.file(&llc, path)).collect());
        for file in files {
            match file {
                Ok(reports) => {
                    reports.into_iter().for_each(|report| checked.summary.record(report))
                }
                Err(_) if self.setup.is_stopped() => {}
                Err(error) => checked.errors.push(error.to_string()),
            }
        }
        checked.summary.seconds = start.elapsed().as_secs_f64();
        checked.summary.interrupted = self.setup.is_stopped();
        Ok(checked)
    }

    fn file(&self, llc: &Llc, path: &Path) -> Result<Vec<Report>, Error> {
        let mut groups = Vec::<Vec<&Pass>>::new();
        for pass in &self.passes {
            match groups.iter_mut().find(|group| group[0].shares_input(pass)) {
                Some(group) => group.push(pass),
                None => groups.push(vec![pass]),
            }
        }
        let runs = groups.par_iter().map(|passes| self.through(llc, path, passes));
        let runs: Vec<Run> = runs.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        let functions = runs.first().map_or(&[][..], |run| &run.trials);
        let report = |function: &Trial| {
            let instructions = function.instructions();
            let judge = |Run { pass, time, trials }: &Run| {
                let trial = trials.iter().find(|trial| trial.name() == function.name())?;
                Some(
                    self.function(path, trial, pass, instructions)
                        .map(|judged| Judged { time: *time, ..judged }),
                )
            };
            Ok(Report {
                target: function.arch().to_string(),
                instructions: instructions as u64,
                ingredients: Vec::new(),
                results: runs.iter().filter_map(judge).collect::<Result<_, Error>>()?,
            })
        };
        functions.par_iter().filter(|_| !self.setup.is_stopped()).map(report).collect()
    }

    /// Takes a file through passes that share their input.
    fn through<'a>(
        &self,
        llc: &Llc,
        path: &Path,
        passes: &[&'a Pass],
    ) -> Result<Vec<Run<'a>>, Error> {
        let prepared = Prepared::read(llc, path, &self.flags, passes[0])?;
        let run = |&pass: &&'a Pass| {
            let start = Instant::now();
            let trials =
                prepared.run(pass).map_err(|error| regproof_llvm::Error::refused(path, error))?;
            Ok(Run { pass, time: start.elapsed() / trials.len().max(1) as u32, trials })
        };
        passes.par_iter().map(run).collect()
    }

    fn function(
        &self,
        path: &Path,
        trial: &Trial,
        pass: &Pass,
        instructions: usize,
    ) -> Result<Judged, Error> {
        let judgement = super::judge_trial(&self.setup.judge, trial, pass, failure);
        let (verdict, allocator) = (judgement.verdict, pass.to_string());
        let origin = format!("{} in {}", trial.name(), path.display());
        let finding = |cause| Finding {
            instructions,
            origin: origin.clone(),
            ..Finding::new(&judgement, &allocator, &trial.arch().to_string(), cause)
        };
        let hit = match verdict {
            Verdict::Verified => None,
            _ if verdict.is_finding() => {
                let mut finding =
                    finding(format!("{}, in {origin}", Symptom::of(&judgement).detail));
                self.save(&mut finding, pass)?;
                Some(Hit::Single(Box::new(finding)))
            }
            _ => {
                let mut finding =
                    finding(judgement.message.lines().next().unwrap_or_default().into());
                finding.drawn = format!(
                    "{}\nfirst met in {origin}",
                    finding.drawn.strip_prefix(&finding.cause).unwrap_or(&finding.drawn)
                )
                .trim()
                .into();
                Some(Hit::Grouped(Box::new(finding)))
            }
        };
        let usage = judgement.mir.and_then(|mir| mir.usage);
        Ok(Judged { allocator, verdict, usage, time: Duration::ZERO, hit })
    }

    fn save(&self, finding: &mut Finding, pass: &Pass) -> Result<(), Error> {
        let (Output::Findings(dir) | Output::Resumable(dir)) = &self.output else { return Ok(()) };
        finding.id =
            Fingerprint::of(&[&finding.id.to_string(), finding.mir.as_deref().unwrap_or_default()]);
        let path = store::case_path(dir, finding).with_extension("mir");
        let choice = match pass {
            Pass::Allocator(regalloc) => ["--regalloc".into(), regalloc.to_string()],
            _ => ["--pass".into(), pass.to_string()],
        };
        let flags = (!self.flags.is_empty())
            .then(|| "--".into())
            .into_iter()
            .chain(self.flags.iter().cloned());
        finding.replay = Some(self.setup.command("llvm", &path, choice.into_iter().chain(flags)));
        finding.save_mir(&path)?;
        finding.case = Some(path);
        Ok(())
    }
}
