//! The files that a running command is made of, which tell one build of it from another.

use std::fs;
use std::path::{Path, PathBuf};

/// How deep, and for how many files, a script's modules are looked for.
const MODULE_DEPTH: usize = 3;
const MAX_ENTRIES: usize = 10_000;

/// The code that these processes have mapped, the files that their arguments name, and the modules
/// of any script among those. The processes are asked, and not the command line, as that may be
/// `cargo run` or a wrapper. Where there is no `/proc`, only the command's own words count.
pub fn of(command: &str, processes: impl Iterator<Item = i32>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let words = shlex::split(command).unwrap_or_default();
    // What follows a redirection is an output, which changes with every run.
    let words = words.into_iter().take_while(|word| !word.contains('>'));
    let mut named: Vec<PathBuf> = words.map(PathBuf::from).collect();
    for pid in processes {
        let process = PathBuf::from(format!("/proc/{pid}"));
        let read = |name| fs::read_to_string(process.join(name)).unwrap_or_default();
        files.extend(read("maps").lines().filter_map(mapped_code));
        let folder = process.join("cwd");
        named.extend(read("cmdline").split_terminator('\0').map(|word| folder.join(word)));
    }
    let named: Vec<PathBuf> = named.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let (folders, named): (Vec<_>, Vec<_>) = named.into_iter().partition(|path| path.is_dir());
    for file in named.into_iter().filter(|path| path.is_file() && !is_log(path)) {
        if is_script(&file) {
            for folder in file.parent().into_iter().chain(folders.iter().map(PathBuf::as_path)) {
                files.extend(modules_like(&file, folder));
            }
        }
        files.push(file);
    }
    files
}

/// The file of a line of `/proc/PID/maps`, if it is mapped to be executed.
fn mapped_code(line: &str) -> Option<PathBuf> {
    let permissions = line.split(' ').nth(1)?;
    let path = &line[line.find('/')?..];
    permissions.contains('x').then(|| path.into())
}

/// A file that the command writes changes with every run.
fn is_log(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "log")
}

/// Whether it is in a language whose programs load more source files as they run.
fn is_script(file: &Path) -> bool {
    const EXTENSIONS: [&str; 9] = ["py", "js", "mjs", "ts", "rb", "pl", "lua", "jl", "sh"];
    file.extension().is_some_and(|its| EXTENSIONS.iter().any(|known| its == *known))
}

/// The files in a folder that have the script's extension.
fn modules_like(script: &Path, folder: &Path) -> impl Iterator<Item = PathBuf> {
    let walk = walkdir::WalkDir::new(folder).max_depth(MODULE_DEPTH).sort_by_file_name();
    let entries = walk.into_iter().flatten().take(MAX_ENTRIES);
    let files = entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
    files.filter(move |path| path.extension() == script.extension())
}

#[cfg(test)]
mod tests {
    use super::mapped_code;

    #[test]
    fn only_files_that_are_mapped_as_code_count() {
        let code = "7f00-7f10 r-xp 00002000 fe:00 1234    /opt/my lib/liballoc.so";
        assert_eq!(mapped_code(code), Some("/opt/my lib/liballoc.so".into()));
        assert_eq!(mapped_code("7f00-7f10 rw-s 00000000 fe:00 99    /tmp/counters"), None);
        assert_eq!(mapped_code("7f00-7f10 r-xp 00000000 00:00 0     [vdso]"), None);
    }
}
