//! Campaigns that are split, stopped, killed and resumed come to the same thing as one that is not.

use std::num::NonZero;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use regproof::ir::Verdict;
use regproof::{Budget, Merged, Output, Shard, Summary};
use serde_json::Value;

use crate::planted::{self, has_call, no_reloads};
use crate::sandbox::{Ran, Sandbox, eventually, faulty};

/// A campaign that has findings.
const RUN: &str =
    "run --target synthetic --allocator regalloc2-fast --oracle checker --insts 10 --json";

/// What a summary says, without its times and its paths.
fn essence(mut json: Value) -> Value {
    for finding in json["findings"].as_array_mut().unwrap() {
        finding
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !["case", "replay", "drawn"].contains(&&**key));
    }
    let rows = json["rows"].as_array_mut().unwrap();
    rows.iter_mut().for_each(|row| row["seconds"] = 0.into());
    rows.sort_by_key(ToString::to_string);
    json["seconds"] = 0.into();
    json
}

fn essence_of(summary: &Summary) -> Value {
    essence(serde_json::to_value(summary).unwrap())
}

/// Starts a campaign of hours in `out`, and waits until it has stored a finding.
fn start_long_run(sandbox: &Sandbox) -> Child {
    let mut command = sandbox.command(&format!("{RUN} --time 8h --out out"), &[]);
    let child = command.stdout(Stdio::piped()).spawn().unwrap();
    let state = sandbox.path("out/campaign.json");
    eventually("a finding is stored", || {
        std::fs::read_to_string(&state).is_ok_and(|json| json.contains("\"cause\""))
    });
    child
}

/// Resumes the campaign in `out` for some more cases, and holds it against one run in one go.
#[track_caller]
fn resumes_as_if_nothing_happened(sandbox: &Sandbox) {
    let state: Value = serde_json::from_str(&sandbox.read("out/campaign.json")).unwrap();
    let cases = state["summary"]["cases"].as_u64().unwrap() + 150;
    let resumed = sandbox.run(&format!("{RUN} --cases {cases} --out out"), &[]).exits(1).json();
    let whole = sandbox.run(&format!("{RUN} --cases {cases}"), &[]).exits(1).json();
    assert_eq!(essence(resumed), essence(whole));
    sandbox.run("check --expect out/findings", &[]).exits(0);
}

#[test]
fn four_shards_merged_equal_one_run() {
    let sandbox = Sandbox::new();
    let mut campaign = planted::campaign(
        |function, allocation| {
            assert!(!has_call(function) || function.blocks.len() < 3);
            no_reloads(function, allocation);
        },
        90,
    );
    let whole = campaign.run().unwrap();
    assert!(
        [Verdict::Verified, Verdict::Wrong, Verdict::Crash]
            .iter()
            .all(|&kind| whole.results.get(kind) > 0)
    );
    for index in 1..=4 {
        campaign.shard = Shard::new(index, 4).unwrap();
        campaign.output = Output::Resumable(sandbox.path(format!("shards/{index}")));
        assert!(campaign.run().unwrap().cases < 25);
    }
    let merged = Merged::read(&[sandbox.path("shards")]).unwrap().summary;
    assert_eq!(essence_of(&merged), essence_of(&whole));
    assert!(merged.findings.iter().zip(&whole.findings).all(|(a, b)| a.text.starts_with(&b.text)));
    sandbox.run("report shards shards/2", &[]).exits(2).says("count twice");
}

#[test]
fn the_number_of_workers_changes_nothing() {
    let mut campaign = planted::campaign(no_reloads, 40);
    let [one, five] = [1, 5].map(|jobs| {
        campaign.setup.jobs = NonZero::new(jobs);
        essence_of(&campaign.run().unwrap())
    });
    assert_eq!(one, five);
}

#[test]
fn ctrl_c_ends_with_a_summary() {
    let sandbox = Sandbox::new();
    let child = start_long_run(&sandbox);
    sandbox.run(&format!("{RUN} --out out"), &[]).exits(2).says("another run is using");
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(Ran::from(child.wait_with_output().unwrap()).exits(1).json()["interrupted"], true);
    eventually("no child is left", || sandbox.processes() == 0);
    resumes_as_if_nothing_happened(&sandbox);
}

#[test]
fn kill_9_loses_nothing() {
    let sandbox = Sandbox::new();
    let mut child = start_long_run(&sandbox);
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("no child is left", || sandbox.processes() == 0);
    sandbox.run("check --expect out/findings", &[]).exits(0);
    resumes_as_if_nothing_happened(&sandbox);
}

#[test]
fn kill_9_takes_a_hanging_allocator_and_its_children_along() {
    let sandbox = Sandbox::new();
    let mut command =
        sandbox.command("run --allocator {} --timeout 1h --jobs 1", &[&faulty("hang")]);
    let mut child = command.spawn().unwrap();
    // Ours, the watchdog, the allocator and its child.
    eventually("the allocator hangs", || sandbox.processes() >= 4);
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("no child is left", || sandbox.processes() == 0);
}

#[test]
fn a_full_disk_loses_nothing() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{RUN} --cases 100000 --max-findings 1 --out out"), &[]).exits(1);
    let before = sandbox.read("out/campaign.json");
    // A limit on the size of files makes a write fail half way, as a full disk does.
    let full = format!("trap '' XFSZ; ulimit -f 2; exec \"$0\" {RUN} --cases 100000 --out out");
    sandbox.shell(&full).exits(2).says("out/campaign.json");
    assert_eq!(sandbox.read("out/campaign.json"), before);
    assert_eq!(std::fs::read_dir(sandbox.path("out")).unwrap().count(), 2);
    resumes_as_if_nothing_happened(&sandbox);
}

#[test]
fn a_finished_campaign_runs_no_further_and_another_is_refused() {
    let sandbox = Sandbox::new();
    let mut campaign = planted::campaign(|_, _| {}, 0);
    (campaign.budget, campaign.output) =
        (Budget::Cases(10), Output::Resumable(sandbox.path("out")));
    assert_eq!(essence_of(&campaign.run().unwrap()), essence_of(&campaign.run().unwrap()));
    campaign.cases.seed = 7;
    assert!(campaign.run().unwrap_err().to_string().contains("has seed 0, not 7"));
}

#[test]
fn the_report_stands_alone_and_keeps_text_as_text() {
    let sandbox = Sandbox::new();
    sandbox
        .run(
            "run --allocator {} --target synthetic --cases 6 --insts 3 --out a",
            &[&faulty("raise")],
        )
        .exits(1);
    sandbox
        .run(
            "run --allocator {} --target synthetic --cases 6 --insts 3 --out b",
            &[&faulty("no-edits")],
        )
        .exits(1);
    assert_eq!(sandbox.run("report a b --json", &[]).exits(1).json()["cases"], 12);
    let page = sandbox.read("report.html");
    assert!(
        page.contains("&#60;script&#62;alert(")
            && page.contains("<svg")
            && page.contains(" check ")
    );
    assert!(!page.contains("<script") && !page.contains(" src=") && !page.contains("<link"));
    sandbox.write("empty/note.txt", "");
    sandbox.run("report empty", &[]).exits(2).says("no campaign here");
}
