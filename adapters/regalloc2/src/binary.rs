//! The `.bin` form of a dump. Any release from 0.10.0 on is read, and the linked one is written.

use bincode::Options;
use regproof_ir::ReadError;

use crate::dump::Dump;
use crate::older::{self, RELEASES};

/// The options of `bincode::serialize`, with which regalloc2's users write dumps.
fn bincode() -> impl Options + Copy {
    bincode::options().with_fixint_encoding().reject_trailing_bytes()
}

impl Dump {
    /// Reads a `.bin` dump. `file` names it in errors.
    pub fn from_bincode(file: &str, bytes: &[u8]) -> Result<Self, ReadError> {
        // Without the limit, a damaged length could ask for any amount of memory.
        let options = bincode().with_limit(bytes.len() as u64);
        let error = match options.deserialize(bytes) {
            Ok(dump) => return Ok(dump),
            Err(error) => error,
        };
        if let Some(dump) = older::from_bincode(options, bytes) {
            return Ok(dump);
        }
        let cause = match *error {
            bincode::ErrorKind::SizeLimit | bincode::ErrorKind::Io(_) => {
                let end = bytes.len();
                format!("the data ends at byte {end}, short of a whole regalloc2 0.15 dump")
            }
            error => format!("not a regalloc2 0.15 dump: {error}"),
        };
        Err(ReadError::new(file, format_args!("{cause}; {RELEASES}")))
    }

    /// The `.bin` form.
    pub fn to_bincode(&self) -> Vec<u8> {
        bincode().serialize(self).expect("a dump is plain data")
    }
}
