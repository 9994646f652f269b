//! `regproof gate`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use regproof_harness::{Budget, Contender, Error, Gated, Output, write_whole};
use regproof_ir::{Machine, Verdict};

use super::args::{BudgetArgs, CaseArgs, SetupArgs};
use super::exit::exit;
use super::print;
use super::progress::Progress;
use super::run::DEFAULT_OUT;

const DEFAULT_CORPUS: &str = "corpus";

#[derive(clap::Args)]
pub struct Gate {
    /// Cases and folders to replay [default: corpus, if there is one]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Replay nothing
    #[arg(long, conflicts_with = "paths")]
    no_corpus: bool,
    /// The allocator to judge
    #[arg(long, value_name = "A")]
    allocator: Option<String>,
    /// Report only what this allocator gets right
    #[arg(long, value_name = "B")]
    against: Option<String>,
    /// The file of known findings and costs
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write that file from this run
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
    /// How far a target's cost may exceed the baseline's
    #[arg(long, value_name = "PERCENT", default_value = "2", value_parser = fraction)]
    tolerance: f64,
    /// Write the outcome as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the outcome as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Where to save the cases that fail
    #[arg(long, value_name = "DIR", default_value = DEFAULT_OUT)]
    out: PathBuf,
    #[command(flatten)]
    cases: CaseArgs,
    #[command(flatten)]
    budget: BudgetArgs,
    #[command(flatten)]
    setup: SetupArgs,
}

fn fraction(percent: &str) -> Result<f64, &'static str> {
    let number = percent.trim_end_matches('%').parse::<f64>().ok();
    number
        .filter(|number| number.is_finite() && *number >= 0.0)
        .map(|number| number / 100.0)
        .ok_or("expected a percentage, such as 2.5")
}

impl Gate {
    pub fn run(self, own: &[Contender]) -> Result<ExitCode, Error> {
        let allocator = match (&self.allocator, own) {
            (Some(name), _) => Contender::named(name, own)?,
            (None, [only]) => only.clone(),
            (None, _) => return Err(Error::NoneGiven("--allocator")),
        };
        let mut gate = regproof_harness::Gate::new(allocator.clone());
        gate.setup = self.setup.setup(vec![allocator]);
        gate.setup.reference = self.against.map(|name| Contender::named(&name, own)).transpose()?;
        // Half of the cases are for small machines, where most bugs show.
        gate.cases =
            self.cases.cases(&Machine::BUILTIN.map(|name| [name, "synthetic"]).concat())?;
        gate.budget = self.budget.or(Budget::Cases(2000));
        gate.corpus = self.paths;
        if gate.corpus.is_empty() && !self.no_corpus && Path::new(DEFAULT_CORPUS).is_dir() {
            gate.corpus.push(DEFAULT_CORPUS.into());
        }
        (gate.baseline, gate.update_baseline, gate.tolerance) =
            (self.baseline, self.update_baseline, self.tolerance);
        gate.output = Output::Findings(self.out);

        let progress = Progress::new(gate.budget, 1);
        let gated = gate.run(&mut |summary| progress.show(summary))?;
        drop(progress);
        print::answer(self.setup.json, &gated, || text(&gated))?;
        self.junit.map(|path| write_whole(&path, gated.junit().as_bytes())).transpose()?;
        self.markdown.map(|path| write_whole(&path, gated.markdown().as_bytes())).transpose()?;
        Ok(exit(gated.status()))
    }
}

fn text(gated: &Gated) -> String {
    let known = gated.known.iter().map(|found| format!("known: {}\n", print::headline(found)));
    let costs = gated.costs.iter().map(|change| {
        let numbers = [change.cases, change.baseline, change.cost].map(|number| number.to_string());
        [change.target.clone()].into_iter().chain(numbers).chain([change.percent()]).collect()
    });
    let costs = (!gated.costs.is_empty())
        .then(|| print::table(1, ["target", "cases", "baseline", "cost", "change"], costs));
    let risen =
        gated.costs.iter().filter(|change| change.worse).flat_map(|change| &change.most_risen);
    let skipped =
        gated.corpus.iter().filter(|file| file.verdict == Verdict::Unsupported).count() as u64;
    let skipped = (skipped > 0).then(|| {
        format!(
            "Skipped, as the allocator does not take them: {} of the corpus.",
            print::count(skipped, "file")
        )
    });
    print::paragraphs([
        print::findings(&gated.summary),
        known.collect(),
        costs.unwrap_or_default(),
        risen.map(|case| format!("costs more: {case}\n")).collect(),
        print::tally(&gated.summary),
        skipped.unwrap_or_default(),
        if gated.passed {
            "The gate passes.".into()
        } else {
            format!("The gate fails: {}.", gated.reasons().join("; "))
        },
    ])
}
