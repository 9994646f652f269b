//! `regproof optimal`.

use std::path::PathBuf;
use std::process::ExitCode;

use regproof_harness::{Contender, Error, Optimized, write_whole};

use super::args::SetupArgs;
use super::exit::exit;
use super::print;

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
            let mut parts: Vec<String> =
                optimized.summary.findings.iter().map(print::finding).collect();
            // The text of the case has the message in it, as comments.
            match &optimized.text {
                Some(text) if self.output.is_none() => parts.push(text.clone()),
                _ => parts.push(optimized.message.clone()),
            }
            print::paragraphs(parts)
        })?;
        Ok(exit(optimized.status()))
    }
}
