//! The gate's outcome as JUnit XML and as Markdown.

use minijinja::context;
use regproof_ir::Verdict;
use serde::Serialize;

use super::render::render;
use crate::baseline::CostChange;
use crate::finding::Finding;
use crate::gate::{Gated, Replayed};

/// A job's summary is cut off at 1 MiB.
const SHOWN_FINDINGS: usize = 20;
const SHOWN_LINES: usize = 80;

/// The names are JUnit's elements.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Ending {
    Passed,
    Failure,
    Error,
    Skipped,
}

#[derive(Serialize)]
struct Test {
    name: String,
    ending: Ending,
    message: String,
    detail: String,
}

impl Test {
    fn new(name: impl ToString, ending: Ending, message: impl ToString) -> Self {
        Self { name: name.to_string(), ending, message: message.to_string(), detail: String::new() }
    }

    fn of(found: &Finding, ending: Ending) -> Self {
        Self { detail: detail(found), ..Self::new(title(found), ending, &found.message) }
    }
}

fn title(found: &Finding) -> String {
    format!("{}: {}", found.kind, found.cause)
}

fn detail(found: &Finding) -> String {
    let lines: Vec<&str> = found.text.lines().take(SHOWN_LINES).collect();
    let mut detail = format!("{}\n\n{}", found.drawn, lines.join("\n"));
    if let Some(dependence) = found.depends_on {
        detail += &format!("\n\n{dependence}");
    }
    if let Some(command) = &found.replay {
        detail += &format!("\n\nReplay: {command}");
    }
    detail
}

impl Gated {
    /// The outcome as JUnit XML.
    pub fn junit(&self) -> String {
        let ending = if self.passed { Ending::Passed } else { Ending::Failure };
        let whole = Test::new(&self.allocator, ending, self.reasons().join("; "));
        let suites: [(&str, Vec<Test>); 4] = [
            ("gate", vec![whole]),
            ("findings", self.finding_tests()),
            ("corpus", self.corpus.iter().map(|file| self.file_test(file)).collect()),
            ("cost", self.costs.iter().map(cost_test).collect()),
        ];
        let seconds = format!("{:.3}", self.summary.seconds);
        render("junit.xml", include_str!("junit.xml"), context! { suites, seconds })
    }

    fn finding_tests(&self) -> Vec<Test> {
        let mut tests = Vec::new();
        for (findings, ending) in [
            (&self.summary.findings, Ending::Failure),
            (&self.summary.undecided, Ending::Error),
            (&self.known, Ending::Skipped),
        ] {
            tests.extend(findings.iter().map(|found| Test::of(found, ending)));
        }
        tests
    }

    fn file_test(&self, file: &Replayed) -> Test {
        let mut stale = self.stale_expectations.iter();
        if let Some(line) = stale.find(|line| line.would_excuse && line.file == file.file) {
            return Test::new(&file.file, Ending::Failure, line.phrase());
        }
        let ending = if file.verdict == Verdict::Verified {
            Ending::Passed
        } else if self.declined.contains(&file.file) {
            Ending::Failure
        } else if file.finding.is_none() || file.known {
            Ending::Skipped
        } else if file.verdict.is_finding() {
            Ending::Failure
        } else {
            Ending::Error
        };
        Test::new(&file.file, ending, format_args!("{}: {}", file.verdict, file.message))
    }

    /// The outcome as Markdown, for a pull request or a job's summary.
    pub fn markdown(&self) -> String {
        let shown = |found: &Finding| {
            context! { title => title(found), count => found.count, detail => detail(found) }
        };
        let context = context! {
            gated => self,
            reasons => self.reasons(),
            remarks => self.remarks(),
            new => self.summary.listed().take(SHOWN_FINDINGS).map(shown).collect::<Vec<_>>(),
            more => self.summary.listed().count().saturating_sub(SHOWN_FINDINGS),
            percents => self.costs.iter().map(CostChange::percent).collect::<Vec<_>>(),
        };
        render("gate.md", include_str!("gate.md"), context)
    }
}

fn cost_test(change: &CostChange) -> Test {
    let ending = if change.worse { Ending::Failure } else { Ending::Passed };
    let test = Test::new(&change.target, ending, format_args!("the cost is {}", change.percent()));
    Test { detail: change.most_risen.join("\n"), ..test }
}
