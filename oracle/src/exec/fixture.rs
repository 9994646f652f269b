//! What the unit tests of `exec` are built from.

use proptest::test_runner::{Config, RngSeed};
use regproof_ir::Case;
use regproof_kernel::{Subject, Valid};

use super::emit::Emitted;
use super::targets::processor_for;

pub fn seeded() -> Config {
    Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    }
}

/// An allocated case with these blocks.
pub fn case(machine: &str, blocks: &str) -> Case {
    let text = format!("regproof 1\nmachine {machine}\nfunction f\nallocation\n{blocks}");
    Case::from_text("f.rp", &text).unwrap_or_else(|error| panic!("{error}")).0
}

/// A case with a block for each list of successors. These count from the second block and wrap
/// round, so no edge leads to the entry.
pub fn branching_case(graph: &[Vec<usize>]) -> Case {
    let mut blocks = String::new();
    for (block, succs) in graph.iter().enumerate() {
        blocks += &format!("b{block}:\n op def v{block}:gr64 @rax, {block} [constant]\n");
        if succs.is_empty() || graph.len() == 1 {
            blocks += " ret\n";
        } else {
            let labels = succs.iter().map(|succ| format!("b{}", 1 + succ % (graph.len() - 1)));
            blocks += &format!(" br -> {}\n", Vec::from_iter(labels).join(", "));
        }
    }
    case("x86-64", &blocks)
}

pub fn subject(case: &Case) -> Subject<'_> {
    let valid = Valid::new(&case.machine, &case.function).unwrap();
    Subject::new(valid, case.allocation.as_ref().unwrap()).unwrap()
}

pub fn with_emitted(case: &Case, test: impl FnOnce(&Emitted)) {
    let isa = processor_for(&case.machine).unwrap();
    test(&Emitted::new(isa, &subject(case), 0).unwrap());
}
