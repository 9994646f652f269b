//! A campaign says what it did not do, and is red only for what is new.

use std::process::Stdio;
use std::sync::atomic::Ordering;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use regproof::{Budget, Gap, Merged, Output, Status};

use crate::builds::QUICK;
use crate::planted;
use crate::sandbox::{Ran, Sandbox, eventually, project};

#[test]
fn a_campaign_that_is_cut_short_is_not_clean() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let sandbox = Sandbox::new();
        let mut command = sandbox.command(&format!("run {QUICK} --time 8h --out out"), &[]);
        let child = command.stdout(Stdio::piped()).spawn().unwrap();
        eventually("cases are stored", || {
            Merged::read(&[sandbox.path("out")]).is_ok_and(|merged| merged.summary.cases > 0)
        });
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        let ran = Ran::from(child.wait_with_output().unwrap());
        if signal == Signal::SIGTERM {
            ran.exits(3).says("it was interrupted");
        }
        eventually("no child is left", || sandbox.processes() == 0);
        sandbox.run("report out", &[]).exits(3).says("out is unfinished");
        assert!(sandbox.read("report.html").contains("out is unfinished"));
        // A smaller budget does not make it finished.
        sandbox.run(&format!("run {QUICK} --cases 1 --out out"), &[]).exits(3);
        sandbox.run("report out", &[]).exits(3);
    }
}

#[test]
fn a_campaign_that_was_stopped_at_its_very_end_can_be_finished() {
    let sandbox = Sandbox::new();
    let mut campaign = planted::campaign(|_, _| {}, 5);
    campaign.output = Output::Resumable(sandbox.path("out"));
    let stop = campaign.setup.stop.clone();
    let stopped =
        campaign.run_watched(&mut |tally| stop.store(tally.cases == 5, Ordering::Relaxed));
    assert_eq!(stopped.unwrap().gaps(), [Gap::Interrupted]);
    stop.store(false, Ordering::Relaxed);
    assert_eq!(campaign.run().unwrap().status(), Status::Clean);
    assert_eq!(campaign.run().unwrap().gaps(), [Gap::AlreadyFinished]);
    campaign.budget = Budget::Cases(6);
    assert_eq!(campaign.run().unwrap().status(), Status::Clean);
}

#[test]
fn a_report_names_the_shards_that_are_missing_or_behind() {
    let sandbox = Sandbox::new();
    let shard = |index: u32, cases: u32| {
        let words = format!("run {QUICK} --cases {cases} --shard {index}/3 --out shards/{index}");
        sandbox.run(&words, &[]).exits(0);
    };
    shard(0, 9);
    shard(2, 9);
    sandbox.run("report shards", &[]).exits(3).says("lacks shards: 1/3.");
    shard(1, 9);
    sandbox.run("report shards", &[]).exits(0);
    shard(1, 18);
    sandbox.run("report shards", &[]).exits(3).says("shards/0 is unfinished");
}

#[test]
fn a_finished_folder_is_not_passed_off_as_new_work() {
    let sandbox = Sandbox::new();
    for budget in ["--cases 5 --out a", "--time 2s --out b"] {
        let first = sandbox.on_build("run", "", budget);
        assert!(!first.out.contains("finished already"));
        sandbox.on_build("run", "", budget).exits(3);
    }
    sandbox.on_build("run", "", "--cases 5 --out a --json").exits(3).says("finished already");
    sandbox.run("report a", &[]).exits(0);
}

#[test]
fn a_rebuilt_allocator_is_resumed_only_on_request() {
    let sandbox = Sandbox::new();
    sandbox.on_build("run", "", "--cases 5 --out out").exits(0);
    sandbox.on_build("run", "wrong", "--cases 5 --out out").exits(2).says("another build");
    sandbox.on_build("run", "rare@99", "--cases 9 --out out").exits(2).says("`new`");
    sandbox.on_build("run", "", "--cases 7 --out out").exits(0);
    let allowed = sandbox.on_build("run", "rare@99", "--cases 9 --out out --allow-rebuilt");
    allowed.exits(0).says("first 7 cases were run by another build");
    sandbox.run("report out", &[]).exits(0).says("another build");
}

#[test]
fn a_rebuild_that_no_file_shows_is_found_by_its_verdicts() {
    let sandbox = Sandbox::new();
    let run = |faults: &str, cases: u32| {
        let allocator = format!("cmd:python3 '{}'", project("tests/rebuilt.py"));
        let words = format!("run --allocator {{}} {QUICK} --cases {cases} --out out");
        Ran::from(sandbox.command(&words, &[&allocator]).env("FAULTS", faults).output().unwrap())
    };
    run("", 5).exits(0);
    run("straight", 9).exits(2).says("other features");
    run("rare@3", 9).exits(2).says("case 3 was verified, and is crash");
}

#[test]
fn a_case_that_was_moved_away_is_saved_again() {
    let sandbox = Sandbox::new();
    let saved = || std::fs::read_dir(sandbox.path("out/findings")).unwrap().count();
    sandbox.on_build("run", "rare", "--cases 2 --out out").exits(1);
    std::fs::rename(sandbox.path("out/findings"), sandbox.path("kept")).unwrap();
    sandbox.run("report out", &[]).exits(1);
    let resumed = sandbox.on_build("run", "rare", "--cases 4 --out out --json").exits(1).json();
    assert_eq!((saved(), &resumed["findings"][0]["count"]), (1, &4.into()));
}

