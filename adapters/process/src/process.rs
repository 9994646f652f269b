//! A process that we answer for, and how it ended.
//!
//! Only a process's parent can learn how it ended, by *reaping* it. Until then its id is not given
//! to another process, so the parent is also the only one that can kill it without a race.

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use regproof_ir::backend::End;
use serde::{Deserialize, Serialize};

/// A process, which is killed and reaped when this is dropped.
pub trait Process: Send {
    /// Its id.
    fn id(&self) -> Pid;

    /// How it ended, if it has. This does not wait.
    fn exit(&mut self) -> Option<Exit>;
}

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

/// A child of the process that holds this.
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
}

impl Process for OwnChild {
    fn id(&self) -> Pid {
        self.id
    }

    fn exit(&mut self) -> Option<Exit> {
        if self.exit.is_none() {
            self.exit = match waitpid(self.id, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(_, status)) => Some(Exit::Status(status)),
                Ok(WaitStatus::Signaled(_, signal, _)) => Some(Exit::Signal(signal as i32)),
                Ok(_) | Err(_) => None,
            };
        }
        self.exit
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
