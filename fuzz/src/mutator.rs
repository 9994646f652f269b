//! How an input of the generator is mutated.
//!
//! libFuzzer's own mutations start from an empty input, and grow it by repeating and copying bytes.
//! That suits a parser, but gives the generator one instruction many times over. So they are mixed
//! here with mutations that bring in random bytes, which the generator reads as new instructions.
//! None needs to find the input's records, as any run of bytes may be put anywhere in it.

use std::sync::atomic::{AtomicUsize, Ordering};

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// The longest input that is made from nothing. It gives about 64 instructions.
pub const MAX_FRESH_BYTES: usize = 2048;

/// The most random bytes that one mutation puts in: those of a few instructions.
const MAX_RUN_BYTES: usize = 128;

/// How many inputs of a run are made from nothing before any is mutated. Unrelated cases reach the
/// common code sooner than a few cases and their kin do. Mutation pays once they find little more.
const OPENING_INPUTS: usize = 3000;

/// About how many of an input's first bytes choose the machine and the mix of features.
const SETTINGS_BYTES: usize = 140;

/// Mutates the first `len` bytes of the buffer, and returns the new length, at most `max_len`.
pub fn mutate(buffer: &mut [u8], len: usize, max_len: usize, seed: u32) -> usize {
    static MUTATIONS: AtomicUsize = AtomicUsize::new(0);
    let mut random = SmallRng::seed_from_u64(seed.into());
    // libFuzzer asks for less than it gives only when it minimizes a crash.
    if len > max_len {
        return libfuzzer_sys::fuzzer_mutate(buffer, len, max_len);
    }
    let is_opening = MUTATIONS.fetch_add(1, Ordering::Relaxed) < OPENING_INPUTS;
    if is_opening || random.random_ratio(1, 20) {
        return fill_fresh(&mut buffer[..max_len.min(MAX_FRESH_BYTES)], &mut random);
    }
    match random.random_range(0..100) {
        0..25 => insert_run(&mut buffer[..max_len], len, &mut random),
        // These bytes are few, but much code is reached only on some machines.
        25..45 => {
            overwrite_run(&mut buffer[..len.min(SETTINGS_BYTES)], &mut random);
            len
        }
        45..70 => {
            overwrite_run(&mut buffer[..len], &mut random);
            len
        }
        _ => libfuzzer_sys::fuzzer_mutate(buffer, len, max_len),
    }
}

/// Puts a random number of random bytes at the start of the buffer, and returns that number.
pub fn fill_fresh(buffer: &mut [u8], random: &mut impl Rng) -> usize {
    let len = random.random_range(0..=buffer.len());
    random.fill_bytes(&mut buffer[..len]);
    len
}

/// Inserts random bytes among the first `len` of the buffer, and returns the new length.
fn insert_run(buffer: &mut [u8], len: usize, random: &mut impl Rng) -> usize {
    let count = run_length(random).min(buffer.len() - len);
    let start = random.random_range(0..=len);
    buffer.copy_within(start..len, start + count);
    random.fill_bytes(&mut buffer[start..start + count]);
    len + count
}

fn overwrite_run(input: &mut [u8], random: &mut impl Rng) {
    let count = run_length(random).min(input.len());
    let start = random.random_range(0..=input.len() - count);
    random.fill_bytes(&mut input[start..start + count]);
}

/// Short runs, which change an operand, are as likely as long ones, which change instructions.
fn run_length(random: &mut impl Rng) -> usize {
    let most = 1 << random.random_range(1..=MAX_RUN_BYTES.ilog2());
    random.random_range(1..=most)
}
