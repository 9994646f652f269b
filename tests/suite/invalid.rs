//! No public way to a verdict accepts an invalid case, or panics on one.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use regproof::allocators::Greedy;
use regproof::ir::{
    AllocError, Allocation, BlockId, Case, ClassId, Constraint, ConventionId, Edit, Features,
    Function, InstId, Location, Machine, Point, Reg, Value, Var, Verdict,
};
use regproof::{
    Allocator, Budget, Cases, Check, Compare, Contender, Error, Gate, Judge, Mutation, Optimized,
    Oracle, Reduction, Rule, Setup, Test, Usage,
};
use strum::IntoEnumIterator;

use crate::sandbox::Sandbox;

const VALID: &str = "regproof 1
machine x86-64
function f
allocation
b0:
    op def v0:gr64 @rax
    op -> b1(v0)
b1(v1:gr64):
    op use v1 @rax, def v2:gr64 @rcx
    op use v2 @rcx";

/// An id that names nothing in that case or its machine.
const DANGLING: usize = 200;

/// Makes a valid function invalid.
type Defect = fn(&mut Function);

const DEFECTS: [(&str, Defect); 14] = [
    ("no blocks", |function| function.blocks.clear()),
    ("no instructions", |function| function.insts.clear()),
    ("no values", |function| function.values.clear()),
    ("an instruction in no block", |function| function.insts.raw.push(function.insts[0].clone())),
    ("an empty block", |function| function.blocks[0].insts.end = InstId::new(0)),
    ("an edge to nowhere", |function| function.blocks[0].succs[0].target = BlockId::new(DANGLING)),
    ("an argument too few", |function| function.blocks[0].succs[0].args.clear()),
    ("no such parameter", |function| function.blocks[1].params[0] = Value::new(DANGLING)),
    ("no such class", |function| function.values[0] = ClassId::new(DANGLING)),
    ("no such convention", |function| function.insts[2].call = Some(ConventionId::new(DANGLING))),
    ("no such value", |function| {
        function.insts[3].operands[0].var = Var::Value(Value::new(DANGLING))
    }),
    ("no such register", |function| {
        function.insts[3].operands[0].constraint = Constraint::Fixed(Reg::new(10 * DANGLING))
    }),
    ("a reuse of no operand", |function| {
        function.insts[2].operands[1].constraint = Constraint::Reuse(7)
    }),
    ("a value that is never defined", |function| function.insts[0].operands.clear()),
];

fn parse(text: &str) -> Case {
    Case::from_text("f.rp", text).unwrap().0
}

/// The valid case with each defect in turn. Each keeps the allocation that was right before.
fn invalid_cases() -> Vec<(&'static str, Case)> {
    let valid = parse(VALID);
    let judgement = Judge::default().verify(&valid, valid.allocation.as_ref().unwrap());
    assert_eq!(judgement.verdict, Verdict::Verified);
    let mut cases = Vec::new();
    for (name, plant) in DEFECTS {
        let mut case = valid.clone();
        plant(&mut case.function);
        assert!(case.function.validate(&case.machine).is_err(), "{name}");
        cases.push((name, case));
    }
    cases
}

/// An allocator that must never be asked.
struct Unreachable;

impl Allocator for Unreachable {
    fn name(&self) -> String {
        "unreachable".into()
    }

    fn features(&self) -> Features {
        Features::all()
    }

    fn allocate(&mut self, _: &Machine, _: &Function) -> Result<Allocation, AllocError> {
        panic!("an allocator was given an invalid function")
    }
}

#[test]
fn a_judge_calls_it_unknown_and_says_why() {
    for (name, case) in invalid_cases() {
        for oracle in [Oracle::Checker, Oracle::Smt, Oracle::Interp, Oracle::Exec] {
            let judge = Judge::new([oracle]);
            let verified = judge.verify(&case, case.allocation.as_ref().unwrap());
            let attempted = judge.attempt(&mut Unreachable, &case);
            for judgement in [verified, attempted] {
                assert_eq!(judgement.verdict, Verdict::Unknown, "{name}, by {oracle}");
                assert!(judgement.message.starts_with("the case is not valid: "), "{name}");
            }
        }
    }
}

#[test]
fn it_is_neither_reduced_nor_assembled() {
    let setup = Setup::new([Contender::new(|| Unreachable)]);
    for (name, mut case) in invalid_cases() {
        for test in [Test::Failure, Test::Command("true".into())] {
            let reduction = Reduction::of(&case, &setup, &test, None);
            assert!(matches!(reduction, Err(Error::Invalid(_))), "{name}: {reduction:?}");
        }
        let why = case.function.validate(&case.machine).unwrap_err().to_string();
        let with_allocation = setup.assembly(&case).unwrap_err().to_string();
        case.allocation = None;
        let without = setup.assembly(&case).unwrap_err().to_string();
        assert!(with_allocation.ends_with(&why) && without.ends_with(&why), "{name}: {without}");
    }
}

