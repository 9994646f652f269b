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
use regproof_ir::{Allocator, Case, Feature, Features, Machine, Verdict};
use regproof_oracle::checker;
use regproof_regalloc2::{Algorithm, Dump, Regalloc2};

use crate::measured::Measured;
use crate::timing::{best_of, rate};
use crate::verifiers::{Validated, options, their_checker, verify};

const ROUNDS: u32 = 3;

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

/// How much work a fuzzing loop has done.
#[derive(Default)]
struct Work {
    functions: usize,
    insts: usize,
    operands: usize,
}

impl Work {
    fn of_dumps(dumps: &[Dump]) -> Self {
        let mut work = Self { functions: dumps.len(), ..Self::default() };
        for dump in dumps {
            work.insts += dump.num_insts();
            for inst in 0..dump.num_insts() {
                work.operands += dump.inst_operands(Inst::new(inst)).len();
            }
        }
        work
    }

    fn add(&mut self, case: &Case) {
        self.functions += 1;
        self.insts += case.function.insts.len();
        for inst in &case.function.insts {
            self.operands += inst.operands.len();
        }
    }

    fn describe(&self, seconds: f64) -> String {
        let functions = self.functions;
        let size = self.insts / functions;
        let width = self.operands as f64 / self.insts as f64;
        let rate = rate(self.insts, seconds);
        format!("{rate} ({functions} functions of {size} instructions of {width:.1} operands)")
    }
}

/// Runs regalloc2's generator, and gives the time that it spent generating and its functions.
fn run_their_generator(program: &Path) -> (Duration, Vec<Dump>) {
    let output = Command::new(program).output().expect("the generator starts");
    let (time, encoded): (Duration, Vec<Vec<u8>>) =
        bincode::deserialize(&output.stdout).expect("the generator gives functions");
    let mut dumps = Vec::new();
    for bytes in &encoded {
        dumps.push(Dump::from_bincode("generated", bytes).expect("it is a dump"));
    }
    (time, dumps)
}

/// The speed at which we generate, allocate and check, over that of regalloc2's fuzzer. Both loops
/// run fastalloc in their own process, as under libFuzzer.
pub fn fuzz_loop(generator: &Path) -> Measured {
    const CASES: u64 = 1000;
    let (generating, dumps) = run_their_generator(generator);
    let their_work = Work::of_dumps(&dumps);
    let mut theirs = || {
        for dump in &dumps {
            let output =
                regalloc2::run(dump, dump.machine_env(), &options(regalloc2::Algorithm::Fastalloc));
            black_box(their_checker(dump, &output.expect("it allocates")));
        }
    };

    // Our functions are made to be like theirs.
    let mut cases = Cases::default();
    let machine = Machine::from_text("fuzzing", MACHINE).expect("the machine is valid");
    cases.targets = vec![Target::Machine(Arc::new(machine))];
    cases.profile = Profile::Wide;
    cases.insts = Some((their_work.insts / their_work.functions) as u32);
    let mut fastalloc = Regalloc2::new(Algorithm::Fastalloc);
    let judge = Judge::new([Oracle::Checker]);
    let mut our_work = Work::default();
    let mut ours = || {
        our_work = Work::default();
        for index in 0..CASES {
            let case = cases.get(index, their_features());
            // fastalloc gets some cases wrong. Their time counts, and their instructions do not.
            if judge.attempt(&mut fastalloc, &case).verdict == Verdict::Verified {
                our_work.add(&case);
            }
        }
    };

    let [our_time, their_time] = best_of(ROUNDS, [&mut ours, &mut theirs]);
    let their_time = their_time + generating.as_secs_f64();
    Measured {
        ratio: (our_work.insts as f64 / our_time) / (their_work.insts as f64 / their_time),
        detail: format!(
            "{} against {}",
            our_work.describe(our_time),
            their_work.describe(their_time)
        ),
    }
}

/// The speed of a campaign with two jobs over its speed with one.
pub fn threads() -> Measured {
    let serial = campaign_with_jobs(1);
    let parallel = campaign_with_jobs(2);
    let mut insts = 0;
    let [serial_time, parallel_time] =
        best_of(ROUNDS, [&mut || insts = run(&serial), &mut || _ = run(&parallel)]);
    Measured {
        ratio: serial_time / parallel_time,
        detail: format!("{} against {}", rate(insts, parallel_time), rate(insts, serial_time)),
    }
}

fn campaign_with_jobs(jobs: usize) -> Campaign {
    let mut campaign = Campaign::new(Contender::defaults());
    campaign.budget = Budget::Cases(600);
    campaign.setup.jobs = NonZero::new(jobs);
    campaign
}

/// Runs a campaign that must verify, and gives the number of its instructions.
fn run(campaign: &Campaign) -> usize {
    let summary = campaign.run().expect("the campaign starts");
    summary.assert_verified();
    summary.instructions as usize
}

/// The checker's time on functions of 100,000 instructions over its time on those of 10,000. A seed
/// gives the same mix at both sizes, so the blocks grow with the instructions.
pub fn growth() -> Measured {
    let small = allocated_cases(10_000);
    let large = allocated_cases(100_000);
    let valid_small = Validated::all(&small);
    let valid_large = Validated::all(&large);
    let mut check_small = || verify(&valid_small, checker::check);
    let mut check_large = || verify(&valid_large, checker::check);
    let [small_time, large_time] = best_of(ROUNDS, [&mut check_small, &mut check_large]);
    Measured {
        ratio: large_time / small_time,
        detail: format!(
            "{} against {}",
            describe(&large, large_time),
            describe(&small, small_time)
        ),
    }
}

/// The first few generated functions of this size that have more than one block, allocated.
fn allocated_cases(insts: u32) -> Vec<Case> {
    const FUNCTIONS: usize = 6;
    let mut cases = Cases::default();
    cases.insts = Some(insts);
    let generated = (0..).map(|index| cases.get(index, Features::all()));
    let mut chosen: Vec<Case> =
        generated.filter(|case| case.function.blocks.len() > 1).take(FUNCTIONS).collect();
    for case in &mut chosen {
        let allocation = LinearScan::default().allocate(&case.machine, &case.function);
        case.allocation = Some(allocation.expect("it allocates"));
    }
    chosen
}

fn describe(cases: &[Case], seconds: f64) -> String {
    let insts: usize = cases.iter().map(|case| case.function.insts.len()).sum();
    let blocks: usize = cases.iter().map(|case| case.function.blocks.len()).sum();
    format!("{:.0} ms for {insts} instructions in {blocks} blocks", seconds * 1000.0)
}
