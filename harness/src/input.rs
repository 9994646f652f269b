//! Finds and reads cases: our text and JSON, and other projects' dumps.
//!
//! A case that has been read is valid. Its allocation may be anything at all.

use std::path::{Path, PathBuf};

use regproof_ir::{Case, Source};
use regproof_setup::Error;
use regproof_setup::foreign::{self, Imported};
use walkdir::{DirEntry, WalkDir};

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

/// A file's extension in lower case, which is empty if it has none.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

impl Input {
    /// Reads a file: `.bin` and `.json` by their extension, and any other as `.rp`.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let file = &*path.to_string_lossy();
        match &*extension(path) {
            "bin" => Ok(Self::imported(foreign::from_binary(file, &files::read_bytes(path)?)?)),
            "json" => Self::from_json(file, &files::read_text(path)?),
            _ => {
                let (case, source) = Case::from_text(file, &files::read_text(path)?)?;
                Ok(Self { case, source: Some(source), malformed: None })
            }
        }
    }

    /// Reads another project's JSON if that is what it is, and otherwise our own.
    fn from_json(file: &str, json: &str) -> Result<Self, Error> {
        if let Some(imported) = foreign::from_json(file, json) {
            return Ok(Self::imported(imported?));
        }
        Ok(Self { case: Case::from_json(file, json)?, source: None, malformed: None })
    }

    fn imported(Imported { case, malformed }: Imported) -> Self {
        Self { case, source: None, malformed }
    }

    /// Whether the file holds an allocation, good or bad.
    pub fn is_allocated(&self) -> bool {
        self.case.allocation.is_some() || self.malformed.is_some()
    }
}

/// The text to draw on for a case whose file is not in the `.rp` format.
pub(crate) fn as_text(case: &Case, path: &Path) -> Source {
    case.to_source(&format!("{} as text", path.display()))
}

/// The files given, and the cases in the folders given, in order of name.
pub(crate) fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let mut found = Vec::new();
    for path in paths {
        if path.is_dir() {
            found.extend(cases_in(path)?);
        } else {
            found.push(path.clone());
        }
    }
    Ok(found)
}

/// A folder with no case is an error, as a check of it would pass without looking at anything.
fn cases_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut cases = Vec::new();
    for entry in walk.filter_entry(|entry| !is_hidden(entry)) {
        let entry = entry.map_err(|error| files::bad(folder, error))?;
        if entry.file_type().is_file() && is_case(entry.path()) {
            cases.push(entry.into_path());
        }
    }
    if cases.is_empty() {
        return Err(files::bad(folder, "the folder holds no .rp, .json or .bin case"));
    }
    Ok(cases)
}

/// The folder that was asked for is never hidden, even if it is `.`.
fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().to_string_lossy().starts_with('.')
}

fn is_case(path: &Path) -> bool {
    match &*extension(path) {
        "rp" | "bin" => true,
        "json" => match files::read_text(path) {
            // Campaigns and baselines are JSON too, and may lie among the cases.
            Ok(json) => Holds::of(&json).is_none(),
            // It counts, so that the error is reported when it is read as a case.
            Err(_) => true,
        },
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_gives_its_visible_cases_in_order_and_must_have_one() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["b.rp", "a/z.BIN", "c.json", "other/notes.txt", ".hidden.rp", ".git/x.rp"] {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let expected = ["a/z.BIN", "b.rp", "c.json"].map(|name| folder.path().join(name));
        assert_eq!(find(&[folder.path().into()]).unwrap(), expected);
        let error = find(&[folder.path().join("other")]).unwrap_err();
        assert!(error.to_string().contains("holds no"), "{error}");
    }
}
