//! Regressions that must not pass the gate, and unchanged allocators that must.

use serde_json::Value;

use crate::builds::QUICK;
use crate::sandbox::{Sandbox, project};

const HELD: &str = "--cases 60 --baseline base.json";

/// A sandbox with the baseline of a build with these faults.
fn with_baseline(faults: &str, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.on_build("gate", faults, &format!("{flags} --update-baseline")).exits(0);
    sandbox
}

/// A sandbox whose `out/findings` has saved findings, each with its `expect wrong` line.
fn with_findings() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.on_build("run", "wrong", "--cases 5 --out out").exits(1);
    sandbox
}

#[test]
fn an_expect_line_does_not_cover_a_case_that_was_verified() {
    let sandbox = with_findings();
    let held = format!("out/findings {HELD}");
    sandbox.on_build("gate", "", &format!("{held} --update-baseline")).exits(0).says("is stale");
    sandbox.on_build("gate", "", &held).exits(0).says("is stale");
    sandbox.on_build("gate", "wrong-when-reduced", &held).exits(1).says("new findings");
    sandbox.against("gate", "wrong-when-reduced", "", "out/findings --cases 5").exits(1);

    // An edit makes it another case, but the file is the same.
    for file in std::fs::read_dir(sandbox.path("out/findings")).unwrap() {
        let path = file.unwrap().path();
        std::fs::write(&path, sandbox.read(&path).replace("b0", "start")).unwrap();
    }
    sandbox.on_build("gate", "wrong-when-reduced", &held).exits(1).says("new findings");
    sandbox.on_build("gate", "", HELD).exits(0);
    std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    sandbox.on_build("gate", "", HELD).exits(3).says("that are gone");
}

#[test]
fn an_expect_line_that_is_no_longer_needed_fails_the_gate() {
    let sandbox = with_findings();
    let flags = "out/findings --cases 5 --junit out.xml";
    sandbox.on_build("gate", "wrong-when-reduced", flags).exits(0);
    sandbox.on_build("gate", "", flags).exits(1).says("passes unexpectedly");
    assert!(sandbox.read("out.xml").contains("is stale"));

    let held = format!("{flags} --baseline base.json");
    sandbox.on_build("gate", "wrong-when-reduced", &format!("{held} --update-baseline")).exits(0);
    sandbox.on_build("gate", "", &held).exits(1).says("passes unexpectedly");
}

#[test]
fn a_known_cause_hides_nothing_on_any_case_of_the_baseline() {
    let held = "--cases 700 --baseline base.json";
    let sandbox = with_baseline("empty-range/50", held);
    assert!(sandbox.read("base.json").len() < 700 * 30 + 3000);
    let gated = sandbox.on_build("gate", "empty-range/50 no-slot/4@650", &format!("{held} --json"));
    let gated = gated.exits(1).json();
    // A cause goes on to say what its reduced cases have in common.
    let first_cause = |list: &str| gated[list][0]["cause"].as_str().unwrap().split(',').next();
    assert_eq!(first_cause("findings"), Some("assertion failed: no-slot"));
    assert_eq!(first_cause("known"), Some("assertion failed: empty-range"));

    // The very same words, on late cases that were verified.
    let sandbox = with_baseline("no-slot@690", held);
    sandbox.on_build("gate", "no-slot@680", held).exits(1);
}

#[test]
fn a_known_cause_does_not_hide_another_on_new_cases() {
    let sandbox = with_baseline("empty-range/5", HELD);
    let more = "--cases 120 --baseline base.json";
    sandbox.on_build("gate", "empty-range/5 no-slot@100", more).exits(1).says("no-slot");
}

#[test]
fn a_smaller_budget_still_runs_every_case_of_the_baseline() {
    let sandbox = with_baseline("", HELD);
    for budget in ["--cases 5", "--time 1ms", "--cases 5 --seed 1", "--time 1ms --seed 1"] {
        let flags = format!("{budget} --baseline base.json --json");
        let gated = sandbox.on_build("gate", "rare@59", &flags).exits(1).json();
        assert_eq!(gated["remembered"]["run"], 60, "{budget}");
    }
}

