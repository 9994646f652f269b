//! Turns an allocator's panic into an error that says where it happened.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};

use regproof_ir::{AllocError, Allocation, Allocator, Function, Machine};

thread_local! {
    static LAST_PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// An allocator that is made afresh after each panic, which may leave it in any state.
pub struct Catching<A, F> {
    make: F,
    allocator: Option<A>,
}

impl<A: Allocator, F: Fn() -> A> Catching<A, F> {
    /// This takes over the panic hook, so it is only for a process that does nothing else.
    pub fn new(make: F) -> Self {
        panic::set_hook(Box::new(|info| {
            // Written past any capture of a test harness, in case the process does not survive.
            let _ =
                std::io::Write::write_all(&mut std::io::stderr(), format!("{info}\n").as_bytes());
            LAST_PANIC.set(Some(info.to_string()));
        }));
        Self { make, allocator: None }
    }

    pub fn allocate(
        &mut self,
        machine: &Machine,
        function: &Function,
    ) -> Result<Allocation, AllocError> {
        let attempt = panic::catch_unwind(AssertUnwindSafe(|| {
            let mut allocator = self.allocator.take().unwrap_or_else(&self.make);
            let result = allocator.allocate(machine, function);
            self.allocator = Some(allocator);
            result
        }));
        attempt.unwrap_or_else(|_| {
            Err(AllocError::Crash(LAST_PANIC.take().unwrap_or_else(|| "it panicked".into())))
        })
    }
}
