//! Cases in other projects' formats, which are regalloc2's dumps.

use regproof_ir::{Case, ReadError};
use regproof_regalloc2::{Dump, Exported};

use crate::error::Error;

/// A case that was read from another project's file.
pub struct Imported {
    /// The case.
    pub case: Case,
    /// If the file holds an allocator's output that is no allocation of the function, why not.
    pub malformed: Option<String>,
}

/// Reads a `.bin` file.
pub fn from_binary(file: &str, bytes: &[u8]) -> Result<Imported, ReadError> {
    let (case, malformed) = Dump::from_bincode(file, bytes)?.to_case(file, None)?;
    Ok(Imported { case, malformed })
}

/// Reads a `.json` file, or gives `None` if it is not another project's.
pub fn from_json(file: &str, json: &str) -> Option<Result<Imported, ReadError>> {
    let read = Dump::case_from_json(file, json)?;
    Some(read.map(|(case, malformed)| Imported { case, malformed }))
}

/// A case's function as a `.bin` file.
pub fn to_binary(case: &Case) -> Result<Vec<u8>, Error> {
    match Exported::checked(&case.machine, &case.function) {
        Ok(exported) => Ok(exported.dump.to_bincode()),
        Err(error) => Err(Error::Export(error.to_string())),
    }
}

/// The extensions of the files that compilers attach to findings, each with its compiler.
pub const ATTACHMENTS: [(&str, &str); 1] = [("mir", "LLVM")];
