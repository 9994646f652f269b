//! Whatever an allocator does becomes a finding with its case, and the run goes on.

use std::hint::black_box;
use std::num::NonZero;
use std::sync::Mutex;
use std::time::Duration;

use regproof::ir::{Case, Location, Reg, Verdict};
use regproof::{Budget, Output};

use crate::planted::{self, Fault, has_call, has_constant};
use crate::sandbox::{Sandbox, eventually, faulty};

/// Runs an allocator that misbehaves on calls, and gives the message of the one finding.
#[track_caller]
fn survives(fault: Fault, kind: Verdict) -> String {
    let mut campaign = planted::campaign(fault, 12);
    campaign.setup.limits.memory = 64 << 20;
    // However busy the computer is, no other misdeed must be taken for a hang.
    let millis = if kind == Verdict::Timeout { 400 } else { 60_000 };
    campaign.setup.limits.timeout = Duration::from_millis(millis);
    let summary = campaign.run().unwrap();
    assert_eq!(summary.cases, 12);
    let [finding] = &summary.findings[..] else { panic!("{:#?}", summary.findings) };
    assert_eq!(finding.kind, kind);
    assert!(finding.count > 1 && finding.count < 12);
    assert_eq!(summary.results.get(Verdict::Verified), 12 - finding.count);
    let (case, _) = Case::from_text("finding", &finding.text).unwrap();
    assert!(has_call(&case.function), "{}", finding.text);
    // Each step of reducing a hang waits for its time-out, so on a busy computer not all are taken.
    assert!(finding.instructions <= 2 || kind == Verdict::Timeout, "{}", finding.text);
    finding.message.clone()
}

macro_rules! on_calls {
    ($allocation:pat => $misdeed:expr) => {
        |function, $allocation| {
            if has_call(function) {
                $misdeed;
            }
        }
    };
}

#[test]
fn a_panic() {
    let message = survives(on_calls!(_ => panic!("no calls today")), Verdict::Crash);
    assert!(message.contains("no calls today") && message.contains("misbehaviour.rs"), "{message}");
}

#[test]
fn an_abort() {
    assert!(survives(on_calls!(_ => std::process::abort()), Verdict::Crash).contains("SIGABRT"));
}

#[test]
fn an_exit() {
    assert!(survives(on_calls!(_ => std::process::exit(0)), Verdict::Crash).contains("status 0"));
}

#[test]
fn a_stack_overflow() {
    fn descend(depth: u64) -> u64 {
        if black_box(true) { descend(black_box([depth; 64])[0] + 1) + 1 } else { depth }
    }
    let message = survives(on_calls!(_ => descend(0)), Verdict::Crash);
    assert!(message.contains("killed by SIG"), "{message}");
}

#[test]
fn a_hang() {
    survives(on_calls!(_ => std::thread::sleep(Duration::from_secs(1000))), Verdict::Timeout);
}

#[test]
fn a_hunger_for_memory() {
    fn eat() {
        let _hoard = black_box(vec![1_u8; 80 << 20]);
        std::thread::sleep(Duration::from_secs(1000));
    }
    assert!(survives(on_calls!(_ => eat()), Verdict::Crash).contains("64 MiB"));
}

#[test]
fn a_register_that_does_not_exist() {
    let fault: Fault = on_calls!(allocation => allocation.saves.push(Reg::new(60_000)));
    assert!(survives(fault, Verdict::Wrong).contains("malformed"));
}

#[test]
fn a_location_too_many() {
    let fault: Fault = on_calls!(allocation => allocation.locations[0].push(Location::None));
    assert!(survives(fault, Verdict::Wrong).contains("malformed"));
}

#[test]
fn printing_is_no_fault_in_process() {
    let print: Fault =
        |_, _| std::io::Write::write_all(&mut std::io::stdout(), &[0xff; 200_000]).unwrap();
    planted::campaign(print, 12).run().unwrap().assert_verified();
}

