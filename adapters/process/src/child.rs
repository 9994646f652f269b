//! A child process that answers requests, watched for time and memory.
//!
//! Each child lives in a process group led by a watchdog: a shell that kills the group when its
//! standard input closes. Only we hold the other end, so however we die, nothing is left behind.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, getpgid};
use regproof_ir::backend::{Crash, End, Failure};

/// How much of what a child printed goes into a message.
const TAIL_BYTES: usize = 4096;
const MAX_REPLY_BYTES: usize = 256 << 20;
/// How often a child is checked for its life and its memory.
const TICK: Duration = Duration::from_millis(100);

/// The child's ends of its three pipes.
pub struct Ends {
    pub requests: PipeReader,
    pub replies: PipeWriter,
    pub noise: PipeWriter,
}

/// A process group, which is killed when this is dropped.
struct Group(std::process::Child);

impl Group {
    fn new() -> io::Result<Self> {
        let mut watchdog = Command::new("sh");
        watchdog.args(["-c", "read _; kill -KILL 0"]).process_group(0);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        watchdog.spawn().map(Self)
    }

    fn id(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = killpg(self.id(), Signal::SIGKILL);
        let _ = self.0.wait();
    }
}

pub struct Child {
    group: Group,
    /// Until it has been waited for.
    pid: Option<Pid>,
    requests: PipeWriter,
    replies: PipeReader,
    /// Until the child closes it.
    noise: Option<PipeReader>,
    tail: Vec<u8>,
    max_memory: u64,
    /// What a forked child held from the start, as our copy.
    inherited_memory: u64,
    last_check: Instant,
}

impl Child {
    /// `launch` starts the process, in the group that it is given.
    pub fn start(
        max_memory: u64,
        launch: impl FnOnce(Pid, Ends) -> io::Result<Pid>,
    ) -> io::Result<Self> {
        let group = Group::new()?;
        let (their_requests, requests) = io::pipe()?;
        let ((replies, their_replies), (noise, their_noise)) = (io::pipe()?, io::pipe()?);
        for ours in [requests.as_fd(), replies.as_fd(), noise.as_fd()] {
            fcntl(ours, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        let ends = Ends { requests: their_requests, replies: their_replies, noise: their_noise };
        let pid = launch(group.id(), ends)?;
        Ok(Self {
            group,
            pid: Some(pid),
            requests,
            replies,
            noise: Some(noise),
            tail: Vec::new(),
            max_memory,
            inherited_memory: private_memory(pid.as_raw()),
            last_check: Instant::now(),
        })
    }

    /// Sends a request, and reads until `is_whole` accepts the reply. It is given all that has
    /// come, and how much of that it has seen before. After an error the child is of no more use.
    pub fn exchange(
        &mut self,
        mut request: &[u8],
        timeout: Duration,
        is_whole: impl Fn(&[u8], usize) -> bool,
    ) -> Result<Vec<u8>, Failure> {
        let (start, mut reply) = (Instant::now(), Vec::new());
        self.tail.clear();
        loop {
            if !request.is_empty() {
                match self.requests.write(request) {
                    Ok(written) => request = &request[written..],
                    Err(error) if is_transient(&error) => {}
                    // It has stopped reading. What it says, or how it ends, tells why.
                    Err(_) => request = &[],
                }
            }
            let noisy = self.wait(!request.is_empty());
            if noisy {
                self.drain_noise();
            }
            let seen = reply.len();
            let closed = read_available(&mut self.replies, &mut reply, 1 << 20);
            if reply.len() > seen && is_whole(&reply, seen) {
                self.check_memory()?;
                return Ok(reply);
            } else if reply.len() > MAX_REPLY_BYTES {
                return Err(Crash::LongReply(MAX_REPLY_BYTES as u64).into());
            } else if closed {
                return Err(self.death());
            } else if start.elapsed() > timeout {
                // A process that it left behind may hold the pipe open.
                return Err(self.status().map_or(Failure::TimedOut(timeout), |end| self.died(end)));
            }
            self.check_memory()?;
        }
    }

    /// Waits for something to do, and says whether there is noise to read.
    fn wait(&self, to_write: bool) -> bool {
        let mut fds = smallvec::SmallVec::<[PollFd; 3]>::new();
        fds.extend(self.noise.iter().map(|noise| PollFd::new(noise.as_fd(), PollFlags::POLLIN)));
        fds.push(PollFd::new(self.replies.as_fd(), PollFlags::POLLIN));
        fds.extend(to_write.then(|| PollFd::new(self.requests.as_fd(), PollFlags::POLLOUT)));
        poll(&mut fds, TICK.as_millis() as u16).is_ok()
            && fds[0].any() == Some(true)
            && self.noise.is_some()
    }

    fn drain_noise(&mut self) {
        self.noise.take_if(|noise| read_available(noise, &mut self.tail, 1 << 20));
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    fn check_memory(&mut self) -> Result<(), Failure> {
        if self.last_check.elapsed() < TICK {
            return Ok(());
        }
        self.last_check = Instant::now();
        let held: u64 = members(self.group.id()).map(private_memory).sum();
        match held.saturating_sub(self.inherited_memory) > self.max_memory {
            true => Err(Crash::Memory(self.max_memory).into()),
            false => Ok(()),
        }
    }

    /// How the child ended, if it has.
    fn status(&mut self) -> Option<End> {
        let end = match waitpid(self.pid?, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::Exited(_, code)) => End::Exited(code),
            Ok(WaitStatus::Signaled(_, signal, _)) => End::Killed(signal.as_str()),
            _ => return None,
        };
        self.pid = None;
        Some(end)
    }

    /// The error for a child that has closed its output, as one does just before it ends.
    fn death(&mut self) -> Failure {
        let end = (0..1000).find_map(|_| {
            self.status().or_else(|| {
                self.drain_noise();
                std::thread::sleep(Duration::from_millis(1));
                None
            })
        });
        self.died(end.unwrap_or(End::ClosedOutput))
    }

    fn died(&mut self, end: End) -> Failure {
        self.drain_noise();
        let said = String::from_utf8_lossy(&self.tail);
        Crash::Died { end, last_words: said.trim().into() }.into()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = killpg(self.group.id(), Signal::SIGKILL);
        if let Some(pid) = self.pid {
            // It may have left the group.
            let _ = kill(pid, Signal::SIGKILL);
            let _ = waitpid(pid, None);
        }
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// Appends up to `most` bytes that are there now, and says whether the pipe is closed.
fn read_available(pipe: &mut PipeReader, into: &mut Vec<u8>, most: u64) -> bool {
    match pipe.take(most).read_to_end(into) {
        Ok(count) => (count as u64) < most,
        Err(error) => !is_transient(&error),
    }
}

fn members(group: Pid) -> impl Iterator<Item = i32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(move |&pid| getpgid(Some(Pid::from_raw(pid))) == Ok(group))
}

/// The resident bytes of a process that no file backs.
fn private_memory(pid: i32) -> u64 {
    let text = std::fs::read_to_string(format!("/proc/{pid}/statm")).unwrap_or_default();
    let pages: Vec<u64> = text.split_whitespace().filter_map(|field| field.parse().ok()).collect();
    let page = nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE).ok().flatten();
    match pages[..] {
        [_, resident, shared, ..] => resident.saturating_sub(shared) * page.unwrap_or(4096) as u64,
        _ => 0,
    }
}
