//! `regproof llvm`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use regproof_harness::{Error, Output};
use regproof_llvm::{Pass, Regalloc};

use super::args::{SetupArgs, duration, one_of};
use super::run::DEFAULT_OUT;
use crate::llvm::CheckLlvm;

#[derive(clap::Args)]
pub struct Llvm {
    /// .ll, .bc or .mir files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The allocators to verify [default: the one that llc runs with its flags]
    #[arg(long, value_name = "R,..", value_delimiter = ',', value_parser = one_of::<Regalloc>(), ignore_case = true)]
    regalloc: Vec<Regalloc>,
    /// Verify this pass instead: register-coalescer, machine-cp, stack-slot-coloring, hexagon-rdf-opt, ..
    #[arg(long, value_name = "P,..", value_delimiter = ',')]
    pass: Vec<String>,
    /// Take no flags from the files' RUN lines
    #[arg(long)]
    ignore_run_lines: bool,
    /// Spend at most this long on reducing the functions that fail [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = time_or_none)]
    reduce_for: Option<Duration>,
    /// Save the functions that fail in this folder
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    out: PathBuf,
    #[command(flatten)]
    setup: SetupArgs,
    /// More flags for llc, such as -mtriple=hexagon
    #[arg(last = true, value_name = "LLC FLAGS")]
    flags: Vec<String>,
}

fn time_or_none(text: &str) -> Result<Duration, String> {
    if matches!(text, "0" | "0s") { Ok(Duration::ZERO) } else { duration(text) }
}

impl Llvm {
    pub fn run(self) -> Result<ExitCode, Error> {
        let passes = self.passes();
        let mut check = CheckLlvm::new(self.files);
        check.passes = passes;
        check.reads_run_lines = !self.ignore_run_lines;
        check.reduce_for = self.reduce_for.unwrap_or(check.reduce_for);
        check.setup = self.setup.setup(Vec::new());
        check.flags = self.flags;
        check.output = Output::Findings(self.out);
        super::check::conclude(&check.run()?, self.setup.json)
    }

    /// The allocators and then the other passes that were named, each once.
    fn passes(&self) -> Vec<Pass> {
        let allocators = self.regalloc.iter().copied().map(Pass::Allocator);
        let others = self.pass.iter().map(|name| Pass::named(name));
        let mut passes = Vec::new();
        for pass in allocators.chain(others) {
            if !passes.contains(&pass) {
                passes.push(pass);
            }
        }
        passes
    }
}
