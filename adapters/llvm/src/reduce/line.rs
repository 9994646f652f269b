//! An instruction as the reducer holds it: without anything that refers to the IR's values or to
//! its metadata.

use std::sync::LazyLock;

use fixedbitset::FixedBitSet;
use regex_lite::Regex;

use super::draft::{BlockId, Facts, Reg};
use crate::mir::{self, numbered};

/// What a memory operand says of the IR: the value that it points into, and its metadata.
static IR_IN_MEMORY_OPERAND: LazyLock<Regex> = LazyLock::new(|| {
    let value = r#"(%ir\.|@)("[^"]*"|[-\w$.]+)|`[^`]*`"#;
    let pattern = format!(r" (from|into|on) ({value})( [-+] \d+)?|, ![\w.]+ !\d+|, basealign \d+");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// The start of the opcodes that come in pairs around a call.
const CALL_FRAME: &str = "ADJCALLSTACK";

/// Tells a line from the others of its function, whatever has been deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LineId(pub usize);

/// One instruction, or a bundle of them.
#[derive(Clone)]
pub struct Line {
    pub id: LineId,
    pub insts: Vec<Inst>,
    /// For one of the pair of lines around a call, the other.
    pub partner: Option<LineId>,
    /// The register units that its mask does not preserve.
    pub clobbers: Option<FixedBitSet>,
}

#[derive(Clone)]
pub struct Inst {
    pub opcode: String,
    /// The words before the opcode, such as `nsw `.
    pub flags: String,
    pub operands: Vec<Operand>,
    /// How many of the operands come before the `=`.
    pub results: usize,
    pub memory: String,
}

#[derive(Clone)]
pub enum Operand {
    Register(RegisterOperand),
    Other(String),
    /// It keeps its place, so that the others keep their indices.
    Removed,
}

#[derive(Clone)]
pub struct RegisterOperand {
    pub reg: Reg,
    /// Its flags but `killed` and `dead`, each with a space after it.
    pub flags: String,
    /// Its sub-register index, with the dot.
    pub part: String,
    /// Its `(tied-def N)`.
    pub tie: String,
    pub writes: bool,
    /// The [cells](Facts::cells) whose values it depends on.
    pub reads: Vec<usize>,
    /// It was `killed` or `dead`.
    pub was_last: bool,
    /// The instruction is still whole without it.
    pub is_optional: bool,
}

impl Line {
    /// `insts` stand in `text`. Gives nothing if one has a register that is not known.
    pub fn read(facts: &Facts, id: LineId, text: &str, insts: &[&mir::Inst]) -> Option<Self> {
        let insts: Option<Vec<_>> = insts.iter().map(|it| Inst::read(facts, text, it)).collect();
        let line = Self { id, insts: insts?, partner: None, clobbers: None };
        let clobbers = line.others().find_map(|operand| facts.clobbered_by(operand));
        Some(Self { clobbers, ..line })
    }

    pub fn opcode(&self) -> &str {
        &self.insts[0].opcode
    }

    pub fn is_phi(&self) -> bool {
        self.opcode() == "PHI"
    }

    pub fn adjusts_call_frame(&self) -> bool {
        self.opcode().starts_with(CALL_FRAME)
    }

    pub fn registers(&self) -> impl Iterator<Item = &RegisterOperand> {
        self.insts.iter().flat_map(|inst| &inst.operands).filter_map(|operand| match operand {
            Operand::Register(register) => Some(register),
            Operand::Other(_) | Operand::Removed => None,
        })
    }

    pub fn registers_mut(&mut self) -> impl Iterator<Item = &mut RegisterOperand> {
        let operands = self.insts.iter_mut().flat_map(|inst| &mut inst.operands);
        operands.filter_map(|operand| match operand {
            Operand::Register(register) => Some(register),
            Operand::Other(_) | Operand::Removed => None,
        })
    }

    /// The operands that are no registers.
    pub fn others(&self) -> impl Iterator<Item = &str> {
        self.insts.iter().flat_map(|inst| &inst.operands).filter_map(|operand| match operand {
            Operand::Other(text) => Some(text.as_str()),
            Operand::Register(_) | Operand::Removed => None,
        })
    }

    /// For a PHI, each input with the block that it comes from.
    pub fn phi_inputs(&self) -> impl Iterator<Item = (&RegisterOperand, BlockId)> {
        let blocks = self.others().filter_map(|text| numbered(text, "%bb.")).map(BlockId);
        self.registers().skip(1).zip(blocks)
    }
}

impl Inst {
    fn read(facts: &Facts, text: &str, inst: &mir::Inst) -> Option<Self> {
        let opcode_start = mir::span_in(text, inst.opcode).start;
        let lead = &text[inst.span.start..opcode_start];
        let mut operands = Vec::with_capacity(inst.operands.len());
        for operand in &inst.operands {
            operands.push(match &operand.register {
                Some(register) => {
                    Operand::Register(RegisterOperand::read(facts, inst, operand.text, register)?)
                }
                None => other_operand(operand.text),
            });
        }
        Some(Self {
            opcode: inst.opcode.into(),
            flags: lead.rsplit(" = ").next().unwrap_or_default().into(),
            operands,
            results: inst.operands.iter().filter(|it| it.span.end <= opcode_start).count(),
            memory: IR_IN_MEMORY_OPERAND.replace_all(inst.memory, "").into(),
        })
    }
}

fn other_operand(text: &str) -> Operand {
    if text.starts_with('!') {
        return Operand::Removed;
    }
    // Neither a block of the IR nor the number of a global that has no name outlasts the IR.
    if let Some((flags, _)) = text.split_once("blockaddress(") {
        return Operand::Other(format!("{flags}&label"));
    }
    match text.split_once('@') {
        Some((flags, rest)) if numbered(rest, "").is_some() && !flags.contains('"') => {
            Operand::Other(format!("{flags}&unnamed{rest}"))
        }
        _ => Operand::Other(text.into()),
    }
}

impl RegisterOperand {
    fn read(facts: &Facts, inst: &mir::Inst, text: &str, register: &mir::Register) -> Option<Self> {
        let reg = facts.register(register.name)?;
        let mut flags = String::new();
        let mut was_last = false;
        for flag in text[..text.find(['$', '%'])?].split_inclusive(' ') {
            match flag {
                "killed " | "dead " => was_last = true,
                _ => flags += flag,
            }
        }
        // A write to a part keeps the rest, unless it says that there is none.
        let reads = !register.undef && !register.internal;
        let reads = reads && (!register.def || register.part.is_some());

        let form = facts.tables.form(inst.opcode).filter(|_| !inst.is_inline_assembly());
        let is_optional = match (form, reg) {
            (Some(form), Reg::Physical(physical)) if register.implicit && register.def => {
                form.call && !form.implicit_defs.contains(&physical)
            }
            (Some(form), Reg::Physical(physical)) if register.implicit => {
                !form.implicit_uses.contains(&physical)
            }
            _ => false,
        };
        Some(Self {
            reg,
            flags,
            part: register.part.map(|part| format!(".{part}")).unwrap_or_default(),
            tie: register.tied.map(|def| format!("(tied-def {def})")).unwrap_or_default(),
            writes: register.def,
            reads: if reads { facts.cells(reg) } else { Vec::new() },
            was_last,
            is_optional: is_optional && register.tied.is_none(),
        })
    }
}
