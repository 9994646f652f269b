//! Instructions, and the forms that an allocator may give them.
//!
//! The model does not know what an instruction computes. It knows which registers the instruction
//! reads, writes and destroys, and what an allocator may do with it.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::ids::{ConventionId, Reg};
use crate::operand::Operand;

/// An instruction, and what an allocator may do with it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Inst {
    /// The mnemonic. Messages and the identity of constants depend on it, and `arguments` names
    /// what holds on entry.
    ///
    /// Text and JSON mark a copy by the opcode `copy`. So they write that for any instruction of
    /// [`InstKind::Copy`], and `copy_` for one of another kind that is named `copy`.
    pub opcode: SmolStr,
    /// The immediate operand.
    pub immediate: Option<i64>,
    /// How much the oracles know of the result.
    pub kind: InstKind,
    /// The register operands.
    pub operands: Vec<Operand>,
    /// Registers that hold rubbish afterwards. No def or late use may share one.
    pub clobbers: Vec<Reg>,
    /// A call: all that this convention does not preserve is clobbered, except fixed defs.
    pub call: Option<ConventionId>,
    /// Two uses that may trade constraints.
    pub commute: Option<(usize, usize)>,
    /// The instruction has a form in which its `reuse` defs take any register of their class.
    pub three_address: bool,
    /// The predicate. Each def of a predicated instruction is a `mod` or reuses its old value.
    pub guard: Option<Guard>,
    /// The instruction is in one packet with the instruction before it.
    pub joined: bool,
}

/// What is known of an instruction's effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum InstKind {
    /// It may have side effects, and must stay.
    #[default]
    Opaque,
    /// It has no side effect, and may be deleted if nothing reads its results.
    Pure,
    /// It is pure, has one def, and may be repeated wherever its inputs are to hand. With no
    /// inputs it is a constant, which its opcode and immediate identify.
    Remat,
    /// It defines its immediate, sign-extended to the width of the def, and may be repeated.
    Constant,
    /// Its operands are pairs of a def and a use, all copied at once.
    Copy,
}

/// The predicate of a predicated instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Guard {
    /// The use that holds the predicate.
    pub operand: usize,
    /// The instruction runs when the predicate is false.
    pub negated: bool,
}

/// The form that an allocator chose for an instruction.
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
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Form {
    /// Unchanged.
    #[default]
    AsWritten,
    /// The two commuting uses have traded constraints. Locations stay in the written order.
    Commuted,
    /// `reuse` no longer binds.
    ThreeAddress,
    /// One `fold` operand, or one tied pair of them, is in memory.
    Folded,
    /// Commuted, then folded.
    CommutedFolded,
    /// Removed.
    Deleted,
}

impl Inst {
    /// An opaque instruction with no clobbers and no other forms.
    pub fn new(opcode: impl Into<SmolStr>, operands: Vec<Operand>) -> Self {
        Self { opcode: opcode.into(), operands, ..Self::default() }
    }

    /// A copy. The operands are pairs of a def and a use.
    pub fn copy(operands: Vec<Operand>) -> Self {
        Self { kind: InstKind::Copy, ..Self::new(SmolStr::new_static("copy"), operands) }
    }

    /// Whether an allocator may repeat it.
    pub fn is_remat(&self) -> bool {
        matches!(self.kind, InstKind::Remat | InstKind::Constant)
    }

    /// Whether the two are predicated on one value with opposite senses, so that at most one runs.
    /// Two such instructions of a packet may write the same register.
    pub fn excludes(&self, other: &Inst) -> bool {
        let (Some(own_guard), Some(other_guard)) = (self.guard, other.guard) else {
            return false;
        };
        let own = &self.operands[own_guard.operand];
        let other = &other.operands[other_guard.operand];
        // A `new` use sees what the packet writes and a plain use what was there before, so the two
        // are different predicates even if they name one value.
        let same_predicate = own.var == other.var && own.part == other.part && own.new == other.new;
        same_predicate && own_guard.negated != other_guard.negated
    }

    /// Whether it is a call or has clobbers.
    pub(crate) fn destroys_registers(&self) -> bool {
        self.call.is_some() || !self.clobbers.is_empty()
    }
}

impl Form {
    /// Whether the commuting uses have traded constraints.
    pub fn is_commuted(self) -> bool {
        matches!(self, Form::Commuted | Form::CommutedFolded)
    }

    /// Whether a `fold` operand may be in memory.
    pub fn is_folded(self) -> bool {
        matches!(self, Form::Folded | Form::CommutedFolded)
    }
}
