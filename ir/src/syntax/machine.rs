//! The stored form of a machine: a list of declarations.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::function::{Inst, is_default};
use crate::location::Extend;
use crate::operand::Rest;
use crate::template::TemplateKind;

/// The convention by which the machine of a regalloc2 dump lists its non-preferred registers, as
/// those that it preserves. No function or call follows it, so it binds no allocator.
pub const NON_PREFERRED: &str = "non-preferred";

/// The description of a machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Machine {
    /// The name that reports show.
    pub name: SmolStr,
    /// What it has. A register comes before those that are made of it.
    pub declarations: Vec<Declaration>,
    /// Where each declaration stands in the text that it was read from.
    #[serde(skip)]
    pub(crate) spans: Vec<Range<usize>>,
}

/// One line of a machine file. `docs/machines.md` describes each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are the words of the line")]
pub enum Declaration {
    /// A register.
    Register {
        name: SmolStr,
        shape: Shape,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        number: Option<u32>,
    },
    /// A sub-register index, for bits `low` up to but not including `high`.
    Subreg { name: SmolStr, low: u32, high: u32 },
    /// A class, in allocation order, and members that only edits and `fixed` operands may use.
    Class {
        name: SmolStr,
        registers: Vec<SmolStr>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        unallocated: Vec<SmolStr>,
    },
    /// Registers that are never allocated or tracked.
    Reserved { registers: Vec<SmolStr> },
    /// Registers that edits may use and every instruction destroys.
    Scratch { registers: Vec<SmolStr> },
    /// Registers that are really fixed stack slots for a class.
    Memory { class: SmolStr, registers: Vec<SmolStr> },
    /// A calling convention.
    Convention {
        name: SmolStr,
        preserves: Vec<SmolStr>,
        arguments: Vec<SmolStr>,
        results: Vec<SmolStr>,
    },
    /// A move to any register of one class from any of another.
    Move { to: SmolStr, from: SmolStr },
    /// The spill and reload of a class.
    Spill {
        class: SmolStr,
        align: u32,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        via: Vec<SmolStr>,
    },
    /// A reload that is narrower than its register.
    Load { class: SmolStr, bits: u32, extend: Extend },
    /// The most instructions in a packet.
    Packet { size: usize },
    /// An instruction for the generator.
    Instruction(Template),
    /// The register in which a call leaves its return address.
    Link { register: SmolStr },
    /// Reserved registers that the moves of a class may read, that they may write, and that its
    /// spill may store.
    Access { class: SmolStr, reads: Vec<SmolStr>, writes: Vec<SmolStr>, spills: Vec<SmolStr> },
}

/// What a register is made of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
#[allow(missing_docs, reason = "the fields are the words of the line")]
pub enum Shape {
    /// This many bits of its own.
    Bits(u32),
    /// Bits `low` up to but not including `high` of another register.
    Part {
        of: SmolStr,
        low: u32,
        high: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        rest: Rest,
    },
    /// Other registers, lowest first.
    Tuple(Vec<SmolStr>),
}

/// An instruction for the generator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Template {
    /// Where it may stand.
    pub kind: TemplateKind,
    /// The instruction, over values of its own.
    pub inst: Inst,
    /// The least and the greatest immediate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub immediates: Option<(i64, i64)>,
    /// The issue slots, from 0 to 7, that it may take in a packet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub slots: Vec<u8>,
}

impl Machine {
    /// A description with these declarations.
    pub fn new(name: impl Into<SmolStr>, declarations: Vec<Declaration>) -> Self {
        Self { name: name.into(), declarations, spans: Vec::new() }
    }
}
