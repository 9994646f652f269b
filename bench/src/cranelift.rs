//! The ratios on Cranelift's functions. Each side starts from its own form of a function, and no
//! translation is timed.

use std::hint::black_box;
use std::path::Path;

use regalloc2::checker::Checker;
use regalloc2::{Algorithm, Ctx, Function as _, Output, RegallocOptions};
use regproof_ir::{Allocation, Allocator, Case};
use regproof_oracle::{Outcome, Subject, Usage, Valid, checker, smt};
use regproof_regalloc2::Dump;

use crate::Measured;
use crate::timing::{best_of, rate, seconds};

const ROUNDS: u32 = 15;

/// One of regalloc2's algorithms on every function, in both forms.
struct Allocated {
    outputs: Vec<Output>,
    cases: Vec<Case>,
    /// The time of regalloc2's checker, once it is known.
    their_time: Option<f64>,
}

pub struct Cranelift {
    dumps: Vec<Dump>,
    instructions: usize,
    /// By Ion, and by fastalloc.
    allocated: [Allocated; 2],
}

pub fn options(algorithm: Algorithm) -> RegallocOptions {
    RegallocOptions { verbose_log: false, validate_ssa: false, algorithm }
}

/// Whether regalloc2's checker accepts an output.
pub fn their_checker(dump: &Dump, output: &Output) -> bool {
    let mut checker = Checker::new(dump, dump.machine_env());
    checker.prepare(output);
    checker.run().is_ok()
}

/// Validation is paid once a case, however many allocations are judged, so it is not timed.
pub fn validated(case: &Case) -> Valid<'_> {
    Valid::new(&case.machine, &case.function).expect("it is valid")
}

/// The rules that need no path are part of every oracle's work.
pub fn verify(valid: Valid, allocation: &Allocation, oracle: impl Fn(&Subject) -> Outcome) {
    let outcome = Subject::new(valid, allocation).map(|found| oracle(&found));
    assert_eq!(outcome, Ok(Outcome::Right), "on {}", valid.function().name);
}

impl Allocated {
    fn new(dumps: &[Dump], algorithm: Algorithm) -> Self {
        let run = |dump: &Dump| regalloc2::run(dump, dump.machine_env(), &options(algorithm));
        let outputs: Vec<Output> =
            dumps.iter().map(|dump| run(dump).expect("it allocates")).collect();
        let case =
            |(dump, output): (&Dump, _)| dump.to_case("dump", Some(output)).expect("it is valid").0;
        Self { cases: dumps.iter().zip(&outputs).map(case).collect(), outputs, their_time: None }
    }

    fn own(&self) -> impl Iterator<Item = (&Case, &Allocation)> {
        self.cases.iter().map(|case| (case, case.allocation.as_ref().expect("it has an output")))
    }

    fn validated(&self) -> Vec<(Valid<'_>, &Allocation)> {
        self.own().map(|(case, own)| (validated(case), own)).collect()
    }

    /// Their checker is slow, so each function counts with the better of only two runs.
    fn their_time(&mut self, dumps: &[Dump]) -> f64 {
        let time =
            |(dump, output)| best_of(2, [&mut || _ = black_box(their_checker(dump, output))])[0];
        *self.their_time.get_or_insert_with(|| dumps.iter().zip(&self.outputs).map(time).sum())
    }
}

impl Cranelift {
    pub fn read(folder: &Path) -> Self {
        let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
        let files = entries.map(|entry| entry.expect("the folder can be read").into_path());
        let read = |path: std::path::PathBuf| {
            let bytes = std::fs::read(&path).expect("the file can be read");
            Dump::from_bincode(&path.to_string_lossy(), &bytes).expect("it is a dump")
        };
        let dumps: Vec<Dump> = files.filter(|path| path.is_file()).map(read).collect();
        let allocated = [Algorithm::Ion, Algorithm::Fastalloc]
            .map(|algorithm| Allocated::new(&dumps, algorithm));
        Self { instructions: dumps.iter().map(Dump::num_insts).sum(), dumps, allocated }
    }

    fn against(&self, ours: f64, theirs: f64) -> Measured {
        let [own_rate, their_rate] = [ours, theirs].map(|time| rate(self.instructions, time));
        Measured { ratio: theirs / ours, detail: format!("{own_rate} against {their_rate}") }
    }

    pub fn checker(&mut self) -> Measured {
        let times = self.allocated.each_mut().map(|allocated| {
            let theirs = allocated.their_time(&self.dumps);
            let all = allocated.validated();
            let mut work =
                || all.iter().for_each(|&(valid, own)| verify(valid, own, checker::check));
            (best_of(ROUNDS, [&mut work])[0], theirs)
        });
        let [ion, fast] = times.map(|(ours, theirs)| self.against(ours, theirs));
        let detail = format!("Ion's output {}; fastalloc's {}", ion.detail, fast.detail);
        Measured { ratio: ion.ratio.min(fast.ratio), detail }
    }

    pub fn smt(&mut self) -> Measured {
        let (theirs, ion) = (self.allocated[0].their_time(&self.dumps), &self.allocated[0]);
        let prove = |subject: &Subject| smt::check(subject, smt::DEFAULT_RESOURCE_LIMIT);
        let all = ion.validated();
        self.against(
            seconds(|| all.iter().for_each(|&(valid, own)| verify(valid, own, prove))),
            theirs,
        )
    }

    /// Ion keeps its buffers between functions, as it does in Cranelift.
    pub fn speed(&self, mut allocator: impl Allocator) -> Measured {
        self.cost_of(&mut allocator);
        let (mut context, options) = (Ctx::default(), options(Algorithm::Ion));
        let mut ours = || {
            for Case { machine, function, .. } in &self.allocated[0].cases {
                black_box(allocator.allocate(machine, function).expect("it allocates"));
            }
        };
        let mut theirs = || {
            for dump in &self.dumps {
                let output =
                    regalloc2::run_with_ctx(dump, dump.machine_env(), &options, &mut context);
                black_box(output.expect("it allocates"));
            }
        };
        let [ours, theirs] = best_of(ROUNDS, [&mut ours, &mut theirs]);
        self.against(ours, theirs)
    }

    fn cost_of(&self, allocator: &mut impl Allocator) -> u64 {
        let cost = |case: &Case| {
            let allocation =
                allocator.allocate(&case.machine, &case.function).expect("it allocates");
            verify(validated(case), &allocation, checker::check);
            Usage::of(&case.machine, &case.function, &allocation).cost
        };
        self.allocated[0].cases.iter().map(cost).sum()
    }

    pub fn cost(&self, mut allocator: impl Allocator) -> Measured {
        let price = |(case, own): (&Case, _)| Usage::of(&case.machine, &case.function, own).cost;
        let (ours, theirs) =
            (self.cost_of(&mut allocator), self.allocated[0].own().map(price).sum::<u64>());
        Measured { ratio: ours as f64 / theirs as f64, detail: format!("{ours} against {theirs}") }
    }
}
