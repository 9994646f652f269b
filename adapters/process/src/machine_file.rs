//! A machine in the form in which it is sent to another process.

use regproof_ir::{Machine, ReadError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A machine as it is stored.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct MachineFile {
    /// The text of the machine file.
    source: String,
    /// How many registers of each register file may be allocated, if not all.
    regs: Option<u32>,
}

impl MachineFile {
    pub fn of(machine: &Machine) -> Self {
        Self { source: machine.to_text(), regs: machine.register_limit() }
    }

    /// A machine in which every id means what it does in the sender's.
    pub fn build(&self) -> Result<Machine, ReadError> {
        let machine = Machine::from_text("the request's machine", &self.source)?;
        match self.regs {
            Some(count) => Ok(machine.limited_to(count)),
            None => Ok(machine),
        }
    }
}
