//! Nothing that an allocator starts outlives regproof, even if it leaves its process group.

#![cfg(target_os = "linux")]

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::planted;
use crate::sandbox::{Sandbox, eventually, project};

const ESCAPES: [&str; 3] = ["setsid", "daemon", "self"];
const ONE_SMALL_CASE: &str = "--cases 1 --insts 1 --jobs 1 --oracle checker";

fn escaping(how: &str, then: &str) -> String {
    format!("cmd:python3 '{}' {how} {then}", project("tests/escaping.py"))
}

/// Starts a long run in a process group of its own, as a shell would, and waits for a file.
fn start(sandbox: &Sandbox, allocator: &str, sign: &str) -> (Child, Pid) {
    let words = "run --allocator {} --time 10m --timeout 10m --insts 5 --jobs 1";
    let mut command = sandbox.command(words, &[allocator]);
    let child = command.process_group(0).stdout(Stdio::null()).spawn().unwrap();
    eventually("the allocator has escaped", || sandbox.path(sign).exists());
    let id = Pid::from_raw(child.id() as i32);
    (child, id)
}

#[test]
fn after_a_normal_end() {
    for how in ESCAPES {
        let sandbox = Sandbox::new();
        let words = format!("run --allocator {{}} {ONE_SMALL_CASE}");
        sandbox.run(&words, &[&escaping(how, "answer")]).exits(0);
        assert!(sandbox.path("escaped").exists());
        assert_eq!(sandbox.processes(), 0, "{how}");
    }
}

#[test]
fn after_a_time_out() {
    for how in ESCAPES {
        let sandbox = Sandbox::new();
        sandbox.write("case.rp", "regproof 1\nmachine x86-64\nfunction f\nb0:\nret");
        let words = "check case.rp --allocator {} --timeout 500ms --jobs 1";
        sandbox.run(words, &[&escaping(how, "hang")]).exits(1).says("timeout");
        assert_eq!(sandbox.processes(), 0, "{how}");
    }
}

#[test]
fn after_ctrl_c() {
    for how in ESCAPES {
        let sandbox = Sandbox::new();
        let (mut regproof, group) = start(&sandbox, &escaping(how, "answer"), "escaped");
        killpg(group, Signal::SIGINT).unwrap();
        assert_eq!(regproof.wait().unwrap().code(), Some(3));
        assert_eq!(sandbox.processes(), 0, "{how}");
    }
}

#[test]
fn after_kill_9_of_regproof_or_of_its_group() {
    for how in ESCAPES {
        for send in [kill::<Signal>, killpg::<Signal>] {
            let sandbox = Sandbox::new();
            let (mut regproof, id) = start(&sandbox, &escaping(how, "hang"), "hanging");
            send(id, Signal::SIGKILL).unwrap();
            regproof.wait().unwrap();
            eventually("no process is left", || sandbox.processes() == 0);
        }
    }
}

#[test]
fn the_memory_of_one_that_has_left_still_counts() {
    for how in ["setsid", "daemon"] {
        let sandbox = Sandbox::new();
        sandbox.write("case.rp", "regproof 1\nmachine x86-64\nfunction f\nb0:\nret");
        let words = "check case.rp --allocator {} --memory 64MiB --timeout 60s --jobs 1";
        sandbox.run(words, &[&escaping(how, "eat")]).exits(1).says("64 MiB");
        assert_eq!(sandbox.processes(), 0, "{how}");
    }
}

#[test]
fn what_a_rust_allocator_starts_ends_with_the_campaign() {
    static SANDBOX: std::sync::OnceLock<Sandbox> = std::sync::OnceLock::new();
    let sandbox = SANDBOX.get_or_init(Sandbox::new);
    let escape: planted::Fault = |_, _| {
        let mut shell = Command::new("sh");
        shell.args(["-c", "sleep 300 &"]).process_group(0);
        assert!(shell.current_dir(SANDBOX.get().unwrap().path("")).status().unwrap().success());
    };
    planted::campaign(escape, 2).run().unwrap().assert_verified();
    assert_eq!(sandbox.processes(), 0);
    std::fs::remove_dir(sandbox.path("")).unwrap();
}

#[test]
fn a_command_may_go_on_in_the_background_and_use_our_callers_files() {
    let sandbox = Sandbox::new();
    let adapter = project("examples/spill_all.py");
    sandbox.write("start.sh", format!("echo started >&7; exec 8<&0; python3 '{adapter}' <&8 &"));
    let script = format!("\"$0\" run --allocator 'cmd:sh start.sh' {ONE_SMALL_CASE} 7>log");
    sandbox.shell(&script).exits(0);
    assert!(sandbox.read("log").starts_with("started"));
}
