//! A campaign's folder: `campaign.json`, and a case for each finding.
//!
//! A case is on disk before the state mentions it, and both are replaced whole. So whenever the
//! process dies, the folder holds a campaign that was interrupted a little earlier.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use regproof_setup::Error;

use super::plan::Plan;
use super::state::State;
use crate::files;
use crate::setup::Setup;

/// A folder that this process alone runs a campaign in.
pub(crate) struct Store<'a> {
    pub folder: &'a Path,
    _lock: File,
}

impl<'a> Store<'a> {
    pub fn open(folder: &'a Path) -> Result<Self, Error> {
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let lock = File::open(folder).map_err(Error::io(folder))?;
        // Some network file systems have no locks, which is no reason not to run.
        if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(Error::Busy(folder.into()));
        }
        // A process that was killed may have left a file half written.
        for entry in walkdir::WalkDir::new(folder).max_depth(2).into_iter().flatten() {
            if entry.file_name().to_string_lossy().starts_with(files::UNFINISHED) {
                fs::remove_file(entry.path()).map_err(Error::io(entry.path()))?;
            }
        }
        Ok(Self { folder, _lock: lock })
    }

    /// The campaign that is there, which must have this plan. One that has run no case counts as
    /// none, so that a command that did not start can be corrected.
    pub fn stored(&self, plan: &Plan, setup: &Setup) -> Result<Option<State>, Error> {
        if !State::exists(self.folder) {
            return Ok(None);
        }
        let mut state = State::read(self.folder)?;
        if state.summary.cases == 0 {
            return Ok(None);
        }
        plan.must_match(&state.plan, self.folder)?;
        for finding in state.summary.all_mut() {
            if let Some(path) = finding.case.clone() {
                finding.locate(&path, setup);
            }
        }
        Ok(Some(state))
    }
}
