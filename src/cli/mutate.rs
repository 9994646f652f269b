//! `regproof mutate`.

use std::process::ExitCode;

use regproof_harness::{Budget, Contender, Error, Mutated, Oracle, Output, Score};
use regproof_ir::Machine;

use super::args::{AllocatorArgs, BudgetArgs, CaseArgs, SetupArgs};
use super::exit::exit;
use super::llvm_mutants::LlvmMutantArgs;
use super::print::{self, cells};
use super::progress::Progress;
use super::run::DEFAULT_OUT;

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
    #[command(flatten)]
    llvm: LlvmMutantArgs,
}

impl Mutate {
    pub fn run(self, own: &[Contender]) -> Result<ExitCode, Error> {
        if let Some(mutants) = self.llvm.mutants {
            return self.llvm.run(mutants, &self.cases, &self.allocators, &self.setup);
        }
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

fn text(mutated: &Mutated, oracles: &[Oracle]) -> String {
    print::paragraphs([
        print::findings(&mutated.summary),
        faults_table(&mutated.mutants, oracles),
        rewrites_table(&mutated.rewrites, oracles),
        last_line(mutated, oracles),
    ])
}

fn faults_table(scores: &[Score], oracles: &[Oracle]) -> String {
    let mut header = cells(["fault", "harmful"]);
    header.extend(oracles.iter().map(|oracle| format!("{oracle} caught")));
    header.extend(cells(["harmless", "deep"]));
    let mut rows = Vec::new();
    for score in scores {
        let mut row = vec![score.kind.to_string(), score.harmful.to_string()];
        row.extend(cells(oracles.iter().map(|oracle| score.caught[oracle])));
        row.extend(cells([score.harmless, score.deep]));
        rows.push(row);
    }
    print::table(1, header, rows)
}

fn rewrites_table(scores: &[Score], oracles: &[Oracle]) -> String {
    let mut header = cells(["rewrite", "applied"]);
    header.extend(oracles.iter().map(|oracle| format!("{oracle} verified")));
    let mut rows = Vec::new();
    for score in scores {
        let mut row = vec![score.kind.to_string(), score.harmless.to_string()];
        row.extend(cells(oracles.iter().map(|oracle| score.verified[oracle])));
        rows.push(row);
    }
    print::table(1, header, rows)
}

fn last_line(Mutated { summary, mutants, .. }: &Mutated, oracles: &[Oracle]) -> String {
    let cases = print::count(summary.cases, "case");
    let harmful = print::count(mutants.iter().map(|score| score.harmful).sum(), "harmful mutant");
    let mut line = format!("{cases} in {:.1} s: {harmful}", summary.seconds);
    for oracle in oracles {
        let caught: u64 = mutants.iter().map(|score| score.caught[oracle]).sum();
        line += &format!(", {caught} caught by {oracle}");
    }
    let findings = print::count(summary.findings.len() as u64, "finding");
    format!("{line}; {findings}.")
}
