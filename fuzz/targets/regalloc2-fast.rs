#![no_main]

use regproof_regalloc2::Algorithm;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| regproof_fuzz::regalloc2(Algorithm::Fastalloc, bytes));
