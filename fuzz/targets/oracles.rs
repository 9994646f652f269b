#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| regproof_fuzz::oracles(bytes));
