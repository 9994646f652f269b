//! Verifies the cases in files: their own allocations, or those that allocators make of them.
//!
//! Nothing is reduced or grouped here. Each result that is not as expected is a finding of its own,
//! which points to the file that it came from.

use std::num::NonZero;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use regproof_ir::{Case, Expectation, Verdict};
use regproof_setup::{Contender, Error, start_fork_servers};
use serde::Serialize;

use crate::finding::{Finding, OWN};
use crate::findings::gravity;
use crate::input::{self, Input};
use crate::judge::Judgement;
use crate::record::{Hit, Judged, Report};
use crate::setup::Setup;
use crate::summary::Summary;
use crate::worker::Worker;
use crate::{files, history, ordered};

/// A check of files, ready to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// The oracles, and the allocators for files that have no allocation.
    pub setup: Setup,
    /// The files and folders.
    pub paths: Vec<PathBuf>,
    /// Ignore the files' own allocations.
    pub reallocate: bool,
    /// Judge by the files' `expect` lines: run the allocators that those name as well as the others,
    /// and list only what is not as expected. A result with no such line is expected to verify.
    pub expect: bool,
    /// A `.history` file. Each allocator is started afresh for each case, and given these requests
    /// before it.
    pub after: Option<PathBuf>,
    /// How many times an allocator is tried on a case, unless it fails sooner.
    pub repeat: NonZero<u32>,
}

/// The outcome of a [`Check`].
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// The tally of the files that could be read. Each failure is a finding of its own.
    #[serde(flatten)]
    pub summary: Summary,
    /// The errors of the others.
    pub errors: Vec<String>,
}

/// The `expect` line for the allocator with this name, or with no name for the file's own allocation.
fn line_for<'a>(expect: &'a [Expectation], allocator: Option<&str>) -> Option<&'a Expectation> {
    expect.iter().find(|line| line.from.as_deref() == allocator)
}

/// Whether a judgement is the one that a case expects of the allocator with this name.
pub(crate) fn is_expected(
    expect: &[Expectation],
    allocator: Option<&str>,
    judgement: &Judgement,
) -> bool {
    let Some(line) = line_for(expect, allocator) else {
        return judgement.verdict == Verdict::Verified;
    };
    let rule = judgement.rule().map(|rule| rule.to_string());
    line.verdict == judgement.verdict && (line.because.is_none() || line.because == rule)
}

