//! Finds LLVM's programs, and runs them under a limit.

use std::path::PathBuf;
use std::process::Command;

/// The programs on `PATH` named `NAME-N` with the highest `N`, and then plain `NAME`.
pub fn newest_on_path(name: &str) -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let files = std::env::split_paths(&path).flat_map(std::fs::read_dir).flatten().flatten();
    let (mut numbered, mut plain) = (None, None);
    for file in files.map(|entry| entry.file_name()) {
        match file.to_str().and_then(|file| file.strip_prefix(name)) {
            Some("") => plain = Some(name.to_owned()),
            rest => {
                let release = rest.and_then(|rest| rest.strip_prefix('-')?.parse::<u32>().ok());
                numbered = numbered.max(release);
            }
        }
    }
    let numbered = numbered.map(|release| format!("{name}-{release}"));
    numbered.into_iter().chain(plain).map(PathBuf::from).collect()
}

/// A command that runs its arguments for at most this much processor time. The kernel keeps the
/// limit, so it ends a program that hangs even if we are no longer there.
pub fn limited(seconds: u64) -> Command {
    let seconds = seconds.clamp(1, u32::MAX.into());
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -c 0; ulimit -S -t {seconds}; exec \"$@\""), "sh"]);
    shell
}
