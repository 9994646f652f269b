//! What each fuzz target does with its bytes. A failure is a panic.
//!
//! With `REGPROOF_FUZZ_CASE` set, a target prints the case that its input stands for, and stops.

mod known;

use arbitrary::Unstructured;
use regproof_alloc::LinearScan;
use regproof_regalloc2::Dump;
use regproof_gen::{Generator, Target};
use regproof_harness::{Judge, Oracle};
use regproof_ir::{Allocator, Case, Features, Machine, Verdict};
use regproof_oracle::mutate::{Mutation, Truth};
use strum::IntoEnumIterator;

pub use known::regalloc2;

fn show_if_asked(text: impl FnOnce() -> String) {
    if std::env::var_os("REGPROOF_FUZZ_CASE").is_some() {
        print!("{}", text());
        std::process::exit(0);
    }
}

/// The first three bytes choose the target, its registers and the size. The rest drive the generator.
fn generate(bytes: &mut Unstructured, features: Features) -> Case {
    let [target, regs, insts] = bytes.arbitrary::<[u8; 3]>().unwrap_or_default();
    let regs = Some(u32::from(regs % 12)).filter(|regs| (2..9).contains(regs));
    let machine =
        Machine::BUILTIN.get(usize::from(target % 5)).and_then(|name| Machine::builtin(name, regs));
    let mut generator = Generator::new(machine.map_or(Target::Synthetic(regs), Target::Machine));
    (generator.features, generator.insts) = (features, Some(1 + u32::from(insts % 64)));
    generator.arbitrary(bytes)
}

/// Generate, allocate, verify.
pub fn allocator(mut allocator: impl Allocator, bytes: &[u8]) {
    let case = generate(&mut Unstructured::new(bytes), allocator.features());
    show_if_asked(|| case.to_text());
    let judgement = Judge::new([Oracle::Checker]).attempt(&mut allocator, &case);
    assert_eq!(judgement.verdict, Verdict::Verified, "{}", judgement.message);
}

/// The oracles against each other, and against what is known of a mutant.
pub fn oracles(bytes: &[u8]) {
    let mut bytes = Unstructured::new(bytes);
    let (kind, seed) = bytes.arbitrary::<(u8, u16)>().unwrap_or_default();
    let kind = Mutation::iter().cycle().nth(kind.into()).expect("the cycle has no end");
    let mut case = generate(&mut bytes, Features::all());
    let right =
        LinearScan::default().allocate(&case.machine, &case.function).expect("it has a witness");
    let (allocation, truth) = match kind.apply(&case.machine, &case.function, &right, seed.into()) {
        Some(mutant) => (mutant.allocation, mutant.truth),
        None => (right, Truth::Right),
    };
    case.allocation = Some(allocation.clone());
    show_if_asked(|| case.to_text());
    let [checker, smt] = [Oracle::Checker, Oracle::Smt]
        .map(|oracle| Judge::new([oracle]).verify(&case, &allocation));
    let expected = match (truth, checker.verdict) {
        (Truth::Harmful, _) | (Truth::NotSeenToFail, Verdict::Wrong) => Verdict::Wrong,
        _ => Verdict::Verified,
    };
    assert_eq!(
        [checker.verdict, smt.verdict],
        [expected; 2],
        "{kind}: {}; {}",
        checker.message,
        smt.message
    );
}

/// Every reader. What one accepts must print, read back, and be judged without a panic.
pub fn parsers(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    show_if_asked(|| text.to_string());
    if let Ok(machine) = Machine::from_text("input", &text) {
        let again = Machine::from_text("printed", &machine.to_text())
            .unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(again.to_text(), machine.to_text());
    }
    let cases = [
        Case::from_text("input", &text).ok().map(|(case, _)| case),
        Case::from_json("input", &text).ok(),
        Dump::case_from_json("input", &text).and_then(Result::ok).map(|(case, _)| case),
        Dump::from_bincode("input", bytes)
            .and_then(|dump| dump.to_case("input", None))
            .ok()
            .map(|(case, _)| case),
    ];
    for case in cases.into_iter().flatten() {
        let printed = case.to_text();
        let again = [
            Case::from_text("printed", &printed).map(|(case, _)| case),
            Case::from_json("printed", &case.to_json()),
        ];
        for again in again {
            assert_eq!(again.unwrap_or_else(|error| panic!("{error}")).to_text(), printed);
        }
        if let Some(allocation) = &case.allocation {
            let judgement = Judge::new([Oracle::Checker]).verify(&case, allocation);
            assert_ne!(judgement.verdict, Verdict::Disagreement, "{}", judgement.message);
        }
    }
}
