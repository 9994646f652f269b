//! The report: findings with their pictures, throughput, costs and coverage.
//!
//! This works out the figures, and `report.html` lays them out.

use minijinja::{Value, context};
use regproof_ir::Verdict;

use super::exhibit::Exhibit;
use super::render::render;
use crate::campaign::Merged;
use crate::coverage::{Coverage, Ingredient};
use crate::summary::{Row, Summary};

/// The darkest cell of the coverage table is for counts of this many digits or more.
const DARKEST_SHADE: u32 = 4;

pub fn html(merged: &Merged) -> String {
    let summary = &merged.summary;
    let mut campaigns = Vec::new();
    for part in &merged.campaigns {
        campaigns.push(context! {
            part,
            seconds => part.seconds.round() as u64,
            speed => per_second(part.instructions, part.seconds),
        });
    }
    let findings: Vec<Exhibit> = summary.listed().map(Exhibit::of).collect();
    let rows: Vec<Value> = summary.rows.iter().map(|row| cost_row(summary, row)).collect();
    let coverage: Vec<Value> =
        Ingredient::all().map(|ingredient| coverage_row(&summary.coverage, ingredient)).collect();
    let context = context! {
        summary,
        incomplete => merged.incomplete,
        remarks => summary.remarks(),
        total => summary.results.total(),
        unlisted => summary.unlisted.total(),
        seconds => summary.seconds.round() as u64,
        speed => per_second(summary.instructions, summary.seconds),
        campaigns,
        findings,
        rows,
        coverage,
    };
    render("report.html", include_str!("report.html"), context)
}

/// The rate of a whole run, which counts as lasting a millisecond at least.
fn per_second(count: u64, seconds: f64) -> u64 {
    (count as f64 / seconds.max(1e-3)) as u64
}

fn per_instruction(row: &Row, count: u64) -> f64 {
    count as f64 / row.instructions.max(1) as f64
}

/// What one allocator's work on one target costs.
fn cost_row(summary: &Summary, row: &Row) -> Value {
    let usage = &row.usage;
    let cost = per_instruction(row, usage.cost);
    // The dearest allocator on each target has the full bar. It is never quite free, so that a
    // target on which nothing costs anything has empty bars.
    let mut highest_cost: f64 = 1e-9;
    for other in summary.rows.iter().filter(|other| other.target == row.target) {
        highest_cost = highest_cost.max(per_instruction(other, other.usage.cost));
    }
    let counts = [usage.spills, usage.reloads, usage.moves, usage.remats];
    context! {
        row,
        total => row.results.total(),
        cost => format!("{cost:.2}"),
        bar => (cost / highest_cost * 100.0) as u32,
        counts => counts.map(|count| format!("{:.3}", per_instruction(row, count))),
        frame => usage.frame / row.results.get(Verdict::Verified).max(1),
        speed => (row.instructions as f64 / row.seconds.max(1e-6)) as u64,
    }
}

/// How often one ingredient was met with each of the others.
fn coverage_row(coverage: &Coverage, ingredient: Ingredient) -> Value {
    let mut cells = Vec::new();
    for other in Ingredient::all() {
        let count = coverage.count(ingredient, other);
        let digits = if count == 0 { 0 } else { count.ilog10() + 1 };
        cells.push(
            context! { other => other.to_string(), count, shade => digits.min(DARKEST_SHADE) },
        );
    }
    context! {
        name => ingredient.to_string(),
        cases => coverage.count(ingredient, ingredient),
        cells,
    }
}
