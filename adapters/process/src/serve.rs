//! The allocator's end of the `cmd:` protocol, for one that is written in Rust.
//!
//! Every request that can be read gets a reply, even if the allocator panics on it.

use std::io::{self, Write};
use std::rc::Rc;

use regproof_ir::{AllocError, Allocation, Allocator, Function, Machine, syntax};
use rustc_hash::FxHashMap;

use crate::framing::to_line;
use crate::kept_machines::CAPACITY;
use crate::machine_file::MachineFile;
use crate::panics::Catching;
use crate::protocol::{Answer, Capabilities, Hello, Reply, Request, VERSION};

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
        let machine = &*machines.of(&request)?;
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
        machine_once: true,
        build: None,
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

/// The machines of recent requests, which are costly to build.
#[derive(Default)]
struct BuiltMachines {
    by_id: FxHashMap<u64, Rc<Machine>>,
    /// For a release of regproof that repeats the machine in every request.
    by_file: FxHashMap<MachineFile, Rc<Machine>>,
}

impl BuiltMachines {
    fn of(&mut self, request: &Request<MachineFile>) -> io::Result<Rc<Machine>> {
        if let Some(id) = request.forget_machine {
            self.by_id.remove(&id);
        }
        let Some(file) = &request.machine else {
            let kept = request.machine_id.and_then(|id| self.by_id.get(&id));
            return kept.cloned().ok_or_else(|| io::Error::other("a request has no known machine"));
        };
        if let Some(machine) = self.by_file.get(file) {
            return Ok(Rc::clone(machine));
        }
        let machine = Rc::new(file.build().map_err(io::Error::other)?);
        if let Some(id) = request.machine_id {
            self.by_id.insert(id, Rc::clone(&machine));
        } else {
            if self.by_file.len() == CAPACITY {
                self.by_file.clear();
            }
            self.by_file.insert(file.clone(), Rc::clone(&machine));
        }
        Ok(machine)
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
    fn a_machine_is_kept_under_its_id_until_it_is_to_be_forgotten() {
        let case = case();
        let file = MachineFile::of(&case.machine);
        let function = syntax::Function::describe(&case.machine, &case.function, true);
        let mut machines = BuiltMachines::default();
        let mut machine_of = |mut request: Value| {
            request["id"] = 1.into();
            request["function"] = json!(function);
            machines.of(&serde_json::from_value(request).unwrap())
        };
        let first = machine_of(json!({"machine_id": 1, "machine": file})).unwrap();
        assert!(Rc::ptr_eq(&first, &machine_of(json!({"machine_id": 1})).unwrap()));
        machine_of(json!({"machine_id": 2, "machine": file, "forget_machine": 1})).unwrap();
        assert!(machine_of(json!({"machine_id": 1})).is_err());
        assert!(machine_of(json!({})).is_err());

        let repeated = machine_of(json!({"machine": file})).unwrap();
        assert!(Rc::ptr_eq(&repeated, &machine_of(json!({"machine": file})).unwrap()));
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
