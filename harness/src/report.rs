//! Campaigns and shards, merged.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::store::{Plan, State};
use crate::{Error, Summary, files, pages};

/// How deep under a folder campaigns are looked for.
const DEPTH: usize = 3;

/// Several campaigns as one.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Merged {
    /// The tally of them all.
    #[serde(flatten)]
    pub summary: Summary,
    pub(crate) campaigns: Vec<Part>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Part {
    pub folder: String,
    pub plan: Plan,
    pub cases: u64,
    pub instructions: u64,
    pub seconds: f64,
}

impl Merged {
    /// Reads the campaigns in these folders, or in the folders under them.
    pub fn read(folders: &[PathBuf]) -> Result<Self, Error> {
        let mut merged = Self::default();
        for folder in folders
            .iter()
            .map(|folder| campaigns_in(folder))
            .collect::<Result<Vec<_>, _>>()?
            .concat()
        {
            let State { plan, summary } = State::read(&folder)?;
            if let Some(other) = merged.campaigns.iter().find(|other| other.plan.overlaps(&plan)) {
                return Err(Error::Overlap(other.folder.clone().into(), folder));
            }
            let Summary { cases, instructions, seconds, .. } = summary;
            let folder = folder.display().to_string();
            merged.campaigns.push(Part { folder, plan, cases, instructions, seconds });
            merged.summary.merge(summary);
        }
        Ok(merged)
    }

    /// One page, which needs no other file and runs no script.
    pub fn html(&self) -> String {
        pages::html(self)
    }
}

fn campaigns_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(folder).max_depth(DEPTH).sort_by_file_name() {
        let entry = entry.map_err(|error| files::bad(folder, error))?;
        found.extend(State::exists(entry.path()).then(|| entry.into_path()));
    }
    match found.is_empty() {
        true => Err(files::bad(folder, "there is no campaign here; `run --out DIR` makes one")),
        false => Ok(found),
    }
}
