//! Profiles: what a user may ask cases to be rich in. [`crate::mix`] turns one into numbers.

use serde::{Deserialize, Serialize};

/// What cases are rich in.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Profile {
    /// Each case takes one of the others, or none.
    #[default]
    Swarm,
    /// More live values than registers.
    Pressure,
    /// Values that live across calls.
    Calls,
    /// Loops, irreducible ones too, with block parameters.
    Loops,
    /// Parts of registers, tuples, and copies among them.
    SubRegisters,
    /// Constants and chains of rematerializable instructions, under pressure.
    Remat,
    /// Packets and predication.
    Packets,
    /// Instructions with random constraints, as inline assembly has.
    Constraints,
    /// Every feature that the allocators take, in every case.
    Everything,
    /// Instructions with a dozen operands and more, in plain control flow. A swarm never takes it.
    Wide,
}
