//! Tells one build of an allocator from another, by the files that it runs from.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::fingerprint::Fingerprint;

/// The files that an allocator runs from, each under the hash of its bytes. Paths differ from one
/// checkout to the next, so only a file's name is kept, and only for messages.
///
/// If two differ, the allocator may have changed. If they are the same it may have too, through a
/// file that it reads later or through its environment, so no verdict rests on this alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Build(BTreeMap<Fingerprint, String>);

impl Build {
    /// A file that can't be read is left out.
    pub fn of(mut files: Vec<PathBuf>) -> Self {
        files.sort_unstable();
        files.dedup();
        let mut build = Self::default();
        for path in files {
            if let Ok(hash) = File::open(&path).and_then(Fingerprint::of_file) {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                build.0.insert(hash, name.into());
            }
        }
        build
    }

    /// The name of a file that only one of the two has.
    pub fn difference<'a>(&'a self, other: &'a Self) -> Option<&'a str> {
        let only_in = |one: &'a Self, other: &Self| {
            let extra = one.0.iter().find(|(hash, _)| !other.0.contains_key(hash));
            extra.map(|(_, name)| name.as_str())
        };
        only_in(self, other).or_else(|| only_in(other, self))
    }

    /// Whether both are known, and have the same files.
    pub fn is_same(&self, other: &Self) -> bool {
        !self.0.is_empty() && self.difference(other).is_none()
    }
}
