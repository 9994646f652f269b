//! Puts a fault in the model back into the terms of the MIR, and draws it there.

use std::ops::Range;
use std::sync::LazyLock;

use codespan_reporting::diagnostic::{Diagnostic, Label};
use codespan_reporting::files::SimpleFiles;
use codespan_reporting::term;
use index_vec::IndexVec;
use regex_lite::{Captures, Regex};
use regproof_ir::backend::{Explanation, Listing};
use regproof_ir::{Case, Fault, Rule};
use regproof_ir::{EditId, InstId, Site, Value};

use super::edits::OUTSIDE;
use crate::mir::{Document, Function, Inst, Register};

/// How many of the last blocks of a path are named.
const SHOWN_BLOCKS: usize = 16;

/// A value, or a slot. Hexagon's registers `v0` to `v31` only ever follow one of these words.
static TERM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"`[^`]*`|(?:\b(?:from|in|to|but|\d of)|,) v\d+\b|^v\d+ was|\bv(\d+)\b|slot\((\d+), \d+\)",
    )
    .expect("the pattern is valid")
});

/// Where an instruction of the model comes from.
#[derive(Default)]
pub struct Origin {
    pub before: Range<usize>,
    pub after: Option<Range<usize>>,
    pub operands: Vec<[Range<usize>; 2]>,
    /// In how many ways its two ops can be read as one, and whether the way taken is doubtful.
    pub readings: usize,
    pub doubtful: bool,
}

#[derive(Default)]
pub struct Origins {
    pub insts: IndexVec<InstId, Origin>,
    pub edits: IndexVec<EditId, Range<usize>>,
    pub values: IndexVec<Value, String>,
    /// The name of what starts at each offset of the frame, in order.
    pub slots: Vec<(u32, String)>,
    /// The block of the model that each of LLVM's starts with.
    pub blocks: Vec<usize>,
}

impl Origins {
    pub fn in_mir_terms(&self, text: &str) -> String {
        let name = |found: &Captures| {
            let number =
                |group| found.get(group).and_then(|digits| digits.as_str().parse::<u32>().ok());
            let value = number(1).and_then(|value| self.values.get(Value::from_raw(value)));
            let slot = number(2).and_then(|offset| {
                self.slots.iter().rfind(|(start, _)| *start <= offset % OUTSIDE)
            });
            value.or(slot.map(|(_, name)| name)).map_or(&found[0], |name| name).to_owned()
        };
        TERM.replace_all(text, name).into()
    }

    /// The text from before the pass and from after that a site stands for.
    fn spans(&self, site: Site) -> [Option<Range<usize>>; 2] {
        let whole =
            |inst: InstId| [Some(self.insts[inst].before.clone()), self.insts[inst].after.clone()];
        match site {
            Site::Operand(inst, index) => self.insts[inst]
                .operands
                .get(index)
                .map_or_else(|| whole(inst), |spans| spans.clone().map(Some)),
            Site::Inst(inst) => whole(inst),
            Site::Edit(edit) => [None, Some(self.edits[edit].clone())],
            _ => [None, None],
        }
    }
}

/// The MIR that a case was translated from.
pub struct MirListing {
    pub origins: Origins,
    pub pass: String,
    /// The function before the pass, and after.
    pub texts: [Document; 2],
}

impl Listing for MirListing {
    fn explain(&self, case: &Case, fault: &Fault) -> Explanation {
        let (message, drawn) = self.draw(case, fault);
        Explanation { message, drawn, circumstance: self.circumstance(fault) }
    }
}

impl MirListing {
    /// A fault of the case in one sentence, and the same drawn on the MIR before and after the pass.
    fn draw(&self, case: &Case, fault: &Fault) -> (String, String) {
        let pass = &self.pass;
        let origins = &self.origins;
        let mut message = origins.in_mir_terms(&fault.message);
        if let (Rule::Slot, Some((slot, _))) = (fault.rule, message.split_once(" lies outside")) {
            message = format!("an access runs past the end of {slot}");
        }
        let mut files = SimpleFiles::new();
        let mut labels = Vec::new();
        for (side, when) in [(0, "before"), (1, "after")] {
            files.add(format!("{} {when} {pass}", self.texts[side].name), &self.texts[side].text);
        }
        for (index, label) in fault.labels.iter().enumerate() {
            let ([before, after], text) =
                (origins.spans(label.site), origins.in_mir_terms(&label.text));
            let style = if index == 0 { Label::primary } else { Label::secondary };
            match after {
                Some(after) => {
                    labels.push(style(1, after).with_message(text));
                    labels.extend(
                        before.filter(|_| index == 0).map(|span| Label::secondary(0, span)),
                    );
                }
                None => labels.extend(before.map(|span| style(0, span).with_message(text))),
            }
        }
        let notes =
            [format!("rule: {}", fault.rule)].into_iter().chain(self.path(case, fault)).collect();
        let diagnostic =
            Diagnostic::error().with_message(&message).with_labels(labels).with_notes(notes);
        let config = term::Config {
            chars: term::Chars::ascii(),
            before_label_lines: 2,
            ..term::Config::default()
        };
        let drawn = term::emit_into_string(&config, &files, &diagnostic)
            .unwrap_or_else(|_| message.clone());
        (message, drawn.trim_end().into())
    }

    /// For a fault that one instruction shows by itself, what is most particular about that one.
    fn circumstance(&self, fault: &Fault) -> Option<String> {
        let (Site::Inst(inst) | Site::Operand(inst, _)) = fault.site() else { return None };
        let text = &self.texts[0].text;
        let inst =
            Inst::parse(text, text[self.origins.insts[inst].before.clone()].lines().next()?)?;
        let has = |test: fn(&Register) -> bool| inst.registers().any(test);
        let kinds = [
            ("an undef input", has(|register| register.undef && !register.def)),
            ("a part", has(|register| register.part.is_some())),
            ("an early-clobber", has(|register| register.early)),
        ];
        let kind = kinds.into_iter().find(|&(_, found)| found);
        (fault.rule != Rule::WrongValue).then(|| kind.map_or(inst.opcode, |(kind, _)| kind).into())
    }

    fn path(&self, case: &Case, fault: &Fault) -> Option<String> {
        let (after, text) = (Function::parse(&self.texts[1]).ok()?, &self.texts[1].text);
        let visited = fault.path.as_ref()?.blocks(&case.function);
        let positions = visited
            .iter()
            .filter_map(|block| self.origins.blocks.binary_search(&block.index()).ok());
        let names: Vec<&str> = positions
            .filter_map(|at| text[after.blocks[at].label.clone()].split([' ', ':']).next())
            .collect();
        let skipped = names.len().saturating_sub(SHOWN_BLOCKS);
        (names.len() > 1).then(|| {
            format!(
                "path: {}{}",
                if skipped > 0 { "... -> " } else { "" },
                names[skipped..].join(" -> ")
            )
        })
    }
}
