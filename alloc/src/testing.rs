//! The inputs that this crate's unit tests share: a small machine, and functions for it.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use regproof_ir::{BlockId, Case, Edge, Function, Inst, Machine};

/// Four registers with halves and pairs, and a class that reaches the stack only through them.
const MACHINE: &str = "regproof 1
machine tiny {
    register r{0..3} 64
    register w{0..3} = r{0..3}[0:32] zeroing
    register r{0,2}_r{1,3} = r{0,2} r{1,3}
    register p{0..1} 64
    subreg low [0:32]
    subreg first [0:64]
    subreg second [64:128]
    class int = r{0..3}
    class half = w{0..3}
    class pair = r{0,2}_r{1,3}
    class pred = p{0..1}
    move int
    move half
    spill int align 8
    spill half align 4
    spill pred align 8 via int
}
";

/// Runs a property on the same cases every time.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn machine() -> Arc<Machine> {
    case("entry:\n ret").machine
}

/// A function on the small machine, from the text of its blocks.
pub fn case(blocks: &str) -> Case {
    let text = format!("{MACHINE}function test\n{blocks}\n");
    Case::from_text("test", &text).expect("the test's function is valid").0
}

/// Any control-flow graph of up to `max_blocks` blocks, each of two instructions with no operands.
pub fn control_flow(max_blocks: usize) -> impl Strategy<Value = Function> {
    let successors = prop::collection::vec(any::<prop::sample::Index>(), 0..3);
    prop::collection::vec(successors, 1..=max_blocks).prop_map(|blocks| {
        let mut function = Function::new("test");
        for successors in &blocks {
            let edges = successors
                .iter()
                .map(|pick| Edge { target: BlockId::new(pick.index(blocks.len())), args: vec![] });
            function.push_block(vec![], vec![Inst::new("op", vec![]); 2], edges.collect());
        }
        function
    })
}
