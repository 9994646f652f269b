//! The three kinds of overlap, and what an allocator may assume of the blocks that it is given.

use regproof::ir::{BlockId, Case, Feature, Features, Function};
use regproof::{Cases, Ingredient, Profile, Shape, Target};
use strum::IntoEnumIterator;

use crate::sandbox::{Sandbox, project};

const KINDS: [Feature; 3] = [Feature::Parts, Feature::Tuples, Feature::ClassConstraints];

fn detail(machine: &str, operands: &str) -> String {
    let text = format!("regproof 1\nmachine {machine}\nfunction f\nb0:\nop {operands}");
    let (case, _) = Case::from_text("f", &text).unwrap();
    let features = Features::in_detail(&case.machine, &case.function);
    let has_a_kind = KINDS.iter().any(|&kind| features.has(kind));
    assert_eq!(Features::of(&case.machine, &case.function).has(Feature::Overlap), has_a_kind);
    features.to_string()
}

#[test]
fn each_construct_is_of_its_kind_of_overlap() {
    for (machine, operands, expected) in [
        ("x86-64", "def v0:gr64", ""),
        ("x86-64", "def v0:gr32", "parts"),
        ("x86-64", "def v0:vr256", "parts"),
        ("x86-64", "def v0:gr64.sub_32bit zeroing", "parts"),
        ("x86-64", "def v0:gr64 class(gr64_abcd)", "class-constraints"),
        ("x86-64", "def v0:gr64_abcd", "class-constraints"),
        ("x86-64", "def v0:gr32_abcd", "parts, class-constraints"),
        ("aarch64", "def v0:qqq", "tuples"),
        ("aarch64", "def v0:dd", "parts, tuples"),
        ("hexagon", "def v0:doubleregs", "tuples"),
        ("hexagon", "def v0:predregs", "class-constraints"),
        ("aarch64", "def v0:dd, def v1:fpr128_lo", "overlap"),
    ] {
        assert_eq!(detail(machine, operands), expected, "{operands}");
    }
}

#[test]
fn a_program_that_knows_only_overlap_sees_nothing_else() {
    assert!(Feature::iter().eq(Features::all().iter()));
    assert_eq!(Feature::iter().count(), 27);
    let others: Features = Feature::iter().filter(|&feature| feature != Feature::Overlap).collect();
    assert_eq!(others, Features::all().without([Feature::Overlap]));
    assert!(KINDS.iter().all(|&kind| !others.has(kind)));
    assert_eq!(serde_json::to_string(&Features::all()).unwrap(), ((1 << 27) - 1).to_string());
    assert_eq!(Features::from_iter(KINDS).to_string(), "overlap");

    for shape in [Shape::Parts, Shape::Tuples] {
        let stored = serde_json::to_value(Ingredient::Shape(shape)).unwrap();
        assert_eq!(serde_json::from_value::<Ingredient>(stored).unwrap(), Ingredient::Shape(shape));
    }
}

fn on_every_target(profile: Profile) -> Cases {
    let mut cases = Cases::default();
    cases.targets.push(Target::Synthetic(None));
    cases.profile = profile;
    cases.insts = Some(30);
    cases
}

#[test]
fn the_generator_gives_each_set_of_kinds_and_no_more() {
    let cases = on_every_target(Profile::SubRegisters);
    for bits in 0..8 {
        let left_out = (0..3).filter(|bit| bits >> bit & 1 == 1).map(|bit| KINDS[bit]);
        let offered = Features::all().without(left_out);
        let mut met = Features::NONE;
        for index in 0..200 {
            let case = cases.get(index, offered);
            met = met.with(Features::in_detail(&case.machine, &case.function).iter());
        }
        for kind in KINDS {
            assert_eq!(met.has(kind), offered.has(kind), "{kind} among {offered}");
        }
    }
}

#[test]
fn a_file_is_refused_for_the_kind_that_is_not_declared() {
    let sandbox = Sandbox::new();
    let check = |adapter: &str, class: &str| {
        sandbox.write(
            "f.rp",
            format!("regproof 1\nmachine aarch64\nfunction f\nb0:\nop def v0:{class}"),
        );
        sandbox.run("check f.rp --allocator {}", &[&format!("cmd:python3 '{}'", project(adapter))])
    };
    check("examples/pairs.py", "qq").exits(0);
    check("examples/pairs.py", "dd").exits(3).says("parts");
    check("examples/spill_all.py", "qq").exits(3).says("overlap");
}

