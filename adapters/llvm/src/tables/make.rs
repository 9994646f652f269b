//! Makes the tables of a build of LLVM, by compiling `tables/dump.cpp` against it and running that.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde::Serialize;

use super::error::TablesError;
use super::read::BadLine;
use super::stored::{self, Folder, Stamp};
use crate::error::Error;
use crate::llc::{Llc, libraries_in};
use crate::targets::{self, target::Target};

macro_rules! sources {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../tables/", $name)))),*]
    };
}

/// The name and the text of each source file. The first includes the others.
pub const SOURCES: &[(&str, &str)] = sources![
    "dump.cpp",
    "architectures.h",
    "folds.h",
    "forms.h",
    "isolate.h",
    "probe.h",
    "registers.h",
    "spills.h",
    "swaps.h"
];

/// The exit status of `dump` for a target that LLVM was built without.
const NOT_BUILT: i32 = 3;

/// How many lines of a failed program's complaint are shown.
const SHOWN_LINES: usize = 20;

/// Tables that have been made and stored.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct MadeTables {
    /// The llc that they are for.
    pub llc: PathBuf,
    /// Its version in full.
    pub version: String,
    /// Where they are.
    pub folder: PathBuf,
    /// The targets that have tables.
    pub targets: Vec<&'static str>,
    /// The targets that this LLVM was built without.
    pub not_built: Vec<&'static str>,
    /// What the tables may lack, because LLVM stopped when it was asked.
    pub notes: Vec<String>,
}

/// The program that says how to compile against a build.
struct LlvmConfig(PathBuf);

/// Makes the tables of the llc at this path or, with none, of the newest on `PATH`, and stores them
/// where [`Llc::find`] looks. The default `llvm_config` is the one beside the llc.
pub fn make_tables(llc: Option<&Path>, llvm_config: Option<&Path>) -> Result<MadeTables, Error> {
    let llc = Llc::without_tables(llc)?;
    let folder = Folder::of(&llc).ok_or(TablesError::NoFolder)?;
    let config = LlvmConfig::of(&llc, llvm_config)?;
    // The stamp is taken first, so that a rebuild in the meantime makes the tables stale.
    let stamp = Stamp::new(&llc, &config.0, config.files()?);

    let scratch = tempfile::tempdir().map_err(|error| Error::Io(std::env::temp_dir(), error))?;
    let dump = compile(&config, scratch.path())?;

    let mut made = MadeTables {
        llc: llc.path.clone(),
        version: llc.full_version.to_string(),
        folder: folder.path().into(),
        targets: Vec::new(),
        not_built: Vec::new(),
        notes: Vec::new(),
    };
    let mut texts: Vec<(&dyn Target, String)> = Vec::new();
    for &target in targets::ALL {
        let name = target.identity().name;
        let task = format!("write the tables of {name}");
        let output = run(Command::new(&dump).arg(name), &task, &[NOT_BUILT])?;
        if output.status.code() == Some(NOT_BUILT) {
            made.not_built.push(name);
            continue;
        }
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        if let Err(BadLine { line, cause }) = stored::parse(target, llc.version, text.clone()) {
            return Err(TablesError::Unreadable { target: name, line, cause }.into());
        }
        made.targets.push(name);
        made.notes.extend(String::from_utf8_lossy(&output.stderr).lines().map(String::from));
        texts.push((target, text));
    }
    if texts.is_empty() {
        return Err(TablesError::NoTargets(config.0).into());
    }
    folder.store(stamp, &texts)?;
    Ok(made)
}

/// Builds `dump` in a folder, and gives its path.
fn compile(config: &LlvmConfig, folder: &Path) -> Result<PathBuf, Error> {
    for (name, text) in SOURCES {
        let path = folder.join(name);
        std::fs::write(&path, text).map_err(|error| Error::Io(path, error))?;
    }
    // As in a makefile, CXX may hold flags or a launcher.
    let words = std::env::var("CXX").ok().and_then(|value| shlex::split(&value));
    let mut command = match words.as_deref() {
        Some([program, flags @ ..]) => {
            let mut command = Command::new(program);
            command.args(flags);
            command
        }
        _ => Command::new("c++"),
    };
    let dump = folder.join("dump");
    command.arg(folder.join(SOURCES[0].0)).arg("-w").arg("-o").arg(&dump).args(config.flags()?);
    let task = format!("compile against the headers and libraries of {}", config.0.display());
    run(&mut command, &task, &[])?;
    Ok(dump)
}

