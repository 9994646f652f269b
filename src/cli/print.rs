//! Summaries as text.

use std::io::{ErrorKind, Write};
use std::path::Path;

use comfy_table::{CellAlignment, Table, presets};
use regproof_harness::{Error, Finding, Ingredient, Summary};
use regproof_ir::Verdict;
use regproof_oracle::Usage;
use serde::Serialize;
use strum::IntoEnumIterator;

/// Past this many, findings get a line each.
const DRAWN_FINDINGS: usize = 12;
const LISTED_UNDECIDED: usize = 12;

/// Writes lines to standard output. A reader that has had enough is no error.
pub fn out(text: &str) -> Result<(), Error> {
    let lines = text.trim_end().lines().map(|line| format!("{line}\n"));
    match std::io::stdout().write_all(lines.collect::<String>().as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::io(Path::new("standard output"))(error))
        }
        _ => Ok(()),
    }
}

/// Prints an answer, as JSON or as text. Text may quote an allocator, which gets no say over the
/// terminal.
pub fn answer(
    json: bool,
    value: &impl Serialize,
    text: impl FnOnce() -> String,
) -> Result<(), Error> {
    match json {
        true => out(&serde_json::to_string_pretty(value)
            .map_err(|error| Error::io(Path::new("standard output"))(error.into()))?),
        false => out(&text()
            .replace(|letter: char| letter.is_control() && !"\n\t".contains(letter), "\u{fffd}")),
    }
}

pub fn paragraphs(texts: impl IntoIterator<Item = String>) -> String {
    let texts: Vec<String> = texts.into_iter().filter(|text| !text.is_empty()).collect();
    texts.iter().map(|text| text.trim_end()).collect::<Vec<_>>().join("\n\n")
}

/// A table whose first `labels` columns are words and whose others are numbers.
pub fn table<H: ToString>(
    labels: usize,
    header: impl IntoIterator<Item = H>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_header(header.into_iter().map(|title| title.to_string()))
        .add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index < labels {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    table.trim_fmt()
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn headline(finding: &Finding) -> String {
    let Finding { kind, allocator, target, cause, .. } = finding;
    let times =
        if finding.count > 1 { format!(", {} times", finding.count) } else { String::new() };
    format!("{kind} from {allocator} on {target}{times}: {cause}")
}

pub fn finding(finding: &Finding) -> String {
    let drawn = Some(&finding.drawn).filter(|&drawn| *drawn != finding.cause && !drawn.is_empty());
    let replay = finding.replay.as_ref().map(|command| format!("replay: {command}"));
    [headline(finding)]
        .into_iter()
        .chain(drawn.cloned())
        .chain(replay)
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn findings(summary: &Summary) -> String {
    let line = |found: &Finding| {
        let file = found.case.iter().map(|path| format!(" ({})", path.display()));
        format!("{}{}\n", headline(found), file.collect::<String>())
    };
    let drawn = summary.findings.iter().take(DRAWN_FINDINGS).map(finding);
    let lines = summary.findings.iter().skip(DRAWN_FINDINGS).map(line).collect();
    let undecided = summary.undecided.iter().take(LISTED_UNDECIDED).map(finding);
    let more = summary.undecided.len().saturating_sub(LISTED_UNDECIDED);
    let more =
        (more > 0).then(|| format!("--json lists {more} more that are unknown or unsupported."));
    paragraphs(drawn.chain([lines]).chain(undecided).chain(more))
}

/// The table by target and allocator, and the last line.
pub fn tally(summary: &Summary) -> String {
    let shown: Vec<Verdict> = Verdict::iter()
        .filter(|&verdict| {
            matches!(verdict, Verdict::Verified | Verdict::Wrong)
                || summary.results.get(verdict) > 0
        })
        .collect();
    let rows = summary.rows.iter().map(|row| {
        let cost = (row.instructions > 0)
            .then(|| format!("{:.2}", row.usage.cost as f64 / row.instructions as f64));
        let counts = shown.iter().map(|&verdict| row.results.get(verdict).to_string());
        [row.target.clone(), row.allocator.clone()].into_iter().chain(counts).chain(cost).collect()
    });
    let header = ["target".into(), "allocator".into()]
        .into_iter()
        .chain(shown.iter().map(ToString::to_string));
    paragraphs([table(2, header.chain(["cost/inst".into()]), rows), last_line(summary)])
}

pub fn last_line(summary: &Summary) -> String {
    let mut last = format!(
        "{}{}, {} in {:.1} s: {} of {} verified, {}",
        if summary.interrupted { "Interrupted after " } else { "" },
        count(summary.cases, "case"),
        count(summary.instructions, "instruction"),
        summary.seconds,
        summary.results.get(Verdict::Verified),
        count(summary.results.total(), "result"),
        count(summary.findings.len() as u64, "finding"),
    );
    if summary.unlisted.total() > 0 {
        last += &format!(
            ", and {} past the limit of findings",
            count(summary.unlisted.total(), "result")
        );
    }
    if summary.shared > 0 {
        last +=
            &format!(", and {} where the reference fails too", count(summary.shared, "failure"));
    }
    last + "."
}

/// What the cases contained, and what the allocators did with it.
pub fn coverage(summary: &Summary) -> String {
    let coverage = &summary.coverage;
    let met = Ingredient::all().map(|one| {
        let cases = coverage.count(one, one);
        let missing: Vec<String> =
            coverage.never_with(one).map(|other| other.to_string()).collect();
        let rarest = Ingredient::all()
            .map(|other| (coverage.count(one, other), other))
            .filter(|&(count, _)| count > 0)
            .min();
        let rarest = rarest.map(|(count, other)| format!("{other} ({count})")).unwrap_or_default();
        vec![
            one.to_string(),
            rarest,
            if cases > 0 { missing.join(", ") } else { "anything".into() },
            cases.to_string(),
        ]
    });
    let used = summary.rows.iter().map(|row| {
        let Usage {
            spills,
            reloads,
            moves,
            remats,
            dependent_remats,
            folded,
            commuted,
            three_address,
            coalesced,
            deleted,
            ..
        } = row.usage;
        let counts = [
            spills,
            reloads,
            moves,
            remats,
            dependent_remats,
            folded,
            commuted,
            three_address,
            coalesced,
            deleted,
        ];
        [row.target.clone(), row.allocator.clone()]
            .into_iter()
            .chain(counts.map(|count| count.to_string()))
            .collect()
    });
    let header = [
        "target",
        "allocator",
        "spills",
        "reloads",
        "moves",
        "remats",
        "with inputs",
        "folded",
        "commuted",
        "3-address",
        "coalesced",
        "deleted",
    ];
    paragraphs([
        table(3, ["feature", "rarest with", "never with", "cases"], met),
        table(2, header, used),
    ])
}
