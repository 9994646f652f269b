//! A Rust allocator in a forked child, which may abort, overflow its stack or hang as it likes.
//!
//! Forking needs no second program, so it works from a `#[test]` too. Each message is a length
//! and then bincode.

use std::convert::Infallible;
use std::io::{self, BufReader, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;

use nix::sys::resource::{Resource, setrlimit};
use nix::unistd::{self, ForkResult, Pid};
use regproof_ir::backend::{self, Backend, Crash, Failure};
use regproof_ir::{AllocError, Allocation, Allocator, Case, Features, Function, Machine};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::Limits;
use super::child::{Child, Ends};
use super::panics::Catching;
use super::protocol::MachineFile;

const CACHED_MACHINES: usize = 64;
const HEADER: usize = size_of::<u64>();

type Make = Arc<dyn Fn() -> Box<dyn Allocator> + Send + Sync>;

#[derive(Serialize, Deserialize)]
struct Request<F> {
    /// The child is to forget the machines that it has been sent.
    forget: bool,
    machine_id: u64,
    /// Unless the child has it.
    machine: Option<MachineFile>,
    function: F,
}

/// Runs an allocator in a child process. A panic, a death or a hang there is a [`Failure`].
///
/// What the allocator prints is kept only for the message about its death.
pub struct Isolated {
    make: Make,
    name: String,
    features: Features,
    limits: Limits,
    /// The child, and the ids of the machines that it has.
    child: Option<(Child, FxHashSet<u64>)>,
}

impl Isolated {
    /// `make` is called here once, for the name and the features, and then only in children.
    pub fn new(make: Make, limits: Limits) -> Self {
        let sample = make();
        Self { name: sample.name(), features: sample.features(), make, limits, child: None }
    }
}

impl Backend for Isolated {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn features(&self) -> Features {
        self.features
    }

    fn answer(&mut self, cases: &[&Case]) -> Vec<backend::Answer> {
        let answer =
            |case: &&Case| backend::Answer::timed(|| self.allocate(&case.machine, &case.function));
        cases.iter().map(answer).collect()
    }
}

impl Isolated {
    fn allocate(&mut self, machine: &Machine, function: &Function) -> Result<Allocation, Failure> {
        let (mut child, mut known) = match self.child.take() {
            Some(running) => running,
            None => Child::start(self.limits.memory, |group, ends| fork(group, ends, &self.make))
                .map(|child| (child, FxHashSet::default()))
                .map_err(|error| Failure::NotRun(format!("can't fork: {error}")))?,
        };
        let forget = known.len() == CACHED_MACHINES;
        if forget {
            known.clear();
        }
        let file = known.insert(machine.id()).then(|| MachineFile::of(machine));
        let request =
            framed(&Request { forget, machine_id: machine.id(), machine: file, function });
        let reply = child.exchange(&request, self.limits.time_for(function), |reply, _| {
            reply
                .split_first_chunk()
                .is_some_and(|(header, body)| body.len() as u64 >= u64::from_le_bytes(*header))
        })?;
        let result: Result<Allocation, AllocError> =
            bincode::deserialize(&reply[HEADER..]).map_err(|_| Crash::Garbled)?;
        self.child = Some((child, known));
        Ok(result?)
    }
}

fn framed(message: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(8192);
    bytes.resize(HEADER, 0);
    bincode::serialize_into(&mut bytes, message).expect("messages are plain data");
    let length = (bytes.len() - HEADER) as u64;
    bytes[..HEADER].copy_from_slice(&length.to_le_bytes());
    bytes
}

#[allow(unsafe_code, reason = "there is no safe fork")]
fn fork(group: Pid, ends: Ends, make: &Make) -> io::Result<Pid> {
    // SAFETY: the child has only this thread, and never returns into our code. The C library keeps
    // its allocator usable after a fork. Any other lock that another thread holds now stays held,
    // which at worst makes the child hang; a time-out is always tried again in a new child.
    match unsafe { unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => {
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                detach(group, &ends).and_then(|()| answer(ends, make))
            }));
            // SAFETY: this ends the process without running the parent's exit handlers.
            unsafe { nix::libc::_exit(1) }
        }
    }
}

/// Joins the group, and lets go of every file of the parent's: some keep watchdogs waiting.
fn detach(group: Pid, ends: &Ends) -> io::Result<()> {
    unistd::setpgid(Pid::from_raw(0), group)?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    unistd::dup2_stdout(&ends.noise)?;
    unistd::dup2_stderr(&ends.noise)?;
    let kept =
        [0, 1, 2, ends.requests.as_raw_fd(), ends.replies.as_raw_fd(), ends.noise.as_raw_fd()];
    let names = std::fs::read_dir("/dev/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<RawFd> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|fd| !kept.contains(fd)) {
        // The listing's own descriptor is closed already.
        let _ = unistd::close(fd);
    }
    Ok(())
}

/// Answers requests until the parent goes.
fn answer(Ends { requests, mut replies, .. }: Ends, make: &Make) -> io::Result<Infallible> {
    let (mut allocator, mut machines) = (Catching::new(&**make), FxHashMap::default());
    let (mut requests, mut body) = (BufReader::with_capacity(1 << 16, requests), Vec::new());
    loop {
        let mut header = [0; HEADER];
        requests.read_exact(&mut header)?;
        body.resize(u64::from_le_bytes(header) as usize, 0);
        requests.read_exact(&mut body)?;
        let request: Request<Function> = bincode::deserialize(&body).map_err(io::Error::other)?;
        if request.forget {
            machines.clear();
        }
        if let Some(file) = request.machine {
            machines.insert(request.machine_id, file.build().map_err(io::Error::other)?);
        }
        let result = allocator.allocate(&machines[&request.machine_id], &request.function);
        replies.write_all(&framed(&result))?;
    }
}