#[test]
fn an_allocator_that_fails_on_every_case_does_not_pass() {
    let sandbox = Sandbox::new();
    let never_passes = |cases: u32| {
        let held = format!("--cases {cases} --baseline base.json");
        for flags in [&format!("{held} --update-baseline"), &held] {
            sandbox
                .on_build("gate", "rare@0", flags)
                .exits(3)
                .says("no generated case was verified");
        }
    };
    never_passes(2);
    // The fault spares a file, as that has no number.
    sandbox.write("corpus/f.rp", "regproof 1\nmachine x86-64\nfunction f\nb0:\n ret");
    never_passes(8);
}

#[test]
fn wrong_code_in_place_of_a_crash_is_new() {
    let sandbox = with_baseline("wrong/3 rare@30", HELD);
    sandbox.on_build("gate", "wrong/3", HELD).exits(1).says("new findings");
    sandbox.against("gate", "wrong@50", "rare@50", "--cases 60").exits(1);
}

#[test]
fn a_fix_is_reported_and_passes() {
    let sandbox = with_baseline("empty-range/5", HELD);
    sandbox.on_build("gate", "", HELD).exits(0).says("no longer need it");
}

#[test]
fn declining_what_was_verified_is_a_regression() {
    let sandbox = with_baseline("", HELD);
    sandbox.on_build("gate", "declines", HELD).exits(1).says("are unsupported");
    sandbox.against("gate", "declines", "", "--cases 60").exits(1).says("are unsupported");

    // A file of the corpus is skipped only if nothing has verified it.
    let branching = "regproof 1\nmachine x86-64\nfunction f\nb0:\n jump -> b1\nb1:\n ret";
    sandbox.write("corpus/f.rp", branching);
    let held = "--cases 1 --baseline base.json";
    sandbox.on_build("gate", "", &format!("{held} --update-baseline")).exits(0);
    sandbox.on_build("gate", "declines", held).exits(1).says("corpus/f.rp");
}

#[test]
fn dropping_a_feature_is_a_regression() {
    let sandbox = with_baseline("", HELD);
    for command in ["gate", "run"] {
        sandbox.on_build(command, "straight", HELD).exits(1).says("no longer takes control-flow");
        sandbox.against(command, "straight", "", "--cases 20").exits(1).says("no longer takes");
        sandbox.against(command, "", "straight", "--cases 20").exits(0).says("Not generated");
    }
    // Another allocator's features say nothing of what this one took.
    sandbox.on_build("gate", "", "--cases 20 --against greedy").exits(0);
}

#[test]
fn taking_more_features_passes_and_is_still_held_to_the_baseline() {
    let sandbox = with_baseline("straight", HELD);
    let gated = sandbox.on_build("gate", "", &format!("{HELD} --json")).exits(0).json();
    assert_eq!(gated["remembered"]["run"], 60);
}

#[test]
fn a_broken_reference_excuses_nothing_in_silence() {
    let sandbox = Sandbox::new();
    for command in ["gate", "run"] {
        for new in ["", "empty-range/20"] {
            let ran = sandbox.against(command, new, "rare", "--cases 60");
            ran.exits(3).says("the reference verifies only 0 of");
        }
        sandbox.against(command, "wrong/20", "wrong", "--cases 60").exits(3);
        sandbox.against(command, "rare@20", "rare@20", "--cases 60").exits(3).says("40 of 60");
        let same = sandbox.against(command, "rare@50", "rare@50", "--cases 60");
        same.exits(0).says("excused 10 of 60");
    }
}

#[test]
fn a_reference_that_is_broken_on_one_target_is_noticed() {
    let flags = "--cases 30 --target synthetic,hexagon";
    let ran = Sandbox::new().against("gate", "no-hexagon", "no-hexagon", flags);
    ran.exits(3).says("on hexagon the reference verifies only 0 of 10");
}

#[test]
fn a_corpus_does_not_stand_in_for_a_baseline_of_other_targets() {
    let sandbox = Sandbox::new();
    sandbox.write("corpus/f.rp", "regproof 1\nmachine x86-64\nfunction f\nb0:\n ret");
    let words = "gate --allocator greedy --cases 3 --insts 3 --baseline base.json --target";
    sandbox.run(&format!("{words} x86-64 --update-baseline"), &[]).exits(0);
    sandbox.run(&format!("{words} hexagon"), &[]).exits(3);
}

