//! Verifies the cases in files: their own allocations, or those that allocators make of them.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use regproof_ir::{Expectation, Verdict};
use regproof_setup::start_fork_servers;
use serde::Serialize;

use crate::finding::OWN;
use crate::record::{Hit, Judged, Report};
use crate::worker::Worker;
use crate::{Contender, Error, Finding, Input, Judgement, Setup, Summary, input, ordered};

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

/// Whether a judgement is the one that a case expects of the allocator with this name.
pub(crate) fn is_expected(
    expect: &[Expectation],
    allocator: Option<&str>,
    judgement: &Judgement,
) -> bool {
    match expect.iter().find(|line| line.from.as_deref() == allocator) {
        None => judgement.verdict == Verdict::Verified,
        Some(line) => {
            let rule = judgement.rule().map(|rule| rule.to_string());
            line.verdict == judgement.verdict && (line.because.is_none() || line.because == rule)
        }
    }
}

impl Check {
    /// A check with the default allocators and oracles.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let paths = paths.into_iter().collect();
        Self { setup: Setup::new(Contender::defaults()), paths, reallocate: false, expect: false }
    }

    /// Runs it. A file that can't be read does not keep the others from being checked.
    pub fn run(&self) -> Result<Checked, Error> {
        let (files, start, mut checked) =
            (input::find(&self.paths)?, Instant::now(), Checked::default());
        // Which of these the `expect` lines name is known only once the workers have started.
        let built_in = if self.expect { Contender::built_in() } else { Vec::new() };
        let _fork_servers = start_fork_servers(&built_in)?;
        let begin = || {
            let mut worker = Worker::start(&self.setup)?;
            let files = &files;
            let built_in = &built_in;
            Ok(move |number: u64| {
                Some(self.file(&mut worker, files.get(number as usize)?, built_in))
            })
        };
        ordered::run(&self.setup, 0, 1, begin, |report| {
            match report {
                Ok(report) => checked.summary.record(report),
                Err(error) => checked.errors.push(error.to_string()),
            }
            Ok(ControlFlow::Continue(()))
        })?;
        checked.summary.seconds = start.elapsed().as_secs_f64();
        checked.summary.interrupted = self.setup.is_stopped();
        Ok(checked)
    }

    fn file(
        &self,
        worker: &mut Worker,
        path: &Path,
        built_in: &[Contender],
    ) -> Result<Report, Error> {
        let (mut input, mut results) = (Input::read(path)?, Vec::new());
        self.setup.judge.require(&input.case.machine)?;
        let own = input.is_allocated() && !self.reallocate;
        if own {
            results.push(self.own_allocation(&mut input, path));
        }
        let ours = 0..if own && !self.expect { 0 } else { self.setup.allocators.len() };
        let done: Vec<String> = ours.clone().map(|which| worker.own_name(which)).collect();
        results.extend(ours.map(|which| self.allocator(worker, which, &input, path)));
        let named = input.case.expect.iter().filter_map(|line| line.from.as_ref());
        // A file may name a built-in allocator, and never a command.
        for name in
            named.filter(|name| self.expect && !done.contains(name) && !name.starts_with("cmd:"))
        {
            let contender = Contender::named(name, built_in).map_err(|_| {
                crate::files::bad(
                    path,
                    format_args!(
                        "it expects a verdict from `{name}`, which is not among the allocators"
                    ),
                )
            })?;
            let setup = Setup { allocators: vec![contender], ..self.setup.clone() };
            results.push(self.allocator(&mut Worker::start(&setup)?, 0, &input, path));
        }
        Ok(Report::new(&input.case, results))
    }

    fn own_allocation(&self, input: &mut Input, path: &Path) -> Judged {
        let Input { case, source, malformed } = input;
        if source.is_none() {
            case.sort_edits();
        }
        let judgement = match &case.allocation {
            Some(found) => Judgement {
                allocation: Some(found.clone()),
                ..self.setup.judge.verify(case, found)
            },
            None => Judgement::malformed(malformed.as_deref().unwrap_or_default()),
        };
        let hit = self.hit(&case.expect, None, &judgement, path, |cause| {
            let source = source
                .take()
                .unwrap_or_else(|| case.to_source(&format!("{} as text", path.display())));
            Finding::on(case, Some(&source), &judgement, OWN, cause)
        });
        Judged { hit, ..Judged::new(OWN, case, &judgement, Duration::ZERO) }
    }

    fn allocator(
        &self,
        worker: &mut Worker,
        which: usize,
        Input { case, .. }: &Input,
        path: &Path,
    ) -> Judged {
        let (judged, judgement) = worker.attempt(which, case);
        let hit =
            self.hit(&case.expect, Some(&worker.own_name(which)), &judgement, path, |cause| {
                let name = format!("{} as allocated", path.display());
                worker.finding(which, case.clone(), judgement.clone(), &name, cause)
            });
        Judged { hit, ..judged }
    }

    fn hit(
        &self,
        expect: &[Expectation],
        allocator: Option<&str>,
        judgement: &Judgement,
        path: &Path,
        finding: impl FnOnce(String) -> Finding,
    ) -> Option<Hit> {
        let expect = if self.expect { expect } else { &[] };
        if is_expected(expect, allocator, judgement) {
            return None;
        }
        let mut finding = finding(judgement.symptom.to_string());
        if let Some(line) = expect.iter().find(|line| line.from.as_deref() == allocator) {
            let because =
                line.because.iter().map(|rule| format!(" because {rule}")).collect::<String>();
            finding.cause = format!("the file expects {}{because}", line.verdict);
        }
        finding.locate(path, &self.setup);
        Some(Hit::Single(Box::new(finding)))
    }
}
