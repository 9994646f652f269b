//! A function's blocks, parsed from its document.
//!
//! llc numbers blocks anew each time that it reads them, so a block is known here by its
//! *position* in the text, which a pass that keeps the control-flow graph does not change.

use rustc_hash::FxHashMap;

use super::document::{Document, Span, span_in};
use super::frame::Frame;
use super::inst::Inst;
use super::operand::leading_digits;
use crate::targets::target::Target;
use crate::unsupported::Unsupported;

pub struct Function<'a> {
    /// The keys before the body, with which the document starts.
    pub head: &'a str,
    pub frame: Frame,
    pub blocks: Vec<Block<'a>>,
    /// The class of each numbered virtual register. The body leaves out those that assembly
    /// defines.
    pub classes: FxHashMap<&'a str, &'a str>,
    /// The position of the block that each number names.
    positions: FxHashMap<&'a str, usize>,
}

#[derive(Default)]
pub struct Block<'a> {
    /// What its label has in brackets, such as `landing-pad, align 16`.
    pub attributes: &'a str,
    /// The physical registers that are said to be live as it starts.
    pub live_ins: Vec<LiveIn<'a>>,
    /// The positions of its successors.
    pub succs: Vec<usize>,
    pub insts: Vec<Inst<'a>>,
    /// The line that opens it.
    pub label: Span,
}

/// A register without its `$`, and the lanes of it that are live, unless all are.
pub struct LiveIn<'a> {
    pub name: &'a str,
    pub lanes: Option<u64>,
}

impl Block<'_> {
    /// Whether the unwinder enters it.
    pub fn is_landing_pad(&self) -> bool {
        self.has_attribute("landing-pad")
    }

    pub fn has_attribute(&self, name: &str) -> bool {
        self.attributes.split(", ").any(|attribute| attribute == name)
    }
}

impl<'a> Function<'a> {
    pub fn parse(target: &dyn Target, document: &'a Document) -> Result<Self, Unsupported> {
        let text = document.text.as_str();
        let (head, body) = document.head_and_body();
        let mut function = Self {
            head,
            frame: Frame::parse(head).map_err(|error| Unsupported::Syntax(error.to_string()))?,
            blocks: Vec::new(),
            classes: head.lines().filter_map(declared_class).collect(),
            positions: block_positions(body),
        };
        let mut in_bundle = false;
        for line in body.lines().map(str::trim) {
            let unreadable = || Unsupported::Syntax(line.into());
            if line.is_empty() || line.starts_with(['#', ';']) {
                continue;
            }
            if line.starts_with("bb.") {
                function.blocks.push(Block {
                    attributes: block_attributes(line),
                    label: span_in(text, line),
                    ..Block::default()
                });
            } else if let Some(list) = line.strip_prefix("successors:") {
                let succs = function.successors(list).ok_or_else(unreadable)?;
                function.blocks.last_mut().ok_or_else(unreadable)?.succs = succs;
            } else if let Some(list) = line.strip_prefix("liveins:") {
                let block = function.blocks.last_mut().ok_or_else(unreadable)?;
                for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
                    block.live_ins.push(live_in(item).ok_or_else(unreadable)?);
                }
            } else if line == "}" {
                in_bundle = false;
            } else {
                let without_brace = line.trim_end_matches(" {");
                let mut inst = Inst::parse(target, text, without_brace).ok_or_else(unreadable)?;
                inst.bundled = in_bundle;
                inst.tag = document.tags.get(&inst.span.start).copied();
                function.blocks.last_mut().ok_or_else(unreadable)?.insts.push(inst);
                if line.ends_with(" {") {
                    in_bundle = true;
                }
            }
        }
        Ok(function)
    }

    /// The positions of the blocks in a list such as `%bb.1(0x40000000), %bb.2(0x40000000)`.
    fn successors(&self, list: &str) -> Option<Vec<usize>> {
        let (list, _comment) = list.split_once(';').unwrap_or((list, ""));
        let mut succs = Vec::new();
        for succ in list.split(',').map(str::trim) {
            if !succ.is_empty() {
                succs.push(self.block(succ)?);
            }
        }
        Some(succs)
    }

    /// The position of the block that an operand names.
    pub fn block(&self, operand: &str) -> Option<usize> {
        let number = leading_digits(operand.strip_prefix("%bb.")?);
        self.positions.get(number).copied()
    }

    /// All its instructions but the remarks.
    pub fn insts(&self) -> impl Iterator<Item = &Inst<'a>> {
        self.blocks.iter().flat_map(|block| &block.insts).filter(|inst| !inst.is_remark)
    }

    /// Whether its blocks' lists of live registers mean anything.
    pub fn tracks_liveness(&self) -> bool {
        self.head.contains("\ntracksRegLiveness: true")
    }

    pub fn has_virtual_registers(&self) -> bool {
        self.insts().flat_map(Inst::registers).any(|register| register.is_virtual())
    }

    /// How many blocks no path from the first reaches.
    pub fn unreachable_blocks(&self) -> u64 {
        let others = self.blocks_after(0).into_iter().filter(|&block| block != 0);
        (self.blocks.len() - 1 - others.count()) as u64
    }

    /// The positions of the blocks that some path reaches from the end of this one.
    pub fn blocks_after(&self, position: usize) -> Vec<usize> {
        let mut is_reached = vec![false; self.blocks.len()];
        let mut pending = self.blocks[position].succs.clone();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_reached[block], true) {
                pending.extend(&self.blocks[block].succs);
            }
        }
        (0..self.blocks.len()).filter(|&block| is_reached[block]).collect()
    }

    /// Whether two functions have as many blocks, with the same edges between them.
    pub fn has_same_graph(&self, other: &Function) -> bool {
        self.blocks.len() == other.blocks.len()
            && self.blocks.iter().zip(&other.blocks).all(|(own, other)| own.succs == other.succs)
    }
}

