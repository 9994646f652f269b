//! Small functions for the tests of the audit, and what it says of edits to them.

use super::Change;
use crate::mir::{Document, Frame, Function};
use crate::survey::Surroundings;
use crate::tables::Tables;
use crate::translate::objections::Objections;
use crate::translate::read;
use crate::translate::sample::RULES;
use crate::translate::step::{Body, Op};
use crate::unsupported::Unsupported;

pub const TARGETS: [&str; 3] = ["x86-64", "aarch64", "hexagon"];

#[derive(Debug)]
pub enum Verdict {
    Clear,
    Wrong(Change),
    Doubt(Change),
    /// A violation, of which only the message is known.
    Said(String),
}

impl PartialEq for Verdict {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Clear, Self::Clear) => true,
            (Self::Said(said), Self::Wrong(change)) => *said == change.to_string(),
            (Self::Doubt(own), Self::Doubt(other)) => own == other,
            _ => false,
        }
    }
}

/// A function from before a pass.
pub struct Trial {
    tables: &'static Tables,
    head: String,
    text: String,
    pub surroundings: Surroundings<'static>,
}

impl Trial {
    /// The lines of `body` follow the label of the first block.
    pub fn new(target: &str, head: &str, body: &str) -> Self {
        Self {
            tables: Tables::newest(target),
            head: head.into(),
            text: text(head, body),
            surroundings: Surroundings::default(),
        }
    }

    pub fn reserving(self, names: &[&str]) -> Self {
        Self { surroundings: Surroundings::reserving(self.tables, names), ..self }
    }

    /// The verdict on a pass that puts the second text of each pair wherever the first is.
    pub fn edited(&self, edits: &[(&str, &str)]) -> Verdict {
        let mut after = self.text.clone();
        for (from, to) in edits {
            assert!(after.contains(from), "{from} is not there");
            after = after.replace(from, to);
        }
        self.verdict(after)
    }

    /// The verdict on a pass that gives the function another body.
    pub fn rewritten(&self, body: &str) -> Verdict {
        self.verdict(text(&self.head, body))
    }

    /// The indices of the ops that read a register, once they have their unseen inputs.
    pub fn readers(&self, register: &str) -> Vec<usize> {
        let document = Document::untagged("f".into(), self.text.clone());
        let function = Function::parse(self.tables.target, &document).unwrap();
        let [mut old, mut new] = [(); 2].map(|()| self.read(&function));
        super::add_unseen_inputs(&mut old, &mut new, &self.surroundings);
        let reg = self.tables.register(register);
        let reads = |op: &Op| op.uses().any(|it| it.place.register() == reg && !it.place.undef);
        old.ops().enumerate().filter(|(_, op)| reads(op)).map(|(index, _)| index).collect()
    }

    fn read<'a>(&self, function: &'a Function<'a>) -> Body<'a> {
        read::body(self.tables, function, RULES).unwrap()
    }

    fn verdict(&self, after: String) -> Verdict {
        let documents = [self.text.clone(), after].map(|text| Document::untagged("f".into(), text));
        let [mut old, mut new] =
            documents.each_ref().map(|it| Function::parse(self.tables.target, it).unwrap());
        let has_virtual_registers = old.has_virtual_registers();
        Frame::pin_spill_slots(&mut old.frame, &mut new.frame, has_virtual_registers);
        let [old, new] = [&old, &new].map(|it| self.read(it));
        let mut objections = Objections::default();
        super::functions(&old, &new, &self.surroundings, &mut objections);
        match (objections.violation, objections.doubt) {
            (Some(violation), _) => Verdict::Said(violation.breach.to_string()),
            (None, Some(Unsupported::Change(change))) => Verdict::Doubt(change),
            (None, Some(other)) => panic!("{other}"),
            (None, None) => Verdict::Clear,
        }
    }
}

fn text(head: &str, body: &str) -> String {
    format!("name: f\n{head}body: |\n  bb.0:\n    {}\n", body.replace('\n', "\n    "))
}
