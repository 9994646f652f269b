//! Finds and reads cases: our text and JSON, and other projects' dumps.

use std::path::{Path, PathBuf};

use regproof_ir::{Case, Source};
use regproof_setup::foreign::{self, Imported};

use crate::Error;
use crate::files::{self, Holds};

/// A case from a file.
#[derive(Debug)]
#[non_exhaustive]
pub struct Input {
    /// The case.
    pub case: Case,
    /// The file's text, if it is in the `.rp` format.
    pub source: Option<Source>,
    /// If the file holds an allocator's output that is no allocation of the function, why not.
    pub malformed: Option<String>,
}

pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

impl Input {
    /// Reads a file: `.bin` and `.json` by their extension, and any other as `.rp`.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = &*path.to_string_lossy();
        let imported = |Imported { case, malformed }| Self { case, source: None, malformed };
        match &*extension(path) {
            "bin" => Ok(imported(foreign::from_binary(file, &files::read_bytes(path)?)?)),
            "json" => {
                let json = files::read_text(path)?;
                match foreign::from_json(file, &json) {
                    Some(theirs) => Ok(imported(theirs?)),
                    None => {
                        let case = Case::from_json(file, &json)?;
                        Ok(Self { case, source: None, malformed: None })
                    }
                }
            }
            _ => {
                let (case, source) = Case::from_text(file, &files::read_text(path)?)?;
                Ok(Self { case, source: Some(source), malformed: None })
            }
        }
    }

    /// Whether the file holds an allocation, good or bad.
    pub fn is_allocated(&self) -> bool {
        self.case.allocation.is_some() || self.malformed.is_some()
    }
}

/// The files given, and the cases in the folders given, in order of name.
pub(crate) fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let is_case = |path: &Path| match &*extension(path) {
        "rp" | "bin" => true,
        "json" => files::read_text(path).map_or(true, |json| Holds::of(&json).is_none()),
        _ => false,
    };
    let mut found = Vec::new();
    for path in paths {
        if !path.is_dir() {
            found.push(path.clone());
            continue;
        }
        let before = found.len();
        let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| {
            entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
        }) {
            let entry = entry.map_err(|error| files::bad(path, error))?;
            if entry.file_type().is_file() && is_case(entry.path()) {
                found.push(entry.into_path());
            }
        }
        if found.len() == before {
            return Err(files::bad(path, "the folder holds no .rp, .json or .bin case"));
        }
    }
    Ok(found)
}
