//! Under `ulimit -v`, a lack of memory is a message and status 2: no abort, and no finding.

use crate::sandbox::{Ran, Sandbox, project};

const MIB: u64 = 1024;

/// Runs the program with this many KiB of address space.
fn limited(sandbox: &Sandbox, kib: u64, words: &str) -> Ran {
    sandbox.shell(&format!("ulimit -c 0; ulimit -v {kib}; exec \"$0\" {words}"))
}

/// A limit under which the system can load the program, and little more.
fn least_to_start(sandbox: &Sandbox) -> u64 {
    let mut limits = (16..1024).step_by(2).map(|mib| mib * MIB);
    limits.find(|&kib| limited(sandbox, kib, "--version").status == Some(0)).unwrap()
}

/// Raises the limit until the command passes. Until then it must blame the limit.
#[track_caller]
fn passes_with_enough(sandbox: &Sandbox, words: &str) -> Ran {
    let least = least_to_start(sandbox);
    for kib in (least..least + 1024 * MIB).step_by(6 * MIB as usize) {
        let ran = limited(sandbox, kib, words);
        if ran.status == Some(0) {
            assert!(kib > least, "it never lacked memory");
            return ran;
        }
        assert!(!ran.err.contains("panicked"), "{ran:?}");
        ran.exits(2).says(&format!("ulimit -v {kib}"));
    }
    panic!("it never passed");
}

#[test]
fn a_check_with_z3() {
    let case = project("tests/stored/regalloc2-0.15.2.json");
    passes_with_enough(&Sandbox::new(), &format!("check '{case}' --jobs 2"));
}

#[test]
fn the_optimum() {
    let case = project("tests/stored/regalloc2-0.15.2.bin");
    passes_with_enough(&Sandbox::new(), &format!("optimal '{case}'"));
}

#[test]
fn a_campaign_keeps_what_it_has_done() {
    let sandbox = Sandbox::new();
    let words = "run --allocator greedy --insts 8 --jobs 1 --out night --json";
    sandbox.run(&format!("{words} --cases 3"), &[]).exits(0);
    let summary = passes_with_enough(&sandbox, &format!("{words} --cases 6")).json();
    assert_eq!([&summary["cases"], &summary["results"]["verified"]], [6, 6]);
}

/// The function takes little memory to read, and much to allocate.
#[test]
fn a_forked_allocator_is_not_blamed() {
    let sandbox = Sandbox::new();
    let header = "regproof 1\nmachine x86-64\nfunction f\nb0:";
    sandbox.write("f.rp", format!("{header}\nop def v900000:gr64\nret use v900000"));
    passes_with_enough(
        &sandbox,
        "check f.rp --allocator greedy --oracle checker --jobs 1 --timeout 60s",
    );
}

#[test]
fn a_real_crash_is_still_a_finding() {
    let case = project("corpus/regalloc2/ion-same-fixed-use-twice.rp");
    let words = format!("check '{case}' --allocator regalloc2-ion --jobs 1");
    limited(&Sandbox::new(), 2048 * MIB, &words).exits(1).says("crash");
}