impl Check {
    /// A check with the default allocators and oracles.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let paths = paths.into_iter().collect();
        Self {
            setup: Setup::new(Contender::defaults()),
            paths,
            reallocate: false,
            expect: false,
            after: None,
            repeat: NonZero::<u32>::MIN,
        }
    }

    /// Runs it. A file that can't be read does not keep the others from being checked.
    pub fn run(&self) -> Result<Checked, Error> {
        let files = &input::find(&self.paths)?;
        let earlier = &self.after.as_deref().map(history::read).transpose()?.unwrap_or_default();
        let start = Instant::now();
        // Which of these the `expect` lines name is known only once the workers have started.
        let built_in = &if self.expect { Contender::built_in() } else { Vec::new() };
        let _fork_servers = start_fork_servers(built_in)?;
        let start_worker = || {
            let mut worker = Worker::start(&self.setup)?;
            Ok(move |number: u64| {
                let path = files.get(number as usize)?;
                Some(self.check_file(&mut worker, path, built_in, earlier))
            })
        };
        let mut checked = Checked::default();
        ordered::run(&self.setup, start_worker, |report| {
            match report {
                Ok(report) => checked.summary.record(report),
                Err(error) => checked.errors.push(error.to_string()),
            }
            Ok(ControlFlow::Continue(()))
        })?;
        checked.summary.seconds = start.elapsed().as_secs_f64();
        checked.summary.interrupted = self.setup.is_stopped();
        checked.summary.findings.sort_by_key(|found| gravity(found.kind));
        Ok(checked)
    }

    fn check_file(
        &self,
        worker: &mut Worker,
        path: &Path,
        built_in: &[Contender],
        earlier: &[Case],
    ) -> Result<Report, Error> {
        let mut input = Input::read(path)?;
        self.setup.judge.require(&input.case.machine)?;
        let mut results = Vec::new();
        let uses_own_allocation = input.is_allocated() && !self.reallocate;
        if uses_own_allocation {
            results.push(self.check_own_allocation(&mut input, path));
        }
        let case = &input.case;
        if !uses_own_allocation || self.expect {
            for which in 0..self.setup.allocators.len() {
                results.push(self.check_allocator(worker, which, case, path, earlier)?);
            }
        }
        if self.expect {
            for contender in self.others_named(worker, case, path, built_in)? {
                let setup = Setup { allocators: vec![contender], ..self.setup.clone() };
                results.push(self.check_allocator(
                    &mut Worker::start(&setup)?,
                    0,
                    case,
                    path,
                    earlier,
                )?);
            }
        }
        Ok(Report::new(case, results))
    }

    /// The allocators that a case's `expect` lines name, and that the worker does not have.
    fn others_named(
        &self,
        worker: &Worker,
        case: &Case,
        path: &Path,
        built_in: &[Contender],
    ) -> Result<Vec<Contender>, Error> {
        let running: Vec<String> =
            (0..self.setup.allocators.len()).map(|which| worker.own_name(which)).collect();
        let mut others = Vec::new();
        for name in case.expect.iter().filter_map(|line| line.from.as_ref()) {
            // A file may come from anyone, so it can't have a command run.
            if running.contains(name) || name.starts_with("cmd:") {
                continue;
            }
            let Ok(contender) = Contender::named(name, built_in) else {
                let why = format!(
                    "it expects a verdict from `{name}`, which is not among the allocators"
                );
                return Err(files::bad(path, why));
            };
            others.push(contender);
        }
        Ok(others)
    }

    fn check_own_allocation(&self, input: &mut Input, path: &Path) -> Judged {
        let Input { case, source, malformed } = input;
        // A fault is drawn on the text, and names an edit by its place there. A text that we print
        // has them in the order in which they run.
        if source.is_none() {
            case.sort_edits();
        }
        let judgement = match &case.allocation {
            Some(allocation) => {
                let mut judgement = self.setup.judge.verify(case, allocation);
                judgement.allocation = Some(allocation.clone());
                judgement
            }
            None => Judgement::malformed(malformed.as_deref().unwrap_or_default()),
        };
        let mut judged = Judged::new(OWN, case, &judgement, Duration::ZERO);
        if let Some(surprise) = self.surprise(case, None, &judgement) {
            let source = source.take().unwrap_or_else(|| input::as_text(case, path));
            let symptom = judgement.symptom.to_string();
            let finding = Finding::on(case, Some(&source), &judgement, OWN, symptom);
            judged.hit = Some(self.listed(finding, surprise, path));
        }
        judged
    }

    fn check_allocator(
        &self,
        worker: &mut Worker,
        which: usize,
        case: &Case,
        path: &Path,
        earlier: &[Case],
    ) -> Result<Judged, Error> {
        let (mut judged, judgement) = if earlier.is_empty() && self.repeat.get() == 1 {
            worker.attempt(which, case)
        } else {
            worker.attempt_afresh(which, case, earlier, self.repeat)?
        };
        if let Some(surprise) = self.surprise(case, Some(&worker.own_name(which)), &judgement) {
            let file = format!("{} as allocated", path.display());
            let symptom = judgement.symptom.to_string();
            let finding = worker.finding(which, case.clone(), judgement, &file, symptom);
            judged.hit = Some(self.listed(finding, surprise, path));
        }
        Ok(judged)
    }

    /// Why a result must be listed, unless it is as expected.
    fn surprise<'a>(
        &self,
        case: &'a Case,
        allocator: Option<&str>,
        judgement: &Judgement,
    ) -> Option<Surprise<'a>> {
        let expect: &[Expectation] = if self.expect { &case.expect } else { &[] };
        if is_expected(expect, allocator, judgement) {
            return None;
        }
        Some(match line_for(expect, allocator) {
            Some(line) => Surprise::Contradicts(line),
            None => Surprise::NotVerified,
        })
    }

    /// The flags of the command that tries allocators as this check does.
    fn flags(&self) -> Vec<String> {
        let mut flags = Vec::new();
        if let Some(history) = &self.after {
            flags.extend(["--after".into(), history.to_string_lossy().into()]);
        }
        if self.repeat.get() > 1 {
            flags.extend(["--repeat".into(), self.repeat.to_string()]);
        }
        flags
    }

    fn listed(&self, mut finding: Finding, surprise: Surprise, path: &Path) -> Hit {
        if let Surprise::Contradicts(line) = surprise {
            finding.cause = match &line.because {
                Some(rule) => format!("the file expects {} because {rule}", line.verdict),
                None => format!("the file expects {}", line.verdict),
            };
        }
        finding.locate(path, &self.setup);
        if finding.allocator != OWN {
            finding.replay = Some(self.setup.replay(path, Some(&finding.allocator), self.flags()));
        }
        Hit::Single(Box::new(finding))
    }
}

/// How a result differs from what was expected of it.
enum Surprise<'a> {
    /// No `expect` line applies, so it should have been verified.
    NotVerified,
    Contradicts(&'a Expectation),
}
