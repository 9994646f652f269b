//! One allocation at a time: the judge, the built-in allocators, and mutants.

use std::time::Duration;

use regproof::allocators::{Algorithm, Greedy, LinearScan, Pbqp, Regalloc2};
use regproof::ir::{AllocError, BlockId, Case, Feature, InstId, Site, Verdict};
use regproof::{Allocator, Fault, Judge, Mutation, Oracle, Path, Rule};

use crate::Outcome;
use crate::allocator::{Failing, RIGHT, SpillAll, WRONG, case};

pub fn right_and_wrong() -> Outcome {
    let right = case(RIGHT);
    let judgement = Judge::default().verify(&right, right.allocation.as_ref().unwrap());
    assert_eq!(judgement.verdict, Verdict::Verified);
    assert!(judgement.rule().is_none() && !judgement.verdict.is_finding());

    let (wrong, source) = Case::from_text("wrong.rp", WRONG)?;
    let judge = Judge::new([Oracle::Checker, Oracle::Smt]);
    let judgement = judge.verify(&wrong, wrong.allocation.as_ref().unwrap());
    assert!(judgement.verdict == Verdict::Wrong && judgement.verdict.is_finding());
    assert_eq!(judgement.rule(), Some(Rule::WrongValue));
    let fault = judgement.fault.unwrap();
    assert_eq!(fault.site(), Site::Operand(InstId::new(1), 0));
    assert!(fault.render(&source, &wrong.function).contains("wrong.rp"));
    assert_eq!(Path(Vec::new()).blocks(&wrong.function), [BlockId::new(0)]);

    let own = Fault::new(Rule::Slot, Site::Function, String::from("too far"));
    assert_eq!(own.to_string(), "too far");
    assert_eq!(own.site(), Site::Function);
    Ok(())
}

pub fn allocators() -> Outcome {
    let case = case(RIGHT);
    let judge = Judge::default();
    let allocators: [(&str, Box<dyn Allocator>); 6] = [
        ("linear-scan", Box::new(LinearScan::default())),
        ("greedy", Box::new(Greedy::default())),
        ("pbqp", Box::new(Pbqp::default())),
        ("regalloc2-ion", Box::new(Regalloc2::new(Algorithm::Ion))),
        ("regalloc2-fast", Box::new(Regalloc2::new(Algorithm::Fastalloc))),
        ("spill-all", Box::new(SpillAll::Right)),
    ];
    for (name, mut allocator) in allocators {
        assert_eq!(allocator.name(), name);
        assert!(allocator.features().has(Feature::ControlFlow));
        let allocation = allocator.allocate(&case.machine, &case.function)?;
        let judgement = judge.attempt(&mut allocator, &case);
        assert_eq!(judgement.verdict, Verdict::Verified, "{name}");
        assert_eq!(judgement.allocation.unwrap().locations, allocation.locations);
    }
    assert!(Algorithm::Ion.features().has(Feature::Reuse));

    for (error, verdict) in [
        (AllocError::GaveUp("why".into()), Verdict::GaveUp),
        (AllocError::Unsupported("what".into()), Verdict::Unsupported),
        (AllocError::Crash("how".into()), Verdict::Crash),
        (AllocError::Timeout(Duration::from_secs(1)), Verdict::Timeout),
        (AllocError::Malformed("why".into()), Verdict::Wrong),
        (AllocError::NotRun("why".into()), Verdict::Unknown),
    ] {
        assert_eq!(judge.attempt(&mut Failing(error), &case).verdict, verdict);
    }
    Ok(())
}

pub fn mutants() -> Outcome {
    let case = case(RIGHT);
    let allocation = case.allocation.as_ref().unwrap();
    for (mutation, truth, verdict) in [
        (Mutation::MissingReload, "Harmful", Verdict::Wrong),
        (Mutation::ShiftFrame, "Right", Verdict::Verified),
    ] {
        let mutant = mutation.apply(&case.machine, &case.function, allocation, 1).unwrap();
        assert_eq!(mutation.is_rewrite(), verdict == Verdict::Verified);
        assert_eq!(format!("{:?}", mutant.clone().truth), truth);
        assert_eq!(Judge::default().verify(&case, &mutant.allocation).verdict, verdict);
    }
    Ok(())
}
