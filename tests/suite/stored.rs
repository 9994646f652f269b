//! A file of each stored format, in each released version, opens whole. Never edit `tests/stored`.

use crate::sandbox::{Sandbox, project};

fn stored(name: &str) -> String {
    project(&format!("tests/stored/{name}"))
}

#[test]
fn a_case_is_the_same_as_text_and_as_json() {
    let sandbox = Sandbox::new();
    let [text, json] = ["case-1.rp", "case-1.json"].map(|name| {
        sandbox.run("check --expect {}", &[&stored(name)]).exits(0);
        sandbox.run("show {}", &[&stored(name)]).exits(0).out
    });
    assert!(text == json && text.contains("=> folded"), "{text}\n{json}");
}

#[test]
fn a_machine() {
    Sandbox::new().run("run --cases 5 --target {}", &[&stored("tiny-1.machine")]).exits(0);
}

/// Its exits take any register, so this also holds each allocator to the epilogue.
#[test]
fn a_machine_with_a_link_register_and_tail_calls() {
    let machine = stored("linked-1.machine");
    Sandbox::new().run("run --cases 60 --insts 20 --target {}", &[&machine]).exits(0);
}

#[test]
fn a_dump() {
    let ran =
        Sandbox::new().run("check --allocator regalloc2-ion {}", &[&stored("regalloc2-0.15.bin")]);
    ran.exits(1).says("gave_up");
}

#[test]
fn a_campaign() {
    let merged = Sandbox::new().run("report --json {}", &[&stored("campaign-1")]).json();
    assert_eq!(
        [&merged["cases"], &merged["results"]["verified"], &merged["findings"][0]["count"]],
        [8, 6, 2]
    );
}

#[test]
fn a_baseline() {
    let fill = [&*project("corpus/moves"), &stored("baseline-1.json")];
    let gated = Sandbox::new()
        .run("gate {} --allocator greedy --cases 1 --json --baseline {}", &fill)
        .json();
    assert!(!gated["costs"].as_array().unwrap().is_empty(), "{gated}");
}
