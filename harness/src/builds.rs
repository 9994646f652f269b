//! Tells one build of an allocator from another, by the files that it runs from.

use std::collections::BTreeMap;
use std::fs::File;

use serde::{Deserialize, Serialize};

use crate::fingerprint::Fingerprint;
use crate::runner::Runner;

/// What stands for the file's name in the entry of a build that an allocator states. No file has it.
const STATED: &str = "/stated";

/// What only one of two builds has.
pub(crate) enum Difference<'a> {
    File(&'a str),
    Stated,
}

/// The files that an allocator runs from, each under the hash of its bytes. Paths differ from one
/// checkout to the next, so only a file's name is kept, and only for messages.
///
/// If two differ, the allocator may have changed. If they are the same it may have too, through a
/// file that it reads later or through its environment, so no verdict rests on this alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Build(BTreeMap<Fingerprint, String>);

impl Build {
    /// A file that can't be read is left out. A stated build counts as one more file.
    pub fn of<'a>(runners: impl IntoIterator<Item = &'a mut Runner>) -> Self {
        let mut build = Self::default();
        let mut files = Vec::new();
        for runner in runners {
            files.extend(runner.files());
            if let Some(stated) = runner.stated_build() {
                build.0.insert(Fingerprint::of(&[&stated]), STATED.into());
            }
        }
        files.sort_unstable();
        files.dedup();
        for path in files {
            if let Ok(hash) = File::open(&path).and_then(Fingerprint::of_file) {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                build.0.insert(hash, name.into());
            }
        }
        build
    }

    pub fn difference<'a>(&'a self, other: &'a Self) -> Option<Difference<'a>> {
        let only_in = |one: &'a Self, other: &Self| {
            let extra = one.0.iter().find(|(hash, _)| !other.0.contains_key(hash));
            extra.map(|(_, name)| name.as_str())
        };
        match only_in(self, other).or_else(|| only_in(other, self))? {
            STATED => Some(Difference::Stated),
            name => Some(Difference::File(name)),
        }
    }

    /// Whether both are known, and have the same files.
    pub fn is_same(&self, other: &Self) -> bool {
        !self.0.is_empty() && self.difference(other).is_none()
    }
}
