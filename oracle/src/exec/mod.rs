//! Runs allocated functions on a processor, or on QEMU, and holds them to the interpreter.
//!
//! A function becomes real assembly, and is run along paths that are chosen beforehand. All that it
//! is given and all that it shows are on a tape: the registers and stack that it starts with, the
//! successor that each branch takes, and a cell for each operand, in which a probe leaves the bits
//! that an instruction read or wrote. The unallocated function is then interpreted along the same
//! path, and must agree with every cell.
//!
//! Nothing here asks the machine file what overlaps, what a write does to the rest of a register, or
//! what a call destroys. The file gives names, and the processor does the rest.

mod aarch64;
mod compare;
mod emit;
mod frame;
mod hexagon;
mod isa;
mod op;
mod packet;
mod plan;
mod program;
mod programs;
mod tape;
mod tools;
mod x86;

use std::collections::BTreeMap;

use crate::{Outcome, Subject};
use regproof_ir::Machine;

use emit::Emitted;
use isa::Isa;
pub use tools::MissingTools;
use tools::Tools;

static ISAS: [&dyn Isa; 3] = [&x86::X86, &aarch64::AArch64, &hexagon::Hexagon];

/// Why a function can't be run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Unrunnable {
    #[error("the registers of the machine `{0}` are not those of x86-64, AArch64 or Hexagon")]
    Machine(String),
    #[error("the processor has no calling convention named `{0}`")]
    Convention(String),
    #[error("the function writes {0}, which the test needs for itself")]
    Taken(String),
    #[error("the frame has more than {} bytes", frame::MAX_FRAME)]
    Frame,
    #[error("an instruction has more than {} bytes of operands", plan::MAX_STEP)]
    Operands,
}

/// The processor that has every register of the machine.
fn isa_of(machine: &Machine) -> Result<&'static dyn Isa, Unrunnable> {
    let has_all = |isa: &&dyn Isa| {
        machine.registers().iter().all(|own| {
            let real = isa.register(&own.name);
            own.memory.is_none() && real.is_some_and(|real| real.bytes * real.count == own.bytes)
        })
    };
    ISAS.into_iter().find(has_all).ok_or_else(|| Unrunnable::Machine(machine.name().into()))
}

/// Checks that the tools are there to run code for this machine, if any can.
pub fn require(machine: &Machine) -> Result<(), MissingTools> {
    isa_of(machine).map_or(Ok(()), |isa| Tools::find(isa).map(drop))
}

/// The whole program that runs this function, as assembly.
pub fn assembly(subject: &Subject) -> Result<String, Unrunnable> {
    let isa = isa_of(subject.parts().0)?;
    Ok(program::write(isa, &[&Emitted::new(isa, subject, 0)?], 0).text)
}

/// Runs the functions, all for one processor in one program. `Right` is a test, not a proof.
pub fn run(subjects: &[&Subject]) -> Vec<Outcome> {
    let mut outcomes = vec![Outcome::Unknown("it was not run".into()); subjects.len()];
    let mut batches: BTreeMap<&str, Vec<Emitted>> = BTreeMap::new();
    for (index, subject) in subjects.iter().enumerate() {
        match isa_of(subject.parts().0).and_then(|isa| Emitted::new(isa, subject, index)) {
            Ok(emitted) => {
                batches.entry(emitted.isa.facts().emulator[0]).or_default().push(emitted)
            }
            Err(why) => outcomes[index] = Outcome::Unknown(format!("`exec` can't run it: {why}")),
        }
    }
    for batch in batches.values() {
        if let Err(error) = program::test(batch, &mut outcomes) {
            let failed = Outcome::Unknown(format!("`exec` could not run it: {error}"));
            batch.iter().for_each(|emitted| outcomes[emitted.index] = failed.clone());
        }
    }
    outcomes
}
