//! Operands: what an instruction reads and writes, when it does, and where each may be.

use serde::{Deserialize, Serialize};

use crate::ids::{ClassId, Reg, SubReg, Value};

/// What an operand names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Var {
    /// A virtual register.
    Value(Value),
    /// A physical register of the unallocated program, such as the flags.
    Physical(Reg),
}

/// Whether an operand reads or writes.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// It reads.
    Use,
    /// It writes.
    Def,
    /// It reads, then writes the same place.
    Mod,
}

/// When an operand reads, or, if it writes, when it writes.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Timing {
    /// As the instruction starts: the default for uses. An early def shares with no input.
    Early,
    /// As it ends: the default for defs. A late use shares with no output.
    Late,
}

/// What a write to a part does to the rest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Rest {
    /// The rest keeps its bits.
    #[default]
    Preserving,
    /// The rest becomes zero.
    Zeroing,
    /// The rest becomes undefined.
    Undefining,
}

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Constraint {
    /// As [`Constraint::Reg`], or in memory.
    Any,
    /// In a register of the value's class or, for a part, in that part of one.
    Reg,
    /// In a register of this class.
    Class(ClassId),
    /// In memory.
    Stack,
    /// In this register.
    Fixed(Reg),
    /// A def, in the register of the use with this index.
    Reuse(u16),
    /// As [`Constraint::Reg`], in a register whose number is below this.
    Limit(u16),
}

/// A register that an instruction reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Operand {
    /// What it names.
    pub var: Var,
    /// The part of the value that it touches, if not all.
    pub part: Option<SubReg>,
    /// Whether it reads or writes.
    pub role: Role,
    /// When.
    pub timing: Timing,
    /// Where it may be.
    pub constraint: Constraint,
    /// What a write to `part` does to the rest of the value.
    pub rest: Rest,
    /// The bits that it reads do not matter.
    pub undef: bool,
    /// It may be in memory, in the folded form of the instruction.
    pub fold: bool,
    /// It reads what an earlier instruction of the same packet writes.
    pub new: bool,
}

impl Operand {
    /// An operand on all of `value`, with the default timing of its role.
    #[inline]
    pub fn new(role: Role, value: Value, constraint: Constraint) -> Self {
        Self::of_var(role, Var::Value(value), constraint)
    }

    #[inline]
    fn of_var(role: Role, var: Var, constraint: Constraint) -> Self {
        Self {
            var,
            part: None,
            role,
            timing: role.default_timing(),
            constraint,
            rest: Rest::Preserving,
            undef: false,
            fold: false,
            new: false,
        }
    }

    /// An operand on a physical register.
    pub fn physical(role: Role, reg: Reg) -> Self {
        Self::of_var(role, Var::Physical(reg), Constraint::Fixed(reg))
    }

    /// The virtual register that it names, if it names one.
    pub fn value(&self) -> Option<Value> {
        match self.var {
            Var::Value(value) => Some(value),
            Var::Physical(_) => None,
        }
    }

    /// Whether it is a use or a mod.
    pub fn reads(&self) -> bool {
        self.role != Role::Def
    }

    /// Whether it is a def or a mod.
    pub fn writes(&self) -> bool {
        self.role != Role::Use
    }

    /// The index of the use whose register it reuses.
    pub fn reused(&self) -> Option<usize> {
        match self.constraint {
            Constraint::Reuse(index) => Some(index.into()),
            _ => None,
        }
    }
}

impl Role {
    /// Uses are early and writes are late, unless an operand says otherwise.
    pub fn default_timing(self) -> Timing {
        match self {
            Role::Use => Timing::Early,
            Role::Def | Role::Mod => Timing::Late,
        }
    }
}
