//! What passes the gate, and what does not.

use regproof::{Budget, Gate, Gated, Oracle, Status};

use crate::planted::{Fault, has_call, has_constant, planted};
use crate::sandbox::{NO_ALLOCATION, Sandbox, faulty, project};

const NONE: Fault = |_, _| {};
const CALLS: Fault = |function, _| assert!(!has_call(function));
const CONSTANTS: Fault = |function, _| assert!(!has_constant(function));

fn gate(fault: Fault, change: impl FnOnce(&mut Gate)) -> Gated {
    let mut gate = Gate::new(planted(fault));
    (gate.budget, gate.cases.insts) = (Budget::Cases(120), Some(12));
    gate.setup.judge.oracles = vec![Oracle::Checker];
    change(&mut gate);
    gate.run(&mut |_| {}).unwrap()
}

#[test]
fn a_reference_excuses_only_the_cases_that_it_fails_on() {
    let against =
        |reference: Fault| gate(CALLS, |gate| gate.setup.reference = Some(planted(reference)));
    let same = against(CALLS);
    assert!(same.passed && same.summary.shared > 0);
    assert_eq!(against(NONE).status(), Status::Findings);
    let other =
        against(|function, _| assert!(!has_call(function) || function.insts.len() % 2 == 0));
    assert!(!other.passed && other.summary.shared > 0);
}

#[test]
fn a_baseline_excuses_only_the_findings_that_it_knows() {
    let sandbox = Sandbox::new();
    let run = |fault, update| {
        gate(fault, |gate| {
            gate.budget = Budget::Cases(24);
            (gate.baseline, gate.update_baseline) = (Some(sandbox.path("base.json")), update)
        })
    };
    assert!(run(CALLS, true).passed);
    let again = run(CALLS, false);
    assert!(again.passed && again.known.len() == 1);
    assert!(run(NONE, false).passed);
    assert_eq!(run(CONSTANTS, false).status(), Status::Findings);
    // The same cause, on cases that used to be verified.
    let spread: Fault = |function, allocation| {
        let mut function = function.clone();
        function.insts[0].call = Some(0.into());
        CALLS(&function, allocation);
    };
    assert_eq!(run(spread, false).status(), Status::Findings);
}

#[test]
fn a_cost_past_the_tolerance_fails() {
    let (sandbox, words) = (Sandbox::new(), "gate --allocator {} --cases 12 --baseline base.json");
    sandbox.run(words, &[&faulty("none")]).exits(2).says("--update-baseline");
    sandbox.run(&format!("{words} --update-baseline"), &[&faulty("none")]).exits(0);
    sandbox.run(words, &[&faulty("none")]).exits(0).says("+0.0%");
    sandbox.run(words, &[&faulty("costly")]).exits(1).says("the cost on x86-64 is +");
    sandbox.run(&format!("{words} --tolerance 101"), &[&faulty("costly")]).exits(0);
    sandbox.run(&format!("{words} --seed 1"), &[&faulty("none")]).exits(0);
    sandbox.run(&format!("{words} --seed 1"), &[&faulty("costly")]).exits(1);
}

#[test]
fn unknown_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("corpus/f.rp", NO_ALLOCATION);
    sandbox.run("gate --allocator greedy --cases 6", &[]).exits(3).says("The gate fails");
}

#[test]
fn the_corpus_is_replayed_and_may_list_its_own_failures() {
    let sandbox = Sandbox::new();
    let case = std::fs::read_to_string(project("corpus/regalloc2/fast-stack-def.rp")).unwrap();
    let words = "gate --allocator regalloc2-fast --cases 1 --insts 1";
    sandbox.write("corpus/bug.rp", &case);
    sandbox.run(words, &[]).exits(0);
    sandbox.write("corpus/bug.rp", case.replace("expect", "# expect"));
    sandbox.run(words, &[]).exits(1);
    sandbox.run(&format!("{words} --no-corpus"), &[]).exits(0);
}

#[test]
fn junit_is_well_formed_whatever_the_allocator_says() {
    let sandbox = Sandbox::new();
    let words = "gate --allocator {} --target synthetic --cases 6 --insts 3 --junit out.xml --markdown out.md";
    let ran = sandbox.run(words, &[&faulty("raise")]).exits(1);
    assert!(!ran.out.contains('\x1b'));
    let failures = "import xml.etree.ElementTree as x; print(*(f.text for f in x.parse('out.xml').iter('failure')))";
    sandbox
        .shell(&format!("python3 -c \"{failures}\""))
        .exits(0)
        .says("<script>alert('x')</script> ]]>");
    assert!(sandbox.read("out.md").contains("ValueError"));
}
