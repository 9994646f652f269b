//! regproof's end of the `cmd:` protocol: a long-lived command, in any language, as an allocator.
//!
//! Nothing that the command writes is trusted. It is asked again only after a reply that keeps to
//! the protocol, so a late reply can't be taken for that to a later request.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use regproof_ir::backend::{self, Backend, Crash, Failure, Refusal};
use regproof_ir::{Allocation, Case, Feature, Features, Machine, suggest, syntax};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use strum::VariantArray;

use crate::child::Child;
use crate::framing::{Framing, to_line};
use crate::kept_machines::{KeptMachines, Mention};
use crate::limits::Limits;
use crate::machine_tables::MachineTables;
use crate::protocol::{Answer, Capabilities, Hello, Reply, Request, VERSION};
use crate::shell::Shell;

/// A run on synthetic machines has a new one for each case, so they can't all be kept.
const KEPT_MACHINES: usize = 16;

/// How much of a line that can't be read goes into the message about it.
const QUOTED_BYTES: usize = 200;

/// A command that does not complete the handshake.
#[derive(Clone, Debug, thiserror::Error)]
#[error("`{command}` does not start as an allocator: {cause}")]
pub struct StartError {
    command: String,
    cause: StartCause,
}

#[derive(Clone, Debug, thiserror::Error)]
enum StartCause {
    #[error("can't fork: {0}")]
    NoProcess(Arc<io::Error>),
    #[error("{0}")]
    NoAnswer(Box<Failure>),
    #[error("it speaks version {0} of the protocol, and this release speaks version {VERSION}")]
    Version(u32),
    #[error("no feature is named `{0}`{hint}", hint = nearest_feature(.0))]
    UnknownFeature(String),
}

/// Runs a shell command as an allocator, and starts it again whenever it misbehaves.
pub struct External {
    command: String,
    limits: Limits,
    capabilities: Capabilities,
    features: Features,
    /// Unless it has just misbehaved.
    running: Option<Running>,
    shell: Shell,
    last_request_id: u64,
    /// The JSON of each machine, by its id. Unless the command keeps it, every request repeats it.
    machines: FxHashMap<u64, Box<RawValue>>,
}

/// One process of the command. What it was sent ends with it.
struct Running {
    child: Child,
    /// If it has offered to keep them.
    machines: Option<KeptMachines>,
}

impl External {
    /// Starts `command` with `sh -c`, and asks what it supports.
    pub fn start(command: &str, limits: Limits) -> Result<Self, StartError> {
        let failed = |cause| StartError { command: command.into(), cause };
        let shell =
            Shell::new(command).map_err(|error| failed(StartCause::NoProcess(error.into())))?;
        let (running, capabilities) = shake_hands(&shell, limits).map_err(failed)?;
        let features = parse_features(&capabilities.features).map_err(failed)?;
        Ok(Self {
            command: command.into(),
            limits,
            capabilities,
            features,
            running: Some(running),
            shell,
            last_request_id: 0,
            machines: FxHashMap::default(),
        })
    }

    fn allocate(&mut self, case: &Case) -> Result<Allocation, Failure> {
        // The child is put back only after a proper reply. Any other way out of here kills it.
        let mut running = match self.running.take() {
            Some(running) => running,
            None => self.start_again()?,
        };
        let timeout = self.limits.time_for(&case.function);
        let mention = running.machines.as_mut().map(|kept| kept.mention(&case.machine));
        let request = self.next_request(case, mention);
        let reply: Reply = ask(&mut running.child, &request, timeout)?;
        if reply.id != request.id {
            let how = "its reply has the id of another request";
            return Err(Crash::BrokeProtocol(how.into()).into());
        }
        self.running = Some(running);
        self.read_answer(reply.answer, case)
    }

