//! The target for every reader. What one accepts must print, read back, and be judged without a
//! panic.

use regproof_harness::{Judge, Oracle};
use regproof_ir::{Case, Machine, Verdict};
use regproof_regalloc2::Dump;

use crate::input::show_if_asked;

/// Gives the bytes to each reader.
pub fn parsers(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    show_if_asked(|| text.to_string());
    if let Ok(machine) = Machine::from_text("input", &text) {
        test_machine(&machine);
    }
    if let Ok((case, _)) = Case::from_text("input", &text) {
        test_case(&case);
    }
    if let Ok(case) = Case::from_json("input", &text) {
        test_case(&case);
    }
    if let Some(Ok((case, _))) = Dump::case_from_json("input", &text) {
        test_case(&case);
    }
    if let Ok(dump) = Dump::from_bincode("input", bytes)
        && let Ok((case, _)) = dump.to_case("input", None)
    {
        test_case(&case);
    }
}

fn test_machine(machine: &Machine) {
    let printed = machine.to_text();
    let again = Machine::from_text("printed", &printed).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(again.to_text(), printed);
}

fn test_case(case: &Case) {
    let printed = case.to_text();
    let (from_text, _) =
        Case::from_text("printed", &printed).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(from_text.to_text(), printed);

    let from_json =
        Case::from_json("printed", &case.to_json()).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(from_json.to_text(), printed);

    if let Some(allocation) = &case.allocation {
        let judgement = Judge::new([Oracle::Checker]).verify(case, allocation);
        assert_ne!(judgement.verdict, Verdict::Disagreement, "{}", judgement.message);
    }
}
