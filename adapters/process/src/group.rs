//! A process group that can't outlive us.
//!
//! The group is led by a *watchdog*: a shell that kills the group when its standard input closes.
//! Only we hold the other end of that pipe, and the system closes it however we die. Whatever a
//! member starts is a member too, unless it leaves on purpose. Those that leave are the
//! [keeper](crate::keeper)'s to end.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// A process group, which is killed when this is dropped or our process ends.
pub struct Group {
    watchdog: Child,
}

impl Group {
    /// A group that holds only its watchdog.
    pub fn new() -> io::Result<Self> {
        // With no `pre_exec`, `Command` runs none of our code in the child, so any thread may do this.
        let watchdog = Command::new("sh")
            .args(["-c", "read _; kill -KILL 0"])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { watchdog })
    }

    /// The group's id. It stays ours until the watchdog is reaped, which only dropping does.
    pub fn id(&self) -> Pid {
        Pid::from_raw(self.watchdog.id() as i32)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = killpg(self.id(), Signal::SIGKILL);
        let _ = self.watchdog.wait();
    }
}
