//! The allocator's end of the `cmd:` protocol, for one that is written in Rust.
//!
//! Every request that can be read gets a reply, even if the allocator panics on it.

use std::collections::hash_map::Entry;
use std::io::{self, Write};

use regproof_ir::{AllocError, Allocation, Allocator, Function, Machine, syntax};
use rustc_hash::FxHashMap;

use crate::framing::to_line;
use crate::machine_file::MachineFile;
use crate::panics::Catching;
use crate::protocol::{Answer, Capabilities, Hello, Reply, Request, VERSION};

/// A run on synthetic machines has a new one for each case, so they can't all be kept.
const KEPT_MACHINES: usize = 16;

/// Answers regproof on standard input and output until the input ends, so that this program can
/// be given to it as `cmd:PROGRAM`. `make` is called again after each panic.
///
/// Two builds of one allocator can be compared this way, which no single program can link.
pub fn serve<A: Allocator>(make: impl Fn() -> A) -> io::Result<()> {
    let mut lines = io::stdin().lines();
    let Some(hello) = lines.next() else { return Ok(()) };
    // Its version is not looked at: we state ours, and regproof says if it can't speak that.
    serde_json::from_str::<Hello>(&hello?)?;
    io::stdout().write_all(&to_line(&capabilities_of(&make())))?;

    let mut allocator = Catching::new(make);
    let mut machines = BuiltMachines::default();
    for line in lines {
        let request: Request<MachineFile> = serde_json::from_str(&line?)?;
        let machine = machines.get(request.machine)?;
        let function = request.function.read("the request", machine).map_err(io::Error::other)?;
        let answer = to_answer(allocator.allocate(machine, &function), machine, &function);
        io::stdout().write_all(&to_line(&Reply { id: request.id, answer }))?;
    }
    Ok(())
}

fn capabilities_of(allocator: &impl Allocator) -> Capabilities {
    Capabilities {
        protocol: VERSION,
        name: allocator.name(),
        features: allocator.features().iter().map(|feature| feature.to_string()).collect(),
        // In a forked child it answers for its saves, and it must be judged the same here.
        saves: true,
    }
}

fn to_answer(
    result: Result<Allocation, AllocError>,
    machine: &Machine,
    function: &Function,
) -> Answer {
    let allocation = match result {
        Ok(allocation) => allocation,
        Err(AllocError::GaveUp(why)) => return Answer::GaveUp(why),
        Err(AllocError::Unsupported(what)) => return Answer::Unsupported(what),
        Err(AllocError::Malformed(why)) => return Answer::Malformed(why),
        // The protocol has no other answer, and a crash is never taken for success.
        Err(other) => return Answer::Crash(other.to_string()),
    };
    // To describe an allocation is to look up the name of each id in it.
    if let Err(malformed) = allocation.check_shape(machine, function) {
        return Answer::Malformed(malformed.to_string());
    }
    Answer::Allocation(syntax::Allocation::describe(machine, function, &allocation))
}

/// The machines of recent requests. Every request repeats its machine, which is costly to build.
#[derive(Default)]
struct BuiltMachines(FxHashMap<MachineFile, Machine>);

impl BuiltMachines {
    fn get(&mut self, file: MachineFile) -> io::Result<&Machine> {
        if self.0.len() == KEPT_MACHINES {
            self.0.clear();
        }
        match self.0.entry(file) {
            Entry::Occupied(entry) => Ok(entry.into_mut()),
            Entry::Vacant(entry) => {
                let machine = entry.key().build().map_err(io::Error::other)?;
                Ok(entry.insert(machine))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use regproof_ir::{Case, Reg};
    use serde_json::{Value, json};

    use super::*;

    fn case() -> Case {
        let text = "regproof 1\nmachine x86-64\nfunction f\nallocation\nb0:\nret def v0:gr64 @rax";
        Case::from_text("f", text).unwrap().0
    }

    fn reply(result: Result<Allocation, AllocError>) -> Value {
        let case = case();
        let answer = to_answer(result, &case.machine, &case.function);
        serde_json::to_value(Reply { id: 7, answer }).unwrap()
    }

    #[test]
    fn an_allocation_is_written_by_names() {
        let reply = reply(Ok(case().allocation.unwrap()));
        assert_eq!(reply["allocation"]["locations"], json!([["rax"]]));
    }

    #[test]
    fn each_error_has_its_field() {
        for (error, field) in [
            (AllocError::GaveUp("words".into()), "gave_up"),
            (AllocError::Unsupported("words".into()), "unsupported"),
            (AllocError::Malformed("words".into()), "malformed"),
            (AllocError::Crash("words".into()), "crash"),
        ] {
            assert_eq!(reply(Err(error)), json!({"id": 7, field: "words"}));
        }
    }

    #[test]
    fn a_register_that_does_not_exist_is_malformed() {
        let mut allocation = case().allocation.unwrap();
        allocation.saves.push(Reg::new(60_000));
        assert!(reply(Ok(allocation))["malformed"].is_string());
    }
}
