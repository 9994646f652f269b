#![no_main]

regproof_fuzz::generating_target!(regproof_fuzz::allocator::<regproof_alloc::Pbqp>);