#[test]
fn a_reference_that_did_not_judge_a_case_does_not_excuse_it() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "corpus/f.rp",
        "regproof 1\nmachine x86-64\nfunction f\nb0:\n jump -> b1\nb1:\n ret",
    );
    let words = "gate --allocator {} --against {} --oracle checker --cases 1 --json";
    let builds = [sandbox.build("new", "rare"), sandbox.build("old", "straight")];
    let gated = sandbox.run(words, &[&builds[0], &builds[1]]).exits(1).json();
    assert_ne!(gated["corpus"][0]["finding"], Value::Null);
}

#[test]
fn an_unchanged_allocator_passes_under_any_seed_and_a_changed_one_does_not() {
    let faults = "empty-range/5 rare@70";
    let sandbox = with_baseline(faults, HELD);
    for seed in 1..=2 {
        let flags = format!("--cases 80 --baseline base.json --seed {seed}");
        sandbox.on_build("gate", faults, &flags).exits(0).says("has not changed");
        sandbox.on_build("gate", "empty-range/5 no-slot@70", &flags).exits(1);
        // Only the baseline's own cases can show that a known bug has spread.
        sandbox.on_build("gate", "empty-range/2", &flags).exits(1);
    }
}

#[test]
fn a_built_in_allocator_with_many_bugs_passes_under_any_seed() {
    let sandbox = Sandbox::new();
    let words = format!("gate --allocator regalloc2-fast {QUICK} --baseline base.json");
    sandbox.run(&format!("{words} --cases 5 --update-baseline"), &[]).exits(0);
    sandbox.run(&format!("{words} --cases 150 --seed 3"), &[]).exits(0).says("has not changed");
}

#[test]
fn a_change_that_no_file_shows_does_not_pass_as_an_old_bug() {
    let sandbox = Sandbox::new();
    let gate = |faults: &str, flags: &str| {
        let allocator = format!("cmd:python3 '{}'", project("tests/rebuilt.py"));
        let words = format!("gate --allocator {{}} {QUICK} --baseline base.json {flags}");
        let ran = sandbox.command(&words, &[&allocator]).env("FAULTS", faults).output();
        ran.unwrap().status.code()
    };
    assert_eq!(gate("empty-range/5", "--cases 30 --update-baseline"), Some(0));
    assert_eq!(gate("empty-range/5 wrong@40", "--cases 60"), Some(1));
    assert_eq!(gate("empty-range/5 no-slot/5", "--cases 60 --seed 1"), Some(1));
    // Too frequent for the baseline to have missed, and on cases of another sort.
    assert_eq!(gate("empty-range/5 no-slot@30", "--cases 90"), Some(1));
    assert_eq!(gate("empty-range/5 no-slot@30", "--cases 33 --profile loops"), Some(1));
}

#[test]
fn a_known_panic_may_move_to_another_line() {
    let sandbox = with_baseline("panic/5", HELD);
    sandbox.on_build("gate", "panic/5 moved", &format!("{HELD} --seed 1")).exits(0);
}

#[test]
fn a_baseline_of_another_generator_is_stale() {
    let sandbox = with_baseline("", HELD);
    sandbox.write("base.json", sandbox.read("base.json").replace("\"seed\": 0", "\"seed\": 9"));
    sandbox.on_build("gate", "", &format!("{HELD} --seed 5")).exits(3).says("none of these cases");
}

#[test]
fn a_baseline_keeps_a_machine_file_and_its_limit() {
    let sandbox = Sandbox::new();
    let words =
        "gate --allocator greedy --cases 6 --insts 5 --regs 2 --baseline b.json --target {}";
    let machine = project("tests/stored/tiny-1.machine");
    sandbox.run(&format!("{words} --update-baseline"), &[&machine]).exits(0);
    let gated = sandbox.run(&format!("{words} --seed 1 --json"), &[&machine]).exits(0).json();
    assert_eq!(gated["remembered"]["run"], 6);
}
