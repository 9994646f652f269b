//! The targets for regproof's own allocators, which must get every case right.

use arbitrary::Unstructured;
use regproof_harness::{Judge, Oracle};
use regproof_ir::{Allocator, Verdict};

use crate::input::{generate, show_if_asked};

/// Generates a case, allocates it, and verifies the result.
pub fn allocator<A: Allocator + Default>(bytes: &[u8]) {
    let mut allocator = A::default();
    let case = generate(&mut Unstructured::new(bytes), allocator.features());
    show_if_asked(|| case.to_text());
    let judgement = Judge::new([Oracle::Checker]).attempt(&mut allocator, &case);
    assert_eq!(judgement.verdict, Verdict::Verified, "{}", judgement.message);
}
