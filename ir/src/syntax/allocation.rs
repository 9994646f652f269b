//! The stored form of an allocation.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::inst::Form;
use crate::location::Extend;

/// An allocation. Instructions are numbered from 0 through the whole function, and so are blocks.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Allocation {
    /// The size of the frame, in bytes.
    #[serde(default)]
    pub frame: u32,
    /// The callee-saved registers that the prologue saves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub saves: Vec<SmolStr>,
    /// For each instruction, a location for each operand; null in a deleted instruction.
    pub locations: Vec<Vec<Option<Location>>>,
    /// The form of each instruction that is not as written.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub forms: BTreeMap<u32, Form>,
    /// The edits. Those at one point run in the order of this list.
    #[serde(default)]
    pub edits: Vec<PlacedEdit>,
}

/// A register, by name, or a slot.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a register's name, or {\"slot\": offset}")]
pub enum Location {
    /// A register.
    Register(SmolStr),
    /// A slot.
    Slot(Slot),
}

/// A range of bytes in the frame.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Slot {
    /// The first byte.
    pub slot: u32,
    /// The width. The default is that of the operand, or of the register at the other end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u16>,
}

/// Where an edit stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EditAt {
    /// Before an instruction.
    Before(u32),
    /// On an edge: a block, and the index of one of its successors.
    Edge(u32, u32),
    /// After the terminator of a block, where it never runs.
    Past(u32),
}

/// An edit and its point.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlacedEdit {
    /// The point.
    pub at: EditAt,
    /// The edit.
    pub edit: Edit,
}

/// Code that an allocator adds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
#[non_exhaustive]
pub enum Edit {
    /// A move, a spill or a reload.
    Move {
        /// The destination.
        to: Option<Location>,
        /// The source.
        from: Option<Location>,
        /// Set for a reload that is narrower than its register.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        extend: Option<Extend>,
        /// The registers that it goes through.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        via: Vec<SmolStr>,
    },
    /// A repeat of an instruction.
    Remat {
        /// The instruction.
        inst: u32,
        /// A location for each of its operands.
        locations: Vec<Option<Location>>,
    },
}
