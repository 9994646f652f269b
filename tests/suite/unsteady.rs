//! A failure that depends on earlier requests, or on chance, says so, and its replay fails.

use std::fs::File;
use std::io::Read;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};

use regproof::ir::Verdict;
use regproof::{Check, Dependence, Finding, Output};
use serde_json::Value;

use crate::planted::{self, Fault, has_call, no_reloads};
use crate::sandbox::{Sandbox, project};

const FLAGS: &str = "--allocator {} --target x86-64 --oracle checker --insts 8 --jobs 1 --out out";

fn unsteady(when: &str) -> String {
    format!("cmd:python3 -S '{}' {when}", project("tests/unsteady.py"))
}

/// The only finding of a command, whose replay must fail.
#[track_caller]
fn replayed_finding(sandbox: &Sandbox, command: &str, when: &str) -> Value {
    let json =
        sandbox.run(&format!("{command} {FLAGS} --json"), &[&unsteady(when)]).exits(1).json();
    let [finding] = &json["findings"].as_array().unwrap()[..] else { panic!("{json:#}") };
    assert_eq!(finding["count"], json["results"]["wrong"]);
    sandbox.shell(finding["replay"].as_str().unwrap()).exits(1).says("wrong from");
    finding.clone()
}

#[test]
fn a_command_that_an_earlier_request_spoils_is_saved_with_that_request() {
    let sandbox = Sandbox::new();
    let finding = replayed_finding(&sandbox, "run --cases 12", "after-branches");
    assert_eq!(finding["cause"], "wrong-value, only after earlier requests");
    assert_eq!(finding["depends_on"]["requests"], 1);
    let fill = [finding["case"].as_str().unwrap(), &unsteady("after-branches")];
    sandbox.run("check {} --allocator {}", &fill).exits(0);

    std::fs::rename(sandbox.path("out"), sandbox.path("moved")).unwrap();
    let merged = sandbox.run("report moved --json", &[]).exits(1).json();
    sandbox.shell(merged["findings"][0]["replay"].as_str().unwrap()).exits(1).says("wrong from");
    sandbox.run("report moved", &[]).exits(1);
    assert!(sandbox.read("report.html").contains("only after earlier requests"));
    assert!(sandbox.read("report.html").contains("only after 1 earlier request."));
}

#[test]
fn a_command_that_counts_its_requests_fails_the_gate() {
    let finding = replayed_finding(&Sandbox::new(), "gate --no-corpus --cases 30", "tenth");
    assert_eq!(finding["depends_on"]["kind"], "earlier_requests");
    assert_eq!(finding["depends_on"]["requests"], 9);
}

#[test]
fn a_command_that_fails_by_chance_says_how_often() {
    let finding = replayed_finding(&Sandbox::new(), "run --cases 40", "request-chance");
    assert_eq!(finding["cause"], "wrong-value, only by chance");
    let odds = &finding["depends_on"];
    assert!(
        Some(0) < odds["failures"].as_u64() && odds["failures"].as_u64() < odds["tries"].as_u64()
    );
}

#[test]
fn chance_that_is_drawn_once_for_a_process_is_chance_too() {
    let allocator = unsteady("process-chance");
    // Half of the runs have a process that never fails.
    for _ in 0..40 {
        let sandbox = Sandbox::new();
        let ran = sandbox.run(&format!("run --cases 3 {FLAGS}"), &[&allocator]);
        if ran.status != Some(0) {
            let ran = ran.exits(1).says("only by chance").says("This case fails by chance");
            let replay = ran.out.lines().find_map(|line| line.strip_prefix("replay: "));
            sandbox.shell(replay.unwrap()).exits(1);
            return;
        }
    }
    panic!("no run failed");
}

#[test]
fn a_bad_history_is_an_error_that_names_the_request() {
    let sandbox = Sandbox::new();
    let case = sandbox.run("gen --insts 3", &[]).exits(0).out;
    sandbox.write("a.history", format!("{case}# next request\nrubbish"));
    sandbox.write("a.rp", case);
    let ran = sandbox.run("check a.rp --allocator greedy --after a.history", &[]);
    ran.exits(2).says("a.history, request 2");
}

/// The only finding of a Rust allocator, and a check of its file.
fn finding_of(fault: Fault, sandbox: &Sandbox) -> (Finding, Check) {
    let mut campaign = planted::campaign(fault, 60);
    campaign.setup.jobs = NonZero::new(1);
    campaign.output = Output::Findings(sandbox.path("out"));
    let findings = campaign.run().unwrap().findings;
    let [finding] = &findings[..] else { panic!("{findings:#?}") };
    let mut check = Check::new(finding.case.clone());
    check.setup = campaign.setup;
    check.reallocate = true;
    (finding.clone(), check)
}

#[test]
fn a_rust_allocator_with_a_memory() {
    // Only the allocator's own processes ever set it.
    static HAS_SEEN_A_CALL: AtomicBool = AtomicBool::new(false);
    let sandbox = Sandbox::new();
    let fault: Fault = |function, _| {
        assert!(!HAS_SEEN_A_CALL.fetch_or(has_call(function), Ordering::Relaxed));
    };
    let (finding, mut check) = finding_of(fault, &sandbox);
    assert_eq!(finding.depends_on, Some(Dependence::EarlierRequests { requests: 1 }));
    assert!(finding.cause.ends_with("only after earlier requests") && finding.instructions == 1);
    check.run().unwrap().summary.assert_verified();
    check.after = Some(finding.case.unwrap().with_extension("history"));
    assert_eq!(check.run().unwrap().summary.results.get(Verdict::Crash), 1);
}

#[test]
fn a_rust_allocator_that_draws_lots() {
    let sandbox = Sandbox::new();
    let fault: Fault = |function, allocation| {
        let mut byte = [0];
        File::open("/dev/urandom").unwrap().read_exact(&mut byte).unwrap();
        if byte[0] < 100 {
            no_reloads(function, allocation);
        }
    };
    let (finding, mut check) = finding_of(fault, &sandbox);
    assert!(matches!(finding.depends_on, Some(Dependence::Chance { .. })), "{finding:#?}");
    let tries = finding.replay.unwrap().rsplit_once("--repeat ").unwrap().1.parse();
    check.repeat = tries.unwrap();
    assert_eq!(check.run().unwrap().summary.results.get(Verdict::Wrong), 1);
}

#[test]
fn a_steady_failure_has_no_label() {
    let findings = planted::campaign(no_reloads, 20).run().unwrap().findings;
    assert!(!findings.is_empty() && findings.iter().all(|finding| finding.depends_on.is_none()));
}
