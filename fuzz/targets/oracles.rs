#![no_main]

regproof_fuzz::generating_target!(regproof_fuzz::oracles);