    fn next_request(&mut self, case: &Case, mention: Option<Mention>) -> Request<&RawValue> {
        self.last_request_id += 1;
        let mut request = Request {
            id: self.last_request_id,
            machine_id: None,
            machine: None,
            forget_machine: None,
            function: syntax::Function::describe(&case.machine, &case.function, true),
        };
        match mention {
            None => request.machine = Some(self.tables_of(&case.machine)),
            Some(Mention::Known { id }) => request.machine_id = Some(id),
            Some(Mention::New { id, forget }) => {
                request.machine_id = Some(id);
                request.machine = Some(self.tables_of(&case.machine));
                request.forget_machine = forget;
            }
        }
        request
    }

    fn start_again(&self) -> Result<Running, Failure> {
        match shake_hands(&self.shell, self.limits) {
            Ok((running, _)) => Ok(running),
            Err(cause) => {
                let error = StartError { command: self.command.clone(), cause };
                Err(Failure::NotRun(error.to_string()))
            }
        }
    }

    fn tables_of(&mut self, machine: &Machine) -> &RawValue {
        if self.machines.len() == KEPT_MACHINES {
            self.machines.clear();
        }
        self.machines.entry(machine.id()).or_insert_with(|| {
            to_raw_value(&MachineTables::of(machine)).expect("tables are plain data")
        })
    }

    fn read_answer(&self, answer: Answer, case: &Case) -> Result<Allocation, Failure> {
        let written = match answer {
            Answer::Allocation(written) => written,
            Answer::GaveUp(why) => return Err(Failure::GaveUp(why)),
            Answer::Unsupported(what) => return Err(Failure::Refused(Refusal::Stated(what))),
            Answer::Crash(words) => return Err(Crash::Reported(words).into()),
            Answer::Malformed(why) => return Err(Failure::Malformed(why)),
        };
        let mut allocation = written
            .read("the reply", &case.machine, &case.function)
            .map_err(|error| Failure::Malformed(error.cause().into()))?;
        // Many allocators leave the prologue to their compiler, so saves are asked only of those
        // that offer them.
        if !self.capabilities.saves && allocation.saves.is_empty() {
            allocation.save_what_is_written(&case.machine, &case.function);
        }
        Ok(allocation)
    }
}

impl Backend for External {
    fn name(&self) -> String {
        self.capabilities.name.clone()
    }

    fn features(&self) -> Features {
        self.features
    }

    fn files(&mut self) -> Vec<std::path::PathBuf> {
        let processes = self.running.iter_mut().flat_map(|running| running.child.processes());
        crate::build_files::of(&self.command, processes)
    }

    fn stated_build(&self) -> Option<String> {
        self.capabilities.build.as_ref().map(ToString::to_string)
    }

    fn answer(&mut self, cases: &[&Case]) -> Vec<backend::Answer> {
        cases.iter().map(|case| backend::Answer::timed(|| self.allocate(case))).collect()
    }
}

/// Starts the command, and exchanges the first lines with it.
fn shake_hands(shell: &Shell, limits: Limits) -> Result<(Running, Capabilities), StartCause> {
    let mut child =
        shell.start(limits.memory).map_err(|error| StartCause::NoProcess(error.into()))?;
    let hello = Hello { protocol: VERSION };
    let capabilities: Capabilities = ask(&mut child, &hello, limits.time_to_start())
        .map_err(|failure| StartCause::NoAnswer(failure.into()))?;
    if capabilities.protocol != VERSION {
        return Err(StartCause::Version(capabilities.protocol));
    }
    let machines = if capabilities.machine_once { Some(KeptMachines::default()) } else { None };
    Ok((Running { child, machines }, capabilities))
}

fn parse_features(names: &[String]) -> Result<Features, StartCause> {
    let parse = |name: &String| {
        name.parse::<Feature>().map_err(|_| StartCause::UnknownFeature(name.clone()))
    };
    names.iter().map(parse).collect()
}

fn nearest_feature(typed: &str) -> String {
    suggest(typed, Feature::VARIANTS.iter().map(ToString::to_string))
}

