//! A process that we answer for, and how it ended.
//!
//! Only a process's parent can learn how it ended, by *reaping* it. Until then its id is not given
//! to another process, so the parent is also the only one that can kill it without a race.

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use regproof_ir::backend::End;
use serde::{Deserialize, Serialize};

/// How a process ended, in the system's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Status(i32),
    Signal(i32),
}

impl From<Exit> for End {
    fn from(exit: Exit) -> Self {
        match exit {
            Exit::Status(status) => End::Exited(status),
            Exit::Signal(number) => match Signal::try_from(number) {
                Ok(signal) => End::Killed(signal.as_str()),
                Err(_) => End::Killed("a signal with no name"),
            },
        }
    }
}

/// A child of the process that holds this. It is killed and reaped when this is dropped.
pub struct OwnChild {
    id: Pid,
    /// Once this is known the child has been reaped, and `id` may be somebody else's.
    exit: Option<Exit>,
}

impl OwnChild {
    /// Takes charge of a child that has not been reaped.
    pub fn new(id: Pid) -> Self {
        Self { id, exit: None }
    }

    pub fn id(&self) -> Pid {
        self.id
    }

    /// Reaps every child of this process that has ended, and tells how this one did, if it has.
    /// No other child may have an owner. This does not wait.
    pub fn reap_with_siblings(&mut self) -> Option<Exit> {
        loop {
            let (id, exit) = match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(id, status)) => (id, Exit::Status(status)),
                Ok(WaitStatus::Signaled(id, signal, _)) => (id, Exit::Signal(signal as i32)),
                Ok(_) | Err(_) => return self.exit,
            };
            if id == self.id {
                self.exit.get_or_insert(exit);
            }
        }
    }
}

impl Drop for OwnChild {
    fn drop(&mut self) {
        if self.exit.is_none() {
            let _ = kill(self.id, Signal::SIGKILL);
            let _ = waitpid(self.id, None);
        }
    }
}
