//! What the draft, the passes and the search promise, on generated cases.

use regproof_gen::{Generator, Target};
use regproof_ir::{Case, Features, Function, Machine};

use super::draft::{Definedness, Draft, remove_operand};
use super::search::{Candidate, STAGES, reduce};
use super::step::{Pass, step};
use super::{control, insts, machine, operands, registers};
use crate::judge::Judge;

const SEED: u64 = 11;

/// Small cases, on each built-in machine and on synthetic ones in turn.
fn cases(count: u64) -> impl Iterator<Item = Case> {
    let builtin = Machine::BUILTIN.map(|name| Machine::builtin(name, None).unwrap());
    let mut targets = builtin.map(Target::Machine).to_vec();
    targets.push(Target::Synthetic(None));
    (0..count).map(move |index| {
        let mut generator = Generator::new(targets[index as usize % targets.len()].clone());
        generator.features = Features::all();
        generator.insts = Some(12);
        generator.case(SEED, index)
    })
}

fn parse(body: &str) -> Case {
    let text = format!("regproof 1\nmachine x86-64\nfunction reduced\n{body}");
    Case::from_text("test", &text).unwrap().0
}

fn operand_count(function: &Function) -> usize {
    function.insts.iter().map(|inst| inst.operands.len()).sum()
}

#[test]
fn a_round_trip_keeps_the_function() {
    for case in cases(200) {
        let function = Draft::of(&case).to_function();
        assert_eq!(function.insts, case.function.insts);
        assert_eq!(function.blocks, case.function.blocks);
        assert_eq!(function.values, case.function.values);
        assert_eq!(function.convention, case.function.convention);
    }
}

#[test]
fn mending_removes_nothing_from_a_sound_function_and_is_done_in_one_go() {
    for case in cases(200) {
        let mut draft = Draft::of(&case);
        let once = draft.settle().unwrap();
        assert_eq!(once.function.insts.len(), case.function.insts.len());
        assert_eq!(operand_count(&once.function), operand_count(&case.function));
        assert_eq!(draft.settle().unwrap().function, once.function);
    }
}

#[test]
fn the_reads_of_a_value_go_with_its_def_through_block_parameters() {
    let case = parse(
        "b0:\n op def v0:gr64, def v1:gr64\n op -> b1(v0, v1)
         b1(v2:gr64, v3:gr64):\n op use v2, use v3",
    );
    let remove_def = step(|draft| remove_operand(&mut draft.blocks[0].insts[0], 0));
    let mended = Candidate::after(&remove_def, &Draft::of(&case)).unwrap().case;
    let expected = parse("b0:\n op def v0:gr64\n op -> b1(v0)\nb1(v1:gr64):\n op use v1");
    assert_eq!(mended.to_text(), expected.to_text());
}

#[test]
fn a_read_that_the_original_leaves_undefined_on_one_path_is_kept() {
    let case = parse("b0:\n op -> b1, b2\nb1:\n op def v0:gr64\n op -> b2\nb2:\n op use v0");
    let mut draft = Draft::of(&case);
    assert_eq!(draft.definedness, Definedness::Somewhere);
    assert_eq!(draft.settle().unwrap().to_text(), case.to_text());
}

#[test]
fn a_reuse_follows_its_input_when_an_operand_goes() {
    let inst = |operands: &str| {
        let case = parse(&format!("b0:\n op def v0:gr64, def v1:gr64\n op {operands}\n op"));
        case.function.insts[1].clone()
    };
    let mut changed = inst("use v0, use v1, def v2:gr64 reuse(1)");
    remove_operand(&mut changed, 0);
    assert_eq!(changed, inst("use v1, def v2:gr64 reuse(0)"));
    remove_operand(&mut changed, 0);
    assert_eq!(changed, inst("def v2:gr64"));
}

#[test]
fn a_step_of_a_shrinking_pass_gives_a_valid_case_that_is_no_larger() {
    let shrinking: [Pass; 10] = [
        control::cut_edges,
        control::merge_blocks,
        insts::remove_runs,
        insts::simplify,
        insts::join,
        operands::remove,
        operands::simplify,
        operands::share_values,
        registers::first_choices,
        machine::shrink,
    ];
    for (number, pass) in shrinking.into_iter().enumerate() {
        let mut candidates = 0;
        for case in cases(16) {
            // Instructions are joined only once they are abstract.
            let mut draft = Draft::of(&case);
            for inst in draft.insts_mut() {
                super::draft::make_abstract(inst);
                inst.kind = regproof_ir::InstKind::Opaque;
            }
            for step in pass(&draft) {
                let Some(Candidate { case: after, .. }) = Candidate::after(&step, &draft) else {
                    continue;
                };
                candidates += 1;
                after.function.validate(&after.machine).unwrap();
                assert!(after.function.blocks.len() <= case.function.blocks.len());
                assert!(after.function.insts.len() <= case.function.insts.len());
                assert!(operand_count(&after.function) <= operand_count(&case.function));
            }
        }
        assert!(candidates > 0, "pass {number} was never tried");
    }
}

#[test]
fn no_step_makes_a_read_undefined() {
    for case in cases(12) {
        let draft = Draft::of(&case);
        for step in STAGES.into_iter().flatten().flat_map(|pass| pass(&draft)) {
            if let Some(candidate) = Candidate::after(&step, &draft)
                && draft.definedness == Definedness::OnEveryPath
            {
                assert_eq!(Draft::of(&candidate.case).definedness, Definedness::OnEveryPath);
            }
        }
    }
}

#[test]
fn the_test_sees_only_fair_candidates_and_the_last_that_it_accepts_is_the_result() {
    let judge = Judge::default().quick();
    for case in cases(12) {
        let features = Features::of(&case.machine, &case.function);
        let least = operand_count(&case.function) / 3;
        let mut accepted = None;
        let reduced = reduce(&case, &|| false, &mut |candidate, _| {
            candidate.function.validate(&candidate.machine).unwrap();
            let used = Features::of(&candidate.machine, &candidate.function);
            assert_eq!(used.beyond(features), Features::NONE);
            judge.witness(candidate).unwrap();
            let is_interesting = operand_count(&candidate.function) >= least;
            if is_interesting {
                accepted = Some(candidate.to_text());
            }
            is_interesting
        });
        assert_eq!(Some(reduced.to_text()), accepted);
        assert_eq!(operand_count(&reduced.function), least, "{}", reduced.to_text());
    }
}

#[test]
fn a_test_that_accepts_nothing_leaves_the_case_as_it_is() {
    for case in cases(4) {
        assert_eq!(reduce(&case, &|| false, &mut |_, _| false).to_text(), case.to_text());
    }
}
