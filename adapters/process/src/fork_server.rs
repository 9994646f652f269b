//! A process with one thread, which forks children on request and reaps them.
//!
//! A lock that another thread holds at the moment of a fork stays held in the child for good. So
//! workers do not fork. Our process is forked once, before the workers start, and that copy is the
//! *fork server*. It has no other thread, so each child that it forks finds every lock as it was
//! then.
//!
//! ```text
//! us ─┬─ fork server ─┬─ child for worker 1
//!     │               └─ child for worker 2
//!     └─ three watchdogs: one for the server, and one for each child
//! ```
//!
//! The server runs none of the code under test, and is on the path of no request: a worker makes a
//! child's pipes, sends the child's ends over the server's socket, and from then on talks to the
//! child itself.

use std::convert::Infallible;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::panic;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::unistd::{self, Pid};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::child::Ends;
use crate::fork::{detach, fork};
use crate::framing::{read_frame, to_frame};
use crate::group::Group;
use crate::process::{Exit, OwnChild, Process};

/// The stack of the thread that forks the server, and so of every child.
const STACK_BYTES: usize = 16 << 20;

/// What each child does with its pipes, until that fails.
pub type Life<'a> = dyn Fn(Ends) -> io::Result<Infallible> + Sync + 'a;

/// What a server is asked. Each request gets one frame in reply.
#[derive(Serialize, Deserialize)]
enum Request {
    /// Fork a child into this process group, for the [`Ends`] that follow on the socket. The reply
    /// is its id, or the system's words on why there is none.
    Fork { group: i32 },
    /// The reply is how this child ended, if it has.
    Exit { child: i32 },
    /// Kill this child and reap it. The reply is empty.
    Remove { child: i32 },
}

/// A running fork server. Dropping this kills it.
pub struct ForkServer {
    /// Locked from a request to its reply, as workers share it.
    socket: Mutex<UnixStream>,
    _process: OwnChild,
    _group: Group,
}

impl ForkServer {
    /// Forks a server from our process as it is at this moment.
    pub(crate) fn start(life: &Life) -> io::Result<Self> {
        let group = Group::new()?;
        let (ours, theirs) = UnixStream::pair()?;
        // A thread of its own gives the children one size of stack, whoever calls this, and none
        // of the caller's thread-local state.
        let process = thread::scope(|scope| {
            let forker = thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, || fork(group.id(), || serve_requests(&theirs, life)))?;
            forker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
        })?;
        Ok(Self { socket: Mutex::new(ours), _process: process, _group: group })
    }

    /// Has the server fork a child into the process group `group`.
    pub(crate) fn fork(self: &Arc<Self>, group: Pid, ends: Ends) -> io::Result<ServedChild> {
        let request = Request::Fork { group: group.as_raw() };
        let forked: Result<i32, String> = self.ask(&request, Some(&ends))?;
        let id = Pid::from_raw(forked.map_err(io::Error::other)?);
        Ok(ServedChild { server: Arc::clone(self), id })
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request, ends: Option<&Ends>) -> io::Result<T> {
        let mut socket = self.socket.lock().unwrap_or_else(PoisonError::into_inner);
        socket.write_all(&to_frame(request))?;
        if let Some(ends) = ends {
            send_ends(&socket, ends)?;
        }
        read_frame(&*socket, &mut Vec::new())
    }
}

/// A child of a fork server, which does for us what only a parent can.
pub struct ServedChild {
    server: Arc<ForkServer>,
    id: Pid,
}

impl Process for ServedChild {
    fn id(&self) -> Pid {
        self.id
    }

    fn exit(&mut self) -> Option<Exit> {
        // If the server has been killed, nobody can tell.
        self.server.ask(&Request::Exit { child: self.id.as_raw() }, None).ok()?
    }
}

impl Drop for ServedChild {
    fn drop(&mut self) {
        // If the server has been killed, the child still dies with its group.
        let _ = self.server.ask::<()>(&Request::Remove { child: self.id.as_raw() }, None);
    }
}

/// The server's whole life, which ends when our end of the socket closes.
fn serve_requests(mut socket: &UnixStream, life: &Life) -> io::Result<Infallible> {
    detach(socket.as_raw_fd())?;
    let mut children: FxHashMap<i32, OwnChild> = FxHashMap::default();
    let mut buffer = Vec::new();
    loop {
        let reply = match read_frame(socket, &mut buffer)? {
            Request::Fork { group } => {
                let ends = receive_ends(socket)?;
                // The closure owns the ends, so the server's copies are closed when `fork` returns.
                let forked = fork(Pid::from_raw(group), move || {
                    unistd::close(socket.as_raw_fd())?;
                    life(ends)
                });
                let outcome: Result<i32, String> = match forked {
                    Ok(child) => {
                        let id = child.id().as_raw();
                        children.insert(id, child);
                        Ok(id)
                    }
                    Err(error) => Err(error.to_string()),
                };
                to_frame(&outcome)
            }
            Request::Exit { child } => to_frame(&children.get_mut(&child).and_then(Process::exit)),
            Request::Remove { child } => {
                drop(children.remove(&child));
                to_frame(&())
            }
        };
        socket.write_all(&reply)?;
    }
}

