//! The ratios on generated functions.

use std::hint::black_box;
use std::num::NonZero;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use regalloc2::{Function as _, Inst};
use regproof_alloc::LinearScan;
use regproof_gen::{Profile, Target};
use regproof_harness::{Budget, Campaign, Cases, Contender, Judge, Oracle};
use regproof_ir::{Allocation, Allocator, Case, Feature, Features, Function, Machine, Verdict};
use regproof_oracle::{Valid, checker};
use regproof_regalloc2::{Algorithm, Dump, Regalloc2};

use crate::Measured;
use crate::cranelift::{options, their_checker, validated, verify};
use crate::timing::{best_of, rate};

/// The machine of regalloc2's generator.
const MACHINE: &str = "regproof 1
machine fuzzing {
    register r{0..31} 64
    register f{0..31} 64
    register w{0..31} 64
    class int = r{0..31}
    class float = f{0..31}
    class vector = w{0..31}
    move int
    move float
    move vector
    spill int align 8
    spill float align 8
    spill vector align 8
}";

/// What regalloc2's generator makes.
fn their_features() -> Features {
    use Feature::*;
    Features::NONE.with([ControlFlow, BlockParams, Clobbers, EarlyDefs, Fixed, Reuse])
}

fn run(campaign: &Campaign) -> usize {
    let summary = campaign.run().expect("the campaign starts");
    summary.assert_verified();
    summary.instructions as usize
}

/// Both loops run fastalloc in their own process, as under libFuzzer.
pub fn fuzz_loop(generator: &Path) -> Measured {
    let output = Command::new(generator).output().expect("the generator starts");
    let (generating, dumps): (Duration, Vec<Vec<u8>>) =
        bincode::deserialize(&output.stdout).expect("the generator gives functions");
    let read = |bytes: &Vec<u8>| Dump::from_bincode("generated", bytes).expect("it is a dump");
    let dumps: Vec<Dump> = dumps.iter().map(read).collect();
    let their_insts: usize = dumps.iter().map(Dump::num_insts).sum();
    let operands = |dump: &Dump| {
        (0..dump.num_insts()).map(|i| dump.inst_operands(Inst::new(i)).len()).sum::<usize>()
    };
    let their_shape = [dumps.len(), their_insts, dumps.iter().map(operands).sum()];
    let mut theirs = || {
        for dump in &dumps {
            let output =
                regalloc2::run(dump, dump.machine_env(), &options(regalloc2::Algorithm::Fastalloc));
            black_box(their_checker(dump, &output.expect("it allocates")));
        }
    };

    const CASES: u64 = 1000;
    let mut cases = Cases::default();
    let machine = Machine::from_text("fuzzing", MACHINE).expect("the machine is valid");
    cases.targets = vec![Target::Machine(Arc::new(machine))];
    (cases.profile, cases.insts) = (Profile::Wide, Some((their_insts / dumps.len()) as u32));
    let mut fastalloc = Regalloc2::new(Algorithm::Fastalloc);
    let (judge, mut our_shape) = (Judge::new([Oracle::Checker]), [0; 3]);
    // fastalloc gets some cases wrong. Their time counts, and their instructions do not.
    let mut ours = || {
        our_shape = [0; 3];
        for case in (0..CASES).map(|index| cases.get(index, their_features())) {
            if judge.attempt(&mut fastalloc, &case).verdict == Verdict::Verified {
                let insts = &case.function.insts;
                our_shape[0] += 1;
                our_shape[1] += insts.len();
                our_shape[2] += insts.iter().map(|inst| inst.operands.len()).sum::<usize>();
            }
        }
    };

    let [ours, theirs] = best_of(3, [&mut ours, &mut theirs]);
    let theirs = theirs + generating.as_secs_f64();
    let describe = |[functions, insts, operands]: [usize; 3], time| {
        let width = operands as f64 / insts as f64;
        let size = insts / functions;
        format!(
            "{} ({functions} functions of {size} instructions of {width:.1} operands)",
            rate(insts, time)
        )
    };
    Measured {
        ratio: (our_shape[1] as f64 / ours) / (their_insts as f64 / theirs),
        detail: format!("{} against {}", describe(our_shape, ours), describe(their_shape, theirs)),
    }
}

pub fn threads() -> Measured {
    let [one, two] = [1, 2].map(|jobs| {
        let mut campaign = Campaign::new(Contender::defaults());
        (campaign.budget, campaign.setup.jobs) = (Budget::Cases(600), NonZero::new(jobs));
        campaign
    });
    let mut insts = 0;
    let [one, two] = best_of(3, [&mut || insts = run(&one), &mut || _ = run(&two)]);
    Measured {
        ratio: one / two,
        detail: format!("{} against {}", rate(insts, two), rate(insts, one)),
    }
}

/// A seed gives the same mix at both sizes, so the blocks grow with the instructions.
pub fn growth() -> Measured {
    const FUNCTIONS: u64 = 6;
    let [small, large] = [10_000, 100_000].map(|insts| {
        let mut cases = Cases::default();
        cases.insts = Some(insts);
        let allocated = |case: Case| {
            let allocation = LinearScan::default().allocate(&case.machine, &case.function);
            (case, allocation.expect("it allocates"))
        };
        let mut all = (0..).map(|index| cases.get(index, Features::all()));
        let branching = all.by_ref().filter(|case| case.function.blocks.len() > 1);
        branching.take(FUNCTIONS as usize).map(allocated).collect::<Vec<_>>()
    });
    let [valid_small, valid_large] = [&small, &large]
        .map(|all| all.iter().map(|(case, own)| (validated(case), own)).collect::<Vec<_>>());
    let check = |all: &[(Valid, &Allocation)]| {
        all.iter().for_each(|&(valid, own)| verify(valid, own, checker::check))
    };
    let times = best_of(3, [&mut || check(&valid_small), &mut || check(&valid_large)]);
    let describe = |all: &[(Case, Allocation)], time: f64| {
        let total = |size: fn(&Function) -> usize| {
            all.iter().map(|(case, _)| size(&case.function)).sum::<usize>()
        };
        let (insts, blocks) = (total(|f| f.insts.len()), total(|f| f.blocks.len()));
        format!("{:.0} ms for {insts} instructions in {blocks} blocks", time * 1000.0)
    };
    let detail = format!("{} against {}", describe(&large, times[1]), describe(&small, times[0]));
    Measured { ratio: times[1] / times[0], detail }
}
