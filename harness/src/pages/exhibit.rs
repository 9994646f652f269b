//! One finding as the report shows it: its case, the graph of its blocks, and a picture of the fault.
//!
//! A campaign stores the text of a case and not its fault, so the checker finds the fault again. A
//! finding whose text can't be read, or has no fault that the checker sees, goes without pictures.

use regproof_ir::{Case, Site, Source};
use regproof_oracle::interp::Timeline;
use regproof_oracle::{Fault, Outcome, Subject, Valid, checker};
use serde::Serialize;

use super::graph::Graph;
use crate::finding::Finding;

/// The rest of a longer case is left in its file.
const MOST_LINES: usize = 400;
/// The colours that the page has for values. One more is for cells that hold no value.
const HUES: usize = 8;

#[derive(Serialize)]
pub struct Exhibit<'a> {
    found: &'a Finding,
    /// What else its failure depends on, as a sentence.
    dependence: Option<String>,
    other_causes: Vec<&'a Finding>,
    lines: Vec<Line<'a>>,
    /// How many more lines there are.
    cut: usize,
    graph: Option<Graph>,
    picture: Option<Picture>,
}

#[derive(Serialize)]
struct Line<'a> {
    text: &'a str,
    /// The fault is on it.
    marked: bool,
}

/// A table of what each place holds at each step.
#[derive(Serialize)]
struct Picture {
    places: Vec<String>,
    rows: Vec<PictureRow>,
    /// The steps are those of a run, and not only the operands of one instruction.
    ran: bool,
}

#[derive(Serialize)]
struct PictureRow {
    /// The instruction or the edit.
    text: String,
    edit: bool,
    cells: Vec<Cell>,
}

#[derive(Serialize)]
struct Cell {
    text: String,
    hue: usize,
    faulty: bool,
}

impl<'a> Exhibit<'a> {
    pub fn of(found: &'a Finding) -> Self {
        let mut marked_line = None;
        let mut graph = None;
        let mut picture = None;
        if let Ok((case, source)) = Case::from_text("", &found.text) {
            if let Some((fault, timeline)) = find_fault(&case) {
                marked_line = line_of(&source, fault.site());
                graph = graph_of_fault(&case, &fault);
                picture = Some(Picture::of(&case, &source, &timeline));
            } else {
                graph = Graph::of(&case.function, &[], None);
            }
        }

        let mut lines = Vec::new();
        for (index, text) in found.text.lines().enumerate() {
            // The comments repeat the message, which the page has already.
            if !text.is_empty() && !text.starts_with('#') {
                lines.push(Line { text, marked: marked_line == Some(index) });
            }
        }
        let cut = lines.len().saturating_sub(MOST_LINES);
        lines.truncate(MOST_LINES);
        Self {
            found,
            dependence: found.depends_on.map(|its| its.to_string()),
            other_causes: found.other_causes().collect(),
            lines,
            cut,
            graph,
            picture,
        }
    }
}

fn find_fault(case: &Case) -> Option<(Fault, Timeline)> {
    let allocation = case.allocation.as_ref()?;
    let valid = Valid::new(&case.machine, &case.function).ok()?;
    match Subject::new(valid, allocation) {
        // It breaks a rule that needs no path, so there is no run to show.
        Err(fault) => {
            let timeline =
                Timeline::of_operands(&case.machine, &case.function, allocation, &fault)?;
            Some((fault, timeline))
        }
        Ok(subject) => {
            let Outcome::Wrong(fault) = checker::check(&subject) else { return None };
            let timeline = Timeline::of_run(&subject, &fault);
            Some((fault, timeline))
        }
    }
}

/// The index of the line on which a site starts.
fn line_of(source: &Source, site: Site) -> Option<usize> {
    let span = source.span(site)?;
    Some(source.text()[..span.start].matches('\n').count())
}

fn graph_of_fault(case: &Case, fault: &Fault) -> Option<Graph> {
    let path = match &fault.path {
        Some(path) => path.blocks(&case.function),
        None => Vec::new(),
    };
    let faulty = match fault.site() {
        Site::Inst(inst) | Site::Operand(inst, _) => Some(case.function.block_of(inst)),
        _ => path.last().copied(),
    };
    Graph::of(&case.function, &path, faulty)
}

impl Picture {
    fn of(case: &Case, source: &Source, timeline: &Timeline) -> Self {
        let mut rows = Vec::new();
        for step in &timeline.steps {
            let mut cells = Vec::new();
            for (column, text) in step.contents.iter().enumerate() {
                let faulty = step.faulty == Some(column);
                cells.push(Cell { text: text.clone(), hue: hue(text), faulty });
            }
            let text = match source.span(step.site) {
                Some(span) => source.text()[span].into(),
                None => String::new(),
            };
            rows.push(PictureRow { text, edit: matches!(step.site, Site::Edit(_)), cells });
        }
        let places = timeline.places.iter().map(|&place| case.machine.location_name(place));
        Self { places: places.collect(), rows, ran: timeline.ran }
    }
}

/// A cell is coloured by the number of the first value in it, so the eye can follow that value.
fn hue(text: &str) -> usize {
    let mut runs_of_digits = text.split(|letter: char| !letter.is_ascii_digit());
    match runs_of_digits.find_map(|digits| digits.parse::<usize>().ok()) {
        Some(number) => number % HUES,
        None => HUES,
    }
}
