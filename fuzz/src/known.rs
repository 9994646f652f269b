//! The targets for regalloc2, whose known bugs would otherwise end every run in its first second.

use std::collections::BTreeSet;
use std::error::Error;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, process};

use arbitrary::Unstructured;
use regproof_harness::{Contender, Fingerprint, Input, Judge, Oracle, Reduction, Setup, Test};
use regproof_ir::{Allocator, Case, Verdict};
use regproof_regalloc2::{Algorithm, Regalloc2};

use crate::input::{generate, show_if_asked};

/// The variable that names the folder of known failures, and the folder if it is not set.
const CORPUS_VARIABLE: &str = "REGPROOF_FUZZ_CORPUS";
const DEFAULT_CORPUS: &str = "corpus/regalloc2";

static CORPUS: LazyLock<Vec<Case>> = LazyLock::new(read_corpus_or_exit);

/// Reducing the corpus is slow, so it waits for the first failure.
static KNOWN: LazyLock<BTreeSet<Fingerprint>> = LazyLock::new(known_findings);

/// Reads the corpus. It must come before the first input, or libFuzzer would blame that input for
/// a corpus that is missing.
pub fn load_corpus() {
    LazyLock::force(&CORPUS);
}

fn read_corpus_or_exit() -> Vec<Case> {
    let folder = PathBuf::from(env::var_os(CORPUS_VARIABLE).unwrap_or(DEFAULT_CORPUS.into()));
    read_corpus(&folder).unwrap_or_else(|error| {
        eprintln!("error: can't read regalloc2's known failures in {}: {error}", folder.display());
        eprintln!("Set {CORPUS_VARIABLE} to the project's {DEFAULT_CORPUS}.");
        process::exit(2)
    })
}

/// The cases that lie directly in a folder.
fn read_corpus(folder: &Path) -> Result<Vec<Case>, Box<dyn Error>> {
    let mut cases = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path
            .extension()
            .is_some_and(|found| ["rp", "json", "bin"].iter().any(|ours| found == *ours))
        {
            cases.push(Input::read(&path)?.case);
        }
    }
    if cases.is_empty() {
        return Err("the folder holds no case".into());
    }
    Ok(cases)
}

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
    for case in CORPUS.iter() {
        for algorithm in [Algorithm::Ion, Algorithm::Fastalloc] {
            if let Some(reduction) = reduce(algorithm, case)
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
