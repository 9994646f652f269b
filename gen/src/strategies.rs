//! The inputs that this crate's property tests draw.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use regproof_ir::{Feature, Features};
use strum::VariantArray;

/// The same `cases` inputs in every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn random_bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Xoshiro256PlusPlus::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}

/// Up to `most` random bytes.
pub fn bytes(most: usize) -> impl Strategy<Value = Vec<u8>> {
    (any::<u64>(), 0..=most).prop_map(|(seed, len)| random_bytes(seed, len))
}

/// Sets of features of every size.
pub fn feature_sets() -> impl Strategy<Value = Features> {
    let all: Vec<Feature> = Feature::VARIANTS.to_vec();
    let sizes = 0..=all.len();
    prop::sample::subsequence(all, sizes).prop_map(Features::from_iter)
}
