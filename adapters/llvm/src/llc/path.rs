//! Finds one of LLVM's programs on `PATH`. Distributions name it for its release: `llc-22`.

use std::path::{Path, PathBuf};

/// The programs on `PATH` that may be the newest: `NAME-N` with the highest `N`, and then plain
/// `NAME`, whose release only it can tell.
pub fn newest_on_path(name: &str) -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut files = Vec::new();
    for folder in std::env::split_paths(&path) {
        // `PATH` often names folders that are not there.
        let Ok(entries) = std::fs::read_dir(folder) else { continue };
        files.extend(entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()));
    }
    newest_among(name, &files)
}

/// The real file that a command of this name or path runs.
pub fn locate(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return program.canonicalize().ok();
    }
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).find_map(|folder| folder.join(program).canonicalize().ok())
}

fn newest_among(name: &str, files: &[String]) -> Vec<PathBuf> {
    let release = |file: &String| file.strip_prefix(name)?.strip_prefix('-')?.parse::<u32>().ok();
    let mut programs = Vec::new();
    if let Some(highest) = files.iter().filter_map(release).max() {
        programs.push(format!("{name}-{highest}").into());
    }
    if files.iter().any(|file| file == name) {
        programs.push(name.into());
    }
    programs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_are_compared_as_numbers() {
        let files = ["llc-9", "llc", "llc-22", "llc-99.bak", "llcx-30", "lld-40"].map(String::from);
        assert_eq!(newest_among("llc", &files), ["llc-22", "llc"].map(PathBuf::from));
        assert!(newest_among("opt", &files).is_empty());
    }
}
