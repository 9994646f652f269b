//! `optimal` and `compare`.

use serde_json::{Value, json};

use crate::sandbox::{NO_ALLOCATION, Sandbox, faulty};

fn case(machine: &str, body: &str) -> String {
    format!("regproof 1\nmachine {machine}\nfunction f\nb0:\n{body}")
}

/// Two values trade registers, and there is no third.
const SWAP: &str = "op def v0:gr64 fixed(rax), def v1:gr64 fixed(rcx)
    ret use v0 fixed(rcx), use v1 fixed(rax)";

fn optimal(text: &str, flags: &str, status: i32) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("f.rp", text);
    sandbox.run(&format!("optimal f.rp --json{flags}"), &[]).exits(status).json()
}

#[test]
fn optima_that_can_be_worked_out_by_hand() {
    let across_a_loop = "op def v0:gr64\n jump -> loop
        loop frequency 10:\n op [clobbers(rax rcx)]\n branch -> loop, done
        done:\n ret use v0";
    let constant = "mov def v0:gr64, 7 [constant]\n op [clobbers(rax rcx)]\n ret use v0";
    let folded = "op def v0:gr64\n op [clobbers(rax rcx)]\n ret use v0 fold";
    let zeroing =
        "op def v0:gr64\n copy def v1:gr64.sub_32bit zeroing, use v0.sub_32bit\n ret use v1";
    let parked = "op def v0:gpr64\n op [clobbers(x0 x1)]\n ret use v0";
    let predicate = "op def v0:predregs\n op [clobbers(p0 p1)]\n ret use v0";
    for (machine, body, cost) in [
        ("x86-64 regs 2", SWAP, 5),
        ("x86-64 regs 3", SWAP, 3),
        ("x86-64 regs 2", across_a_loop, 4),
        ("x86-64 regs 2", constant, 1),
        ("x86-64 regs 2", folded, 3),
        ("x86-64 regs 2", zeroing, 1),
        ("aarch64 regs 2", parked, 2),
        ("hexagon regs 2", predicate, 4),
    ] {
        let answer = optimal(&case(machine, body), "", 0);
        let found = ["optimality", "allocator", "lower", "upper"].map(|key| &answer[key]);
        assert_eq!(json!(found), json!(["proved", "optimal", cost, cost]), "{machine}\n{body}");
    }
}

#[test]
fn what_is_printed_is_a_case_that_verifies() {
    let sandbox = Sandbox::new();
    sandbox.write("f.rp", case("x86-64 regs 2", SWAP));
    let ran = sandbox.run("optimal f.rp", &[]).exits(0).says("# The optimum is 5, proved.");
    sandbox.write("best.rp", ran.says("# The model: ").out);
    assert_eq!(
        sandbox.run("check best.rp --json", &[]).exits(0).json()["rows"][0]["usage"]["cost"],
        5
    );
}

#[test]
fn a_limit_gives_bounds_and_never_an_optimum() {
    let text = case("x86-64 regs 2", SWAP);
    let answer = optimal(&text, " --optimum-limit 1", 3);
    assert_eq!(
        (&answer["optimality"], &answer["results"]["verified"]),
        (&json!("bounded"), &json!(0))
    );
    assert!(answer["lower"].as_u64() < Some(5) && answer["upper"].as_u64() >= Some(5));
    let sandbox = Sandbox::new();
    sandbox.write("f.rp", text);
    sandbox.run("check f.rp --allocator optimal --optimum-limit 1", &[]).exits(3).says("at least");
    sandbox.write("big.rp", sandbox.run("gen --target x86-64 --insts 400", &[]).out);
    sandbox.run("optimal big.rp", &[]).exits(3).says("at most 200 instructions");
}

#[test]
fn the_instruction_that_has_no_allocation_is_named() {
    let answer = optimal(NO_ALLOCATION, "", 1);
    assert_eq!(
        (&answer["optimality"], &answer["instruction"]),
        (&json!("unallocatable"), &json!(1))
    );
    assert!(answer["message"].as_str().unwrap().contains("f.rp:6:"));
    // Nothing spills the class, so only the first of these can be allocated.
    let machine = "m {\n register r{0..1} 32\n class int = r0 r1\n move int\n}";
    let body = |clobbers| format!("op def v0:int\n op [clobbers({clobbers})]\n op\n ret use v0");
    assert_eq!(optimal(&case(machine, &body("r0")), "", 0)["upper"], 0);
    assert_eq!(optimal(&case(machine, &body("r0 r1")), "", 1)["instruction"], 3);
    let swap =
        "op def v0:int fixed(r0), def v1:int fixed(r1)\n ret use v0 fixed(r1), use v1 fixed(r0)";
    assert_eq!(optimal(&case(machine, swap), "", 1)["instruction"], 1);
}

#[test]
fn equal_values_and_other_forms_make_a_case_allocatable() {
    let equal =
        "op def v0:gr64\n copy def v1:gr64, use v0\n ret use v0 fixed(rax), use v1 fixed(rax)";
    let commuted = "op def v0:gr64, def v1:gr64
        ret use v0 fixed(rax), use v1, use v1 fixed(rax) [commute(0, 1)]";
    for body in [equal, commuted] {
        assert_eq!(optimal(&case("x86-64 regs 2", body), "", 0)["upper"], 0, "{body}");
    }
}

#[test]
fn no_allocator_beats_the_optimum() {
    let words = "compare --target x86-64,aarch64,hexagon,synthetic --regs 3 --insts 8 --cases 120 --keep 0 --json";
    let answer = Sandbox::new().run(words, &[]).exits(0).json();
    let standings = answer["standings"].as_array().unwrap();
    assert_eq!(standings.len(), 12);
    for row in standings {
        assert_eq!((&row["proved"], &row["below_optimum"]), (&json!(30), &json!(0)), "{row}");
        assert!(row["optimum"].as_u64() > Some(0), "{row}");
    }
}

#[test]
fn a_missed_optimization_is_saved_small_and_shows_again() {
    let (sandbox, spill_all) = (Sandbox::new(), faulty("none"));
    let words = "compare --allocator {} --allocator greedy --cases 6 --no-optimum --keep 1 --json";
    let answer = sandbox.run(words, &[&spill_all]).exits(0).json();
    let missed = &answer["missed"][0];
    assert_eq!((&missed["allocator"], &missed["rival"]), (&json!(spill_all), &json!("greedy")));
    assert!(missed["instructions"].as_u64() <= Some(3), "{missed}");
    for (file, cost) in [("case", "cost"), ("rival_case", "rival_cost")] {
        let checked =
            sandbox.run("check {} --json", &[missed[file].as_str().unwrap()]).exits(0).json();
        assert_eq!(checked["rows"][0]["usage"]["cost"], missed[cost]);
    }
    let text = sandbox.read(missed["case"].as_str().unwrap());
    sandbox.shell(text.split_once("Replay: ").unwrap().1).exits(0).says("missed: ");
}
