//! `regproof mutate`.

use std::process::ExitCode;

use regproof_harness::{Budget, Contender, Error, Mutated, Oracle, Output, Score};
use regproof_ir::Machine;

use super::args::{AllocatorArgs, BudgetArgs, CaseArgs, SetupArgs};
use super::progress::Progress;
use super::run::DEFAULT_OUT;
use super::{exit, print};

#[derive(clap::Args)]
pub struct Mutate {
    #[command(flatten)]
    cases: CaseArgs,
    #[command(flatten)]
    allocators: AllocatorArgs,
    #[command(flatten)]
    budget: BudgetArgs,
    #[command(flatten)]
    setup: SetupArgs,
}

impl Mutate {
    pub fn run(self, own: &[Contender]) -> Result<ExitCode, Error> {
        let mut mutate = regproof_harness::Mutate::default();
        mutate.cases = self.cases.cases(&Machine::BUILTIN)?;
        mutate.setup = self.setup.setup(self.allocators.contenders(own)?);
        mutate.budget = self.budget.or(Budget::Cases(300));
        mutate.output = Output::Findings(DEFAULT_OUT.into());
        let progress = Progress::new(mutate.budget, 1);
        let mutated = mutate.run(&mut |summary| progress.show(summary))?;
        drop(progress);
        print::answer(self.setup.json, &mutated, || text(&mutated, &mutate.setup.judge.oracles))?;
        Ok(exit(mutated.summary.status()))
    }
}

fn text(Mutated { summary, mutants, rewrites, .. }: &Mutated, oracles: &[Oracle]) -> String {
    let titles = |verb: &'static str| oracles.iter().map(move |oracle| format!("{oracle} {verb}"));
    let row = |score: &Score, counts: Vec<u64>| -> Vec<String> {
        [score.kind.to_string()].into_iter().chain(counts.iter().map(u64::to_string)).collect()
    };
    let faults = print::table(
        1,
        ["fault".into(), "harmful".into()]
            .into_iter()
            .chain(titles("caught"))
            .chain(["harmless".into(), "deep".into()]),
        mutants.iter().map(|score| {
            let caught = score.caught.values().copied();
            row(
                score,
                [score.harmful]
                    .into_iter()
                    .chain(caught)
                    .chain([score.harmless, score.deep])
                    .collect(),
            )
        }),
    );
    let kept_right = print::table(
        1,
        ["rewrite".into(), "applied".into()].into_iter().chain(titles("verified")),
        rewrites.iter().map(|score| {
            row(
                score,
                [score.harmless].into_iter().chain(score.verified.values().copied()).collect(),
            )
        }),
    );
    let caught = oracles.iter().map(|oracle| {
        format!(
            ", {} caught by {oracle}",
            mutants.iter().map(|score| score.caught[oracle]).sum::<u64>()
        )
    });
    let last = format!(
        "{} in {:.1} s: {}{}; {}.",
        print::count(summary.cases, "case"),
        summary.seconds,
        print::count(mutants.iter().map(|score| score.harmful).sum(), "harmful mutant"),
        caught.collect::<String>(),
        print::count(summary.findings.len() as u64, "finding"),
    );
    print::paragraphs([print::findings(summary), faults, kept_right, last])
}
