//! Standard output, and summaries as text.

use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use comfy_table::{CellAlignment, Table, presets};
use regproof_harness::{Coverage, Error, Finding, Ingredient, Summary};
use regproof_ir::{Case, Verdict};
use serde::Serialize;
use strum::IntoEnumIterator;

/// Past this many, findings get a line each.
const DRAWN_FINDINGS: usize = 12;
const LISTED_UNDECIDED: usize = 12;

/// Writes lines to standard output. A reader that has had enough is no error.
pub fn out(text: &str) -> Result<(), Error> {
    let lines: String = text.trim_end().lines().map(|line| format!("{line}\n")).collect();
    match io::stdout().write_all(lines.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(output_error(error)),
        _ => Ok(()),
    }
}

fn output_error(error: io::Error) -> Error {
    Error::io(Path::new("standard output"))(error)
}

/// Prints the whole answer of a command that judges nothing, and so has succeeded.
pub fn document(text: &str) -> Result<ExitCode, Error> {
    out(text)?;
    Ok(ExitCode::SUCCESS)
}

/// Prints a case as such an answer: as JSON if `--json` was given.
pub fn case(json: bool, case: &Case) -> Result<ExitCode, Error> {
    let text = if json { case.to_json() } else { case.to_text() };
    document(&text)
}

/// Prints an answer: `value` if `--json` was given, and otherwise `text`.
pub fn answer(
    json: bool,
    value: &impl Serialize,
    text: impl FnOnce() -> String,
) -> Result<(), Error> {
    if json {
        let json =
            serde_json::to_string_pretty(value).map_err(|error| output_error(error.into()))?;
        return out(&json);
    }
    // The text may quote an allocator, which gets no say over the terminal.
    let is_unsafe = |letter: char| letter.is_control() && letter != '\n' && letter != '\t';
    out(&text().replace(is_unsafe, "\u{fffd}"))
}

/// The texts that are not empty, with a blank line between each two.
pub fn paragraphs(texts: impl IntoIterator<Item = String>) -> String {
    let mut paragraphs = Vec::new();
    for text in texts {
        if !text.is_empty() {
            paragraphs.push(text.trim_end().to_owned());
        }
    }
    paragraphs.join("\n\n")
}

/// A table whose first `labels` columns are words and whose others are numbers.
pub fn table<H: ToString>(
    labels: usize,
    header: impl IntoIterator<Item = H>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(cells(header));
    table.add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        let alignment = if index < labels { CellAlignment::Left } else { CellAlignment::Right };
        column.set_cell_alignment(alignment);
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// Some cells of a table's row.
pub fn cells(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// Such as "1 case" or "2 cases".
pub fn count(number: u64, noun: &str) -> String {
    let ending = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{ending}")
}

/// A finding in one line.
pub fn headline(finding: &Finding) -> String {
    let Finding { kind, allocator, target, cause, count, .. } = finding;
    let times = if *count > 1 { format!(", {count} times") } else { String::new() };
    format!("{kind} from {allocator} on {target}{times}: {cause}")
}

/// A finding in full: its headline, its drawing, and how to see it again.
pub fn finding(finding: &Finding) -> String {
    let mut lines = vec![headline(finding)];
    if !finding.drawn.is_empty() && finding.drawn != finding.cause {
        lines.push(finding.drawn.clone());
    }
    lines.extend(finding.depends_on.map(|its| its.to_string()));
    if let Some(command) = &finding.replay {
        lines.push(format!("replay: {command}"));
    }
    for variant in finding.other_causes() {
        let file = variant.case.as_ref().map(|path| format!(" ({})", path.display()));
        let times = count(variant.count, "time");
        lines.push(format!("including, {times}: {}{}", variant.cause, file.unwrap_or_default()));
    }
    lines.join("\n")
}

/// The findings, and then the results that are unknown or unsupported.
pub fn findings(summary: &Summary) -> String {
    let mut parts: Vec<String> =
        summary.findings.iter().take(DRAWN_FINDINGS).map(finding).collect();
    let mut headlines = String::new();
    for found in summary.findings.iter().skip(DRAWN_FINDINGS) {
        headlines += &headline(found);
        if let Some(path) = &found.case {
            headlines += &format!(" ({})", path.display());
        }
        headlines.push('\n');
    }
    parts.push(headlines);

    parts.extend(summary.undecided.iter().take(LISTED_UNDECIDED).map(finding));
    let more = summary.undecided.len().saturating_sub(LISTED_UNDECIDED);
    if more > 0 {
        parts.push(format!("--json lists {more} more that are unknown or unsupported."));
    }
    paragraphs(parts)
}

/// The table by target and allocator, and the last line.
pub fn tally(summary: &Summary) -> String {
    let mut verdicts = Vec::new();
    for verdict in Verdict::iter() {
        let is_always_shown = matches!(verdict, Verdict::Verified | Verdict::Wrong);
        if is_always_shown || summary.results.get(verdict) > 0 {
            verdicts.push(verdict);
        }
    }
    let mut header = cells(["target", "allocator"]);
    header.extend(cells(&verdicts));
    header.push("cost/inst".into());

    let mut rows = Vec::new();
    for row in &summary.rows {
        let mut line = cells([&row.target, &row.allocator]);
        for &verdict in &verdicts {
            line.push(row.results.get(verdict).to_string());
        }
        if row.instructions > 0 {
            line.push(format!("{:.2}", row.usage.cost as f64 / row.instructions as f64));
        }
        rows.push(line);
    }
    paragraphs([table(2, header, rows), last_line(summary)])
}

/// The whole of a run in one sentence.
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
    if summary.unreachable_blocks > 0 {
        let blocks = count(summary.unreachable_blocks, "block");
        last += &format!(", and {blocks} unreachable and so not judged");
    }
    if summary.shared > 0 {
        last +=
            &format!(", and {} where the reference fails too", count(summary.shared, "failure"));
    }
    last + "."
}

/// What the cases contained, and what the allocators did with it.
pub fn coverage(summary: &Summary) -> String {
    paragraphs([ingredients_table(&summary.coverage), usage_table(summary)])
}

fn ingredients_table(coverage: &Coverage) -> String {
    let mut rows = Vec::new();
    for ingredient in Ingredient::all() {
        let cases = coverage.count(ingredient, ingredient);
        let counts = Ingredient::all().map(|other| (coverage.count(ingredient, other), other));
        let rarest = match counts.filter(|&(count, _)| count > 0).min() {
            Some((count, other)) => format!("{other} ({count})"),
            None => String::new(),
        };
        let never = if cases == 0 {
            "anything".into()
        } else {
            cells(coverage.never_with(ingredient)).join(", ")
        };
        rows.push(vec![ingredient.to_string(), rarest, never, cases.to_string()]);
    }
    table(3, ["feature", "rarest with", "never with", "cases"], rows)
}

fn usage_table(summary: &Summary) -> String {
    let mut header = vec!["target", "allocator"];
    header.extend(["spills", "reloads", "moves", "remats", "with inputs"]);
    header.extend(["folded", "commuted", "3-address", "coalesced", "deleted"]);
    let mut rows = Vec::new();
    for row in &summary.rows {
        let usage = &row.usage;
        let edits =
            [usage.spills, usage.reloads, usage.moves, usage.remats, usage.dependent_remats];
        let forms =
            [usage.folded, usage.commuted, usage.three_address, usage.coalesced, usage.deleted];
        rows.push([cells([&row.target, &row.allocator]), cells(edits), cells(forms)].concat());
    }
    table(2, header, rows)
}
