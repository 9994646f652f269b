//! Where a run keeps what it finds.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use regproof_setup::{Error, foreign};

use crate::files;
use crate::finding::Finding;
use crate::setup::Setup;
use crate::summary::Summary;

/// Where a campaign keeps what it finds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// Only in its [`Summary`].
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

    /// Groups the findings of a run that has ended, and leaves one file in view for each.
    pub(crate) fn conclude(&self, summary: &mut Summary) -> Result<(), Error> {
        summary.group();
        let Some(folder) = self.folder() else { return Ok(()) };
        for finding in summary.all_mut() {
            let Some((shown, others)) = finding.variants.split_first_mut() else {
                move_case(finding, finding.path_in(folder))?;
                continue;
            };
            move_case(shown, shown.path_in(folder))?;
            for other in others {
                move_case(other, other.path_as_variant_in(folder))?;
            }
            if let Some(file) = shown.case.clone() {
                finding.moved_to(file);
            }
        }
        Ok(())
    }
}

/// Moves a finding's file, and the test beside it. The old file goes only once the new one is whole.
fn move_case(finding: &mut Finding, new: PathBuf) -> Result<(), Error> {
    let Some(old) = finding.case.clone().filter(|old| *old != new) else { return Ok(()) };
    let mut text = match files::read_text(&old) {
        Ok(text) => text,
        // Someone has taken it, or another run in the same folder has moved it.
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::NotFound => {
            finding.file_text()
        }
        Err(error) => return Err(error),
    };
    let old_command = finding.replay.clone();
    finding.moved_to(new.clone());
    if let (Some(old_command), Some(new_command)) = (old_command, &finding.replay) {
        text = text.replace(&old_command, new_command);
    }
    files::write_whole(&new, text.as_bytes())?;
    for (extension, _) in foreign::ATTACHMENTS {
        let test = old.with_extension(extension);
        unless_gone(fs::rename(&test, new.with_extension(extension))).map_err(Error::io(&test))?;
    }
    unless_gone(fs::remove_file(&old)).map_err(Error::io(&old))
}

fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
