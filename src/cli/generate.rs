//! `regproof gen`.

use std::process::ExitCode;

use regproof_harness::{Contender, Error, Setup};
use regproof_ir::Machine;

use super::args::{AllocatorArgs, CaseArgs};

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
}

impl Gen {
    pub fn run(self, own: &[Contender]) -> Result<ExitCode, Error> {
        let features = Setup::new(self.allocators.contenders(own)?).features()?;
        let case = self.cases.cases(&Machine::BUILTIN)?.get(self.case, features);
        super::answer(&if self.json { case.to_json() } else { case.to_text() })
    }
}
