//! Locations: the registers and slots in which an allocator puts operands.

use serde::{Deserialize, Serialize};

use crate::ids::Reg;

/// A range of bytes in the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot {
    /// The first byte.
    pub offset: u32,
    /// The width.
    pub bytes: u16,
}

/// Where an operand is. It is as wide as the operand: a part is in a sub-register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Location {
    /// Nowhere, which is right only in a deleted instruction.
    None,
    /// In a register, or in a fixed stack slot that the machine names as one.
    Reg(Reg),
    /// In the frame.
    Slot(Slot),
}

/// How a load fills the bytes that its source lacks.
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
pub enum Extend {
    /// With zeros.
    Zext,
    /// With copies of the sign, which the oracles take to equal no value.
    Sext,
}

impl Slot {
    /// The byte after the last.
    pub fn end(self) -> u64 {
        u64::from(self.offset) + u64::from(self.bytes)
    }
}

impl Location {
    /// The register, if it is one.
    pub fn reg(self) -> Option<Reg> {
        match self {
            Location::Reg(reg) => Some(reg),
            Location::None | Location::Slot(_) => None,
        }
    }
}
