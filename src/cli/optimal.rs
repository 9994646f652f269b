//! `regproof optimal`.

use std::path::PathBuf;
use std::process::ExitCode;

use regproof_harness::{Contender, Error, Optimized, write_whole};

use super::args::SetupArgs;
use super::{exit, print};

#[derive(clap::Args)]
pub struct Optimal {
    /// The case, or a regalloc2 dump
    file: PathBuf,
    /// Write the allocated case to this .rp file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    setup: SetupArgs,
}

impl Optimal {
    pub fn run(self, own: &[Contender]) -> Result<ExitCode, Error> {
        let setup = self.setup.setup([own, &Contender::defaults()].concat());
        let optimized = Optimized::of(&self.file, &setup)?;
        if let (Some(path), Some(text)) = (&self.output, &optimized.text) {
            write_whole(path, text.as_bytes())?;
        }
        print::answer(self.setup.json, &optimized, || {
            let findings = optimized.summary.findings.iter().map(print::finding);
            let text = optimized.text.as_ref().filter(|_| self.output.is_none());
            print::paragraphs(findings.chain([text.unwrap_or(&optimized.message).clone()]))
        })?;
        Ok(exit(optimized.status()))
    }
}
