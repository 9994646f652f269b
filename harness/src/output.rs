//! Where a run keeps what it finds.

use std::path::{Path, PathBuf};

use regproof_setup::Error;

use crate::files;
use crate::finding::Finding;
use crate::setup::Setup;

/// Where a campaign keeps what it finds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// Only in its [`Summary`](crate::Summary).
    #[default]
    Memory,
    /// The cases go in this folder, which is made only if there are any.
    Findings(PathBuf),
    /// Its state goes in this folder too, and a campaign that is there already is resumed.
    Resumable(PathBuf),
}

impl Output {
    pub(crate) fn folder(&self) -> Option<&Path> {
        match self {
            Self::Memory => None,
            Self::Findings(folder) | Self::Resumable(folder) => Some(folder),
        }
    }

    /// Writes a finding's case, and makes the finding refer to the file.
    pub(crate) fn save_case(&self, setup: &Setup, finding: &mut Finding) -> Result<(), Error> {
        let Some(folder) = self.folder() else { return Ok(()) };
        let path = finding.path_in(folder);
        finding.locate(&path, setup);
        finding.save_attachment(&path)?;
        files::write_whole(&path, finding.file_text().as_bytes())
    }
}
