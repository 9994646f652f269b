//! Verifies what a compiler does to the functions in users' files.

use std::path::{Path, PathBuf};
use std::time::Instant;

use rayon::prelude::*;
use regproof_ir::Verdict;
use regproof_ir::backend::{CompiledFunction, PassAnswer, PendingFunction};
use regproof_setup::Error;

use crate::check::Checked;
use crate::finding::Finding;
use crate::findings::gravity;
use crate::fingerprint::Fingerprint;
use crate::judge::{Judgement, Origin};
use crate::output::Output;
use crate::record::{Hit, Judged, Report};
use crate::setup::Setup;

/// A check of files that only a compiler can read.
pub struct CheckCompiled<'a> {
    /// The oracles.
    pub setup: &'a Setup,
    /// Where it saves the functions that fail.
    pub output: &'a Output,
    /// The command of regproof that replays a saved function.
    pub command: &'a str,
}

impl CheckCompiled<'_> {
    /// Runs it. A file that `compile` refuses does not keep the others from being checked.
    pub fn run(
        &self,
        paths: &[PathBuf],
        compile: impl Fn(&Path) -> Result<Vec<PendingFunction>, Error> + Sync,
    ) -> Result<Checked, Error> {
        let start = Instant::now();
        let check_file = |path: &PathBuf| -> Result<Vec<Report>, Error> {
            let functions = compile(path)?.into_par_iter().filter(|_| !self.setup.is_stopped());
            functions.map(|pending| self.function(path, pending())).collect()
        };
        let files = paths.par_iter().filter(|_| !self.setup.is_stopped());
        let files: Vec<_> = self.setup.pool()?.install(|| files.map(check_file).collect());

        let mut checked = Checked::default();
        for file in files {
            match file {
                Ok(reports) => {
                    for report in reports {
                        checked.summary.record(report);
                    }
                }
                // The signal that stops us stops the compiler too.
                Err(_) if self.setup.is_stopped() => {}
                Err(error) => checked.errors.push(error.to_string()),
            }
        }
        checked.summary.seconds = start.elapsed().as_secs_f64();
        checked.summary.interrupted = self.setup.is_stopped();
        checked.summary.findings.sort_by_key(|found| gravity(found.kind));
        Ok(checked)
    }

    fn function(&self, path: &Path, function: CompiledFunction) -> Result<Report, Error> {
        let CompiledFunction { name, target, instructions, passes } = function;
        let origin = format!("{name} in {}", path.display());
        let mut results = Vec::new();
        for PassAnswer { pass, replay_flags, answer } in passes {
            let time = answer.time;
            let judgement = self.setup.judge.assess(Origin::SourceFile, answer);
            let verdict = judgement.verdict;
            let finding = |cause| Finding {
                instructions,
                origin: origin.clone(),
                ..Finding::new(&judgement, &pass, &target, cause)
            };
            let hit = if verdict == Verdict::Verified {
                None
            } else if verdict.is_finding() {
                // Real code is not reduced, so each function that fails is a finding of its own.
                let mut finding = finding(format!("{}, in {origin}", judgement.symptom));
                self.save(&mut finding, replay_flags)?;
                Some(Hit::Single(Box::new(finding)))
            } else {
                let mut finding = finding(first_line(&judgement).into());
                let more = finding.drawn.strip_prefix(&finding.cause).unwrap_or(&finding.drawn);
                finding.drawn = format!("{more}\nfirst met in {origin}").trim().into();
                Some(Hit::Grouped(Box::new(finding)))
            };
            let usage = judgement.translation.filter(|_| hit.is_none()).and_then(|its| its.usage);
            let unreachable_blocks = judgement.unreachable_blocks;
            results.push(Judged {
                allocator: pass,
                verdict,
                usage,
                time,
                hit,
                is_known: false,
                unreachable_blocks,
            });
        }
        Ok(Report {
            target,
            instructions: instructions as u64,
            ingredients: Vec::new(),
            results,
            reference: None,
        })
    }

    /// Saves the compiler's own test, which stands in for the case.
    fn save(&self, finding: &mut Finding, replay_flags: Vec<String>) -> Result<(), Error> {
        let (Some(folder), Some(test)) = (self.output.folder(), &finding.attachment) else {
            return Ok(());
        };
        finding.id = Fingerprint::of(&[&finding.id.to_string(), &test.text]);
        let path = finding.path_in(folder).with_extension(test.extension);
        finding.replay = Some(self.setup.command(self.command, &path, replay_flags));
        finding.save_attachment(&path)?;
        finding.case = Some(path);
        Ok(())
    }
}

/// For a user's code, the cause of an undecided result keeps the name of the construct.
fn first_line(judgement: &Judgement) -> &str {
    judgement.message.lines().next().unwrap_or_default()
}
