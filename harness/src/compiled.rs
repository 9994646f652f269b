//! Verifies what a compiler does to the functions in users' files.
//!
//! Every function is judged first. Those that fail are then reduced, for as long as there is time,
//! and saved.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use regproof_ir::Verdict;
use regproof_ir::backend::{Answer, CompiledFunction, PassAnswer, PendingFunction, Reducer};
use regproof_setup::Error;

use crate::check::Checked;
use crate::finding::Finding;
use crate::findings::gravity;
use crate::fingerprint::Fingerprint;
use crate::judge::{Judgement, Origin};
use crate::output::Output;
use crate::record::{Hit, Judged, Report};
use crate::setup::Setup;

/// After this long, a reduction ends with what it has.
const TIME_FOR_ONE: Duration = Duration::from_secs(50);

/// A check of files that only a compiler can read.
pub struct CheckCompiled<'a> {
    /// The oracles.
    pub setup: &'a Setup,
    /// Where it saves the functions that fail.
    pub output: &'a Output,
    /// The command of regproof that replays a saved function.
    pub command: &'a str,
    /// The time in which all the findings together are reduced.
    pub reduce_for: Duration,
}

/// What became of one function, but for the findings, which its failures have yet to supply.
struct Examined {
    report: Report,
    failures: Vec<Failing>,
}

/// The worst run of a pass on a function, if that is a finding.
struct Failing {
    /// Its place among the results of its report.
    result: usize,
    finding: Finding,
    judgement: Judgement,
    replay_flags: Vec<String>,
    reducer: Option<Box<dyn Reducer>>,
}

/// One run of a pass on a function, once it is judged.
struct Run {
    pass: String,
    judgement: Judgement,
    time: Duration,
    replay_flags: Vec<String>,
    reducer: Option<Box<dyn Reducer>>,
}

/// Why a finding's test is larger than it might be.
#[derive(Clone, Copy, Debug, thiserror::Error)]
enum Unreduced {
    #[error("the test was not reduced, as the time for that had run out")]
    NoTime,
    #[error("the test was reduced only in part, as the time for that ran out")]
    CutShort,
    #[error("the test was not reduced, as each try would take until the time limit")]
    Hangs,
    #[error("the test was not reduced, as no smaller one fails in the same way")]
    NoSmaller,
}

