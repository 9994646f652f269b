//! The report: findings with their pictures, throughput, costs and coverage.

use minijinja::{Value, context};
use regproof_ir::{Case, Site, Source, Verdict};
use regproof_oracle::{Fault, Outcome, Subject, Valid, checker, interp::Timeline};

use super::graph::Graph;
use super::render;
use crate::{Finding, Ingredient, Merged, Row, Summary};

/// A longer case is left in its file.
const MOST_LINES: usize = 400;
const HUES: usize = 8;

pub fn html(merged: &Merged) -> String {
    let summary = &merged.summary;
    let per_second = |count: u64, seconds: f64| (count as f64 / seconds.max(1e-3)) as u64;
    let campaigns = merged.campaigns.iter().map(|part| {
        context! { part, seconds => part.seconds.round() as u64, speed => per_second(part.instructions, part.seconds) }
    });
    let context = context! {
        summary,
        total => summary.results.total(),
        unlisted => summary.unlisted.total(),
        seconds => summary.seconds.round() as u64,
        speed => per_second(summary.instructions, summary.seconds),
        campaigns => campaigns.collect::<Vec<_>>(),
        findings => summary.listed().map(finding).collect::<Vec<_>>(),
        rows => summary.rows.iter().map(|row| costs(summary, row)).collect::<Vec<_>>(),
        coverage => coverage(summary),
    };
    render("report.html", include_str!("report.html"), context)
}

fn costs(summary: &Summary, row: &Row) -> Value {
    let cost = |row: &Row| row.usage.cost as f64 / row.instructions.max(1) as f64;
    let highest = summary
        .rows
        .iter()
        .filter(|other| other.target == row.target)
        .map(cost)
        .fold(1e-9, f64::max);
    let each = |count: u64| format!("{:.3}", count as f64 / row.instructions.max(1) as f64);
    let (usage, verified) = (&row.usage, row.results.get(Verdict::Verified));
    context! {
        row,
        total => row.results.total(),
        cost => format!("{:.2}", cost(row)),
        bar => (cost(row) / highest * 100.0) as u32,
        counts => [usage.spills, usage.reloads, usage.moves, usage.remats].map(each),
        frame => usage.frame / verified.max(1),
        speed => (row.instructions as f64 / row.seconds.max(1e-6)) as u64,
    }
}

fn coverage(summary: &Summary) -> Vec<Value> {
    let row = |one: Ingredient| {
        let cells = Ingredient::all().map(|other| {
            let count = summary.coverage.count(one, other);
            (other.to_string(), count, count.checked_ilog10().map_or(0, |digits| digits.min(3) + 1))
        });
        context! { name => one.to_string(), cases => summary.coverage.count(one, one), cells => cells.collect::<Vec<_>>() }
    };
    Ingredient::all().map(row).collect()
}

fn finding(found: &Finding) -> Value {
    let parsed = Case::from_text("", &found.text).ok();
    let (fault, timeline) = parsed.as_ref().and_then(|(case, _)| examine(case)).unzip();
    let marked = parsed
        .as_ref()
        .zip(fault.as_ref())
        .and_then(|((_, source), fault)| source.span(fault.site()));
    let marked_line = marked.map(|span| found.text[..span.start].matches('\n').count());
    let lines = found
        .text
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.starts_with('#') && !line.is_empty());
    let lines: Vec<_> = lines.map(|(index, line)| (line, marked_line == Some(index))).collect();
    let graph = parsed.as_ref().and_then(|(case, _)| {
        let path = fault
            .as_ref()
            .and_then(|fault| fault.path.as_ref())
            .map(|path| path.blocks(&case.function));
        let faulty = match fault.as_ref().map(Fault::site) {
            Some(Site::Inst(inst) | Site::Operand(inst, _)) => Some(case.function.block_of(inst)),
            _ => path.as_ref().and_then(|path| path.last().copied()),
        };
        Graph::of(&case.function, &path.unwrap_or_default(), faulty)
    });
    context! {
        found,
        lines => lines[..lines.len().min(MOST_LINES)],
        cut => lines.len().saturating_sub(MOST_LINES),
        graph,
        picture => parsed.zip(timeline).map(|((case, source), timeline)| picture(&case, &source, &timeline)),
    }
}

fn examine(case: &Case) -> Option<(Fault, Timeline)> {
    let (machine, function, allocation) =
        (&case.machine, &case.function, case.allocation.as_ref()?);
    match Subject::new(Valid::new(machine, function).ok()?, allocation) {
        Err(fault) => {
            Timeline::of_operands(machine, function, allocation, &fault).map(|found| (fault, found))
        }
        Ok(subject) => match checker::check(&subject) {
            Outcome::Wrong(fault) => Some((fault.clone(), Timeline::of_run(&subject, &fault))),
            _ => None,
        },
    }
}

fn picture(case: &Case, source: &Source, timeline: &Timeline) -> Value {
    let rows = timeline.steps.iter().map(|step| {
        let cells = step.contents.iter().enumerate().map(|(column, text)| {
            let number = text.split(|letter: char| !letter.is_ascii_digit()).find_map(|digits| digits.parse::<usize>().ok());
            (text, number.map_or(HUES, |number| number % HUES), step.faulty == Some(column))
        });
        let text = source.span(step.site).map_or("", |span| &source.text()[span]);
        context! { text, edit => matches!(step.site, Site::Edit(_)), cells => cells.collect::<Vec<_>>() }
    });
    context! {
        places => timeline.places.iter().map(|&place| case.machine.location_name(place)).collect::<Vec<_>>(),
        rows => rows.collect::<Vec<_>>(),
        ran => timeline.ran,
    }
}
