//! The `regproof` command.

use regproof_process::address_space::GuardedHeap;

#[global_allocator]
static HEAP: GuardedHeap = GuardedHeap;

fn main() -> std::process::ExitCode {
    regproof::main_with([])
}