/// The blocks that a path from the first reaches, in the order in which they are found.
fn reachable(function: &Function) -> Vec<BlockId> {
    let mut found = vec![BlockId::new(0)];
    let mut next = 0;
    while let Some(&block) = found.get(next) {
        for edge in &function.blocks[block].succs {
            if !found.contains(&edge.target) {
                found.push(edge.target);
            }
        }
        next += 1;
    }
    found
}

fn assert_keeps_the_promises(function: &Function) {
    assert!(function.blocks[0].params.is_empty());
    assert_eq!(reachable(function).len(), function.blocks.len());
}

/// The number of successors of each block that has an edge to the entry.
fn ways_into_entry(function: &Function) -> Vec<usize> {
    let succs = function.blocks.iter().map(|block| &block.succs);
    succs.filter(|succs| succs.iter().any(|edge| edge.target == 0)).map(Vec::len).collect()
}

fn has_block_before_all_its_predecessors(function: &Function) -> bool {
    function.blocks.indices().skip(1).any(|block| {
        let mut earlier = function.blocks[..block].iter().flat_map(|earlier| &earlier.succs);
        !earlier.any(|edge| edge.target == block)
    })
}

#[test]
fn generated_blocks_are_reachable_in_no_set_order_and_may_loop_to_the_entry() {
    let cases = on_every_target(Profile::Loops);
    let offered = Features::NONE.with([Feature::ControlFlow, Feature::BlockParams]);
    let functions: Vec<_> = (0..200).map(|index| cases.get(index, offered).function).collect();
    for function in &functions {
        assert_keeps_the_promises(function);
        // From a block with several successors, such an edge would be critical.
        assert!(ways_into_entry(function).iter().all(|&succs| succs == 1));
    }
    assert!(functions.iter().any(|function| !ways_into_entry(function).is_empty()));
    assert!(functions.iter().any(has_block_before_all_its_predecessors));

    for index in 0..50 {
        let straight = cases.get(index, Features::all().without([Feature::ControlFlow])).function;
        assert!(straight.blocks.len() == 1 && straight.blocks[0].succs.is_empty());
    }
}

#[test]
fn the_reducers_candidates_keep_the_same_promises() {
    let cases = on_every_target(Profile::Loops);
    let mut generated = (0..).map(|index| cases.get(index, Features::all()));
    let case = generated.find(|case| case.function.blocks.len() > 7).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("case.rp", case.to_text());
    sandbox.write("keep.sh", "cp $1 $(mktemp seen-XXXXXX); test $(grep -c '^b[0-9]' $1) -ge 5");
    sandbox.run("reduce case.rp --test {}", &["sh keep.sh"]).exits(0);

    let mut candidates = 0;
    for entry in std::fs::read_dir(sandbox.path("")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.starts_with("seen-") {
            let (candidate, _) = Case::from_text(&name, &sandbox.read(&name)).unwrap();
            assert_keeps_the_promises(&candidate.function);
            candidates += 1;
        }
    }
    assert!(candidates > 20, "{candidates}");
}

#[test]
fn a_file_may_have_blocks_that_nothing_reaches_but_no_parameters_on_its_entry() {
    let sandbox = Sandbox::new();
    let head = "regproof 1\nmachine x86-64\nfunction f\n";
    let adapter = format!("cmd:tee -a sent | python3 '{}'", project("examples/spill_all.py"));
    sandbox.write("f.rp", format!("{head}first:\njump -> first\nlost:\nret"));
    sandbox.run("check f.rp --allocator {} --jobs 1", &[&adapter]).exits(0).says("unreachable");
    let request: serde_json::Value =
        serde_json::from_str(sandbox.read("sent").lines().last().unwrap()).unwrap();
    assert_eq!(request["function"]["blocks"].as_array().unwrap().len(), 2);

    sandbox.write("f.rp", format!("{head}first(v0:gr64):\nret"));
    sandbox.run("check f.rp", &[]).exits(2).says("entry block");
}
