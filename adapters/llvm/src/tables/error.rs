//! Why there are no tables for an llc.

use std::path::{Path, PathBuf};

use super::built_in::RELEASES;
use super::read::Cause;

/// Tables that are missing, that can't be trusted, or that can't be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum TablesError {
    #[error(
        "{}: this is LLVM {version}, and regproof has tables only for releases {} to {}. Make them from this build:\n  {}",
        llc.display(), RELEASES[0], RELEASES[RELEASES.len() - 1], command(llc, None)
    )]
    Missing { llc: PathBuf, version: String },
    #[error(
        "{}: its tables can't be used: {why}. Make them again, or remove {}:\n  {}",
        llc.display(), folder.display(), command(llc, llvm_config.as_deref())
    )]
    Unusable { llc: PathBuf, llvm_config: Option<PathBuf>, folder: PathBuf, why: Box<Unusable> },
    #[error("{}: its tables were made from an LLVM that was built without {target}", llc.display())]
    NoTarget { llc: PathBuf, target: &'static str },
    #[error("there is no folder to store tables in. Set HOME or {}", super::stored::VARIABLE)]
    NoFolder,
    #[error(
        "{}: there is no llvm-config beside it. Build or install that, or name it with --llvm-config",
        .0.display()
    )]
    NoLlvmConfig(PathBuf),
    #[error("{} is LLVM {llc_version}, but {} is LLVM {version}", llc.display(), llvm_config.display())]
    OtherBuild { llc: PathBuf, llc_version: String, llvm_config: PathBuf, version: String },
    #[error("{}: this LLVM was built with none of {}", .0.display(), crate::targets::listed())]
    NoTargets(PathBuf),
    #[error("{program} fails to {task}: {said}")]
    Failed { program: String, task: String, said: String },
    #[error("the tables that were made for {target} can't be read: line {line}: {cause}")]
    Unreadable { target: &'static str, line: usize, cause: Cause },
}

/// What is wrong with tables that have been stored.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, std::io::Error),
    #[error("{}: {}", .0.display(), .1)]
    BadStamp(PathBuf, serde_norway::Error),
    #[error("{}:{line}: {cause}", path.display())]
    BadLine { path: PathBuf, line: usize, cause: Cause },
    #[error("{} has been edited", .0.display())]
    Edited(PathBuf),
    #[error("another version of regproof made them")]
    OtherMaker,
    #[error("they were made when it was LLVM {0}")]
    OtherVersion(String),
    #[error("{} has changed since they were made", .0.display())]
    Rebuilt(PathBuf),
}

/// The command that makes an llc's tables, for a shell.
fn command(llc: &Path, llvm_config: Option<&Path>) -> String {
    let quoted = |path: &Path| {
        let text = path.to_string_lossy();
        shlex::try_quote(&text).map_or_else(|_| text.to_string(), Into::into)
    };
    let mut command = format!("regproof tables --llc {}", quoted(llc));
    if let Some(llvm_config) = llvm_config {
        command += &format!(" --llvm-config {}", quoted(llvm_config));
    }
    command
}
