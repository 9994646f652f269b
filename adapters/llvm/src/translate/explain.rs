//! Puts a fault of a case back into the terms of the MIR, and draws it there.

use codespan_reporting::diagnostic::{Diagnostic, Label};
use codespan_reporting::files::SimpleFiles;
use codespan_reporting::term;
use regproof_ir::backend::{Explanation, Listing};
use regproof_ir::{Case, Fault, Rule, Site};

use super::objections::Violation;
use super::origins::Origins;
use crate::mir::{Document, Function, Inst};
use crate::targets::target::Target;

/// How many of the last blocks of a path are named.
const SHOWN_BLOCKS: usize = 16;

/// The ids of the two texts in a drawing.
const BEFORE: usize = 0;
const AFTER: usize = 1;

/// The MIR that a case was translated from.
pub struct MirListing {
    pub target: &'static dyn Target,
    pub pass: String,
    pub before: Document,
    pub after: Document,
    pub origins: Origins,
}

/// A violation, drawn on the MIR.
pub fn violation(
    violation: &Violation,
    pass: &str,
    before: &Document,
    after: &Document,
) -> Explanation {
    let mut labels = Vec::new();
    if let Some(span) = &violation.after {
        labels.push(Label::primary(AFTER, span.clone()));
    }
    if let Some(span) = &violation.before {
        let style = if labels.is_empty() { Label::primary } else { Label::secondary };
        labels.push(style(BEFORE, span.clone()));
    }
    let message = violation.breach.to_string();
    let notes = vec![format!("rule: {}", violation.breach.rule())];
    let diagnostic =
        Diagnostic::error().with_message(&message).with_labels(labels).with_notes(notes);
    let drawn = render(diagnostic, pass, before, after);
    Explanation { message, drawn, circumstance: Some(violation.breach.circumstance().into()) }
}

fn render(
    diagnostic: Diagnostic<usize>,
    pass: &str,
    before: &Document,
    after: &Document,
) -> String {
    let mut files = SimpleFiles::new();
    let ids = [
        files.add(format!("{} before {pass}", before.name), &before.text),
        files.add(format!("{} after {pass}", after.name), &after.text),
    ];
    debug_assert_eq!(ids, [BEFORE, AFTER]);
    let config = term::Config {
        chars: term::Chars::ascii(),
        before_label_lines: 2,
        ..term::Config::default()
    };
    match term::emit_into_string(&config, &files, &diagnostic) {
        Ok(drawn) => drawn.trim_end().into(),
        Err(_) => diagnostic.message,
    }
}

impl Listing for MirListing {
    fn explain(&self, case: &Case, fault: &Fault) -> Explanation {
        let message = self.message(fault);
        let drawn = self.draw(case, fault, &message);
        Explanation { message, drawn, circumstance: self.circumstance(fault) }
    }
}

impl MirListing {
    fn message(&self, fault: &Fault) -> String {
        // The oracle would speak of the end of the frame, which is only how the case puts it.
        if fault.rule == Rule::Slot
            && let Some(slot) = self.origins.overrun_at(fault.site())
        {
            return format!("an access runs past the end of {slot}");
        }
        self.origins.in_mir_terms(&fault.message)
    }

    /// The fault's labels on the MIR from after the pass or, for what is not there, from before.
    fn draw(&self, case: &Case, fault: &Fault, message: &str) -> String {
        let Self { pass, before, after, origins, .. } = self;
        let mut labels = Vec::new();
        for (index, label) in fault.labels.iter().enumerate() {
            let is_primary = index == 0;
            let style = if is_primary { Label::primary } else { Label::secondary };
            let text = origins.in_mir_terms(&label.text);
            let old_span = origins.span_before(label.site);
            if let Some(new_span) = origins.span_after(label.site) {
                labels.push(style(AFTER, new_span).with_message(text));
                if is_primary && let Some(old_span) = old_span {
                    labels.push(Label::secondary(BEFORE, old_span));
                }
            } else if let Some(old_span) = old_span {
                labels.push(style(BEFORE, old_span).with_message(text));
            }
        }

        let mut notes = vec![format!("rule: {}", fault.rule)];
        notes.extend(self.path_note(case, fault));
        let diagnostic =
            Diagnostic::error().with_message(message).with_labels(labels).with_notes(notes);
        render(diagnostic, pass, before, after)
    }

    /// LLVM's blocks on the fault's path, if there are several.
    fn path_note(&self, case: &Case, fault: &Fault) -> Option<String> {
        let path = fault.path.as_ref()?;
        let function = Function::parse(self.target, &self.after).ok()?;
        let mut names = Vec::new();
        for block in path.blocks(&case.function) {
            // The case has more blocks than the MIR, and only some start one of LLVM's.
            if let Ok(position) = self.origins.blocks.binary_search(&block) {
                let label = &self.after.text[function.blocks[position].label.clone()];
                names.push(label.split([' ', ':']).next()?);
            }
        }
        if names.len() < 2 {
            return None;
        }
        let skipped = names.len().saturating_sub(SHOWN_BLOCKS);
        let ellipsis = if skipped > 0 { "... -> " } else { "" };
        Some(format!("path: {ellipsis}{}", names[skipped..].join(" -> ")))
    }

    /// For a fault that one instruction shows by itself, what is most particular about that one.
    fn circumstance(&self, fault: &Fault) -> Option<String> {
        if fault.rule == Rule::WrongValue {
            return None;
        }
        let (Site::Inst(inst) | Site::Operand(inst, _)) = fault.site() else { return None };
        let text = &self.before.text;
        let first_line = text[self.origins.insts[inst].before.clone()].lines().next()?;
        let inst = Inst::parse(self.target, text, first_line)?;
        let circumstance = if inst.registers().any(|register| register.undef && !register.def) {
            "an undef input"
        } else if inst.registers().any(|register| register.part.is_some()) {
            "a part"
        } else if inst.registers().any(|register| register.early_clobber) {
            "an early-clobber"
        } else {
            inst.opcode
        };
        Some(circumstance.into())
    }
}
