//! The assembler, the linker and the emulator.

use std::path::PathBuf;
use std::process::Command;

use super::isa::Isa;
use super::programs::{limited, newest_on_path};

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

pub struct Tools {
    isa: &'static dyn Isa,
    assembler: PathBuf,
    linker: PathBuf,
    emulator: Option<PathBuf>,
}

impl Tools {
    pub fn find(isa: &'static dyn Isa) -> Result<Self, MissingTools> {
        let mut missing = Vec::new();
        let mut find = |name, package| {
            let found = newest_on_path(name).into_iter().next();
            missing.extend(found.is_none().then_some((name, package)));
            found.unwrap_or_default()
        };
        let (assembler, linker) = (find("llvm-mc", "llvm-22"), find("ld.lld", "lld-22"));
        let emulator = (!isa.is_native()).then(|| find(isa.facts().emulator[0], "qemu-user"));
        let (programs, packages): (Vec<_>, Vec<_>) = missing.into_iter().unzip();
        match programs.is_empty() {
            true => Ok(Self { isa, assembler, linker, emulator }),
            false => Err(MissingTools { programs, packages }),
        }
    }

    pub fn assembler(&self) -> Command {
        let mut command = limited(SECONDS);
        command
            .arg(&self.assembler)
            .args(self.isa.facts().assembler)
            .args(["-filetype=obj", "--no-warn"]);
        command
    }

    pub fn linker(&self) -> Command {
        let mut command = limited(SECONDS);
        command.arg(&self.linker).args(["-static", "--threads=1"]);
        command
    }

    /// What runs the program that follows.
    pub fn runner(&self) -> Command {
        let mut command = limited(SECONDS);
        if let Some(emulator) = &self.emulator {
            command.arg(emulator).args(&self.isa.facts().emulator[1..]);
        }
        command
    }
}
