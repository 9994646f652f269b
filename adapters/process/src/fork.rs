//! Forking, and leaving the parent behind.
//!
//! A forked child has only the thread that forked, on the stack that it had. It never returns into
//! the parent's code, so nothing of the parent's is dropped, flushed or written twice.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io;
use std::os::fd::RawFd;
use std::panic::{self, AssertUnwindSafe};

use nix::sys::resource::{Resource, setrlimit};
use nix::unistd::{self, ForkResult, Pid};

use crate::address_space;
use crate::process::OwnChild;

/// Forks a child that runs `life`, and exits with status 1 when that fails. The child is in the
/// process group `group` by the time that this returns.
#[allow(unsafe_code, reason = "there is no safe fork")]
pub fn fork(group: Pid, life: impl FnOnce() -> io::Result<Infallible>) -> io::Result<OwnChild> {
    // SAFETY: the C library keeps its allocator usable after a fork. Any other lock that another
    // thread holds now stays held in the child, which can make it hang but not see a torn value.
    // `fork_server` tells how that is kept rare.
    match unsafe { unistd::fork() }? {
        ForkResult::Parent { child } => {
            let process = OwnChild::new(child);
            unistd::setpgid(child, group)?;
            Ok(process)
        }
        ForkResult::Child => {
            let _ = panic::catch_unwind(AssertUnwindSafe(life));
            address_space::exit_if_exhausted();
            // SAFETY: this ends the process without running the parent's exit handlers.
            unsafe { nix::libc::_exit(1) }
        }
    }
}

/// In a forked child, lets go of every file of the parent's but `kept`. A pipe closes only when
/// all its copies do, so one that stayed open here would keep a watchdog or a reader waiting.
pub fn detach(kept: RawFd) -> io::Result<()> {
    // A run may meet thousands of crashes, and must not leave a core file for each.
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    silence_standard_streams()?;
    for descriptor in open_descriptors()? {
        if descriptor > nix::libc::STDERR_FILENO && descriptor != kept {
            // This fails for the descriptor of the listing itself, which is closed already.
            let _ = unistd::close(descriptor);
        }
    }
    Ok(())
}

fn silence_standard_streams() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    unistd::dup2_stdin(&null)?;
    unistd::dup2_stdout(&null)?;
    unistd::dup2_stderr(&null)?;
    Ok(())
}

fn open_descriptors() -> io::Result<Vec<RawFd>> {
    let mut descriptors = Vec::new();
    for entry in fs::read_dir("/dev/fd")? {
        if let Ok(descriptor) = entry?.file_name().to_string_lossy().parse() {
            descriptors.push(descriptor);
        }
    }
    Ok(descriptors)
}
