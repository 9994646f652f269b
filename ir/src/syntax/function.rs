//! The stored form of a function.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::operand::{Rest, Role, Timing};

/// A function.
#[derive(Clone, Debug, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Function {
    /// A name for messages.
    pub name: SmolStr,
    /// The convention whose callee-saved registers it must save before it writes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub convention: Option<SmolStr>,
    /// The blocks. The first is the entry.
    pub blocks: Vec<Block>,
}

/// A basic block.
#[derive(Clone, Debug, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Block {
    /// The label.
    pub name: SmolStr,
    /// Each parameter, and its class.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub params: Vec<(SmolStr, Option<SmolStr>)>,
    /// How often it runs, relative to the others. The default is 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frequency: Option<u32>,
    /// The instructions. The last is the terminator.
    pub insts: Vec<Inst>,
    /// The successors.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub succs: Vec<Edge>,
}

/// An edge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edge {
    /// The successor's label.
    pub target: SmolStr,
    /// A value for each of its parameters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<SmolStr>,
}

/// What is known of an instruction that is no copy. The opcode `copy` marks a copy.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// It may be deleted if nothing reads its results.
    Pure,
    /// It may also be repeated.
    Remat,
    /// It defines its immediate, and may be repeated.
    Constant,
}

/// An instruction.
#[derive(Clone, Debug, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Inst {
    /// The mnemonic.
    pub opcode: SmolStr,
    /// The immediate operand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub immediate: Option<i64>,
    /// The register operands.
    #[serde(default)]
    pub operands: Vec<Operand>,
    /// What is known of its effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    /// Registers that hold rubbish afterwards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clobbers: Vec<SmolStr>,
    /// The convention of a call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<SmolStr>,
    /// Two uses that may trade constraints.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commute: Option<(usize, usize)>,
    /// It has a form in which `reuse` does not bind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub three_address: bool,
    /// The index of the use that holds its predicate, and whether that is negated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard: Option<(usize, bool)>,
    /// It is in one packet with the instruction before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub joined: bool,
}

/// Where an operand may be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Constraint {
    /// In a register of its class, or in memory.
    Any,
    /// In a register of its class.
    Reg,
    /// In a register of this class.
    Class(SmolStr),
    /// In memory.
    Stack,
    /// In this register.
    Fixed(SmolStr),
    /// In the register of the use with this index.
    Reuse(u16),
    /// In a register of its class whose number is below this.
    Limit(u16),
}

/// An operand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Operand {
    /// Whether it reads or writes.
    pub role: Role,
    /// A value such as `v3`, or a physical register such as `$eflags`.
    pub value: SmolStr,
    /// The value's class, which at least one of its mentions must give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<SmolStr>,
    /// The sub-register index of the part that it touches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<SmolStr>,
    /// The default is early for a use and late otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
    /// The default is `reg` for a value, and its own register for a physical operand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub constraint: Option<Constraint>,
    /// What a write to a part does to the rest of the value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rest: Rest,
    /// The bits that it reads do not matter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undef: bool,
    /// It may be in memory, in the folded form.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fold: bool,
    /// It reads what an earlier instruction of its packet writes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new: bool,
}

impl Operand {
    /// The name of the physical register, if the operand is one.
    pub(crate) fn physical_name(&self) -> Option<&str> {
        self.value.strip_prefix('$')
    }
}

/// Whether a field may be left out of JSON.
pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
