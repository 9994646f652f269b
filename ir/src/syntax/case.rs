//! The stored form of a case.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::allocation::Allocation;
use super::function::Function;
use super::machine::Machine;
use crate::verdict::Expectation;

/// The version of the case and machine formats that this release writes.
pub const VERSION: u32 = 1;

/// A case.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Case {
    /// The format's version.
    pub regproof: u32,
    /// The machine.
    pub machine: MachineRef,
    /// How many registers of each register file may be allocated, if not all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub regs: Option<u32>,
    /// The verdicts expected.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expect: Vec<Expectation>,
    /// The function.
    pub function: Function,
    /// An allocation of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allocation: Option<Allocation>,
}

/// The machine of a case.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MachineRef {
    /// A built-in machine, by name.
    Builtin(SmolStr),
    /// A machine described in full.
    Embedded(Machine),
}
