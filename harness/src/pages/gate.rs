//! The gate's outcome as JUnit XML and as Markdown.

use minijinja::context;
use regproof_ir::Verdict;
use serde::Serialize;

use super::render;
use crate::{CostChange, Finding, Gated};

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
    let replay = found.replay.iter().map(|command| format!("\n\nReplay: {command}"));
    let text = found.text.lines().take(SHOWN_LINES).collect::<Vec<_>>().join("\n");
    format!("{}\n\n{text}{}", found.drawn, replay.collect::<String>())
}

pub fn junit(gated: &Gated) -> String {
    let summary = &gated.summary;
    let corpus = gated.corpus.iter().map(|file| {
        let among =
            |list: &[Finding]| list.iter().any(|found| Some(&found.id) == file.finding.as_ref());
        let ending = match file.verdict {
            Verdict::Verified => Ending::Passed,
            _ if file.finding.is_none() || among(&gated.known) => Ending::Skipped,
            _ if among(&summary.undecided) => Ending::Error,
            _ => Ending::Failure,
        };
        Test::new(&file.file, ending, format_args!("{}: {}", file.verdict, file.message))
    });
    let lists = [
        (&summary.findings, Ending::Failure),
        (&summary.undecided, Ending::Error),
        (&gated.known, Ending::Skipped),
    ];
    let findings = lists
        .iter()
        .flat_map(|&(list, ending)| list.iter().map(move |found| Test::of(found, ending)));
    let ending = |failed| if failed { Ending::Failure } else { Ending::Passed };
    let costs = gated.costs.iter().map(|change| Test {
        detail: change.most_risen.join("\n"),
        ..Test::new(
            &change.target,
            ending(change.worse),
            format_args!("the cost is {}", change.percent()),
        )
    });
    let whole = Test::new(&gated.allocator, ending(!gated.passed), gated.reasons().join("; "));
    let suites: [(&str, Vec<Test>); 4] = [
        ("gate", vec![whole]),
        ("findings", findings.collect()),
        ("corpus", corpus.collect()),
        ("cost", costs.collect()),
    ];
    render(
        "junit.xml",
        include_str!("junit.xml"),
        context! { suites, seconds => format!("{:.3}", summary.seconds) },
    )
}

pub fn markdown(gated: &Gated) -> String {
    let summary = &gated.summary;
    let shown = |found: &Finding| context! { title => title(found), count => found.count, detail => detail(found) };
    let context = context! {
        gated,
        reasons => gated.reasons(),
        new => summary.listed().take(SHOWN_FINDINGS).map(shown).collect::<Vec<_>>(),
        more => summary.listed().count().saturating_sub(SHOWN_FINDINGS),
        skipped => gated.corpus.iter().filter(|file| file.verdict == Verdict::Unsupported).count(),
        percents => gated.costs.iter().map(CostChange::percent).collect::<Vec<_>>(),
    };
    render("gate.md", include_str!("gate.md"), context)
}
