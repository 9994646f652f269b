//! The targets for regalloc2, whose known bugs would otherwise end every run in its first second.

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::LazyLock;

use arbitrary::Unstructured;
use regproof_harness::{Contender, Fingerprint, Input, Judge, Oracle, Reduction, Setup, Test};
use regproof_ir::{Allocator, Case, Verdict};
use regproof_regalloc2::{Algorithm, Regalloc2};

use crate::input::{generate, show_if_asked};

const CORPUS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../corpus/regalloc2");

static KNOWN: LazyLock<BTreeSet<Fingerprint>> = LazyLock::new(known_findings);

/// Generates a case, allocates it, and verifies the result. A failure counts only if it is new.
pub fn regalloc2(algorithm: Algorithm, bytes: &[u8]) {
    let mut allocator = Regalloc2::new(algorithm);
    let case = generate(&mut Unstructured::new(bytes), allocator.features());
    show_if_asked(|| case.to_text());

    let verdict = verdict_unless_it_panics(&mut allocator, &case);
    if verdict == Some(Verdict::Verified) {
        return;
    }
    let Some(reduction) = reduce(algorithm, &case) else { panic!("the result is {verdict:?}") };
    let is_known = reduction.finding.as_ref().is_some_and(|finding| KNOWN.contains(&finding.id));
    assert!(is_known, "a new finding:\n{}", reduction.to_text());
}

fn verdict_unless_it_panics(allocator: &mut Regalloc2, case: &Case) -> Option<Verdict> {
    // libFuzzer's hook aborts on any panic, so it is set aside.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let attempt = AssertUnwindSafe(|| Judge::new([Oracle::Checker]).attempt(allocator, case));
    let judgement = panic::catch_unwind(attempt);
    panic::set_hook(hook);
    Some(judgement.ok()?.verdict)
}

/// The findings that the cases in the corpus reduce to.
fn known_findings() -> BTreeSet<Fingerprint> {
    let mut known = BTreeSet::new();
    for file in std::fs::read_dir(CORPUS).expect("the corpus is beside the fuzzer").flatten() {
        let Ok(input) = Input::read(&file.path()) else { continue };
        for algorithm in [Algorithm::Ion, Algorithm::Fastalloc] {
            if let Some(reduction) = reduce(algorithm, &input.case)
                && let Some(finding) = reduction.finding
            {
                known.insert(finding.id);
            }
        }
    }
    known
}

fn reduce(algorithm: Algorithm, case: &Case) -> Option<Reduction> {
    let mut setup = Setup::new([Contender::new(move || Regalloc2::new(algorithm))]);
    setup.judge = Judge::new([Oracle::Checker]);
    Reduction::of(case, &setup, &Test::Failure, None).ok()
}
