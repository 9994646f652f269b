//! A file of each stored format, in each released version, opens whole. Never edit `tests/stored`.

use std::process::Command;

use serde_json::Value;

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

/// One shard of two, of regalloc2-fast on 200 small synthetic cases.
#[test]
fn a_campaign_of_version_2() {
    let sandbox = Sandbox::new();
    let copy =
        Command::new("cp").args(["-R", &stored("campaign-2")]).arg(sandbox.path("out")).status();
    assert!(copy.unwrap().success());
    let state: Value = serde_json::from_str(&sandbox.read("out/campaign.json")).unwrap();
    let merged = sandbox.run("report out --json", &[]).exits(1).json();
    assert_eq!([&merged["cases"], &merged["missing_shards"]], [100, 1]);
    assert_eq!(merged["campaigns"][0]["budget"]["cases"], 200);
    assert_eq!(merged["results"], state["summary"]["results"]);
    for finding in merged["findings"].as_array().unwrap() {
        assert!(sandbox.read(finding["case"].as_str().unwrap()).contains("from regalloc2-fast"));
    }

    let resume = "run --allocator regalloc2-fast --target synthetic --oracle checker --insts 10 --shard 0/2 --cases 204 --out out --json";
    sandbox.run(resume, &[]).exits(2).says("another build");
    let resumed = sandbox.run(&format!("{resume} --allow-rebuilt"), &[]).exits(1).json();
    assert_eq!(resumed["cases"], 102);
}

/// It is of the build `empty-range/5`, on one file and 20 generated cases.
#[test]
fn a_baseline_of_version_2() {
    let sandbox = Sandbox::new();
    sandbox.write("base.json", std::fs::read(stored("baseline-2.json")).unwrap());
    let held = "--cases 20 --baseline base.json --json";
    let gated = sandbox.on_build("gate", "empty-range/5", held).json();
    assert_eq!([&gated["remembered"]["version"], &gated["remembered"]["cases"]], [2, 21]);
    assert_eq!(gated["missing_files"][0], "corpus/f.rp");
    assert_eq!(gated["known"][0]["cause"], "assertion failed: empty-range");

    sandbox.write("corpus/f.rp", "regproof 1\nmachine x86-64\nfunction f\nb0:\n ret");
    let gated = sandbox.on_build("gate", "straight", held).exits(1).json();
    assert_eq!(gated["dropped_features"][0], "control-flow");
    let costs = gated["costs"].as_array().unwrap();
    assert!(costs.iter().any(|change| change["target"] == "x86-64"), "{gated}");
}