#[test]
fn a_file_that_holds_one_is_an_error_for_every_command() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.rp", VALID.replace("b1(v0)", "b1(v0, v0)"));
    let mut json: serde_json::Value = serde_json::from_str(&parse(VALID).to_json()).unwrap();
    json["function"]["blocks"][0]["succs"][0]["args"] = serde_json::json!(["v0", "v0"]);
    sandbox.write("bad.json", json.to_string());

    for file in ["bad.rp", "bad.json"] {
        let path = sandbox.path(file);
        let greedy = || Contender::new(Greedy::default);
        let is_explained = |error: &str| {
            assert!(error.contains(file) && error.contains("passes 2 values"), "{error}");
        };

        let checked = Check::new([path.clone()]).run().unwrap();
        assert_eq!(checked.summary.results.total(), 0);
        is_explained(&checked.errors[0]);

        let mut compare = Compare::new([greedy()]);
        compare.paths = vec![path.clone()];
        let compared = compare.run(&mut |_| {}).unwrap();
        assert_eq!(compared.summary.results.total(), 0);
        is_explained(&compared.errors[0]);

        is_explained(&Optimized::of(&path, &Setup::new([greedy()])).unwrap_err().to_string());

        let mut gate = Gate::new(greedy());
        gate.corpus = vec![path];
        gate.budget = Budget::Cases(1);
        is_explained(&gate.run(&mut |_| {}).unwrap_err().to_string());

        for command in ["check", "check --asm", "compare", "optimal", "reduce --test true", "show"]
        {
            sandbox.run(&format!("{command} {file}"), &[]).exits(2).says("passes 2 values");
        }
    }
}

/// A small case with few registers, and a right allocation of it.
fn allocated(index: u64) -> (Case, Allocation) {
    let mut cases = Cases::default();
    cases.insts = Some(10);
    cases.targets = Machine::BUILTIN
        .map(|name| regproof::Target::Machine(Machine::builtin(name, Some(4)).unwrap()))
        .to_vec();
    let mut greedy = Greedy::default();
    let case = cases.get(index, greedy.features());
    let allocation = greedy.allocate(&case.machine, &case.function).unwrap();
    (case, allocation)
}

/// Puts `number` in the place of one of an allocation's ids, whether or not it names anything.
fn scramble(allocation: &mut Allocation, kind: u8, place: usize, number: usize) {
    let register = Location::Reg(Reg::new(number));
    let inst = place % allocation.locations.len();
    let edit = allocation.edits.raw.get_mut(place % 8);
    match (kind, edit) {
        (0, Some((point, _))) => *point = Point::Before(InstId::new(number)),
        (1, Some((point, _))) => *point = Point::Past(BlockId::new(number)),
        (2, Some((point, _))) => *point = Point::Edge(BlockId::new(number / 3), (number % 3) as _),
        (3, Some((_, Edit::Move(edit)))) => edit.to = register,
        (3, Some((_, Edit::Remat(remat)))) => remat.inst = InstId::new(number),
        (4, _) => allocation.saves.push(Reg::new(number)),
        (5, _) => allocation.locations[inst].truncate(number),
        _ => allocation.locations[inst].fill(register),
    }
}

#[test]
fn usage_measures_all_that_has_the_right_shape_and_a_judge_refuses_the_rest() {
    let config = Config { cases: 1000, failure_persistence: None, ..Config::default() };
    let rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let inputs = (0..60_u64, 0..7_u8, 0..100_usize, prop_oneof![0..12_usize, 0..2000_usize]);
    let verdict =
        TestRunner::new_with_rng(config, rng).run(&inputs, |(index, kind, place, number)| {
            let (case, mut allocation) = allocated(index);
            scramble(&mut allocation, kind, place, number);
            if allocation.check_shape(&case.machine, &case.function).is_ok() {
                let usage = Usage::of(&case.machine, &case.function, &allocation);
                prop_assert_eq!(usage.frame, u64::from(allocation.frame));
            } else {
                let judgement = Judge::default().verify(&case, &allocation);
                prop_assert_eq!(judgement.rule(), Some(Rule::Malformed));
            }
            Ok(())
        });
    verdict.unwrap();
}

#[test]
fn a_mutation_takes_any_right_allocation_of_a_function_whose_blocks_are_reached() {
    let bare = |body: &str| {
        let case = parse(&format!("regproof 1\nmachine x86-64\nfunction f\nallocation\n{body}"));
        let allocation = case.allocation.clone().unwrap();
        (case, allocation)
    };
    let mut subjects = vec![bare("b0:\n op"), bare("b0:\n op -> b1\nb1:\n op -> b1")];
    subjects.extend((0..12).map(allocated));

    let judge = Judge::new([Oracle::Checker]);
    let mut mutants = 0;
    for (case, right) in &subjects {
        assert_eq!(judge.verify(case, right).verdict, Verdict::Verified);
        for kind in Mutation::iter() {
            let Some(mutant) = kind.apply(&case.machine, &case.function, right, 0) else {
                continue;
            };
            mutants += 1;
            assert_ne!(&mutant.allocation, right, "{kind}");
            let verdict = judge.verify(case, &mutant.allocation).verdict;
            assert!(verdict == Verdict::Verified || verdict == Verdict::Wrong, "{kind}: {verdict}");
            assert!(verdict == Verdict::Verified || !kind.is_rewrite(), "{kind}");
        }
    }
    assert!(mutants > subjects.len());
}
