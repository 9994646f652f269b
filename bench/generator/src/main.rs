//! Writes functions from regalloc2's generator to standard output, and the time that it took.
//!
//! This is a program of its own because regalloc2's `fuzzing` feature also turns on its tracing,
//! which would slow the allocators and the checker that the benchmark measures.

use std::time::{Duration, Instant};

use arbitrary::Unstructured;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regalloc2::fuzzing::func::{Func, Options, machine_env};
use regalloc2::serialize::SerializableFunction;

const FUNCTIONS: usize = 100;
/// The options of regalloc2's fastalloc target.
const OPTIONS: Options = Options {
    reused_inputs: true,
    fixed_regs: true,
    fixed_nonallocatable: true,
    clobbers: true,
    callsite_ish_constraints: true,
    ..Options::DEFAULT
};

fn main() -> bincode::Result<()> {
    let (mut random, mut bytes) = (Xoshiro256PlusPlus::seed_from_u64(0), vec![0; 1 << 18]);
    let (mut dumps, mut time) = (Vec::new(), Duration::ZERO);
    while dumps.len() < FUNCTIONS {
        random.fill_bytes(&mut bytes);
        let start = Instant::now();
        let generated = Func::arbitrary_with_options(&mut Unstructured::new(&bytes), &OPTIONS);
        time += start.elapsed();
        if let Ok(function) = generated {
            dumps.push(bincode::serialize(&SerializableFunction::new(&function, machine_env()))?);
        }
    }
    bincode::serialize_into(std::io::stdout().lock(), &(time, dumps))
}
