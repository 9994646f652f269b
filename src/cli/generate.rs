//! `regproof gen`.

use std::process::ExitCode;

use regproof_harness::{Contender, Error, Setup};
use regproof_ir::Machine;

use super::args::{AllocatorArgs, CaseArgs};
use super::print;

#[derive(clap::Args)]
pub struct Gen {
    #[command(flatten)]
    cases: CaseArgs,
    /// Which case of the seed's campaign to print
    #[arg(long, value_name = "N", default_value_t = 0)]
    case: u64,
    /// Stay inside what these allocators take
    #[command(flatten)]
    allocators: AllocatorArgs,
    /// Print the case as JSON
    #[arg(long)]
    json: bool,
    /// Allocate it with the first allocator, and print the program that `--oracle exec` runs
    #[arg(long, conflicts_with = "json")]
    asm: bool,
}

impl Gen {
    pub fn run(self, own: &[Contender]) -> Result<ExitCode, Error> {
        let setup = Setup::new(self.allocators.contenders(own)?);
        let cases = self.cases.cases(&Machine::BUILTIN)?;
        let case = cases.get(self.case, setup.features()?);
        if self.asm {
            return print::document(&setup.assembly(&case)?);
        }
        print::case(self.json, &case)
    }
}
