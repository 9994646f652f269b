//! The reducer keeps the failure, keeps the case allocatable, and ends in a canonical form.

use regproof::ir::{Case, Features, Verdict};
use regproof::{Cases, Judge, Reduction, Setup, Test, allocators::Greedy};

use crate::planted::{self, has_call, no_reloads, planted};
use crate::sandbox::{Sandbox, project};

#[test]
fn a_reduced_case_is_small_allocatable_and_reduces_to_itself() {
    let summary = planted::campaign(no_reloads, 30).run().unwrap();
    assert!(!summary.findings.is_empty());
    for finding in &summary.findings {
        let (case, _) = Case::from_text("finding", &finding.text).unwrap();
        let judge = Judge::default();
        assert!(finding.instructions <= 6, "{}", finding.text);
        assert_eq!(judge.verify(&case, case.allocation.as_ref().unwrap()).verdict, Verdict::Wrong);
        assert_eq!(judge.attempt(&mut Greedy::default(), &case).verdict, Verdict::Verified);
        let again =
            Reduction::of(&case, &Setup::new([planted(no_reloads)]), &Test::Failure, None).unwrap();
        assert_eq!(again.case.function, case.function);
    }
}

#[test]
fn different_cases_of_one_bug_end_alike() {
    let setup = Setup::new([planted(|function, _| assert!(!has_call(function)))]);
    let cases = (0..30).map(|index| Cases::default().get(3 * index + 2, Features::all()));
    let reduce =
        |case: Case| Reduction::of(&case, &setup, &Test::Failure, None).unwrap().case.to_text();
    let texts: Vec<String> =
        cases.filter(|case| has_call(&case.function)).take(5).map(reduce).collect();
    assert_eq!(texts, vec![texts[0].clone(); 5]);
}

#[test]
fn a_test_of_the_users_own() {
    let sandbox = Sandbox::new();
    let case = sandbox.run("gen --target x86-64 --profile calls --insts 60", &[]).exits(0).out;
    sandbox.write("a case.rp", case);
    let json = sandbox
        .run("reduce {} --test {} -o small.rp --json", &["a case.rp", "grep -q 'call(' {}"])
        .exits(0)
        .json();
    assert!(json["instructions"].as_u64() <= Some(2) && sandbox.read("small.rp").contains("call("));
    sandbox.run("check small.rp", &[]).exits(0);
    sandbox.run("reduce small.rp --test false", &[]).exits(2).says("must exit with status 0");
    sandbox.run("reduce small.rp --allocator greedy", &[]).exits(2).says("nothing to reduce");
}

#[test]
fn a_regalloc2_finding_fails_as_a_dump_and_as_json_too() {
    let (sandbox, case) = (Sandbox::new(), project("corpus/regalloc2/fast-stack-def.rp"));
    for file in ["small.bin", "small.json"] {
        sandbox.run("reduce {} --allocator regalloc2-fast -o {}", &[&case, file]).exits(0);
        sandbox
            .run("check {} --allocator regalloc2-fast", &[file])
            .exits(1)
            .says("wrong from regalloc2-fast");
        sandbox.run("check {} --allocator greedy", &[file]).exits(0);
    }
    let dump = std::fs::read(sandbox.path("small.bin")).unwrap();
    // Less its last table, which is a count and a flag for its one block, it is a dump of 0.15.2.
    let as_of_0_15_2 = dump.len() - size_of::<u64>() - 1;
    sandbox.write("older.bin", &dump[..as_of_0_15_2]);
    sandbox.run("check older.bin --allocator regalloc2-fast", &[]).exits(1).says("wrong");
    for length in (0..dump.len()).filter(|&length| length != as_of_0_15_2) {
        sandbox.write(&format!("cut/{length}.bin"), &dump[..length]);
    }
    let errors = &sandbox.run("check cut --json", &[]).exits(2).json()["errors"];
    assert_eq!(errors.as_array().unwrap().len(), dump.len() - 1);
}
