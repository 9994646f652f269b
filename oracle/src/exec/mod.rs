//! Runs allocated functions on a processor, or on QEMU, and holds them to the interpreter.
//!
//! A function becomes real assembly, and is run along paths that are chosen beforehand. All that it
//! is given and all that it shows are on a *tape*: a block of memory that the code works through
//! one *step* at a time. There is a step for each packet that runs, and in it a *cell* for each
//! operand, in which a *probe* (a store that disturbs nothing) leaves the bits that the instruction
//! read or wrote. Other cells give the registers that the function starts with, and the successor
//! that each branch takes. The unallocated function is then interpreted along the same path, and
//! must agree with every cell.
//!
//! Nothing here asks the machine file what overlaps, what a write does to the rest of a register, or
//! what a call destroys. The file gives names, and the processor does the rest.
//!
//! # A function's way through the modules
//!
//! 1. [`targets`] finds the processor, which is an [`isa::Isa`]. No other module names one.
//! 2. [`emit`] writes the function's assembly, with [`frame`] and [`packet`], and records in a
//!    [`plan`] where its probes leave their bits.
//! 3. [`tape`] chooses the paths, and lays out the memory of each run.
//! 4. [`program`] joins many functions into one program, which [`batch`] builds and runs with the
//!    [`tools`].
//! 5. [`compare`] holds the memory that comes back to the interpreter.

mod batch;
mod binding;
mod bits;
mod compare;
mod emit;
#[cfg(test)]
mod fixture;
mod frame;
mod isa;
mod op;
mod packet;
mod placed;
mod plan;
mod probe;
mod program;
mod register;
mod tape;
mod targets;
mod text;
mod tools;
mod unrunnable;

use std::collections::BTreeMap;

use regproof_ir::Machine;
use regproof_kernel::{Outcome, Subject};

use emit::Emitted;
use program::Program;
pub use tools::MissingTools;
use tools::Tools;
pub use unrunnable::Unrunnable;

/// Checks that the tools are there to run code for this machine.
///
/// A machine that no processor has needs no tools: [`run`] answers `Unknown` for its functions.
pub fn require(machine: &Machine) -> Result<(), MissingTools> {
    if let Ok(isa) = targets::processor_for(machine) {
        Tools::of(isa)?;
    }
    Ok(())
}

/// The whole program that runs this function, as assembly.
pub fn assembly(subject: &Subject) -> Result<String, Unrunnable> {
    let emitted = emit_for_its_processor(subject, 0)?;
    Ok(Program::new(emitted.isa, &[&emitted], 0).text)
}

/// Runs the functions, and gives their outcomes in the same order. `Right` is a test, not a proof.
pub fn run(subjects: &[&Subject]) -> Vec<Outcome> {
    let mut outcomes = vec![Outcome::Unknown("it was not run".into()); subjects.len()];

    // Starting the tools costs more than running a function, so each processor gets one program.
    let mut batches: BTreeMap<&str, Vec<Emitted>> = BTreeMap::new();
    for (number, subject) in subjects.iter().enumerate() {
        match emit_for_its_processor(subject, number) {
            Ok(emitted) => batches.entry(emitted.isa.facts().name).or_default().push(emitted),
            Err(why) => outcomes[number] = Outcome::Unknown(format!("`exec` can't run it: {why}")),
        }
    }

    for functions in batches.values() {
        let results = batch::run(functions).unwrap_or_else(|failure| {
            let unknown = Outcome::Unknown(format!("`exec` could not run it: {failure}"));
            vec![unknown; functions.len()]
        });
        for (emitted, outcome) in functions.iter().zip(results) {
            outcomes[emitted.number] = outcome;
        }
    }
    outcomes
}

fn emit_for_its_processor<'a>(
    subject: &'a Subject<'a>,
    number: usize,
) -> Result<Emitted<'a>, Unrunnable> {
    Emitted::new(targets::processor_for(subject.machine())?, subject, number)
}
