//! Forking, and leaving the parent behind.
//!
//! A forked child has only the thread that forked, on the stack that it had. It never returns into
//! the parent's code, so nothing of the parent's is dropped, flushed or written twice.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io;
use std::os::fd::{BorrowedFd, RawFd};
use std::panic::{self, AssertUnwindSafe};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::resource::{Resource, setrlimit};
use nix::unistd::{self, ForkResult, Pid};

use crate::address_space;
use crate::process::OwnChild;

/// As a group to fork into, a new one that the child leads.
pub const OWN_GROUP: Pid = Pid::from_raw(0);

/// Forks a child that runs `life`, and exits with status 1 when that fails. The child is in the
/// process group `group` by the time that `life` starts.
#[allow(unsafe_code, reason = "there is no safe fork")]
pub fn fork(group: Pid, life: impl FnOnce() -> io::Result<Infallible>) -> io::Result<OwnChild> {
    // SAFETY: the C library keeps its allocator usable after a fork. Any other lock that another
    // thread holds now stays held in the child, which can make it hang but not see a torn value.
    // `fork_server` tells how that is kept rare.
    match unsafe { unistd::fork() }? {
        ForkResult::Parent { child } => Ok(OwnChild::new(child)),
        ForkResult::Child => {
            if unistd::setpgid(Pid::this(), group).is_ok() {
                let _ = panic::catch_unwind(AssertUnwindSafe(life));
            }
            address_space::exit_if_exhausted();
            // SAFETY: this ends the process without running the parent's exit handlers.
            unsafe { nix::libc::_exit(1) }
        }
    }
}

/// In a forked child, lets go of every file that the parent has opened but `kept`. A pipe closes
/// only when all its copies do, so one that stayed open here would keep a watchdog or a reader
/// waiting.
pub fn detach(kept: RawFd) -> io::Result<()> {
    // A run may meet thousands of crashes, and must not leave a core file for each.
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    silence_standard_streams()?;
    for descriptor in open_descriptors()? {
        if descriptor > nix::libc::STDERR_FILENO && descriptor != kept && is_private(descriptor) {
            let _ = unistd::close(descriptor);
        }
    }
    Ok(())
}

/// Whether a descriptor is closed on `exec`, as all that we open are. Any other was left to us by
/// our caller, as by `3>log`, and a command may count on it.
#[allow(unsafe_code, reason = "the descriptors of a process are listed as numbers")]
fn is_private(descriptor: RawFd) -> bool {
    // SAFETY: it is only asked for its flags. That of the listing itself is closed by now, and then
    // the call fails.
    let flags = fcntl(unsafe { BorrowedFd::borrow_raw(descriptor) }, FcntlArg::F_GETFD);
    flags.is_ok_and(|flags| FdFlag::from_bits_retain(flags).contains(FdFlag::FD_CLOEXEC))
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
