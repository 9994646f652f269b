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
        let named = |name: &Option<String>| {
            name.as_deref().map(|name| Contender::named(name, own)).transpose()
        };
        let mut setup = self.setup.setup(named(&self.allocator)?.into_iter().collect());
        setup.reference = named(&self.against)?;
        let (case, start) = (Input::read(&self.file)?.case, Instant::now());
        let mut reduction = Reduction::of(
            &case,
            &setup,
            &self.test.map_or(Test::Failure, Test::Command),
            self.time,
        )?;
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
