//! Fuzzing regalloc2, whose known bugs would otherwise end every run in its first second.

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;

use arbitrary::Unstructured;
use regproof_regalloc2::{Algorithm, Regalloc2};
use regproof_harness::{Contender, Fingerprint, Input, Judge, Oracle, Reduction, Setup, Test};
use regproof_ir::{Allocator, Case, Verdict};

/// The findings that the cases in the corpus reduce to.
static KNOWN: LazyLock<BTreeSet<Fingerprint>> = LazyLock::new(|| {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../corpus/regalloc2"));
    let files = files.expect("the corpus is beside the fuzzer").flatten();
    let cases = files.filter_map(|file| Input::read(&file.path()).ok());
    let found = |input: Input| {
        [Algorithm::Ion, Algorithm::Fastalloc].map(|algorithm| reduce(algorithm, &input.case))
    };
    cases.flat_map(found).flatten().filter_map(|reduction| Some(reduction.finding?.id)).collect()
});

fn reduce(algorithm: Algorithm, case: &Case) -> Option<Reduction> {
    let mut setup = Setup::new([Contender::new(move || Regalloc2::new(algorithm))]);
    setup.judge = Judge::new([Oracle::Checker]);
    Reduction::of(case, &setup, &Test::Failure, None).ok()
}

/// Generate, allocate, verify; a failure counts only if its cause is new.
pub fn regalloc2(algorithm: Algorithm, bytes: &[u8]) {
    let mut allocator = Regalloc2::new(algorithm);
    let case = crate::generate(&mut Unstructured::new(bytes), allocator.features());
    crate::show_if_asked(|| case.to_text());
    // libFuzzer's hook aborts on any panic.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let attempt =
        AssertUnwindSafe(|| Judge::new([Oracle::Checker]).attempt(&mut allocator, &case).verdict);
    let verdict = panic::catch_unwind(attempt).ok();
    panic::set_hook(hook);
    if verdict != Some(Verdict::Verified) {
        let reduction =
            reduce(algorithm, &case).unwrap_or_else(|| panic!("the result is {verdict:?}"));
        let known = reduction.finding.as_ref().is_some_and(|finding| KNOWN.contains(&finding.id));
        assert!(known, "a new finding:\n{}", reduction.to_text());
    }
}
