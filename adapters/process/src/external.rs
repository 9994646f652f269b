//! An allocator in any language: a long-lived command that speaks JSON lines.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use nix::unistd::Pid;
use regproof_ir::backend::{self, Backend, Crash, Failure, Refusal};
use regproof_ir::{Allocation, Case, Feature, Features, Function, Machine, suggest, syntax};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::Limits;
use super::child::Child;
use super::protocol::{Answer, Capabilities, Hello, MachineTables, Reply, Request, VERSION};

/// A command gets this many time limits to start in, as it may be `cargo run` or a JVM.
const LIMITS_TO_START: u32 = 15;
const CACHED_MACHINES: usize = 16;
const QUOTED_CHARS: usize = 200;

/// A command that does not complete the handshake.
#[derive(Clone, Debug, thiserror::Error)]
#[error("`{command}` does not start as an allocator: {cause}")]
pub struct StartError {
    command: String,
    cause: String,
}

/// Runs a shell command as an allocator, and starts it again whenever it misbehaves.
pub struct External {
    command: String,
    limits: Limits,
    capabilities: Capabilities,
    features: Features,
    child: Option<Child>,
    requests: u64,
    machines: FxHashMap<u64, Box<RawValue>>,
}

impl External {
    /// Starts `command` with `sh -c`, and asks what it supports.
    pub fn start(command: &str, limits: Limits) -> Result<Self, StartError> {
        let (child, capabilities) = shake_hands(command, limits)?;
        let feature = |name: &String| {
            name.parse::<Feature>().map_err(|_| {
                let hint = suggest(name, Features::all().iter().map(|known| known.to_string()));
                let cause = format!("no feature is named `{name}`{hint}");
                StartError { command: command.into(), cause }
            })
        };
        Ok(Self {
            command: command.into(),
            limits,
            features: capabilities.features.iter().map(feature).collect::<Result<_, _>>()?,
            capabilities,
            child: Some(child),
            requests: 0,
            machines: FxHashMap::default(),
        })
    }
}

fn shake_hands(command: &str, limits: Limits) -> Result<(Child, Capabilities), StartError> {
    let failed = |cause: String| StartError { command: command.into(), cause };
    let mut child = Child::start(limits.memory, |group, ends| {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("ulimit -c 0; {command}")]).process_group(group.as_raw());
        shell.stdin(ends.requests).stdout(ends.replies).stderr(ends.noise);
        shell.spawn().map(|child| Pid::from_raw(child.id() as i32))
    })
    .map_err(|error| failed(error.to_string()))?;
    let timeout = limits.timeout.saturating_mul(LIMITS_TO_START);
    let capabilities: Capabilities = ask(&mut child, &Hello { protocol: VERSION }, timeout)
        .map_err(|error| failed(error.to_string()))?;
    match capabilities.protocol {
        VERSION => Ok((child, capabilities)),
        other => Err(failed(format!(
            "it speaks version {other} of the protocol, and this release speaks version {VERSION}"
        ))),
    }
}

fn broken(what: impl std::fmt::Display) -> Failure {
    Crash::BrokeProtocol(what.to_string()).into()
}

/// Sends a line, and reads the next one that is not blank.
fn ask<T: DeserializeOwned>(
    child: &mut Child,
    message: &impl Serialize,
    timeout: Duration,
) -> Result<T, Failure> {
    let mut line = serde_json::to_vec(message).expect("messages are plain data");
    line.push(b'\n');
    let reply = child.exchange(&line, timeout, |reply, seen| {
        reply[seen..].contains(&b'\n') && reply.trim_ascii_start().contains(&b'\n')
    })?;
    serde_json::from_slice(&reply).map_err(|error| {
        let start = &reply[..reply.len().min(QUOTED_CHARS)];
        broken(format_args!("{error}\nits line starts {:?}", String::from_utf8_lossy(start).trim()))
    })
}

impl Backend for External {
    fn name(&self) -> String {
        self.capabilities.name.clone()
    }

    fn features(&self) -> Features {
        self.features
    }

    fn answer(&mut self, cases: &[&Case]) -> Vec<backend::Answer> {
        let answer =
            |case: &&Case| backend::Answer::timed(|| self.allocate(&case.machine, &case.function));
        cases.iter().map(answer).collect()
    }
}

impl External {
    fn allocate(&mut self, machine: &Machine, function: &Function) -> Result<Allocation, Failure> {
        let mut child = match self.child.take() {
            Some(child) => child,
            None => {
                shake_hands(&self.command, self.limits)
                    .map_err(|error| Failure::NotRun(error.to_string()))?
                    .0
            }
        };
        if self.machines.len() == CACHED_MACHINES {
            self.machines.clear();
        }
        let tables = self.machines.entry(machine.id()).or_insert_with(|| {
            serde_json::value::to_raw_value(&MachineTables::of(machine)).expect("plain data")
        });
        self.requests += 1;
        let request = Request {
            id: self.requests,
            machine: &**tables,
            function: syntax::Function::describe(machine, function, true),
        };
        let Reply { id, answer } = ask(&mut child, &request, self.limits.time_for(function))?;
        if id != request.id {
            return Err(broken("its reply has the id of another request"));
        }
        self.child = Some(child);
        match answer {
            Answer::Allocation(stored) => {
                let mut allocation = stored
                    .read("the reply", machine, function)
                    .map_err(|error| Failure::Malformed(error.cause().into()))?;
                if !self.capabilities.saves && allocation.saves.is_empty() {
                    allocation.save_what_is_written(machine, function);
                }
                Ok(allocation)
            }
            Answer::GaveUp(why) => Err(Failure::GaveUp(why)),
            Answer::Unsupported(what) => Err(Failure::Refused(Refusal::Stated(what))),
            Answer::Crash(message) => Err(Crash::Reported(message).into()),
            Answer::Malformed(why) => Err(Failure::Malformed(why)),
        }
    }
}
