//! The life of a forked child: it answers each request with what its allocator does.
//!
//! A machine is costly to send and to build, so the child keeps those that it has been sent. The
//! parent keeps their ids in [`SentMachines`], and tells the child when to forget them, so the two
//! always agree.

use std::convert::Infallible;
use std::io::{self, BufReader, Write};

use nix::unistd;
use regproof_ir::{AllocError, Allocation, Allocator, Function, Machine};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::address_space;
use crate::fork_server::Ends;
use crate::framing::{read_frame, to_frame};
use crate::machine_file::MachineFile;
use crate::panics::Catching;

/// A run on synthetic machines has a new one for each case, so they can't all be kept.
const KEPT_MACHINES: usize = 64;

/// As much as a pipe holds, so that a request mostly takes one read.
const BUFFER_BYTES: usize = 1 << 16;

/// A function to allocate. `F` is a reference to it for the parent, and the function for the child.
#[derive(Serialize, Deserialize)]
pub struct Request<F> {
    /// The child is first to forget the machines that it has been sent.
    forget: bool,
    machine_id: u64,
    /// Unless the child has it.
    machine: Option<MachineFile>,
    function: F,
}

/// What a child answers.
pub type Reply = Result<Allocation, AllocError>;

/// The ids of the machines that one child has.
#[derive(Default)]
pub struct SentMachines(FxHashSet<u64>);

impl SentMachines {
    /// The child's next request, which it must be sent.
    pub fn request<'a>(
        &mut self,
        machine: &Machine,
        function: &'a Function,
    ) -> Request<&'a Function> {
        let forget = self.0.len() == KEPT_MACHINES;
        if forget {
            self.0.clear();
        }
        let is_new = self.0.insert(machine.id());
        let file = if is_new { Some(MachineFile::of(machine)) } else { None };
        Request { forget, machine_id: machine.id(), machine: file, function }
    }
}

/// Answers requests until the parent goes.
pub fn answer_requests<A: Allocator>(
    mut ends: Ends,
    make: impl Fn() -> A,
) -> io::Result<Infallible> {
    unistd::dup2_stdout(&ends.log)?;
    unistd::dup2_stderr(&ends.log)?;
    address_space::guard_child();
    let mut allocator = Catching::new(make);
    let mut machines = FxHashMap::default();
    let mut requests = BufReader::with_capacity(BUFFER_BYTES, ends.requests);
    let mut buffer = Vec::new();
    loop {
        let request: Request<Function> = read_frame(&mut requests, &mut buffer)?;
        if request.forget {
            machines.clear();
        }
        if let Some(file) = request.machine {
            machines.insert(request.machine_id, file.build().map_err(io::Error::other)?);
        }
        let reply: Reply = allocator.allocate(&machines[&request.machine_id], &request.function);
        ends.replies.write_all(&to_frame(&reply))?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_machine_is_sent_once_and_again_after_it_is_forgotten() {
        let text = "regproof 1\nmachine tiny {\nregister r0 64\nclass int = r0\n}";
        let new_machine = || Machine::from_text("tiny", text).unwrap();
        let first = new_machine();
        let function = Function::new("f");
        let mut sent = SentMachines::default();
        assert!(sent.request(&first, &function).machine.is_some());
        assert!(sent.request(&first, &function).machine.is_none());
        for _ in 1..KEPT_MACHINES {
            assert!(!sent.request(&new_machine(), &function).forget);
        }
        let request = sent.request(&first, &function);
        assert!(request.forget && request.machine.is_some());
    }
}
