//! Reduces one case on request, by an allocator's failure or by a user's own test.
//!
//! The case must be valid, and must fail or pass the test as it is. Otherwise there is nothing to
//! keep, and that is an error.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use regproof_ir::{Case, Verdict};
use regproof_setup::{Error, foreign};

use crate::cause::Cause;
use crate::finding::{Finding, UNSAVED};
use crate::setup::Setup;
use crate::shrinker::Failing;
use crate::worker::Worker;
use crate::{files, input, reduce};

/// What a reduction keeps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Test {
    /// The failure of the set-up's first allocator.
    Failure,
    /// That this shell command exits with status 0. It is given the path of a `.rp` file, in place
    /// of `{}` or else as one more argument.
    Command(String),
}

/// A reduced case.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reduction {
    /// The case, without an allocation.
    pub case: Case,
    /// For [`Test::Failure`], how the allocator fails on it.
    pub finding: Option<Finding>,
}

impl Reduction {
    /// Reduces a case. If the time runs out or the run is stopped, it gives the best so far.
    pub fn of(
        case: &Case,
        setup: &Setup,
        test: &Test,
        time: Option<Duration>,
    ) -> Result<Self, Error> {
        case.function.validate(&case.machine)?;
        let deadline = time.and_then(|time| Instant::now().checked_add(time));
        // The case's own allocation and `expect` lines would not fit any other function.
        let case = &Case::new(case.machine.clone(), case.function.clone());
        match test {
            Test::Failure => by_failure(case, setup, deadline),
            Test::Command(command) => {
                let out_of_time =
                    || setup.is_stopped() || deadline.is_some_and(|end| Instant::now() > end);
                Ok(Self { case: by_command(case, command, &out_of_time)?, finding: None })
            }
        }
    }

    /// The case in the `.rp` format, with the failure if there is one.
    pub fn to_text(&self) -> String {
        match &self.finding {
            Some(finding) => finding.file_text(),
            None => self.case.to_text(),
        }
    }

    /// Writes the case: as JSON to a `.json` file, as an allocator's binary dump to a `.bin` file,
    /// and as text to any other. A compiler's failure gets the compiler's own test beside it, or in
    /// its place if the path has that test's extension.
    pub fn save(&mut self, path: &Path, setup: &Setup) -> Result<(), Error> {
        let extension = input::extension(path);
        if let Some(finding) = &mut self.finding {
            finding.locate(path, setup);
            finding.save_attachment(path)?;
            if finding.attachment.as_ref().is_some_and(|test| test.extension == extension) {
                return Ok(());
            }
        }
        for (test_extension, compiler) in foreign::ATTACHMENTS {
            if test_extension == extension {
                let format = extension.to_ascii_uppercase();
                return Err(Error::Export(format!("only a failure of {compiler} has {format}")));
            }
        }
        let bytes = match &*extension {
            "bin" => foreign::to_binary(&self.case)?,
            "json" => {
                // Only the text has the failing allocation and the `expect` lines.
                let (with_failure, _) = Case::from_text("reduced", &self.to_text())?;
                with_failure.to_json().into()
            }
            _ => self.to_text().into(),
        };
        files::write_whole(path, &bytes)
    }
}

/// Keeps the way in which the first allocator fails.
fn by_failure(case: &Case, setup: &Setup, deadline: Option<Instant>) -> Result<Reduction, Error> {
    let name = setup.allocators.first().ok_or(Error::NoneGiven("allocator"))?.name();
    let mut worker = Worker::start(setup)?;
    let (_, judgement) = worker.attempt(0, case);
    let verdict = judgement.verdict;
    if verdict == Verdict::Verified {
        return Err(Error::NothingToReduce(format!("{name} allocates the case rightly")));
    }
    if !verdict.is_finding() {
        let why = format!("the result of {name} is {verdict}: {}", judgement.message);
        return Err(Error::NothingToReduce(why));
    }
    let failing = Failing { case: case.clone(), judgement };
    let Failing { case: reduced, judgement } = worker.reduce(0, &failing, deadline);
    let cause = Cause::of(&judgement.symptom, &reduced).to_string();
    let mut finding = worker.finding(0, reduced.clone(), judgement, UNSAVED, cause);
    finding.origin = case.function.name.to_string();
    Ok(Reduction { case: reduced, finding: Some(finding) })
}

/// Keeps the case one on which a shell command succeeds.
fn by_command(case: &Case, command: &str, out_of_time: &dyn Fn() -> bool) -> Result<Case, Error> {
    let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let test = ShellTest::new(command, folder.path().join("case.rp"));
    let first = test.run(case)?;
    if !first.status.success() {
        let said = String::from_utf8_lossy(&first.stderr);
        let why = format!(
            "the test must exit with status 0 on the case as it is, and gave {}\n{said}",
            first.status
        );
        return Err(Error::NothingToReduce(why.trim_end().into()));
    }
    let mut first_error = None;
    let reduced =
        reduce::reduce(case, out_of_time, &mut |candidate, _| match test.run(candidate) {
            Ok(output) => output.status.success(),
            Err(error) => {
                first_error.get_or_insert(error);
                false
            }
        });
    match first_error {
        Some(error) => Err(error),
        None => Ok(reduced),
    }
}

/// A user's command, and the file in which it is shown each candidate.
struct ShellTest {
    /// It gets the path as `$1`, so that the path needs no quoting.
    script: String,
    path: PathBuf,
}

impl ShellTest {
    fn new(command: &str, path: PathBuf) -> Self {
        let script = if command.contains("{}") {
            command.replace("{}", "\"$1\"")
        } else {
            format!("{command} \"$1\"")
        };
        Self { script, path }
    }

    fn run(&self, case: &Case) -> Result<Output, Error> {
        std::fs::write(&self.path, case.to_text()).map_err(Error::io(&self.path))?;
        let mut shell = Command::new("sh");
        shell.args(["-c", &self.script, "sh"]).arg(&self.path);
        shell.stdin(Stdio::null()).stdout(Stdio::null());
        shell.output().map_err(Error::io(Path::new("sh")))
    }
}
