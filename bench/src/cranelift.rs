//! The ratios on Cranelift's functions. Each side starts from its own form of a function, and no
//! translation is timed.

use std::cell::OnceCell;
use std::hint::black_box;
use std::path::Path;

use regalloc2::{Algorithm, Ctx, Function as _, Output};
use regproof_ir::{Allocator, Case};
use regproof_oracle::{Subject, Usage, checker, smt};
use regproof_regalloc2::Dump;

use crate::measured::Measured;
use crate::timing::{best_of, rate, seconds};
use crate::verifiers::{Validated, options, own_allocation, their_checker, verify};

const ROUNDS: u32 = 15;

/// What one of regalloc2's algorithms makes of every function, in both forms.
struct Allocated {
    outputs: Vec<Output>,
    /// Each has the output as its allocation.
    cases: Vec<Case>,
    /// The time of regalloc2's checker, once it is known.
    their_time: OnceCell<f64>,
}

impl Allocated {
    fn new(dumps: &[Dump], algorithm: Algorithm) -> Self {
        let mut outputs = Vec::new();
        let mut cases = Vec::new();
        for dump in dumps {
            let output = regalloc2::run(dump, dump.machine_env(), &options(algorithm))
                .expect("it allocates");
            let (case, _) = dump.to_case("dump", Some(&output)).expect("it is valid");
            outputs.push(output);
            cases.push(case);
        }
        Self { outputs, cases, their_time: OnceCell::new() }
    }

    /// Their checker is slow, so each function counts with the better of only two runs.
    fn their_time(&self, dumps: &[Dump]) -> f64 {
        *self.their_time.get_or_init(|| {
            let mut total = 0.0;
            for (dump, output) in dumps.iter().zip(&self.outputs) {
                let [time] = best_of(2, [&mut || _ = black_box(their_checker(dump, output))]);
                total += time;
            }
            total
        })
    }
}

/// Functions that Cranelift gave to regalloc2.
pub struct Cranelift {
    dumps: Vec<Dump>,
    instructions: usize,
    by_ion: Allocated,
    by_fastalloc: Allocated,
}

impl Cranelift {
    pub fn read(folder: &Path) -> Self {
        let mut dumps = Vec::new();
        for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
            let path = entry.expect("the folder can be read").into_path();
            if path.is_file() {
                let bytes = std::fs::read(&path).expect("the file can be read");
                dumps.push(
                    Dump::from_bincode(&path.to_string_lossy(), &bytes).expect("it is a dump"),
                );
            }
        }
        Self {
            instructions: dumps.iter().map(Dump::num_insts).sum(),
            by_ion: Allocated::new(&dumps, Algorithm::Ion),
            by_fastalloc: Allocated::new(&dumps, Algorithm::Fastalloc),
            dumps,
        }
    }

    /// Our speed over theirs, from the seconds that each side took.
    fn speed_ratio(&self, our_time: f64, their_time: f64) -> Measured {
        let our_rate = rate(self.instructions, our_time);
        let their_rate = rate(self.instructions, their_time);
        Measured {
            ratio: their_time / our_time,
            detail: format!("{our_rate} against {their_rate}"),
        }
    }

    /// Our checker's speed over theirs, on the output for which that is lower.
    pub fn checker(&self) -> Measured {
        let ion = self.checker_on(&self.by_ion);
        let fast = self.checker_on(&self.by_fastalloc);
        let detail = format!("Ion's output {}; fastalloc's {}", ion.detail, fast.detail);
        Measured { ratio: ion.ratio.min(fast.ratio), detail }
    }

    fn checker_on(&self, allocated: &Allocated) -> Measured {
        let their_time = allocated.their_time(&self.dumps);
        let all = Validated::all(&allocated.cases);
        let [our_time] = best_of(ROUNDS, [&mut || verify(&all, checker::check)]);
        self.speed_ratio(our_time, their_time)
    }

    /// The speed of our SMT oracle over that of their checker.
    pub fn smt(&self) -> Measured {
        let their_time = self.by_ion.their_time(&self.dumps);
        let all = Validated::all(&self.by_ion.cases);
        let prove = |subject: &Subject| smt::check(subject, smt::DEFAULT_RESOURCE_LIMIT);
        self.speed_ratio(seconds(|| verify(&all, prove)), their_time)
    }

    /// An allocator's speed over Ion's. Ion keeps its buffers between functions, as it does in
    /// Cranelift.
    pub fn speed(&self, mut allocator: impl Allocator) -> Measured {
        // The timed runs verify nothing, so this run does.
        self.verified_cost(&mut allocator);
        let mut ours = || {
            for Case { machine, function, .. } in &self.by_ion.cases {
                black_box(allocator.allocate(machine, function).expect("it allocates"));
            }
        };
        let mut context = Ctx::default();
        let options = options(Algorithm::Ion);
        let mut theirs = || {
            for dump in &self.dumps {
                let output =
                    regalloc2::run_with_ctx(dump, dump.machine_env(), &options, &mut context);
                black_box(output.expect("it allocates"));
            }
        };
        let [our_time, their_time] = best_of(ROUNDS, [&mut ours, &mut theirs]);
        self.speed_ratio(our_time, their_time)
    }

    /// The cost of an allocator's code over that of Ion's.
    pub fn cost(&self, mut allocator: impl Allocator) -> Measured {
        let ours = self.verified_cost(&mut allocator);
        let mut theirs = 0;
        for case in &self.by_ion.cases {
            theirs += Usage::of(&case.machine, &case.function, own_allocation(case)).cost;
        }
        Measured { ratio: ours as f64 / theirs as f64, detail: format!("{ours} against {theirs}") }
    }

    /// Allocates and verifies every function, and sums the costs.
    fn verified_cost(&self, allocator: &mut impl Allocator) -> u64 {
        let mut total = 0;
        for case in &self.by_ion.cases {
            let allocation =
                allocator.allocate(&case.machine, &case.function).expect("it allocates");
            verify(&[Validated::new(case, &allocation)], checker::check);
            total += Usage::of(&case.machine, &case.function, &allocation).cost;
        }
        total
    }
}
