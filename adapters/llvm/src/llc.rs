//! Finds the user's llc, and runs it once.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use regproof_ir::backend::Crash;

use crate::Error;
use crate::error::Unsupported;
use crate::failed::Failed;
use crate::mir::Module;
use crate::tables::VERSIONS;
use crate::tool::{limited, newest_on_path};

/// llc's time grows with this many bytes of input, which are about 2,000 instructions.
const BYTES_PER_TIMEOUT: u64 = 150_000;
/// How many lines of what llc said go into a message.
const QUOTED_LINES: usize = 24;
/// What marks the lines of a crash report that say nothing, or that differ from run to run.
const NOISE: [&str; 6] =
    ["PLEASE ", "Program arguments", "Stack dump", "Pass Manager'", " 0x0000", "- basic block:"];
/// How the machine verifier starts a complaint.
const BAD_CODE: &str = "*** Bad machine code: ";
const SIGXCPU: i32 = 24;

/// An llc.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Llc {
    /// The program.
    pub path: PathBuf,
    /// Its major version.
    pub version: u32,
    /// The processor time for a run, and for each further 2,000 instructions.
    pub timeout: Duration,
}

/// A run that gave no MIR.
pub(crate) struct Failure {
    pub error: Failed,
    /// The function that it was working on, if it says.
    pub function: Option<String>,
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.rsplit_once(start)?.1.split_once(end)?.0)
}

impl Failure {
    /// The first line of a crash's message is the same for every hit of one bug.
    fn of(said: &str, status: std::process::ExitStatus, limit: Duration) -> Self {
        let function =
            between(said, "on function '@", "'\n").or_else(|| between(said, "in function '", "'"));
        let frames = said
            .lines()
            .filter_map(|line| Some(line[line.find(" llvm::")? + 1..].split_once('(')?.0));
        let mut frames = frames.filter(|frame| {
            !frame.starts_with("llvm::sys::") && !frame.contains("report_fatal_error")
        });
        let remarks = said.lines().filter(|line| !NOISE.iter().any(|noise| line.contains(noise)));
        let remarks: Vec<&str> = remarks
            .skip_while(|line| said.contains(BAD_CODE) && !line.starts_with(BAD_CODE))
            .take(QUOTED_LINES)
            .collect();
        let quoted = remarks.join("\n").trim().to_owned();
        let error = match between(said, "Running pass '", "' on function") {
            _ if status.signal() == Some(SIGXCPU) => Failed::TimedOut(limit),
            _ if said.contains("ran out of registers")
                || said.contains("requires more registers") =>
            {
                Failed::OutOfRegisters
            }
            None if status.signal().is_none() || said.contains(BAD_CODE) => {
                Failed::Unsupported(Unsupported::RefusedByLlc(quoted))
            }
            pass => {
                let pass = said
                    .split_once("\n# After ")
                    .and_then(|(_, rest)| rest.lines().next())
                    .or(pass)
                    .unwrap_or("llc");
                let bad = said
                    .split_once(BAD_CODE)
                    .and_then(|(_, rest)| Some(rest.split_once(" ***")?.0));
                let fatal = || {
                    said.lines().find_map(|line| {
                        line.strip_prefix("LLVM ERROR: ")
                            .or(line.split_once("Assertion ").map(|(_, what)| what))
                    })
                };
                let what = bad
                    .or_else(fatal)
                    .map(str::to_owned)
                    .or_else(|| Some(format!("{status} in {}", frames.next()?)));
                let what = what.unwrap_or_else(|| status.to_string());
                let crash =
                    Crash::InPass { program: "llc", pass: pass.into(), what, last_words: quoted };
                if said.contains(BAD_CODE) {
                    Failed::BadCode(crash)
                } else {
                    Failed::Crashed(crash)
                }
            }
        };
        Self { error, function: function.map(|name| name.trim_matches('"').into()) }
    }
}

impl Llc {
    /// The llc at this path or, with none, the newest on `PATH`.
    pub fn find(path: Option<&Path>) -> Result<Self, Error> {
        let found = match path {
            Some(path) => Self::at(path)?,
            None => {
                let found = newest_on_path("llc").into_iter().filter_map(|llc| Self::at(&llc).ok());
                found.max_by_key(|llc| llc.version).ok_or(Error::NoLlc)?
            }
        };
        if found.version < VERSIONS[0] {
            Err(Error::TooOld(found.path, found.version))
        } else {
            Ok(found)
        }
    }

    fn at(path: &Path) -> Result<Self, Error> {
        let not_llc = |why: String| Error::NotLlc(path.into(), why);
        let output = Command::new(path)
            .arg("--version")
            .stdin(Stdio::null())
            .output()
            .map_err(|error| not_llc(error.to_string()))?;
        let said = String::from_utf8_lossy(&output.stdout);
        let version = between(&said, "LLVM version ", ".").and_then(|major| major.parse().ok());
        let version =
            version.ok_or_else(|| not_llc("--version names no version of LLVM".into()))?;
        Ok(Self { path: path.into(), version, timeout: Duration::from_secs(60) })
    }

