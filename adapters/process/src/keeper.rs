//! The *keeper*: the parent of a child under test, which ends all that the child has started.
//!
//! A process can leave its group and its session, but not its ancestry. On Linux the keeper is a
//! *subreaper*, so an orphan among its descendants becomes its own child, and not that of `init`.
//! It stands in a group of its own, where no signal for us or for the child reaches it. Only we
//! hold the other end of its socket, and the system closes that however we die. The keeper then
//! kills its children, and the orphans that this leaves it, until it has none.

use std::convert::Infallible;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{self, Pid};

use crate::family::children_of;
use crate::fork::fork;
use crate::framing::{read_frame, to_frame};
use crate::process::{Exit, OwnChild};

/// How often a keeper that is asked nothing reaps the orphans that have ended.
const REAPING_INTERVAL: Duration = Duration::from_secs(1);

/// Our end of a keeper. Dropping this waits until the child and all its descendants are gone.
pub struct Keeper {
    socket: UnixStream,
    child: Pid,
}

impl Keeper {
    /// Waits for the keeper at the other end of the socket to fork its child.
    pub fn connect(socket: UnixStream) -> io::Result<Self> {
        let forked: Result<i32, String> = read_frame(&socket, &mut Vec::new())?;
        Ok(Self { socket, child: Pid::from_raw(forked.map_err(io::Error::other)?) })
    }

    pub fn child(&self) -> Pid {
        self.child
    }

    /// How the child ended, if it has. If the keeper has been killed, nobody can tell.
    pub fn exit(&mut self) -> Option<Exit> {
        self.socket.write_all(&[0]).ok()?;
        read_frame(&self.socket, &mut Vec::new()).ok()?
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // The keeper's own end closes when it exits, which is after its work is done.
        let _ = self.socket.shutdown(Shutdown::Write);
        let _ = self.socket.read_to_end(&mut Vec::new());
    }
}

/// A keeper's whole life. It forks a child into `group` that runs `life`.
pub fn keep(
    mut socket: &UnixStream,
    group: Pid,
    life: impl FnOnce() -> io::Result<Infallible>,
) -> io::Result<Infallible> {
    let forked = adopt_orphans().and_then(|()| {
        fork(group, move || {
            unistd::close(socket.as_raw_fd())?;
            life()
        })
    });
    let mut child = match forked {
        Ok(child) => child,
        Err(error) => {
            socket.write_all(&to_frame(&Err::<i32, String>(error.to_string())))?;
            return Err(error);
        }
    };
    let closed = report_on(&mut child, socket);
    drop(child);
    kill_orphans();
    closed
}

#[cfg(target_os = "linux")]
fn adopt_orphans() -> io::Result<()> {
    Ok(nix::sys::prctl::set_child_subreaper(true)?)
}

/// Elsewhere the process group is all that holds a child's descendants.
#[cfg(not(target_os = "linux"))]
fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

/// Sends the child's id, and then answers each byte with how it ended, until the socket closes.
fn report_on(child: &mut OwnChild, mut socket: &UnixStream) -> io::Result<Infallible> {
    // Whoever kills every process of our name must leave the keeper to clear up.
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_name(c"keeper")?;
    socket.write_all(&to_frame(&Ok::<i32, String>(child.id().as_raw())))?;
    socket.set_read_timeout(Some(REAPING_INTERVAL))?;
    loop {
        let asked = socket.read_exact(&mut [0]);
        let exit = child.reap_with_siblings();
        match asked {
            Ok(()) => socket.write_all(&to_frame(&exit))?,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
    }
}

/// Kills a generation at a time. Only our own children are killed, as their ids can't pass to
/// another process before we have reaped them.
fn kill_orphans() {
    // This fails once there is no child, which mostly saves the walk through all processes.
    while waitpid(None, Some(WaitPidFlag::WNOHANG)) != Err(nix::Error::ECHILD) {
        let orphans = children_of(unistd::getpid());
        let mut killed = Vec::new();
        for orphan in orphans {
            if kill(orphan, Signal::SIGKILL).is_ok() {
                killed.push(orphan);
            }
        }
        // Any that are left belong to another user.
        if killed.is_empty() {
            return;
        }
        for orphan in killed {
            let _ = waitpid(orphan, None);
        }
    }
}
