//! How an allocation can be wrong: the rules of the contract, and the report of a broken one.

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Label, Site, Source};
use crate::function::Function;
use crate::ids::BlockId;
use crate::machine::Machine;
use crate::operand::{Operand, Var};

/// A part of the contract that an allocation can break.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Rule {
    /// On some path, an operand's location does not hold its value.
    WrongValue,
    /// The allocation has an index out of range, or a table of the wrong length.
    Malformed,
    /// An operand is nowhere, or in a place that its constraint forbids.
    Constraint,
    /// A def is not in the place of the use that it reuses.
    Reuse,
    /// A def shares a place with another def, a late use or, if it is early, an input.
    Overlap,
    /// A def or a late use is in a register that its instruction destroys.
    Clobber,
    /// An instruction has a form that it does not allow.
    Form,
    /// An edit does not exist on the machine.
    NoSuchEdit,
    /// An edit stands inside a packet.
    EditPlacement,
    /// A packet's `new` link or pair of predicated defs is broken.
    Packet,
    /// A slot is misaligned, or outside the frame.
    Slot,
    /// A callee-saved register is written but not saved.
    CalleeSaved,
    /// The assembler refuses an instruction, or the processor traps on it.
    Encoding,
    /// On a processor, an instruction in its chosen form does not compute what the original does.
    WrongResult,
    /// A return or a tail call reads what the epilogue has taken away, or spoils what it has restored.
    Epilogue,
}

/// A way through a function from its entry: the index of the successor taken at each block.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Path(pub Vec<u32>);

impl Path {
    /// The blocks visited, the entry first.
    pub fn blocks(&self, function: &Function) -> Vec<BlockId> {
        let mut block = BlockId::new(0);
        let mut visited = vec![block];
        for &succ in &self.0 {
            block = function.blocks[block].succs[succ as usize].target;
            visited.push(block);
        }
        visited
    }

    /// The labels of the blocks visited. A long path shows only its end, where the fault is.
    fn describe(&self, function: &Function) -> String {
        const MOST_SHOWN: usize = 24;
        let blocks = self.blocks(function);
        let skipped = blocks.len().saturating_sub(MOST_SHOWN);
        let mut labels = Vec::new();
        if skipped > 0 {
            labels.push("...".into());
        }
        for &block in &blocks[skipped..] {
            labels.push(function.block_name(block));
        }
        labels.join(" -> ")
    }
}

/// Why an allocation is wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Fault {
    /// The rule broken.
    pub rule: Rule,
    /// One sentence that stands without the labels.
    pub message: String,
    /// Where it shows, then where it comes from.
    pub labels: Vec<Label>,
    /// For [`Rule::WrongValue`], a path on which the interpreter saw it happen.
    pub path: Option<Path>,
}

impl Fault {
    /// A fault that shows at `site`.
    pub fn new(rule: Rule, site: Site, message: String) -> Self {
        Self { rule, message, labels: vec![Label { site, text: String::new() }], path: None }
    }

    /// Adds a place that the fault comes from.
    #[doc(hidden)]
    pub fn also(mut self, site: Site, text: impl Into<String>) -> Self {
        self.labels.push(Label { site, text: text.into() });
        self
    }

    /// Where it shows.
    pub fn site(&self) -> Site {
        self.labels[0].site
    }

    /// Draws the fault on the text of its case.
    pub fn render(&self, source: &Source, function: &Function) -> String {
        let mut notes = vec![format!("rule: {}", self.rule)];
        if let Some(path) = &self.path
            && !path.0.is_empty()
        {
            notes.push(format!("path: {}", path.describe(function)));
        }
        source.render(&self.message, &self.labels, &notes)
    }
}

/// An operand's value as the text format writes it.
pub fn operand_name(machine: &Machine, operand: &Operand) -> String {
    match (operand.var, operand.part) {
        (Var::Physical(reg), _) => format!("${}", machine[reg].name),
        (Var::Value(value), None) => value.to_string(),
        (Var::Value(value), Some(part)) => format!("{value}.{}", machine[part].name),
    }
}
