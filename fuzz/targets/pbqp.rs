#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| regproof_fuzz::allocator(
    regproof_alloc::Pbqp::default(),
    bytes
));
