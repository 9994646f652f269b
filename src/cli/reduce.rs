//! `regproof reduce`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use regproof_harness::{Contender, Error, Finding, Input, Reduction, Test};
use serde::Serialize;

use super::args::{SetupArgs, duration};
use super::print;

#[derive(clap::Args)]
pub struct Reduce {
    /// The case, or a regalloc2 dump
    file: PathBuf,
    /// The allocator whose failure to keep
    #[arg(long, value_name = "A", required_unless_present = "test", conflicts_with = "test")]
    allocator: Option<String>,
    /// Keep the case one that this allocator gets right
    #[arg(long, value_name = "B", requires = "allocator")]
    against: Option<String>,
    /// Keep what makes this shell command exit with 0. It gets the case's path, at {} or at the end
    #[arg(long, value_name = "COMMAND")]
    test: Option<String>,
    /// Write to this .rp or .json file, or to a .bin dump for regalloc2-tool [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Stop after this long, with the smallest case so far
    #[arg(long, value_parser = duration)]
    time: Option<Duration>,
    #[command(flatten)]
    setup: SetupArgs,
}

/// What `--json` prints.
#[derive(Serialize)]
struct Answer<'a> {
    original_instructions: usize,
    instructions: usize,
    seconds: f64,
    findings: &'a [Finding],
    text: &'a str,
}

impl Reduce {
    pub fn run(self, own: &[Contender]) -> Result<ExitCode, Error> {
        let mut allocators = Vec::new();
        if let Some(name) = &self.allocator {
            allocators.push(Contender::named(name, own)?);
        }
        let mut setup = self.setup.setup(allocators);
        if let Some(name) = &self.against {
            setup.reference = Some(Contender::named(name, own)?);
        }
        let test = match self.test {
            Some(command) => Test::Command(command),
            None => Test::Failure,
        };

        let case = Input::read(&self.file)?.case;
        let start = Instant::now();
        let mut reduction = Reduction::of(&case, &setup, &test, self.time)?;
        if let Some(path) = &self.output {
            reduction.save(path, &setup)?;
        }
        let answer = Answer {
            original_instructions: case.function.insts.len(),
            instructions: reduction.case.function.insts.len(),
            seconds: start.elapsed().as_secs_f64(),
            findings: reduction.finding.as_slice(),
            text: &reduction.to_text(),
        };
        // Standard output may be the case itself, on its way to a file.
        eprintln!(
            "Reduced from {} instructions to {} in {:.1} s.",
            answer.original_instructions, answer.instructions, answer.seconds
        );
        print::answer(self.setup.json, &answer, || match self.output {
            Some(_) => answer.findings.iter().map(print::finding).collect(),
            None => answer.text.into(),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
