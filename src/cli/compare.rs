//! `regproof compare`.

use std::path::PathBuf;
use std::process::ExitCode;

use regproof_harness::{Budget, Compared, Contender, Error, Missed, Output, Standing};
use regproof_ir::Machine;

use super::args::{AllocatorArgs, BudgetArgs, CaseArgs, SetupArgs};
use super::exit::{BAD, exit};
use super::print::{self, cells};
use super::progress::Progress;
use super::run::DEFAULT_OUT;

#[derive(clap::Args)]
pub struct Compare {
    /// Cases, regalloc2 dumps, and folders of them [default: 100 generated cases]
    #[arg(value_name = "PATH", conflicts_with_all = ["CaseArgs", "BudgetArgs"])]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    cases: CaseArgs,
    #[command(flatten)]
    allocators: AllocatorArgs,
    #[command(flatten)]
    budget: BudgetArgs,
    /// Do not search for the optimum of each case
    #[arg(long)]
    no_optimum: bool,
    /// A cost is far worse than another if it is this many times as high, and 4 or more above it
    #[arg(long, value_name = "X", default_value_t = 2.0, value_parser = factor)]
    factor: f64,
    /// For each allocator, reduce and save this many of the cases where it is far worse
    #[arg(long, value_name = "N", default_value_t = 2)]
    keep: usize,
    /// The folder to save cases in
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    out: PathBuf,
    #[command(flatten)]
    setup: SetupArgs,
}

fn factor(text: &str) -> Result<f64, &'static str> {
    match text.parse::<f64>() {
        Ok(factor) if factor.is_finite() && factor >= 1.0 => Ok(factor),
        _ => Err("expected a number of 1 or more"),
    }
}

impl Compare {
    pub fn run(self, own: &[Contender]) -> Result<ExitCode, Error> {
        let mut compare = regproof_harness::Compare::new([]);
        compare.setup = self.setup.setup(self.allocators.contenders(own)?);
        let cases = self.cases.small_if(!self.no_optimum || self.allocators.has_optimal());
        compare.cases = cases.cases(&Machine::BUILTIN)?;
        compare.budget = self.budget.or(Budget::Cases(100));
        compare.paths = self.paths;
        compare.optimum = !self.no_optimum;
        compare.factor = self.factor;
        compare.keep = self.keep;
        compare.output = Output::Findings(self.out);
        let progress = Progress::new(compare.budget, 1);
        let compared = compare.run(&mut |summary| progress.show(summary))?;
        drop(progress);
        for error in &compared.errors {
            eprintln!("{error}");
        }
        print::answer(self.setup.json, &compared, || text(&compared))?;
        if !compared.errors.is_empty() {
            return Ok(BAD.into());
        }
        Ok(exit(compared.summary.status()))
    }
}

fn text(compared: &Compared) -> String {
    print::paragraphs([
        print::findings(&compared.summary),
        costs_table(&compared.standings),
        distances_table(&compared.standings),
        compared.missed.iter().map(missed_line).collect(),
        print::last_line(&compared.summary),
    ])
}

/// What each allocator's work costs. It is empty if no case was measured.
fn costs_table(standings: &[Standing]) -> String {
    if standings.is_empty() {
        return String::new();
    }
    let mut header = vec!["target", "allocator", "cases", "cost"];
    header.extend(["spills", "reloads", "moves", "remats", "frame", "far worse", "ms"]);
    let mut rows = Vec::new();
    for standing in standings {
        let usage = &standing.usage;
        let mut row = cells([&standing.target, &standing.allocator]);
        row.extend(cells([standing.cases, usage.cost]));
        row.extend(cells([usage.spills, usage.reloads, usage.moves, usage.remats, usage.frame]));
        row.push(standing.far_worse.to_string());
        row.push(format!("{:.1}", standing.seconds * 1000.0));
        rows.push(row);
    }
    print::table(2, header, rows)
}

/// How far each allocator is from the optimum. It is empty if no optimum was proved.
fn distances_table(standings: &[Standing]) -> String {
    let mut rows = Vec::new();
    for standing in standings.iter().filter(|standing| standing.proved > 0) {
        let Standing { proved, at_optimum, below_optimum, proved_cost, optimum, .. } = *standing;
        let mut row = cells([&standing.target, &standing.allocator]);
        row.extend(cells([proved, at_optimum, below_optimum, proved_cost, optimum]));
        if optimum == 0 {
            row.push("-".into());
        } else {
            row.push(format!("{:.2}", proved_cost as f64 / optimum as f64));
        }
        rows.push(row);
    }
    if rows.is_empty() {
        return String::new();
    }
    let header =
        ["target", "allocator", "optimum proved", "met", "beaten", "cost", "optimum", "ratio"];
    print::table(2, header, rows)
}

fn missed_line(missed: &Missed) -> String {
    let Missed { allocator, cost, rival, rival_cost, .. } = missed;
    let size = print::count(missed.instructions as u64, "instruction");
    let mut line = format!("missed: {allocator} costs {cost} and {rival} {rival_cost}, on {size}");
    if let Some(path) = &missed.case {
        line += &format!(": {}", path.display());
    }
    line + "\n"
}
