//! The features that small functions are found to contain.

use super::sample::read;
use crate::Features;

#[test]
fn each_construct_is_found_and_nothing_else() {
    let expected = [
        ("op def v1:int any, use v0", ""),
        ("jump -> b1\nb1:", "control-flow"),
        ("jump -> b1(v0)\nb1(v1:int):", "control-flow, block-params"),
        ("br -> b1, b1\nb1:", "control-flow, critical-edges"),
        ("br use v0 -> b1\nb1:", "control-flow, branch-operands"),
        ("br [call(c)] -> b0\nb1:", "control-flow, join-operands, clobbers"),
        ("br def v1:int -> b1\nb1:", "control-flow, branch-operands, branch-defs"),
        (
            "br def v1:int -> b1\nb1:\nop use v1",
            "control-flow, branch-operands, branch-defs, branch-reg-defs",
        ),
        ("op def v0", "non-ssa"),
        ("op use v0 undef", "undef"),
        ("op def $sp", "physical"),
        ("op use $sp", "reserved"),
        ("op temp v1:int", "early-defs"),
        ("op late use v0", "late-uses"),
        ("op use v0 fixed(home)", "fixed, fixed-stack"),
        ("op use v0 stack", "stack"),
        ("op use v0 stack, use v0", "stack, stack-repeated"),
        ("op use v0 limit(2)", "limit"),
        ("op def v1:int reuse(1), use v0\nop def v2:int reuse(1), use v0", "reuse"),
        ("op def v1:int reuse(2), def v2:int reuse(3), use v0, use v0", "reuse, several-reuses"),
        ("op def v1:int reuse(1), use v0 any", "reuse, constrained-reuse"),
        ("op use v0.low", "overlap"),
        ("op def v1:half", "overlap"),
        ("copy def v1:int, use v0", "copies"),
        ("op use v0 [if(0)]", "predication"),
        ("{ op\nop }", "packets"),
    ];
    for (insts, features) in expected {
        let case = read(&format!("b0:\nargs def v0:int\n{insts}\nret")).unwrap();
        assert_eq!(Features::of(&case.machine, &case.function).to_string(), features, "{insts}");
    }
}
