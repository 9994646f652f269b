//! Turns an allocator's panic into an error that says where it happened.
//!
//! What unwinding carries has the message but not the place. Only the panic hook sees both.

use std::cell::RefCell;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};

use nix::errno::Errno;
use regproof_ir::{AllocError, Allocation, Allocator, Function, Machine};

use crate::address_space;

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
        panic::set_hook(Box::new(note_panic));
        Self { make, allocator: None }
    }

    pub fn allocate(
        &mut self,
        machine: &Machine,
        function: &Function,
    ) -> Result<Allocation, AllocError> {
        // A refusal of memory that was overcome earlier must not excuse a panic on this function.
        Errno::clear();
        let attempt = panic::catch_unwind(AssertUnwindSafe(|| {
            // It is out of `self` while it runs, so that a panic drops it.
            let mut allocator = self.allocator.take().unwrap_or_else(&self.make);
            let result = allocator.allocate(machine, function);
            self.allocator = Some(allocator);
            result
        }));
        match attempt {
            Ok(result) => result,
            Err(_) => {
                let report = LAST_PANIC.take().unwrap_or_else(|| "it panicked".into());
                Err(AllocError::Crash(report))
            }
        }
    }
}

fn note_panic(panic: &PanicHookInfo) {
    address_space::exit_if_exhausted();
    // The process may not survive, and then these are its last words. `eprintln!` would give them
    // to a test runner's capture instead.
    let _ = io::stderr().write_all(format!("{panic}\n").as_bytes());
    LAST_PANIC.set(Some(panic.to_string()));
}
