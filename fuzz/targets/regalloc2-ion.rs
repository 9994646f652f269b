#![no_main]

use regproof_regalloc2::Algorithm;

fn test(bytes: &[u8]) {
    regproof_fuzz::regalloc2(Algorithm::Ion, bytes);
}

regproof_fuzz::generating_target!(init: regproof_fuzz::load_corpus(), test);