impl CheckCompiled<'_> {
    /// Runs it. A file that `compile` refuses does not keep the others from being checked.
    pub fn run(
        &self,
        paths: &[PathBuf],
        compile: impl Fn(&Path) -> Result<Vec<PendingFunction>, Error> + Sync,
    ) -> Result<Checked, Error> {
        let start = Instant::now();
        let check_file = |path: &PathBuf| -> Result<Vec<Examined>, Error> {
            let functions = compile(path)?.into_par_iter().filter(|_| !self.setup.is_stopped());
            Ok(functions.map(|pending| self.function(path, pending())).collect())
        };
        let pool = self.setup.pool()?;
        let files = paths.par_iter().filter(|_| !self.setup.is_stopped());
        let files: Vec<_> = pool.install(|| files.map(check_file).collect());

        let mut checked = Checked::default();
        let mut functions = Vec::new();
        for file in files {
            match file {
                Ok(own) => functions.extend(own),
                // The signal that stops us stops the compiler too.
                Err(_) if self.setup.is_stopped() => {}
                Err(error) => checked.errors.push(error.to_string()),
            }
        }
        let failures = functions.iter_mut().flat_map(|function| &mut function.failures).collect();
        pool.install(|| self.reduce_all(failures));

        for Examined { mut report, failures } in functions {
            for Failing { result, mut finding, replay_flags, .. } in failures {
                if let Err(error) = self.save(&mut finding, replay_flags) {
                    checked.errors.push(error.to_string());
                }
                report.results[result].hit = Some(Hit::Single(Box::new(finding)));
            }
            checked.summary.record(report);
        }
        checked.summary.seconds = start.elapsed().as_secs_f64();
        checked.summary.interrupted = self.setup.is_stopped();
        checked.summary.findings.sort_by_key(|found| gravity(found.kind));
        Ok(checked)
    }

    fn function(&self, path: &Path, function: CompiledFunction) -> Examined {
        let CompiledFunction { name, configuration, target, instructions, passes } = function;
        let mut origin = format!("{name} in {}", path.display());
        if let Some(configuration) = configuration {
            origin += &format!(" ({configuration})");
        }

        let mut results = Vec::new();
        let mut failures = Vec::new();
        for Run { pass, judgement, time, replay_flags, reducer } in self.worst_runs(passes) {
            let verdict = judgement.verdict;
            let finding = |cause| Finding {
                instructions,
                origin: origin.clone(),
                ..Finding::new(&judgement, &pass, &target, cause)
            };
            let mut judged = Judged {
                allocator: pass.clone(),
                verdict,
                usage: None,
                time,
                hit: None,
                is_known: false,
                unreachable_blocks: judgement.unreachable_blocks,
            };
            if verdict == Verdict::Verified {
                judged.usage = judgement.translation.and_then(|its| its.usage);
            } else if verdict.is_finding() {
                // Each function that fails is a finding of its own.
                let finding = finding(format!("{}, in {origin}", judgement.symptom));
                let result = results.len();
                failures.push(Failing { result, finding, judgement, replay_flags, reducer });
            } else {
                let mut finding = finding(first_line(&judgement).into());
                let more = finding.drawn.strip_prefix(&finding.cause).unwrap_or(&finding.drawn);
                finding.drawn = format!("{more}\nfirst met in {origin}").trim().into();
                judged.hit = Some(Hit::Grouped(Box::new(finding)));
            }
            results.push(judged);
        }
        let report = Report {
            target,
            instructions: instructions as u64,
            ingredients: Vec::new(),
            results,
            reference: None,
        };
        Examined { report, failures }
    }

    /// Judges every run, and keeps for each pass the first of its worst, with the time of all.
    fn worst_runs(&self, answers: Vec<PassAnswer>) -> Vec<Run> {
        let rank = |run: &Run| {
            let verdict = run.judgement.verdict;
            (verdict == Verdict::Verified, gravity(verdict))
        };
        let mut worst_runs: Vec<Run> = Vec::new();
        for PassAnswer { pass, replay_flags, answer, reducer } in answers {
            let time = answer.time;
            let judgement = self.setup.judge.assess(Origin::SourceFile, answer);
            let run = Run { pass, judgement, time, replay_flags, reducer };
            let Some(worst) = worst_runs.iter_mut().find(|other| other.pass == run.pass) else {
                worst_runs.push(run);
                continue;
            };
            let total = worst.time + run.time;
            if rank(&run) < rank(worst) {
                *worst = run;
            }
            worst.time = total;
        }
        worst_runs
    }

    /// Reduces the smallest failure of each kind, then the second smallest of each, and so on. If
    /// the time runs out, it has then gone to as many kinds as it could.
    fn reduce_all(&self, mut failures: Vec<&mut Failing>) {
        failures.sort_by_key(|failing| failing.finding.instructions);
        let mut counts = rustc_hash::FxHashMap::default();
        let mut queue = Vec::with_capacity(failures.len());
        for failing in failures {
            let Finding { allocator, target, signature, .. } = &failing.finding;
            let kind = [allocator, target, signature].map(String::clone);
            let count = counts.entry(kind).or_insert(0);
            queue.push((*count, failing));
            *count += 1;
        }
        queue.sort_by_key(|(smaller_of_its_kind, _)| *smaller_of_its_kind);

        let start = Instant::now();
        queue.into_iter().par_bridge().for_each(|(_, failing)| {
            let time = TIME_FOR_ONE.min(self.reduce_for.saturating_sub(start.elapsed()));
            if let Err(why) = self.reduce(failing, time) {
                let finding = &mut failing.finding;
                finding.unreduced = Some(why.to_string());
                finding.drawn += &format!("\nnote: {why}");
            }
        });
    }

    /// Makes a finding that of the smallest test that is found in this time.
    fn reduce(&self, failing: &mut Failing, time: Duration) -> Result<(), Unreduced> {
        let Failing { finding, judgement, reducer, .. } = failing;
        let start = Instant::now();
        let is_over = || start.elapsed() >= time || self.setup.is_stopped();
        if judgement.verdict == Verdict::Timeout {
            return Err(Unreduced::Hangs);
        }
        if is_over() {
            return Err(Unreduced::NoTime);
        }

        let quick = self.setup.judge.for_showing(judgement);
        let fails = |answer: Answer| quick.assess(Origin::SourceFile, answer).is_like(judgement);
        let reduced = reducer.as_ref().and_then(|reducer| reducer.reduce(&fails, &is_over));
        let was_cut_short = is_over();
        let failure = if was_cut_short { Unreduced::NoTime } else { Unreduced::NoSmaller };
        let reduced = reduced.ok_or(failure)?;

        // What is shown is what all the oracles make of the very test that is saved.
        let confirmed = self.setup.judge.assess(Origin::SourceFile, reduced.answer);
        if !confirmed.is_like(judgement) {
            return Err(Unreduced::NoSmaller);
        }
        *finding = Finding {
            instructions: reduced.instructions,
            origin: finding.origin.clone(),
            ..Finding::new(&confirmed, &finding.allocator, &finding.target, finding.cause.clone())
        };
        if was_cut_short { Err(Unreduced::CutShort) } else { Ok(()) }
    }

    /// Saves the compiler's own test, which stands in for the case.
    fn save(&self, finding: &mut Finding, replay_flags: Vec<String>) -> Result<(), Error> {
        let (Some(folder), Some(test)) = (self.output.folder(), &finding.attachment) else {
            return Ok(());
        };
        finding.id = Fingerprint::of(&[&finding.id.to_string(), &test.text]);
        let path = finding.path_in(folder).with_extension(test.extension);
        finding.save_attachment(&path)?;
        finding.replay = Some(self.setup.command(self.command, &path, replay_flags));
        finding.case = Some(path);
        Ok(())
    }
}

/// For a user's code, the cause of an undecided result keeps the name of the construct.
fn first_line(judgement: &Judgement) -> &str {
    judgement.message.lines().next().unwrap_or_default()
}
