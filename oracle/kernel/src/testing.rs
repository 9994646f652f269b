//! What the unit tests are set up with.

use proptest::test_runner::{Config, RngSeed};
use regproof_ir::Case;

/// The same cases in every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

/// A case on x86-64. `body` starts with the `allocation` line, if there is one.
pub fn case(body: &str) -> Case {
    let text = format!("regproof 1\nmachine x86-64\nfunction f\n{body}");
    Case::from_text("test", &text).unwrap_or_else(|error| panic!("{error}")).0
}
