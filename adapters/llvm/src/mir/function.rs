//! A function's blocks and its frame.

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::inst::span_in;
use super::{Document, Inst};
use crate::Unsupported;

pub struct Function<'a> {
    pub frame: Frame,
    pub blocks: Vec<Block<'a>>,
    /// The class of each numbered virtual register. The body leaves out those that assembly defines.
    pub classes: FxHashMap<&'a str, &'a str>,
    /// The position of the block that each number names.
    positions: FxHashMap<&'a str, usize>,
}

#[derive(Default)]
pub struct Block<'a> {
    pub landing_pad: bool,
    /// By position.
    pub succs: Vec<usize>,
    pub insts: Vec<Inst<'a>>,
    pub label: std::ops::Range<usize>,
}

/// The keys of a function's YAML that its instructions refer to.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Frame {
    pub stack: Vec<Object>,
    pub fixed_stack: Vec<Object>,
    pub constants: Vec<Constant>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Object {
    pub id: u32,
    #[serde(rename = "type")]
    kind: String,
    pub offset: i64,
    pub size: u64,
    #[serde(rename = "stack-id")]
    stack: String,
    #[serde(rename = "isImmutable")]
    pub immutable: bool,
}

#[derive(Deserialize)]
pub struct Constant {
    pub id: u32,
    pub value: String,
}

impl Object {
    pub fn is_spill_slot(&self) -> bool {
        self.kind == "spill-slot"
    }

    pub fn is_scalable(&self) -> bool {
        self.stack.starts_with("scalable")
    }
}

impl Frame {
    /// Most of a head is its list of registers, so only the wanted keys go to the YAML parser.
    fn parse(head: &str) -> Result<Self, serde_norway::Error> {
        let mut wanted = false;
        let lines = head.split_inclusive('\n').filter(|line| {
            if !line.starts_with(' ') {
                wanted = ["stack:\n", "fixedStack:\n", "constants:\n"].contains(line);
            }
            wanted
        });
        match lines.collect::<String>() {
            yaml if yaml.is_empty() => Ok(Self::default()),
            yaml => serde_norway::from_str(&yaml),
        }
    }
}

/// The digits at the start of a text.
fn digits(text: &str) -> &str {
    &text[..text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len())]
}

impl<'a> Function<'a> {
    pub fn parse(document: &'a Document) -> Result<Self, Unsupported> {
        let (text, (head, body)) = (&*document.text, document.head_and_body());
        let frame = Frame::parse(head).map_err(|error| Unsupported::Syntax(error.to_string()))?;
        let labels = body.lines().filter_map(|line| line.trim_start().strip_prefix("bb."));
        let classes = head.lines().filter_map(|line| {
            let (id, rest) = line.strip_prefix("  - { id: ")?.split_once(", class: ")?;
            Some((id, rest.split([',', ' ']).next()?))
        });
        let mut function = Self {
            frame,
            classes: classes.collect(),
            blocks: Vec::new(),
            positions: labels.map(digits).zip(0..).collect(),
        };
        let mut in_bundle = false;
        for line in body.lines().map(str::trim) {
            let unreadable = || Unsupported::Syntax(line.into());
            if line.starts_with("bb.") {
                let (landing_pad, label) = (line.contains("landing-pad"), span_in(text, line));
                function.blocks.push(Block { landing_pad, label, ..Block::default() });
            } else if let Some(list) = line.strip_prefix("successors:") {
                let list = list.split(';').next().unwrap_or_default().split(',').map(str::trim);
                let succs = list.filter(|succ| !succ.is_empty()).map(|succ| function.block(succ));
                let succs = succs.collect::<Option<_>>().ok_or_else(unreadable)?;
                function.blocks.last_mut().ok_or_else(unreadable)?.succs = succs;
            } else if line == "}" {
                in_bundle = false;
            } else if !(line.is_empty()
                || line.starts_with(['#', ';'])
                || line.starts_with("liveins:"))
            {
                let mut inst =
                    Inst::parse(text, line.trim_end_matches(" {")).ok_or_else(unreadable)?;
                (inst.bundled, inst.tag) =
                    (in_bundle, document.tags.get(&inst.span.start).copied());
                in_bundle |= line.ends_with(" {");
                function.blocks.last_mut().ok_or_else(unreadable)?.insts.push(inst);
            }
        }
        Ok(function)
    }

    /// The position of the block that an operand names.
    pub fn block(&self, operand: &str) -> Option<usize> {
        self.positions.get(digits(operand.strip_prefix("%bb.")?)).copied()
    }

    /// The number in an operand such as `%stack.3.name`.
    pub fn id(operand: &str, prefix: &str) -> Option<u32> {
        digits(operand.strip_prefix(prefix)?).parse().ok()
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst<'a>> {
        self.blocks.iter().flat_map(|block| &block.insts).filter(|inst| !inst.is_remark())
    }

    pub fn has_virtual_registers(&self) -> bool {
        self.insts().any(|inst| inst.registers().any(|register| register.is_virtual()))
    }
}
