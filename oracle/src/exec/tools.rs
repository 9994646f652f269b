//! The assembler, the linker and the emulator: where they are, and how they are started.
//!
//! `PATH` is searched until a processor's tools have all been found, and never again after that.
//! Every command runs under a limit on processor time.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use super::isa::{Facts, Isa};

/// The processor time for one run of a tool, which is far more than any needs.
const SECONDS: u64 = 300;

/// Programs that are needed to run code, and that are not on `PATH`.
#[derive(Debug, thiserror::Error)]
#[error(
    "`--oracle exec` finds no {} on PATH. Install what it needs:\n  sudo apt-get install -y {}",
    programs.join(" or "),
    packages.join(" ")
)]
pub struct MissingTools {
    programs: Vec<&'static str>,
    packages: Vec<&'static str>,
}

/// The tools for one processor, by their names on `PATH`.
#[derive(Clone)]
pub struct Tools {
    facts: &'static Facts,
    assembler: String,
    linker: String,
    /// There is none if this computer runs the code itself.
    emulator: Option<String>,
}

impl Tools {
    pub fn of(isa: &dyn Isa) -> Result<Self, MissingTools> {
        static FOUND: Mutex<BTreeMap<&str, Tools>> = Mutex::new(BTreeMap::new());

        let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tools) = found.get(isa.facts().name) {
            return Ok(tools.clone());
        }
        let tools = Self::among(&files_on_path(), isa)?;
        found.insert(isa.facts().name, tools.clone());
        Ok(tools)
    }

    /// Picks the tools from the names of some files, or names all that are missing.
    fn among(files: &[String], isa: &dyn Isa) -> Result<Self, MissingTools> {
        let facts = isa.facts();
        let mut missing = MissingTools { programs: Vec::new(), packages: Vec::new() };
        let mut find = |program, package| {
            let found = newest(files, program);
            if found.is_none() {
                missing.programs.push(program);
                missing.packages.push(package);
            }
            found
        };
        let assembler = find("llvm-mc", "llvm-22");
        let linker = find("ld.lld", "lld-22");
        let emulator = if isa.is_native() { None } else { find(facts.emulator, "qemu-user") };
        match (assembler, linker) {
            (Some(assembler), Some(linker)) if missing.programs.is_empty() => {
                Ok(Self { facts, assembler, linker, emulator })
            }
            _ => Err(missing),
        }
    }

    pub fn assembler(&self) -> Command {
        let mut command = limited(&self.assembler);
        command.args(self.facts.assembler_flags).args(["-filetype=obj", "--no-warn"]);
        command
    }

    pub fn linker(&self) -> Command {
        let mut command = limited(&self.linker);
        command.args(["-static", "--threads=1"]);
        command
    }

    /// Runs a program for the processor.
    pub fn runner(&self, executable: &str) -> Command {
        let Some(emulator) = &self.emulator else { return limited(executable) };
        let mut command = limited(emulator);
        command.args(self.facts.emulator_flags).arg(executable);
        command
    }
}

/// The names of the files in the folders of `PATH` that can be read.
fn files_on_path() -> Vec<String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut names = Vec::new();
    for folder in std::env::split_paths(&path) {
        let Ok(entries) = std::fs::read_dir(folder) else { continue };
        names.extend(entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()));
    }
    names
}

/// The file named `PROGRAM-N` with the highest `N`, as Debian names LLVM's programs, or else plain
/// `PROGRAM`.
fn newest(files: &[String], program: &str) -> Option<String> {
    let release =
        |file: &str| -> Option<u32> { file.strip_prefix(program)?.strip_prefix('-')?.parse().ok() };
    let candidates = files.iter().filter(|file| *file == program || release(file).is_some());
    candidates.max_by_key(|file| release(file)).cloned()
}

/// A command that leaves no core file when it traps, and runs for at most [`SECONDS`]. The system
/// keeps the limit, so it ends a program that hangs even if we are no longer there.
fn limited(program: impl AsRef<OsStr>) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -c 0; ulimit -S -t {SECONDS}; exec \"$@\""), "sh"]);
    shell.arg(program);
    shell
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::targets::PROCESSORS;

    #[test]
    fn the_highest_release_is_preferred_and_a_longer_name_is_another_program() {
        let files =
            ["llvm-mc-9", "llvm-mc-22", "llvm-mc", "llvm-mca-30", "ld.lld"].map(String::from);
        assert_eq!(newest(&files, "llvm-mc").unwrap(), "llvm-mc-22");
        assert_eq!(newest(&files, "ld.lld").unwrap(), "ld.lld");
        assert_eq!(newest(&files, "ld"), None);
    }

    #[test]
    fn foreign_code_is_never_run_without_its_emulator() {
        let isa = PROCESSORS.into_iter().find(|isa| !isa.is_native()).unwrap();
        let missing = Tools::among(&["llvm-mc".into(), "ld.lld".into()], isa).err().unwrap();
        assert_eq!(missing.programs, [isa.facts().emulator]);
    }
}
