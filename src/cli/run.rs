//! `regproof run`.

use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use regproof_harness::{Budget, Campaign, Contender, Error, Output, Shard};
use regproof_ir::Machine;

use super::args::{AllocatorArgs, BudgetArgs, CaseArgs, SetupArgs};
use super::exit::exit;
use super::print;
use super::progress::Progress;

/// Where cases are saved when no folder is given.
pub const DEFAULT_OUT: &str = "regproof-out";

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    cases: CaseArgs,
    #[command(flatten)]
    allocators: AllocatorArgs,
    #[command(flatten)]
    budget: BudgetArgs,
    /// Run only part I of N, counted from 0 or from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<Shard>,
    /// Keep the campaign in this folder, and resume the one that is there [default: only save failing cases, in regproof-out]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Stop at this many findings
    #[arg(long, value_name = "N")]
    max_findings: Option<NonZero<usize>>,
    /// Print which features and pairs of features the cases had
    #[arg(long)]
    coverage: bool,
    #[command(flatten)]
    setup: SetupArgs,
}

fn shard(text: &str) -> Result<Shard, &'static str> {
    let numbers =
        text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    numbers
        .and_then(|(index, count)| Shard::new(index, count))
        .ok_or("expected I/N, such as 2/4, with I at most N")
}

impl Run {
    pub fn run(self, own: &[Contender]) -> Result<ExitCode, Error> {
        let mut campaign = Campaign::new([]);
        campaign.cases =
            self.cases.small_if(self.allocators.has_optimal()).cases(&Machine::BUILTIN)?;
        campaign.setup = self.setup.setup(self.allocators.contenders(own)?);
        campaign.budget = self.budget.or(Budget::Time(Duration::from_secs(10)));
        campaign.shard = self.shard.unwrap_or(Shard::WHOLE);
        campaign.max_findings = self.max_findings;
        campaign.output = self.out.map_or(Output::Findings(DEFAULT_OUT.into()), Output::Resumable);
        let progress = Progress::new(campaign.budget, campaign.shard.count());
        let summary = campaign.run_watched(&mut |summary| progress.show(summary))?;
        drop(progress);
        print::answer(self.setup.json, &summary, || {
            let coverage = self.coverage.then(|| print::coverage(&summary));
            print::paragraphs([
                print::findings(&summary),
                coverage.unwrap_or_default(),
                print::tally(&summary),
            ])
        })?;
        Ok(exit(summary.status()))
    }
}