/// The number and the class in a line of the head's list of virtual registers.
fn declared_class(line: &str) -> Option<(&str, &str)> {
    let (number, rest) = line.strip_prefix("  - { id: ")?.split_once(", class: ")?;
    Some((number, rest.split([',', ' ']).next()?))
}

/// What a line such as `bb.1.name (align 16):` has in brackets.
fn block_attributes(label: &str) -> &str {
    let bracketed = label.strip_suffix("):").and_then(|label| label.split_once(" ("));
    bracketed.map_or("", |(_, attributes)| attributes)
}

/// `$NAME[:0xLANES]`
fn live_in(item: &str) -> Option<LiveIn<'_>> {
    let item = item.strip_prefix('$')?;
    match item.split_once(":0x") {
        Some((name, lanes)) => {
            Some(LiveIn { name, lanes: Some(u64::from_str_radix(lanes, 16).ok()?) })
        }
        None => Some(LiveIn { name: item, lanes: None }),
    }
}

fn block_positions(body: &str) -> FxHashMap<&str, usize> {
    let labels = body.lines().filter_map(|line| line.trim_start().strip_prefix("bb."));
    labels.map(leading_digits).zip(0..).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::targets::ALL;

    const TEXT: &str = "name: f
registers:
  - { id: 0, class: wide, preferred-register: '' }
stack:
  - { id: 0, type: spill-slot, size: 8 }
  - { id: 1, name: x, type: default, size: 4 }
constants:
  - id: 0
    value: 'float 1.0'
body: |
  bb.3.entry:
    successors: %bb.7(0x40000000), %bb.3(0x40000000); %bb.7(50.00%), %bb.3(50.00%)
    liveins: $a

    BUNDLE implicit-def $a {
      $a = FIRST
      SECOND internal $a
    }
    DBG_VALUE $a
    THIRD %0
  bb.7 (landing-pad):
";

    #[test]
    fn blocks_bundles_and_the_frame_are_read() {
        let document = Document::untagged("f".into(), TEXT.into());
        let function = Function::parse(ALL[0], &document).unwrap();
        assert_eq!(function.blocks[0].succs, [1, 0]);
        assert!(!function.blocks[0].is_landing_pad() && function.blocks[1].is_landing_pad());
        assert_eq!(function.blocks[0].live_ins[0].name, "a");
        let insts: Vec<_> = function.insts().map(|inst| (inst.opcode, inst.bundled)).collect();
        assert_eq!(insts, [("FIRST", true), ("SECOND", true), ("THIRD", false)]);
        assert_eq!(function.classes["0"], "wide");
        assert_eq!(function.frame.variable("%stack.1.x"), Some(0));
        assert_eq!(function.frame.variable("%stack.0"), None);
        assert_eq!(function.frame.constant("%const.0"), Some("float 1.0"));
    }

    #[test]
    fn a_line_that_can_not_be_read_is_named() {
        for line in ["successors: %bb.9", "no opcode"] {
            let document = Document::untagged("f".into(), format!("{TEXT}    {line}\n"));
            let refusal = Function::parse(ALL[0], &document).err();
            assert_eq!(refusal, Some(Unsupported::Syntax(line.into())));
        }
    }
}
