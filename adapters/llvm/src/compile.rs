//! LLVM's passes on a user's file.

use std::path::Path;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use regproof_ir::backend::{CompiledFunction, PassAnswer, PendingFunction};

use crate::answer::answer;
use crate::error::Error;
use crate::input;
use crate::llc::Llc;
use crate::pass::Pass;
use crate::translate::Referee;
use crate::trial::Trial;

/// What to do to each file.
pub struct Compilation<'a> {
    /// The llc.
    pub llc: Llc,
    /// The passes, each of which runs by itself.
    pub passes: &'a [Pass],
    /// More flags for llc.
    pub flags: &'a [String],
    /// Helps to read the output where its text leaves that open.
    pub referee: Referee,
}

/// What one pass did to each function of a file.
struct Run<'a> {
    pass: &'a Pass,
    /// Each function's share.
    time: Duration,
    trials: Vec<Trial>,
}

/// What one pass did to one function, which has yet to be translated.
struct PendingPass {
    trial: Trial,
    pass: Pass,
    time: Duration,
    replay_flags: Vec<String>,
}

impl Compilation<'_> {
    /// Takes a `.ll`, `.bc` or `.mir` file through the passes, on the current thread pool.
    pub fn of(&self, path: &Path) -> Result<Vec<PendingFunction>, Error> {
        let mut groups = Vec::<Vec<&Pass>>::new();
        for pass in self.passes {
            match groups.iter_mut().find(|group| group[0].shares_input(pass)) {
                Some(group) => group.push(pass),
                None => groups.push(vec![pass]),
            }
        }
        let runs = groups.par_iter().map(|passes| self.run_group(path, passes));
        let runs: Vec<Run> = runs.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        let Some(first) = runs.first() else { return Ok(Vec::new()) };
        Ok(first.trials.iter().map(|function| self.pending(function, &runs)).collect())
    }

    /// Takes a file through passes that share their input.
    fn run_group<'a>(&self, path: &Path, passes: &[&'a Pass]) -> Result<Vec<Run<'a>>, Error> {
        let prepared = input::prepare(&self.llc, path, self.flags, passes[0])?;
        let run = |&pass: &&'a Pass| {
            let start = Instant::now();
            let trials = prepared.run(pass).map_err(|failed| failed.on_file(path))?;
            Ok(Run { pass, time: start.elapsed() / trials.len().max(1) as u32, trials })
        };
        passes.par_iter().map(run).collect()
    }

    /// What every run did with the function of this trial.
    fn pending(&self, function: &Trial, runs: &[Run]) -> PendingFunction {
        let mut trials = Vec::new();
        for run in runs {
            if let Some(trial) = run.trials.iter().find(|trial| trial.name() == function.name()) {
                trials.push(PendingPass {
                    trial: trial.clone(),
                    pass: run.pass.clone(),
                    time: run.time,
                    replay_flags: self.replay_flags(run.pass),
                });
            }
        }
        let function = function.clone();
        let referee = self.referee;
        Box::new(move || {
            let mut passes = Vec::new();
            for PendingPass { trial, pass, time, replay_flags } in trials {
                let answer = answer(trial, &pass, time, referee);
                passes.push(PassAnswer { pass: pass.to_string(), replay_flags, answer });
            }
            CompiledFunction {
                name: function.name().into(),
                target: function.target().into(),
                instructions: function.instructions(),
                passes,
            }
        })
    }

    fn replay_flags(&self, pass: &Pass) -> Vec<String> {
        let mut flags = match pass {
            Pass::Allocator(regalloc) => vec!["--regalloc".into(), regalloc.to_string()],
            Pass::Named(name) => vec!["--pass".into(), name.clone()],
        };
        if !self.flags.is_empty() {
            flags.push("--".into());
            flags.extend_from_slice(self.flags);
        }
        flags
    }
}
