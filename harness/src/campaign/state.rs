//! The file `campaign.json`. The fields that have a default are those that version 1 lacks.

use std::io::ErrorKind;
use std::path::Path;

use regproof_ir::{Feature, Verdict};
use regproof_setup::Error;
use serde::{Deserialize, Serialize};

use super::plan::Plan;
use crate::budget::Budget;
use crate::builds::Build;
use crate::files::{self, Holds};
use crate::summary::Summary;

const FILE: &str = "campaign.json";

/// All that a campaign needs to go on. Until it ends in good order its summary says that it was
/// interrupted, so that this is what a `kill -9` leaves behind.
#[derive(Serialize, Deserialize)]
pub(crate) struct State {
    pub plan: Plan,
    /// That of the last run.
    #[serde(default)]
    pub budget: Option<Budget>,
    /// The files of the allocators and of the reference.
    #[serde(default)]
    pub build: Option<Build>,
    /// What its cases are generated with.
    #[serde(default)]
    pub features: Option<Vec<Feature>>,
    /// The allocators' verdicts on the first few cases.
    #[serde(default)]
    pub first_verdicts: Vec<Vec<Verdict>>,
    pub summary: Summary,
}

impl State {
    pub fn new(plan: Plan) -> Self {
        Self {
            plan,
            budget: None,
            build: None,
            features: None,
            first_verdicts: Vec::new(),
            summary: Summary::default(),
        }
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    /// Reads the campaign in a folder, which may have been moved since. Its findings are not grouped.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let mut state: Self = Holds::Campaign.read(&folder.join(FILE))?;
        state.summary.ungroup();
        for finding in &mut state.summary.known {
            finding.is_known = true;
        }
        for finding in state.summary.all_mut() {
            let mut path = finding.path_in(folder);
            if !path.exists() {
                path = finding.path_as_variant_in(folder);
            }
            match files::read_text(&path) {
                Ok(text) => {
                    finding.text = text;
                    finding.moved_to(path);
                }
                // People move a case to their corpus, or attach it to a bug report.
                Err(Error::Io { source, .. }) if source.kind() == ErrorKind::NotFound => {
                    finding.lose_case();
                }
                Err(error) => return Err(error),
            }
        }
        Ok(state)
    }

    pub fn write(&self, folder: &Path) -> Result<(), Error> {
        Holds::Campaign.write(&folder.join(FILE), self)
    }

    /// Writes a campaign that is under way, as one that was interrupted here.
    pub fn write_unfinished(&mut self, folder: &Path) -> Result<(), Error> {
        self.summary.interrupted = true;
        let written = self.write(folder);
        self.summary.interrupted = false;
        written
    }
}
