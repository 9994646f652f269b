//! A machine in the form in which it is sent to another process.

use regproof_ir::{Machine, ReadError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The words that start the lines which the first release does not read.
const LATER_KEYWORDS: [&str; 2] = ["link", "access"];

/// A machine as it is stored.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct MachineFile {
    /// The text of the machine file, less its `link` and `access` lines.
    source: String,
    /// Those lines. They are kept apart so that an allocator which does not know them can still read
    /// `source`.
    #[serde(default)]
    later_source: String,
    /// How many registers of each register file may be allocated, if not all.
    regs: Option<u32>,
}

impl MachineFile {
    pub fn of(machine: &Machine) -> Self {
        let mut source = String::new();
        let mut later_source = String::new();
        for line in machine.to_text().split_inclusive('\n') {
            if line.split_whitespace().next().is_some_and(|word| LATER_KEYWORDS.contains(&word)) {
                later_source += line;
            } else {
                source += line;
            }
        }
        Self { source, later_source, regs: machine.register_limit() }
    }

    /// A machine in which every id means what it does in the sender's.
    pub fn build(&self) -> Result<Machine, ReadError> {
        let mut text = self.source.clone();
        let closing_brace = text.rfind('}').unwrap_or(text.len());
        text.insert_str(closing_brace, &self.later_source);
        let machine = Machine::from_text("the request's machine", &text)?;
        match self.regs {
            Some(count) => Ok(machine.limited_to(count)),
            None => Ok(machine),
        }
    }
}
