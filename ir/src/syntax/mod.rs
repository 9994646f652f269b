//! Cases and machines as they are stored: by name, and not yet checked.
//!
//! The text format and JSON are two spellings of these types. Everything is named rather than
//! numbered, so a stored case outlives changes to the tables of a built-in machine.

mod allocation;
mod describe;
mod function;
mod machine;
pub(crate) mod names;
mod problem;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub use allocation::{Allocation, Edit, EditAt, Location, PlacedEdit, Slot};
pub(crate) use describe::text_order;
pub use function::{Block, Constraint, Edge, Function, Inst, Kind, Operand};
pub use machine::{Declaration, Machine, Shape, Template};
pub(crate) use problem::{Place, Problem, Trouble};

use crate::{Expectation, ReadError};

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

impl Case {
    pub(crate) fn resolve(self) -> Result<crate::Case, Problem> {
        let machine = match self.machine {
            MachineRef::Builtin(name) => {
                crate::Machine::builtin(&name, self.regs).ok_or_else(|| {
                    Problem::new(
                        Place::Word(name.clone()),
                        names::unknown("machine", &name, crate::Machine::BUILTIN),
                    )
                })?
            }
            MachineRef::Embedded(machine) => {
                Arc::new(crate::machine::build_machine(machine.into(), self.regs)?)
            }
        };
        let function = self.function.resolve(&machine)?;
        let allocation =
            self.allocation.map(|found| found.resolve(&machine, &function)).transpose()?;
        Ok(crate::Case { machine, function, allocation, expect: self.expect })
    }
}

/// Reads JSON whose `regproof` field is a version that this release knows.
pub(crate) fn from_json<T: DeserializeOwned>(file: &str, json: &str) -> Result<T, ReadError> {
    #[derive(Deserialize)]
    struct Versioned {
        regproof: u32,
    }
    let json = json.trim_start_matches('\u{feff}');
    let error = |error: serde_json::Error| ReadError::new(file, error);
    let Versioned { regproof } = serde_json::from_str(json).map_err(error)?;
    if regproof != VERSION {
        return Err(ReadError::new(file, Trouble::Version(regproof)));
    }
    serde_json::from_str(json).map_err(error)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
