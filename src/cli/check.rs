//! `regproof check`.

use std::path::PathBuf;
use std::process::ExitCode;

use regproof_harness::{Checked, Contender, Error, Input, Status};

use super::args::{AllocatorArgs, SetupArgs};
use super::{BAD, exit, print};

#[derive(clap::Args)]
pub struct Check {
    /// Cases (.rp, .json), regalloc2 dumps (.bin, .json), and folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    allocators: AllocatorArgs,
    /// Hold the files to their `expect` lines, and report only what differs
    #[arg(long)]
    expect: bool,
    /// Judge nothing, and print the program that `--oracle exec` runs for one file
    #[arg(long, conflicts_with_all = ["json", "expect"])]
    asm: bool,
    #[command(flatten)]
    setup: SetupArgs,
}

impl Check {
    pub fn run(self, own: &[Contender]) -> Result<ExitCode, Error> {
        let mut check = regproof_harness::Check::new(self.paths);
        check.setup = self.setup.setup(self.allocators.contenders(own)?);
        (check.reallocate, check.expect) = (!self.allocators.allocator.is_empty(), self.expect);
        if self.asm {
            let [path] = &check.paths[..] else { return Err(Error::OneFile("--asm")) };
            let mut case = Input::read(path)?.case;
            case.allocation.take_if(|_| check.reallocate);
            return super::answer(&check.setup.assembly(&case)?);
        }
        conclude(&check.run()?, self.setup.json)
    }
}

/// Prints the outcome, and gives the exit status.
pub fn conclude(checked: &Checked, json: bool) -> Result<ExitCode, Error> {
    checked.errors.iter().for_each(|error| eprintln!("{error}"));
    let summary = &checked.summary;
    if json || summary.cases > 0 || checked.errors.is_empty() {
        print::answer(json, checked, || {
            print::paragraphs([print::findings(summary), print::tally(summary)])
        })?;
    }
    Ok(match summary.status() {
        _ if !checked.errors.is_empty() => BAD.into(),
        Status::Clean if summary.interrupted => exit(Status::Undecided),
        status => exit(status),
    })
}
