//! Holds each kind of mutation to what it claims, on the allocations in `samples/`. Between them
//! those have a place for every kind.

use regproof_ir::{BlockId, Case, Edge, Function, Inst, Rule};
use regproof_kernel::{Outcome, Subject, Valid, checker};
use strum::IntoEnumIterator;

use super::mutation::{Aim, recipe};
use super::search::distances_to;
use super::{Mutation, Truth};

const SAMPLES: [&str; 4] = [
    include_str!("samples/x86-64.rp"),
    include_str!("samples/aarch64.rp"),
    include_str!("samples/hexagon.rp"),
    include_str!("samples/leaf.rp"),
];

/// What the kernel says of a mutant.
#[derive(Debug, PartialEq)]
enum Judged {
    BreaksRule(Rule),
    LosesValue,
    Right,
}

/// Makes and judges mutants of one kind. There must be some.
fn mutants(mutation: Mutation) -> Vec<(Truth, Judged)> {
    let mut found = Vec::new();
    for text in SAMPLES {
        let (case, _) = Case::from_text("sample.rp", text).unwrap();
        let Case { machine, function, allocation, .. } = &case;
        let valid = Valid::new(machine, function).unwrap();
        for seed in 0..12 {
            let original = allocation.as_ref().unwrap();
            let Some(mutant) = mutation.apply(machine, function, original, seed) else { continue };
            assert_ne!(mutant.allocation, *original);
            let judged = match Subject::new(valid, &mutant.allocation) {
                Err(fault) => Judged::BreaksRule(fault.rule),
                Ok(subject) => match checker::check(&subject) {
                    Outcome::Right => Judged::Right,
                    Outcome::Wrong(_) => Judged::LosesValue,
                    other => panic!("{mutation}: {other:?}"),
                },
            };
            found.push((mutant.truth, judged));
        }
    }
    assert!(!found.is_empty(), "no sample has a place for {mutation}");
    found
}

fn kinds(aim: Aim) -> impl Iterator<Item = Mutation> {
    Mutation::iter().filter(move |&mutation| recipe(mutation).aim == aim)
}

#[test]
fn each_rewrite_stays_right() {
    for mutation in kinds(Aim::StayRight) {
        for found in mutants(mutation) {
            assert_eq!(found, (Truth::Right, Judged::Right), "{mutation}");
        }
    }
}

#[test]
fn each_rule_breaker_always_breaks_a_rule_and_can_break_the_one_that_it_is_named_for() {
    for mutation in kinds(Aim::BreakRule) {
        let rule = match mutation {
            Mutation::EarlyClobberOverInput | Mutation::DefsShareRegister => Rule::Overlap,
            Mutation::DefInClobber => Rule::Clobber,
            Mutation::IgnoredReuse => Rule::Reuse,
            Mutation::IgnoredFixed
            | Mutation::IgnoredLimit
            | Mutation::RematIntoWrongClass
            | Mutation::CommutedOutOfClass
            | Mutation::ForbiddenFold => Rule::Constraint,
            Mutation::UnsavedCalleeSaved | Mutation::UnsavedLinkRegister => Rule::CalleeSaved,
            Mutation::RestoredOverOperand => Rule::Epilogue,
            Mutation::ForbiddenCommute | Mutation::DeletedSideEffect => Rule::Form,
            Mutation::EditInsidePacket => Rule::EditPlacement,
            Mutation::BrokenNewLink => Rule::Packet,
            Mutation::MemoryToMemory => Rule::NoSuchEdit,
            Mutation::MisalignedSlot | Mutation::SlotOutsideFrame => Rule::Slot,
            other => panic!("this test does not know the rule of {other}"),
        };
        let found = mutants(mutation);
        for (truth, judged) in &found {
            assert_eq!(*truth, Truth::Harmful);
            assert!(matches!(judged, Judged::BreaksRule(_)), "{mutation}: {judged:?}");
        }
        assert!(found.contains(&(Truth::Harmful, Judged::BreaksRule(rule))), "{mutation}");
    }
}

#[test]
fn each_way_to_lose_a_value_keeps_the_rules_and_can_do_harm() {
    for mutation in kinds(Aim::LoseValue) {
        let found = mutants(mutation);
        for one in &found {
            let agrees = matches!(
                one,
                (Truth::Harmful, Judged::LosesValue)
                    | (Truth::NotSeenToFail, Judged::LosesValue | Judged::Right)
            );
            assert!(agrees, "{mutation}: {one:?}");
        }
        assert!(found.contains(&(Truth::Harmful, Judged::LosesValue)), "{mutation}");
    }
}

#[test]
fn distances_count_the_fewest_edges_to_the_goal() {
    let mut function = Function::new("f");
    for succs in [&[1, 3][..], &[2], &[3, 1], &[4], &[]] {
        let edge = |&target| Edge { target: BlockId::new(target), args: Vec::new() };
        function.push_block(vec![], [Inst::new("br", vec![])], succs.iter().map(edge).collect());
    }
    let distances = distances_to(&function, BlockId::new(3));
    assert_eq!(distances.raw, [Some(1), Some(2), Some(1), Some(0), None]);
}
