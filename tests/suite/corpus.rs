//! Every case in `corpus/` gets the verdicts that it expects.

use regproof::{Check, Oracle};

use crate::sandbox::project;

#[track_caller]
fn as_expected(oracle: Oracle, folder: &str, with_our_allocators: bool) {
    let mut check = Check::new([project(folder).into()]);
    (check.expect, check.setup.judge.oracles) = (true, vec![oracle]);
    check.setup.allocators.retain(|_| with_our_allocators);
    check.setup.limits.timeout *= 10;
    let checked = check.run().unwrap();
    let summary = &checked.summary;
    let odd = summary.findings.iter().chain(&summary.undecided);
    let odd = odd.map(|found| {
        format!("{:?}: {}: {}\n{}", found.case, found.allocator, found.cause, found.drawn)
    });
    assert_eq!(odd.chain(checked.errors).collect::<Vec<_>>().join("\n\n"), "");
    assert!(summary.results.total() > 100);
}

#[test]
fn by_the_checker_and_our_allocators_get_each_function_right() {
    as_expected(Oracle::Checker, "corpus", true);
}

#[test]
fn by_z3() {
    as_expected(Oracle::Smt, "corpus", false);
}

#[test]
fn by_the_interpreter() {
    as_expected(Oracle::Interp, "corpus", false);
}
