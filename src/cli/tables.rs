//! `regproof tables`.

use std::path::PathBuf;
use std::process::ExitCode;

use regproof_harness::Error;
use regproof_llvm::{MadeTables, make_tables};

use super::print;

#[derive(clap::Args)]
#[command(
    after_help = "It needs that build's headers and libraries, and a C++ compiler: $CXX, or else c++. The tables are stored in $REGPROOF_TABLES, or else in regproof/tables in your cache folder."
)]
pub struct Tables {
    /// The llc to make them for [default: the newest on PATH]
    #[arg(long, value_name = "PATH")]
    llc: Option<PathBuf>,
    /// The llvm-config of the same build [default: the one beside llc]
    #[arg(long, value_name = "PATH")]
    llvm_config: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Tables {
    pub fn run(self) -> Result<ExitCode, Error> {
        let made = make_tables(self.llc.as_deref(), self.llvm_config.as_deref())?;
        print::answer(self.json, &made, || text(&made))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn text(made: &MadeTables) -> String {
    let mut lines = made.notes.clone();
    if !made.not_built.is_empty() {
        lines.push(format!("This LLVM was built without {}.", made.not_built.join(", ")));
    }
    lines.push(format!(
        "The tables of {} (LLVM {}) for {} are in {}",
        made.llc.display(),
        made.version,
        made.targets.join(", "),
        made.folder.display()
    ));
    lines.join("\n")
}
