//! `regproof show`.

use std::path::PathBuf;
use std::process::ExitCode;

use regproof_harness::{Error, Input};

use super::print;

#[derive(clap::Args)]
pub struct Show {
    /// The case, or a regalloc2 dump
    file: PathBuf,
    /// Print the case as JSON
    #[arg(long)]
    json: bool,
}

impl Show {
    pub fn run(self) -> Result<ExitCode, Error> {
        let Input { case, malformed, .. } = Input::read(&self.file)?;
        if let Some(why) = malformed {
            let file = self.file.display();
            eprintln!("warning: {file}: the allocation is left out, as it is malformed: {why}");
        }
        print::case(self.json, &case)
    }
}