/// Sends copies of the three descriptors. They can travel only with data, so one byte goes too.
fn send_ends(socket: &UnixStream, ends: &Ends) -> io::Result<()> {
    let descriptors = [ends.requests.as_raw_fd(), ends.replies.as_raw_fd(), ends.log.as_raw_fd()];
    let rights = [ControlMessage::ScmRights(&descriptors)];
    sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::empty(), None)?;
    Ok(())
}

fn receive_ends(socket: &UnixStream) -> io::Result<Ends> {
    let mut byte = [0];
    let mut data = [IoSliceMut::new(&mut byte)];
    let mut space = nix::cmsg_space!([RawFd; 3]);
    let message =
        recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut space), MsgFlags::empty())?;
    if let Some(ControlMessageOwned::ScmRights(descriptors)) = message.cmsgs()?.next()
        && let [requests, replies, log] = descriptors[..]
    {
        return Ok(Ends {
            requests: own_received(requests)?.into(),
            replies: own_received(replies)?.into(),
            log: own_received(log)?.into(),
        });
    }
    Err(io::Error::other("a request to fork came without its pipes"))
}

#[allow(unsafe_code, reason = "nix gives received descriptors as numbers")]
fn own_received(descriptor: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: `recvmsg` has just opened it, and nothing else knows of it.
    let owned = unsafe { OwnedFd::from_raw_fd(descriptor) };
    // A program that the allocator runs must not hold the pipe open after the allocator's death.
    fcntl(&owned, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    Ok(owned)
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::time::Duration;

    use nix::errno::Errno;
    use nix::sys::signal::{Signal, kill};
    use regproof_ir::backend::{Crash, End, Failure};

    use super::*;
    use crate::child::Child;
    use crate::framing::{Framing, from_frame};

    /// A server whose children answer each frame with what `answer` gives.
    fn server<T: Serialize>(answer: impl Fn() -> T + Sync) -> Arc<ForkServer> {
        let life = |mut ends: Ends| loop {
            read_frame::<()>(&ends.requests, &mut Vec::new())?;
            ends.replies.write_all(&to_frame(&answer()))?;
        };
        Arc::new(ForkServer::start(&life).unwrap())
    }

    fn start(server: &Arc<ForkServer>) -> io::Result<Child> {
        Child::start(u64::MAX, |group, ends| server.fork(group, ends))
    }

    fn ask<T: DeserializeOwned>(child: &mut Child) -> Result<T, Failure> {
        let reply = child.exchange(&to_frame(&()), Framing::Frames, Duration::from_secs(600))?;
        Ok(from_frame(&reply).unwrap())
    }

    #[test]
    fn a_lock_that_is_taken_after_the_start_is_free_in_every_child() {
        let lock = Mutex::new(());
        let server = server(|| lock.try_lock().is_ok());
        let _held = lock.lock().unwrap();
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert!(ask::<bool>(&mut start(&server).unwrap()).unwrap()));
            }
        });
    }

    #[test]
    fn a_child_has_a_large_stack() {
        let server = server(|| black_box(&mut [1_u8; STACK_BYTES / 2])[0]);
        assert_eq!(ask::<u8>(&mut start(&server).unwrap()).unwrap(), 1);
    }

    #[test]
    fn the_server_tells_how_each_child_ended() {
        let server = server::<()>(|| std::process::abort());
        for _ in 0..3 {
            match ask::<()>(&mut start(&server).unwrap()) {
                Err(Failure::Crashed(Crash::Died { end, .. })) => {
                    assert_eq!(end, End::Killed("SIGABRT"));
                }
                other => panic!("it did not die: {other:?}"),
            }
        }
    }

    #[test]
    fn neither_a_child_nor_the_server_is_left_even_as_a_zombie() {
        let server = server(|| [unistd::getpid().as_raw(), unistd::getppid().as_raw()]);
        let mut child = start(&server).unwrap();
        let [child_id, server_id] = ask::<[i32; 2]>(&mut child).unwrap().map(Pid::from_raw);
        assert_ne!(server_id, unistd::getpid());
        drop(child);
        assert_eq!(kill(child_id, None), Err(Errno::ESRCH));
        assert_eq!(kill(server_id, None), Ok(()));
        drop(server);
        assert_eq!(kill(server_id, None), Err(Errno::ESRCH));
    }

    #[test]
    fn a_server_that_has_been_killed_is_an_error() {
        let server = server(|| unistd::getppid().as_raw());
        let mut child = start(&server).unwrap();
        kill(Pid::from_raw(ask(&mut child).unwrap()), Signal::SIGKILL).unwrap();
        assert!(start(&server).is_err());
    }
}
