//! A shell command as the life of a fork server's children.

use std::convert::Infallible;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use crate::child::{Child, Inheritance};
use crate::fork_server::{Ends, ForkServer};

/// A command that can be started any number of times.
///
/// A keeper is a copy of the process that forks it, and holds on to that memory. So keepers come
/// from a server that is forked once, while our process is still small.
pub struct Shell(Arc<ForkServer>);

impl Shell {
    pub fn new(command: &str) -> io::Result<Self> {
        Ok(Self(Arc::new(ForkServer::start(&|ends| become_shell(command, ends))?)))
    }

    /// Starts the command, with the three pipes as its standard streams.
    pub fn start(&self, max_memory: u64) -> io::Result<Child> {
        Child::start(&self.0, Inheritance::Nothing, max_memory)
    }
}

fn become_shell(command: &str, mut ends: Ends) -> io::Result<Infallible> {
    let mut shell = Command::new("sh");
    shell.args(["-c", command]);
    shell.stdin(ends.requests).stdout(ends.replies).stderr(ends.log.try_clone()?);
    let error = shell.exec();
    writeln!(ends.log, "can't run sh: {error}")?;
    Err(error)
}