impl LlvmConfig {
    fn of(llc: &Llc, given: Option<&Path>) -> Result<Self, TablesError> {
        let beside = llc.files().first().map(|program| program.with_file_name("llvm-config"));
        let config = match (given, beside) {
            // The stamp keeps the path, for advice that may be given in another folder.
            (Some(path), _) if path.components().count() > 1 => {
                Self(std::path::absolute(path).unwrap_or(path.into()))
            }
            (Some(name), _) => Self(name.into()),
            (None, Some(path)) if path.exists() => Self(path),
            (None, _) => return Err(TablesError::NoLlvmConfig(llc.path.clone())),
        };
        let version = config.ask(&["--version"])?;
        if version != llc.full_version.as_str() {
            return Err(TablesError::OtherBuild {
                llc: llc.path.clone(),
                llc_version: llc.full_version.to_string(),
                llvm_config: config.0,
                version,
            });
        }
        Ok(config)
    }

    fn ask(&self, arguments: &[&str]) -> Result<String, TablesError> {
        let task = format!("answer {}", arguments[0]);
        let output = run(Command::new(&self.0).args(arguments), &task, &[])?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().into())
    }

    fn ask_for_flags(&self, arguments: &[&str]) -> Result<Vec<OsString>, TablesError> {
        let answer = self.ask(arguments)?;
        // A release that does not quote its paths may print one with a lone apostrophe.
        let unquoted = || answer.split_whitespace().map(String::from).collect();
        Ok(shlex::split(&answer).unwrap_or_else(unquoted).into_iter().map(Into::into).collect())
    }

    /// The build's own llc and shared libraries. A wrapper script gives no other sign of them.
    fn files(&self) -> Result<Vec<PathBuf>, TablesError> {
        let mut files = libraries_in(Path::new(&self.ask(&["--libdir"])?));
        files.extend(Path::new(&self.ask(&["--bindir"])?).join("llc").canonicalize());
        Ok(files)
    }

    /// The flags that compile and link a program.
    fn flags(&self) -> Result<Vec<OsString>, TablesError> {
        let mut flags = self.ask_for_flags(&["--cxxflags", "--ldflags"])?;
        if self.ask(&["--assertion-mode"])? == "OFF" {
            flags.push("-DNDEBUG".into());
        }
        flags.extend(["-Xlinker", "-rpath", "-Xlinker", &self.ask(&["--libdir"])?].map(Into::into));

        // A build tree may lack the libraries that llc does not need, so only back ends are named.
        let built = self.ask(&["--targets-built"])?.to_lowercase();
        let back_ends: Vec<String> =
            built.split_whitespace().map(|target| format!("{target}codegen")).collect();
        let mut question = vec!["--libs", "--system-libs"];
        question.extend(back_ends.iter().map(String::as_str));
        flags.extend(self.ask_for_flags(&question)?);
        Ok(flags)
    }
}

/// Runs a program, which must succeed or end with one of the `allowed` statuses.
fn run(command: &mut Command, task: &str, allowed: &[i32]) -> Result<Output, TablesError> {
    let program = command.get_program().to_string_lossy().into_owned();
    let failed = |said| TablesError::Failed { program: program.clone(), task: task.into(), said };
    let output =
        command.stdin(Stdio::null()).output().map_err(|error| failed(error.to_string()))?;
    if output.status.success() || output.status.code().is_some_and(|code| allowed.contains(&code)) {
        return Ok(output);
    }
    let mut said = output.status.to_string();
    for line in String::from_utf8_lossy(&output.stderr).lines().take(SHOWN_LINES) {
        said += &format!("\n  {line}");
    }
    Err(failed(said))
}
