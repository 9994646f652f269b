//! Runs the `regproof` program in an empty folder.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;

/// A valid function that no allocator can allocate.
pub const NO_ALLOCATION: &str = "regproof 1
machine x86-64
function f
b0:
    op def v0:gr64, def v1:gr64
    ret use v0 fixed(rax), use v1 fixed(rax)";

pub struct Sandbox(tempfile::TempDir);

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

/// The absolute path of a file of the project.
pub fn project(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// The Python example as an allocator, with one of the faults of `tests/faulty.py`.
pub fn faulty(fault: &str) -> String {
    format!("cmd:python3 -S '{}' {fault}", project("tests/faulty.py"))
}

/// Waits for something that another process brings about.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// `words` is split at spaces, and each `{}` in it stands for the next of `fill`.
    pub fn command(&self, words: &str, fill: &[&str]) -> Command {
        let mut fill = fill.iter().copied();
        let mut command = Command::new(env!("CARGO_BIN_EXE_regproof"));
        command.args(
            words.split(' ').map(|word| if word == "{}" { fill.next().unwrap() } else { word }),
        );
        command.current_dir(self.0.path());
        command
    }

    pub fn run(&self, words: &str, fill: &[&str]) -> Ran {
        self.command(words, fill).output().unwrap().into()
    }

    /// Runs a shell script, in which `$0` is the program.
    pub fn shell(&self, script: &str) -> Ran {
        let mut shell = Command::new("sh");
        shell.args(["-c", script, env!("CARGO_BIN_EXE_regproof")]).current_dir(self.0.path());
        shell.output().unwrap().into()
    }

    /// The processes whose working folder this is.
    pub fn processes(&self) -> usize {
        let here = self.0.path().canonicalize().unwrap();
        let all = std::fs::read_dir("/proc").unwrap().flatten();
        all.filter(|entry| entry.path().join("cwd").read_link().is_ok_and(|cwd| cwd == here))
            .count()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.out.contains(text) || self.err.contains(text),
            "no {text:?} in:\n{}\n{}",
            self.out,
            self.err
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}
