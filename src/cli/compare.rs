//! `regproof compare`.

use std::path::PathBuf;
use std::process::ExitCode;

use regproof_harness::{Budget, Compared, Contender, Error, Missed, Output, Standing};
use regproof_ir::Machine;

use super::args::{AllocatorArgs, BudgetArgs, CaseArgs, SetupArgs};
use super::progress::Progress;
use super::run::DEFAULT_OUT;
use super::{BAD, exit, print};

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
    let factor = text.parse().ok().filter(|factor: &f64| factor.is_finite() && *factor >= 1.0);
    factor.ok_or("expected a number of 1 or more")
}

impl Compare {
    pub fn run(self, own: &[Contender]) -> Result<ExitCode, Error> {
        let mut compare = regproof_harness::Compare::new([]);
        compare.setup = self.setup.setup(self.allocators.contenders(own)?);
        let cases = self.cases.small_if(!self.no_optimum || self.allocators.has_optimal());
        compare.cases = cases.cases(&Machine::BUILTIN)?;
        compare.budget = self.budget.or(Budget::Cases(100));
        (compare.paths, compare.optimum) = (self.paths, !self.no_optimum);
        (compare.factor, compare.keep) = (self.factor, self.keep);
        compare.output = Output::Findings(self.out);
        let progress = Progress::new(compare.budget, 1);
        let compared = compare.run(&mut |summary| progress.show(summary))?;
        drop(progress);
        compared.errors.iter().for_each(|error| eprintln!("{error}"));
        print::answer(self.setup.json, &compared, || text(&compared))?;
        Ok(if compared.errors.is_empty() { exit(compared.summary.status()) } else { BAD.into() })
    }
}

fn text(Compared { summary, standings, missed, .. }: &Compared) -> String {
    let row = |standing: &Standing, numbers: &[u64], rest: String| -> Vec<String> {
        let names = [standing.target.clone(), standing.allocator.clone()];
        names.into_iter().chain(numbers.iter().map(u64::to_string)).chain([rest]).collect()
    };
    let costs = standings.iter().map(|standing @ Standing { usage, .. }| {
        let counts = [usage.spills, usage.reloads, usage.moves, usage.remats, usage.frame];
        let numbers = [&[standing.cases, usage.cost][..], &counts, &[standing.far_worse]].concat();
        row(standing, &numbers, format!("{:.1}", standing.seconds * 1000.0))
    });
    let header = [
        "target",
        "allocator",
        "cases",
        "cost",
        "spills",
        "reloads",
        "moves",
        "remats",
        "frame",
        "far worse",
        "ms",
    ];
    let mut parts = vec![print::findings(summary)];
    parts.extend((!standings.is_empty()).then(|| print::table(2, header, costs)));
    let distance = |standing: &Standing| {
        let Standing { proved, at_optimum, below_optimum, proved_cost, optimum, .. } = *standing;
        let ratio = (optimum > 0).then(|| format!("{:.2}", proved_cost as f64 / optimum as f64));
        row(
            standing,
            &[proved, at_optimum, below_optimum, proved_cost, optimum],
            ratio.unwrap_or("-".into()),
        )
    };
    let distances: Vec<_> = standings.iter().filter(|row| row.proved > 0).map(distance).collect();
    let header =
        ["target", "allocator", "optimum proved", "met", "beaten", "cost", "optimum", "ratio"];
    parts.extend((!distances.is_empty()).then(|| print::table(2, header, distances)));
    let line = |Missed { allocator, cost, rival, rival_cost, instructions, case, .. }: &Missed| {
        let size = print::count(*instructions as u64, "instruction");
        let file: String = case.iter().map(|path| format!(": {}", path.display())).collect();
        format!("missed: {allocator} costs {cost} and {rival} {rival_cost}, on {size}{file}\n")
    };
    parts.extend([missed.iter().map(line).collect(), print::last_line(summary)]);
    print::paragraphs(parts)
}
