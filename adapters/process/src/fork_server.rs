//! A process with one thread, which forks children on request and reaps them.
//!
//! A lock that another thread holds at the moment of a fork stays held in the child for good. So
//! workers do not fork. Our process is forked once, before the workers start, and that copy is the
//! *fork server*. It has no other thread, so each child that it forks finds every lock as it was
//! then.
//!
//! ```text
//! us ─┬─ fork server ─┬─ keeper ── child for worker 1
//!     │               └─ keeper ── child for worker 2
//!     └─ three watchdogs: one for the server, and one for each child
//! ```
//!
//! The server runs none of the code under test, and is on the path of no request: a worker makes a
//! child's pipes, sends the child's ends over the server's socket, and from then on talks to the
//! child and its [keeper](crate::keeper) itself.

use std::convert::Infallible;
use std::io::{self, IoSlice, IoSliceMut, PipeReader, PipeWriter, Write};
use std::mem::ManuallyDrop;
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

use crate::fork::{OWN_GROUP, detach, fork};
use crate::framing::{read_frame, to_frame};
use crate::group::Group;
use crate::keeper::{Keeper, keep};
use crate::process::OwnChild;

/// The stack of the thread that forks the server, and so of every child.
const STACK_BYTES: usize = 16 << 20;

/// The child's ends of its three pipes.
pub struct Ends {
    pub requests: PipeReader,
    pub replies: PipeWriter,
    /// For all else that it prints.
    pub log: PipeWriter,
}

/// What each child does with its pipes, until that fails.
pub type Life<'a> = dyn Fn(Ends) -> io::Result<Infallible> + Sync + 'a;

/// What a server is asked. Each request gets one frame in reply.
#[derive(Serialize, Deserialize)]
enum Request {
    /// Fork a keeper, whose child goes into this process group. The child's [`Ends`] and the
    /// keeper's socket follow. The reply is the keeper's id, or the system's words on why there is
    /// none.
    Fork { group: i32 },
    /// Kill this keeper and reap it. The reply is empty.
    Remove { keeper: i32 },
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
        let (ours, theirs) = UnixStream::pair()?;
        let request = Request::Fork { group: group.as_raw() };
        let parcel = Parcel { ends, keepers_socket: theirs };
        let forked: Result<i32, String> = self.ask(&request, Some(parcel))?;
        let id = Pid::from_raw(forked.map_err(io::Error::other)?);
        let process = KeeperProcess { server: Arc::clone(self), id };
        Ok(ServedChild { keeper: Keeper::connect(ours)?, process })
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request, parcel: Option<Parcel>) -> io::Result<T> {
        let mut socket = self.socket.lock().unwrap_or_else(PoisonError::into_inner);
        socket.write_all(&to_frame(request))?;
        if let Some(parcel) = &parcel {
            parcel.send(&socket)?;
        }
        read_frame(&*socket, &mut Vec::new())
    }
}

/// A child under its keeper. The keeper is dropped first, so it has done its work when it is reaped.
pub struct ServedChild {
    pub keeper: Keeper,
    process: KeeperProcess,
}

impl ServedChild {
    pub fn keeper_id(&self) -> Pid {
        self.process.id
    }
}

/// A keeper as a child of the server, which alone can reap it.
struct KeeperProcess {
    server: Arc<ForkServer>,
    id: Pid,
}

impl Drop for KeeperProcess {
    fn drop(&mut self) {
        // If the server has been killed, the keeper has another parent to reap it.
        let _ = self.server.ask::<()>(&Request::Remove { keeper: self.id.as_raw() }, None);
    }
}

/// The server's whole life, which ends when our end of the socket closes.
fn serve_requests(mut socket: &UnixStream, life: &Life) -> io::Result<Infallible> {
    detach(socket.as_raw_fd())?;
    // These are never dropped: that would kill the keepers just when they have work to do.
    let mut keepers = ManuallyDrop::new(FxHashMap::<i32, OwnChild>::default());
    let mut buffer = Vec::new();
    loop {
        let reply = match read_frame(socket, &mut buffer)? {
            Request::Fork { group } => {
                let Parcel { ends, keepers_socket } = Parcel::receive(socket)?;
                // Each closure owns the ends, so a parent's copies are closed when `fork` returns.
                let forked = fork(OWN_GROUP, move || {
                    unistd::close(socket.as_raw_fd())?;
                    keep(&keepers_socket, Pid::from_raw(group), move || life(ends))
                });
                let outcome: Result<i32, String> = match forked {
                    Ok(keeper) => {
                        let id = keeper.id().as_raw();
                        keepers.insert(id, keeper);
                        Ok(id)
                    }
                    Err(error) => Err(error.to_string()),
                };
                to_frame(&outcome)
            }
            Request::Remove { keeper } => {
                drop(keepers.remove(&keeper));
                to_frame(&())
            }
        };
        socket.write_all(&reply)?;
    }
}

/// The descriptors that follow a request to fork.
struct Parcel {
    ends: Ends,
    keepers_socket: UnixStream,
}

impl Parcel {
    /// Sends copies of them. They can travel only with data, so one byte goes too.
    fn send(&self, socket: &UnixStream) -> io::Result<()> {
        let descriptors = [
            self.ends.requests.as_raw_fd(),
            self.ends.replies.as_raw_fd(),
            self.ends.log.as_raw_fd(),
            self.keepers_socket.as_raw_fd(),
        ];
        let rights = [ControlMessage::ScmRights(&descriptors)];
        sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&[0])], &rights, MsgFlags::empty(), None)?;
        Ok(())
    }

    fn receive(socket: &UnixStream) -> io::Result<Self> {
        let mut byte = [0];
        let mut data = [IoSliceMut::new(&mut byte)];
        let mut space = nix::cmsg_space!([RawFd; 4]);
        let message =
            recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut space), MsgFlags::empty())?;
        if let Some(ControlMessageOwned::ScmRights(descriptors)) = message.cmsgs()?.next()
            && let [requests, replies, log, keepers_socket] = descriptors[..]
        {
            let ends = Ends {
                requests: own_received(requests)?.into(),
                replies: own_received(replies)?.into(),
                log: own_received(log)?.into(),
            };
            return Ok(Self { ends, keepers_socket: own_received(keepers_socket)?.into() });
        }
        Err(io::Error::other("a request to fork came without its pipes"))
    }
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
    use crate::child::{Child, Inheritance};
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
        Child::start(server, Inheritance::OurMemory, u64::MAX)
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
    fn no_child_keeper_or_server_is_left_even_as_a_zombie() {
        let server = server(|| [unistd::getpid().as_raw(), unistd::getppid().as_raw()]);
        let server_id = server._process.id();
        let mut child = start(&server).unwrap();
        let [child_id, keeper_id] = ask::<[i32; 2]>(&mut child).unwrap().map(Pid::from_raw);
        assert_ne!(keeper_id, unistd::getpid());
        drop(child);
        assert_eq!(kill(child_id, None), Err(Errno::ESRCH));
        assert_eq!(kill(keeper_id, None), Err(Errno::ESRCH));
        assert_eq!(kill(server_id, None), Ok(()));
        drop(server);
        assert_eq!(kill(server_id, None), Err(Errno::ESRCH));
    }

    #[test]
    fn a_server_that_has_been_killed_is_an_error() {
        let server = server(|| ());
        kill(server._process.id(), Signal::SIGKILL).unwrap();
        assert!(start(&server).is_err());
    }
}