/// Each death makes a worker ask for a new child, and the lock is held from the first result on.
#[test]
fn no_child_inherits_a_lock_that_a_worker_holds() {
    static LOCK: Mutex<()> = Mutex::new(());
    let fault: Fault = |function, _| {
        assert!(LOCK.try_lock().is_ok(), "the lock is held");
        if has_call(function) {
            std::process::abort();
        }
    };
    let mut campaign = planted::campaign(fault, 24);
    campaign.setup.jobs = NonZero::new(2);
    // After a time-out a worker tries a copy of this process as it is then.
    campaign.setup.limits.timeout = Duration::from_secs(600);
    let summary = campaign
        .run_watched(&mut |_| {
            if let Ok(guard) = LOCK.try_lock() {
                std::mem::forget(guard);
            }
        })
        .unwrap();
    let [finding] = &summary.findings[..] else { panic!("{:#?}", summary.findings) };
    assert!(finding.message.contains("SIGABRT") && finding.count > 4, "{finding:#?}");
    assert_eq!(summary.results.get(Verdict::Verified), 24 - finding.count);
}

#[test]
fn one_bug_is_one_finding_and_two_stay_two() {
    let two_bugs: Fault = |function, _| {
        assert!(!has_call(function), "a call among {} instructions", function.insts.len());
        assert!(!has_constant(function), "a constant among {} values", function.values.len());
    };
    let sandbox = Sandbox::new();
    let mut campaign = planted::campaign(two_bugs, 0);
    (campaign.budget, campaign.output) =
        (Budget::Cases(300), Output::Resumable(sandbox.path("out")));
    let summary = campaign.run().unwrap();
    let counts: Vec<u64> = summary.findings.iter().map(|finding| finding.count).collect();
    assert!(counts.len() == 2 && counts[1] > 10, "{counts:?}");
    assert_eq!(counts[0] + counts[1], summary.results.get(Verdict::Crash));
    assert_eq!(std::fs::read_dir(sandbox.path("out/findings")).unwrap().count(), 2);
}

#[test]
fn a_command_may_do_anything() {
    for (fault, kind, said, limit) in [
        ("raise", "crash", "ValueError", "20s"),
        ("abort", "crash", "", "20s"),
        ("exit", "crash", "status 0", "20s"),
        ("rubbish", "crash", "broke the protocol", "20s"),
        ("eat", "crash", "64 MiB", "20s"),
        ("short", "wrong", "malformed", "20s"),
        ("hang", "timeout", "no answer", "500ms"),
    ] {
        let sandbox = Sandbox::new();
        let words = "run --allocator {} --target synthetic --cases 4 --insts 3 --oracle checker -j 1 --memory 64MiB --timeout {} --json";
        let json = sandbox.run(words, &[&faulty(fault), limit]).exits(1).json();
        let finding = &json["findings"][0];
        assert_eq!(
            (&json["cases"], &finding["kind"]),
            (&4.into(), &kind.into()),
            "{fault}: {finding}"
        );
        assert!(json["results"]["verified"].as_u64() > Some(0), "{fault}");
        assert!(finding["message"].as_str().unwrap().contains(said), "{fault}: {finding}");
        sandbox.shell(finding["replay"].as_str().unwrap()).exits(1).says(kind);
        eventually("no child is left", || sandbox.processes() == 0);
    }
}

#[test]
fn a_command_may_talk_on_standard_error() {
    Sandbox::new().run("run --allocator {} --cases 9", &[&faulty("chatter")]).exits(0);
}

#[test]
fn a_command_that_does_not_start_is_a_bad_set_up() {
    let sandbox = Sandbox::new();
    let says = |command: &str, text: &str| {
        _ = sandbox.run("run --allocator {}", &[command]).exits(2).says(text)
    };
    says("cmd:./no-such-program", "no-such-program");
    says("cmd:echo hello", "broke the protocol");
    says(r#"cmd:echo '{"protocol": 9, "name": "a", "features": []}'"#, "version 9");
    says(
        r#"cmd:echo '{"protocol": 1, "name": "a", "features": ["fixd"]}'"#,
        "did you mean `fixed`",
    );
}
