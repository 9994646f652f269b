//! What each fuzz target does with its bytes. A failure is a panic.
//!
//! `run.sh` sets three variables of the environment:
//!
//! - With `REGPROOF_FUZZ_CASE`, a target prints the case that its input stands for, and stops.
//! - With `REGPROOF_FUZZ_BLIND`, a target that generates cases gets random bytes in place of its
//!   input. libFuzzer still counts the coverage, but can't steer by it.
//! - `REGPROOF_FUZZ_CORPUS` is the folder of regalloc2's known failures.

mod allocator;
mod input;
mod known;
mod mutator;
mod oracles;
mod parsers;

pub use allocator::allocator;
pub use input::unless_blind;
pub use known::{load_corpus, regalloc2};
pub use mutator::mutate;
pub use oracles::oracles;
pub use parsers::parsers;

/// Declares a target whose bytes drive the generator, with the mutator that suits such bytes.
/// `init` runs once, before the first input.
#[macro_export]
macro_rules! generating_target {
    (init: $init:expr, $test:expr) => {
        libfuzzer_sys::fuzz_target!(init: $init, |bytes: &[u8]| $test(&$crate::unless_blind(bytes)));
        libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], len: usize, max_len: usize, seed: u32| {
            $crate::mutate(buffer, len, max_len, seed)
        });
    };
    ($test:expr) => {
        $crate::generating_target!(init: (), $test);
    };
}
