//! The tables that a user has made from a build of LLVM.
//!
//! Each llc has a folder in the user's cache, named for its real path. That holds a file for each
//! target, and a [`Stamp`] that says what they were made from. Once an llc has such a folder, it
//! gets those tables or an error, and never the tables of a release.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::error::{TablesError, Unusable};
use super::lookup::Tables;
use super::read::{self, BadLine};
use crate::error::Error;
use crate::llc::Llc;
use crate::targets::{self, target::Target};

/// The environment variable that names the folder of all stored tables.
pub const VARIABLE: &str = "REGPROOF_TABLES";

const STAMP: &str = "stamp.yaml";

/// What some tables were made from, and by what.
#[derive(Serialize, Deserialize)]
pub struct Stamp {
    /// The hash of the sources of the program that wrote them.
    maker: String,
    version: String,
    llvm_config: PathBuf,
    /// The programs and libraries of the build. They are too large to hash in every run.
    files: BTreeMap<PathBuf, FileState>,
    /// The [hash](hash_of_words) of each target's file.
    targets: BTreeMap<String, String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct FileState {
    bytes: u64,
    modified: SystemTime,
}

/// The folder of one llc's tables, which need not exist.
pub struct Folder(PathBuf);

impl FileState {
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self { bytes: metadata.len(), modified: metadata.modified().ok()? })
    }
}

impl Stamp {
    /// The stamp of a build as it is now. `others` are those of its files that `llc` may not know.
    pub fn new(llc: &Llc, llvm_config: &Path, others: Vec<PathBuf>) -> Self {
        let mut files = BTreeMap::new();
        for path in [llc.files(), others].concat() {
            if let Some(state) = FileState::of(&path) {
                files.insert(path, state);
            }
        }
        Self {
            maker: maker(),
            version: llc.full_version.to_string(),
            llvm_config: llvm_config.into(),
            files,
            targets: BTreeMap::new(),
        }
    }

    fn read(path: &Path) -> Result<Self, Unusable> {
        serde_norway::from_str(read_text(path)?.trim_start_matches('\u{feff}'))
            .map_err(|error| Unusable::BadStamp(path.into(), error))
    }

    fn check(&self, llc: &Llc) -> Result<(), Unusable> {
        if self.maker != maker() {
            return Err(Unusable::OtherMaker);
        }
        if self.version != llc.full_version.as_str() {
            return Err(Unusable::OtherVersion(self.version.clone()));
        }
        for path in llc.files().iter().chain(self.files.keys()) {
            if FileState::of(path).as_ref() != self.files.get(path) {
                return Err(Unusable::Rebuilt(path.clone()));
            }
        }
        Ok(())
    }
}

impl Folder {
    /// There is none if the user has no home, and has named no folder.
    pub fn of(llc: &Llc) -> Option<Self> {
        let program = llc.files().into_iter().next()?;
        Some(Self(root()?.join(&hash([program.as_os_str().as_bytes()])[..16])))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The tables of each target that the build has, if they are still those of `llc`.
    pub fn load(&self, llc: &Llc) -> Result<Vec<&'static Tables>, TablesError> {
        let unusable = |why, llvm_config| TablesError::Unusable {
            llc: llc.path.clone(),
            llvm_config,
            folder: self.0.clone(),
            why: Box::new(why),
        };
        let stamp = Stamp::read(&self.0.join(STAMP)).map_err(|why| unusable(why, None))?;
        self.load_stamped(llc, &stamp).map_err(|why| unusable(why, Some(stamp.llvm_config)))
    }

    fn load_stamped(&self, llc: &Llc, stamp: &Stamp) -> Result<Vec<&'static Tables>, Unusable> {
        stamp.check(llc)?;
        let mut all = Vec::new();
        for &target in targets::ALL {
            let Some(expected) = stamp.targets.get(target.identity().name) else { continue };
            let path = self.0.join(file_name(target));
            let text = read_text(&path)?;
            let found = hash_of_words(&text);
            match parse(target, llc.version, text) {
                Err(BadLine { line, cause }) => {
                    return Err(Unusable::BadLine { path, line, cause });
                }
                Ok(_) if found != *expected => return Err(Unusable::Edited(path)),
                Ok(tables) => all.push(tables),
            }
        }
        Ok(all)
    }

    /// Replaces what the folder holds. The new files take their place together.
    pub fn store(&self, mut stamp: Stamp, texts: &[(&dyn Target, String)]) -> Result<(), Error> {
        let root = self.0.parent().expect("it is in the folder of all tables");
        let io_error = |error| Error::Io(root.into(), error);
        std::fs::create_dir_all(root).map_err(io_error)?;
        let scratch = tempfile::tempdir_in(root).map_err(io_error)?;
        let new = scratch.path().join("new");
        std::fs::create_dir(&new).map_err(io_error)?;

        for (target, text) in texts {
            stamp.targets.insert(target.identity().name.into(), hash_of_words(text));
            std::fs::write(new.join(file_name(*target)), text).map_err(io_error)?;
        }
        let stamp = serde_norway::to_string(&stamp).map_err(std::io::Error::other);
        std::fs::write(new.join(STAMP), stamp.map_err(io_error)?).map_err(io_error)?;

        if self.0.exists() {
            std::fs::rename(&self.0, scratch.path().join("old")).map_err(io_error)?;
        }
        std::fs::rename(new, &self.0).map_err(io_error)
    }
}

/// Parses a target's file. Tables last as long as the process, and every worker asks for them, so
/// each text is parsed and kept only once.
pub fn parse(
    target: &'static dyn Target,
    release: u32,
    text: String,
) -> Result<&'static Tables, BadLine> {
    static PARSED: Mutex<Vec<(&str, &Tables)>> = Mutex::new(Vec::new());

    let mut parsed = PARSED.lock().unwrap_or_else(PoisonError::into_inner);
    for &(known, tables) in parsed.iter() {
        if tables.is_of(target, release) && known == text {
            return Ok(tables);
        }
    }
    let text = text.leak();
    let tables = Box::leak(Box::new(read::tables(target, release, text)?));
    parsed.push((text, tables));
    Ok(tables)
}

/// The folder of all stored tables.
fn root() -> Option<PathBuf> {
    let named = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(folder) = named(VARIABLE) {
        return Some(folder);
    }
    let cache = named("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    Some(cache.join("regproof/tables"))
}

fn file_name(target: &dyn Target) -> String {
    format!("{}.txt", target.identity().name)
}

/// Bytes that are not UTF-8 are left for the parser to find, which can name their line.
fn read_text(path: &Path) -> Result<String, Unusable> {
    let bytes = std::fs::read(path).map_err(|error| Unusable::Io(path.into(), error))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn maker() -> String {
    hash(super::make::SOURCES.iter().map(|(_, text)| text.as_bytes()))
}

/// A hash that is the same however an editor has saved the white space.
fn hash_of_words(text: &str) -> String {
    hash(text.trim_start_matches('\u{feff}').split_ascii_whitespace().map(str::as_bytes))
}

fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
        hasher.update([0]);
    }
    format!("{:x}", hasher.finalize())
}