#[test]
fn a_nightly_is_red_only_for_what_is_new() {
    let sandbox = Sandbox::new();
    let held = "--cases 40 --baseline base.json";
    sandbox.on_build("gate", "empty-range/5", &format!("{held} --update-baseline")).exits(0);
    let tonight = format!("{held} --seed 4");
    sandbox.on_build("run", "empty-range/5", &format!("{tonight} --out a")).exits(0).says("known:");
    sandbox.run("report a", &[]).exits(0);
    assert!(sandbox.read("report.html").contains("empty-range"));
    sandbox.on_build("run", "empty-range/5 no-slot/5", &tonight).exits(1);
    sandbox.against("run", "empty-range/5", "empty-range/5", "--cases 40").exits(0);
    sandbox.against("run", "empty-range/5 no-slot/5", "empty-range/5", "--cases 40").exits(1);
    // Of several allocators, a baseline excuses only its own.
    sandbox.run(&format!("run {held}"), &[]).exits(2).says("not among the allocators");
}

#[test]
fn a_known_bug_that_has_spread_is_not_clean() {
    let sandbox = Sandbox::new();
    let held = "--cases 100 --baseline base.json";
    sandbox.on_build("gate", "empty-range/25", &format!("{held} --update-baseline")).exits(0);
    for (faults, folder) in [("empty-range", "a"), ("empty-range@30", "b")] {
        let ran = sandbox.on_build("run", faults, &format!("{held} --seed 7 --out {folder}"));
        ran.exits(3).says("a new bug may hide");
        sandbox.run("report {}", &[folder]).exits(3);
    }
}

#[test]
fn a_bug_that_was_common_can_still_spread_too_far() {
    let sandbox = Sandbox::new();
    let held = "--cases 15 --baseline base.json";
    sandbox.on_build("gate", "empty-range@9", &format!("{held} --update-baseline")).exits(0);
    let tonight = format!("{held} --seed 7");
    sandbox.on_build("run", "empty-range@7", &tonight).exits(0);
    sandbox.on_build("run", "empty-range@2", &tonight).exits(3).says("13 of 15");
}

#[test]
fn a_shard_of_an_earlier_build_does_not_stand_in_for_one_that_did_not_run() {
    let sandbox = Sandbox::new();
    sandbox.on_build("run", "", "--cases 6 --shard 0/2 --out shards/0").exits(0);
    sandbox.on_build("run", "rare@99", "--cases 6 --shard 1/2 --out shards/1").exits(0);
    sandbox.run("report shards", &[]).exits(3).says("shards of another build: 1");
    sandbox.run("report shards --allow-rebuilt", &[]).exits(0).says("by another build");
}

#[test]
fn a_report_misses_no_campaign_whose_allocator_did_not_start() {
    let sandbox = Sandbox::new();
    let run = |allocator, folder| {
        let words = format!("run {QUICK} --cases 3 --allocator {{}} --out {{}}");
        sandbox.run(&words, &[allocator, folder])
    };
    run("greedy", "night/a").exits(0);
    run("cmd:./no-such-program", "night/b").exits(2);
    sandbox.run("report night", &[]).exits(3).says("night/b is unfinished, after 0 cases");
    // The folder takes the command once that is corrected.
    run("pbqp", "night/b").exits(0);
    sandbox.run("report night", &[]).exits(0);
}

#[test]
fn a_report_does_not_average_a_broken_reference_away() {
    let sandbox = Sandbox::new();
    for (index, old, status) in [(0, "", 0), (1, "", 0), (2, "rare", 3)] {
        let flags = format!("--cases 30 --shard {index}/3 --out a/b/c/d/{index}");
        sandbox.against("run", "", old, &flags).exits(status);
    }
    sandbox.run("report a", &[]).exits(3).says("d/2, the reference verifies").says("another build");
}

#[test]
fn fail_fast_stops_at_the_first_finding() {
    let ran = Sandbox::new().on_build("run", "rare@3", "--time 8h --fail-fast --json");
    assert_eq!(ran.exits(1).json()["cases"], 4);
}

#[test]
fn wrong_code_is_listed_before_more_frequent_crashes() {
    let ran = Sandbox::new().on_build("run", "wrong rare@3", "--cases 20 --json").exits(1).json();
    let kinds: Vec<_> =
        ran["findings"].as_array().unwrap().iter().map(|its| &its["kind"]).collect();
    assert_eq!([kinds[0], kinds[kinds.len() - 1]], ["wrong", "crash"]);
}

#[test]
fn blocks_that_are_not_judged_are_counted() {
    let sandbox = Sandbox::new();
    sandbox.write("f.rp", "regproof 1\nmachine x86-64\nfunction f\nb0:\n ret\nb1:\n ret");
    assert_eq!(sandbox.run("check f.rp --json", &[]).exits(0).json()["unreachable_blocks"], 1);
    sandbox.run("check f.rp", &[]).says("1 block");
}
