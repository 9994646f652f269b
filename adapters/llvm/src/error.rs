//! What keeps a whole file from being judged.

use std::path::PathBuf;

use crate::tables::{RELEASES, TablesError};
use crate::targets;

/// A bad file, bad flags or a bad set-up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(
        "there is no llc on PATH. Give one with --llc, or install it:\n  sudo apt-get install -y llvm-22"
    )]
    NoLlc,
    #[error("{}: it does not run as llc: {}", .0.display(), .1)]
    NotLlc(PathBuf, String),
    #[error("{}: this is LLVM {}, and regproof needs {} or later", .0.display(), .1, RELEASES[0])]
    TooOld(PathBuf, u32),
    #[error(transparent)]
    Tables(#[from] TablesError),
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, std::io::Error),
    #[error("{}: llc fails: {}", .0.display(), .1)]
    Refused(PathBuf, String),
    #[error("{}: the target is {:?}, and regproof takes {}", .0.display(), .1, targets::listed())]
    Target(PathBuf, String),
    #[error("{}: llc does not run `{}` for this target and these flags", .0.display(), .1)]
    NotInPipeline(PathBuf, String),
}