    /// Whether regproof has the tables of this very release.
    pub fn is_known(&self) -> bool {
        VERSIONS.contains(&self.version)
    }

    /// Runs it on a file, and gives the MIR and what it said.
    pub(crate) fn run(&self, input: &Path, flags: &[String]) -> Result<(Module, String), Failure> {
        let not_run = |error: std::io::Error| Failure {
            error: Failed::NotRun(error.to_string()),
            function: None,
        };
        let folder = tempfile::tempdir().map_err(not_run)?;
        let (output, size) =
            (folder.path().join("out.mir"), std::fs::metadata(input).map_err(not_run)?.len());
        let limit = self.timeout.saturating_mul(1 + (size / BYTES_PER_TIMEOUT) as u32);
        let mut shell = limited(limit.as_secs());
        shell.arg(&self.path).args(flags).arg(Path::new(".").join(input)).arg("-o").arg(&output);
        let ran = shell
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .stdin(Stdio::null())
            .output()
            .map_err(not_run)?;
        let said = String::from_utf8_lossy(&ran.stderr).into_owned();
        if !ran.status.success() {
            return Err(Failure::of(&said, ran.status, limit));
        }
        let module =
            Module::read(&String::from_utf8_lossy(&std::fs::read(&output).map_err(not_run)?));
        Ok((
            module.ok_or(Failure {
                error: Failed::NotRun("llc wrote no MIR".into()),
                function: None,
            })?,
            said,
        ))
    }

    /// A MIR file as llc prints it. `text` is what the file holds.
    pub(crate) fn reprint(
        &self,
        path: &Path,
        text: &[u8],
        flags: &[String],
    ) -> Result<Module, Failed> {
        // llc does not see the end of a last line that has no line feed.
        let not_run = |error: std::io::Error| Failed::NotRun(error.to_string());
        let copy = tempfile::Builder::new().suffix(".mir").tempfile().map_err(not_run)?;
        std::fs::write(copy.path(), [text, b"\n"].concat()).map_err(not_run)?;
        match self
            .run(copy.path(), &[flags, &["-run-pass=none".into()]].concat())
            .map_err(|failure| failure.error)
        {
            Err(Failed::Unsupported(Unsupported::RefusedByLlc(said))) => {
                let said = said.replace(&*copy.path().to_string_lossy(), &path.to_string_lossy());
                Err(Failed::Unsupported(Unsupported::RefusedByLlc(said)))
            }
            result => Ok(result?.0),
        }
    }

    /// Runs it on each function of a module that is `wanted`, so that one that fails costs no other.
    /// Gives the IR of the output too. It is an error if llc fails with no function at all.
    pub(crate) fn run_each(
        &self,
        module: &Module,
        (ir, texts): &(String, Vec<String>),
        wanted: Vec<usize>,
        flags: &[String],
    ) -> Result<(String, Vec<Result<crate::mir::Document, Failed>>), Failed> {
        let not_run = |error: std::io::Error| Failed::NotRun(error.to_string());
        let input = tempfile::Builder::new().suffix(".mir").tempfile().map_err(not_run)?;
        let run = |group: &[usize]| {
            let text = |(index, text): (usize, &String)| {
                if group.binary_search(&index).is_ok() {
                    text.clone()
                } else {
                    module.documents[index].stub()
                }
            };
            std::fs::write(input.path(), Module::join(ir, texts.iter().enumerate().map(text)))
                .map_err(not_run)?;
            Ok(self.run(input.path(), flags).map(|(output, _)| output))
        };
        let mut results =
            vec![Err(Failed::NotRun("llc left the function out".into())); texts.len()];
        let (mut output_ir, mut groups, mut works) = (module.ir.clone(), vec![wanted], false);
        while let Some(mut group) = groups.pop() {
            let named =
                |name: &str| group.iter().position(|&index| module.documents[index].name == name);
            match run(&group)? {
                Ok(output) => {
                    let mut documents: rustc_hash::FxHashMap<_, _> = output
                        .documents
                        .into_iter()
                        .map(|document| (document.name.clone(), document))
                        .collect();
                    for index in group {
                        documents
                            .remove(&module.documents[index].name)
                            .into_iter()
                            .for_each(|document| results[index] = Ok(document));
                    }
                    (output_ir, works) = (output.ir, true);
                    continue;
                }
                Err(Failure { error, function }) => {
                    let culprit = function.and_then(|name| named(&name));
                    if culprit.is_none() && !std::mem::replace(&mut works, true) {
                        run(&[])?.map_err(|failure| failure.error)?;
                    }
                    match culprit.or((group.len() == 1).then_some(0)) {
                        Some(at) => results[group.remove(at)] = Err(error),
                        None => groups.push(group.split_off(group.len() / 2)),
                    }
                }
            }
            groups.extend(Some(group).filter(|group| !group.is_empty()));
        }
        Ok((output_ir, results))
    }
}
