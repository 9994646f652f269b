//! The allocator's end of the `cmd:` protocol, for one that is written in Rust.

use std::collections::hash_map::Entry;
use std::io::{self, Write};

use regproof_ir::{AllocError, Allocator, syntax};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::panics::Catching;
use super::protocol::{Answer, Capabilities, Hello, MachineFile, Reply, Request, VERSION};

const CACHED_MACHINES: usize = 16;

/// Answers regproof on standard input and output until the input ends, so that this program can
/// be given to it as `cmd:PROGRAM`. `make` is called again after each panic.
///
/// Two builds of one allocator can be compared this way, which no single program can link.
pub fn serve<A: Allocator>(make: impl Fn() -> A) -> io::Result<()> {
    let mut lines = io::stdin().lines();
    let Some(hello) = lines.next() else { return Ok(()) };
    serde_json::from_str::<Hello>(&hello?)?;
    let sample = make();
    let features = sample.features().iter().map(|feature| feature.to_string()).collect();
    say(&Capabilities { protocol: VERSION, name: sample.name(), features, saves: true })?;
    let (mut allocator, mut machines) = (Catching::new(make), FxHashMap::default());
    for line in lines {
        let request: Request<MachineFile> = serde_json::from_str(&line?)?;
        if machines.len() == CACHED_MACHINES {
            machines.clear();
        }
        let machine = match machines.entry(request.machine) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let machine = entry.key().build().map_err(io::Error::other)?;
                entry.insert(machine)
            }
        };
        let function = request.function.read("the request", machine).map_err(io::Error::other)?;
        let answer = match allocator.allocate(machine, &function) {
            Ok(allocation) => match allocation.check_shape(machine, &function) {
                Ok(()) => Answer::Allocation(syntax::Allocation::describe(
                    machine,
                    &function,
                    &allocation,
                )),
                Err(malformed) => Answer::Malformed(malformed.to_string()),
            },
            Err(AllocError::GaveUp(why)) => Answer::GaveUp(why),
            Err(AllocError::Unsupported(what)) => Answer::Unsupported(what),
            Err(AllocError::Malformed(why)) => Answer::Malformed(why),
            Err(other) => Answer::Crash(other.to_string()),
        };
        say(&Reply { id: request.id, answer })?;
    }
    Ok(())
}

fn say(message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    io::stdout().write_all(&line)
}
