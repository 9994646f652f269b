//! The tutorial is true: its commands, run in order, print what it shows.

use std::path::Path;
use std::process::Command;

use crate::sandbox::{Ran, Sandbox, project};

/// A command of the tutorial, and what the tutorial shows of its output.
struct Step<'a> {
    command: &'a str,
    shown: Vec<&'a str>,
}

/// The steps in the `console` blocks of a page.
fn steps(page: &str) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = Vec::new();
    let mut in_console = false;
    for line in page.lines() {
        if line.starts_with("```") {
            in_console = line == "```console";
        } else if in_console && let Some(command) = line.strip_prefix("$ ") {
            steps.push(Step { command, shown: Vec::new() });
        } else if in_console && !line.is_empty() && line != "..." {
            steps.last_mut().unwrap().shown.push(line);
        }
    }
    steps
}

/// A line without the time that something took, as in `in 1.5 s`.
fn untimed(line: &str) -> String {
    let words: Vec<&str> = line.split_whitespace().collect();
    let mut kept = words.clone();
    for (index, window) in words.windows(3).enumerate() {
        if let ["in", _, "s:" | "s."] = window {
            kept[index + 1] = "_";
        }
    }
    kept.join(" ")
}

#[test]
fn each_step_prints_what_the_tutorial_shows() {
    let sandbox = Sandbox::new();
    sandbox.write("spill_all.py", std::fs::read(project("examples/spill_all.py")).unwrap());
    let programs = Path::new(env!("CARGO_BIN_EXE_regproof")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());

    let page = std::fs::read_to_string(project("docs/tutorial.md")).unwrap();
    let steps = steps(&page);
    let mut statuses = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        if step.command == "echo $?" {
            continue;
        }
        // A command succeeds unless the tutorial goes on to show another status.
        let status = match steps.get(index + 1) {
            Some(Step { command: "echo $?", shown }) => shown[0].parse().unwrap(),
            _ => 0,
        };
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec 2>&1; {}", step.command)]);
        shell.env("PATH", &path).current_dir(sandbox.path(""));
        let ran = Ran::from(shell.output().unwrap()).exits(status);

        let mut printed = ran.out.lines().map(untimed);
        for line in &step.shown {
            let is_next = printed.any(|printed| printed == untimed(line));
            assert!(is_next, "`{}` does not print {line:?}, but:\n{}", step.command, ran.out);
        }
        if step.command.starts_with("regproof gate") {
            statuses.push(status);
        }
    }
    // The gate records a baseline, passes the mended allocator, and fails once the bug is back.
    assert_eq!(statuses, [0, 0, 1]);
}