/// Sends a line, and reads the next one that is not blank.
fn ask<T: DeserializeOwned>(
    child: &mut Child,
    message: &impl Serialize,
    timeout: Duration,
) -> Result<T, Failure> {
    let line = child.exchange(&to_line(message), Framing::Lines, timeout)?;
    serde_json::from_slice(&line).map_err(|error| {
        let start = String::from_utf8_lossy(&line[..line.len().min(QUOTED_BYTES)]);
        Crash::BrokeProtocol(format!("{error}\nits line starts {:?}", start.trim())).into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HELLO: &str = r#"{"protocol": 1, "name": "canned", "features": ["fixed"], "later": 0}"#;

    /// A command that answers each line with the next of these.
    fn canned(lines: &[&str]) -> Result<External, StartError> {
        let command: String = lines.iter().map(|line| format!("read _; echo '{line}'; ")).collect();
        let patient = Limits { timeout: Duration::from_secs(600), ..Limits::default() };
        External::start(&command, patient)
    }

    fn case() -> Case {
        let text = "regproof 1\nmachine x86-64\nfunction f convention sysv\nb0:\nret def v0:gr64";
        Case::from_text("f", text).unwrap().0
    }

    fn failure(reply: &str) -> Failure {
        canned(&[HELLO, reply]).unwrap().allocate(&case()).unwrap_err()
    }

    #[test]
    fn the_handshake_gives_the_name_and_the_features() {
        let external = canned(&[HELLO]).unwrap();
        assert_eq!(external.name(), "canned");
        assert_eq!(external.features(), Features::NONE.with([Feature::Fixed]));
    }

    #[test]
    fn a_bad_handshake_has_its_cause() {
        let cause = |line: &str| canned(&[line]).err().unwrap().cause;
        assert!(matches!(cause("hello"), StartCause::NoAnswer(_)));
        assert!(matches!(cause(&HELLO.replace('1', "9")), StartCause::Version(9)));
        let mistyped = cause(&HELLO.replace("fixed", "fixd"));
        assert_eq!(mistyped.to_string(), "no feature is named `fixd`; did you mean `fixed`?");
    }

    #[test]
    fn each_answer_is_its_own_failure() {
        let gave_up = failure(r#"{"id": 1, "gave_up": "why"}"#);
        assert!(matches!(gave_up, Failure::GaveUp(why) if why == "why"));
        let refused = failure(r#"{"id": 1, "unsupported": "what"}"#);
        assert!(matches!(refused, Failure::Refused(Refusal::Stated(what)) if what == "what"));
        let crashed = failure(r#"{"id": 1, "crash": "how"}"#);
        assert!(matches!(crashed, Failure::Crashed(Crash::Reported(how)) if how == "how"));
        let malformed = failure(r#"{"id": 1, "allocation": {"locations": [["nowhere"]]}}"#);
        assert!(matches!(malformed, Failure::Malformed(why) if why.contains("nowhere")));
    }

    #[test]
    fn a_reply_without_an_answer_or_to_another_request_breaks_the_protocol() {
        for reply in ["rubbish", r#"{"id": 1}"#, r#"{"id": 2, "gave_up": "why"}"#] {
            assert!(matches!(failure(reply), Failure::Crashed(Crash::BrokeProtocol(_))), "{reply}");
        }
    }

    #[test]
    fn a_command_that_breaks_the_protocol_is_started_again() {
        let mut external = canned(&[HELLO, r#"{"id": 2, "gave_up": "why"}"#]).unwrap();
        assert!(matches!(external.allocate(&case()), Err(Failure::Crashed(_))));
        assert!(matches!(external.allocate(&case()), Err(Failure::GaveUp(_))));
    }

    #[test]
    fn saves_are_filled_in_unless_the_command_offers_them() {
        let reply = r#"{"id": 1, "allocation": {"locations": [["rbx"]]}}"#;
        let saves = |hello: &str| canned(&[hello, reply]).unwrap().allocate(&case()).unwrap().saves;
        assert_eq!(saves(HELLO), [case().machine.register("rbx").unwrap()]);
        assert!(saves(&HELLO.replace(r#""later": 0"#, r#""saves": true"#)).is_empty());
    }
}
