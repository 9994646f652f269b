//! Tells a dump in JSON from a case in JSON, and reads it with its output if it has one.

use regalloc2::Output;
use regproof_ir::{Case, ReadError};
use serde::Deserialize;

use crate::dump::Dump;

/// The fields of regalloc2's `Output` that say where things are.
#[derive(Deserialize)]
struct StoredOutput {
    num_spillslots: usize,
    edits: Vec<(regalloc2::ProgPoint, regalloc2::Edit)>,
    allocs: Vec<regalloc2::Allocation>,
    inst_alloc_offsets: Vec<u32>,
}

#[derive(Deserialize)]
struct WithOutput {
    function: Dump,
    output: Option<StoredOutput>,
}

/// The top-level keys by which JSON is known for a dump.
#[derive(Deserialize)]
struct Keys {
    regproof: Option<serde::de::IgnoredAny>,
    machine: Option<serde::de::IgnoredAny>,
    machine_env: Option<serde::de::IgnoredAny>,
    function: Option<serde::de::IgnoredAny>,
}

impl From<StoredOutput> for Output {
    fn from(stored: StoredOutput) -> Self {
        Output {
            num_spillslots: stored.num_spillslots,
            edits: stored.edits,
            allocs: stored.allocs,
            inst_alloc_offsets: stored.inst_alloc_offsets,
            ..Output::default()
        }
    }
}

impl Dump {
    /// Reads a `.json` dump, alone or as `{"function": .., "output": ..}`, as a case. Gives `None`
    /// for JSON that is no dump. An output that fits no allocation is the inner error.
    pub fn case_from_json(
        file: &str,
        json: &str,
    ) -> Option<Result<(Case, Option<String>), ReadError>> {
        let json = json.trim_start_matches('\u{feff}');
        let keys: Keys = serde_json::from_str(json).ok()?;
        let read = match keys {
            Keys { regproof: None, machine_env: Some(_), .. } => {
                serde_json::from_str(json).map(|function| WithOutput { function, output: None })
            }
            Keys { regproof: None, machine: None, function: Some(_), .. } => {
                serde_json::from_str(json)
            }
            _ => return None,
        };
        match read {
            Ok(WithOutput { function, output }) => {
                Some(function.to_case(file, output.map(Output::from).as_ref()))
            }
            Err(error) => Some(Err(ReadError::new(file, error))),
        }
    }
}
