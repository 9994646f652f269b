//! Builds one program for many functions, and runs each on its inputs.
//!
//! A function that the assembler refuses, or that traps, is known and costs no other. A function is
//! right only if all of its runs came back and agree with the interpreter.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Output};

use regproof_ir::{Fault, Rule, Site};
use regproof_kernel::Outcome;

use super::compare::compare;
use super::emit::Emitted;
use super::program::{HEADER_BYTES, Program, SOURCE_FILE, header};
use super::tape::{Run, runs};
use super::tools::{MissingTools, Tools};

const OBJECT_FILE: &str = "p.o";
const EXECUTABLE: &str = "./p";

/// SIGILL, SIGBUS, SIGFPE and SIGSEGV, by their numbers on Linux. Any other end, such as that of
/// the time limit, says nothing about the function.
const TRAPS: [i32; 4] = [4, 7, 8, 11];

/// Why a batch was not run to its end. It is no function's fault.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    MissingTools(#[from] MissingTools),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the assembler fails: {stderr}{status}")]
    Assembler { status: ExitStatus, stderr: String },
    #[error("the linker fails: {stderr}{status}")]
    Linker { status: ExitStatus, stderr: String },
    #[error("the program ends early: {status}\n{stderr}")]
    EndedEarly { status: ExitStatus, stderr: String },
}

/// A function of the batch, and the first fault that it has shown.
struct Entry<'a> {
    emitted: &'a Emitted<'a>,
    runs: Vec<Run>,
    fault: Option<Fault>,
}

/// The outcome of each function. There is at least one, and all are for one processor.
pub fn run(functions: &[Emitted]) -> Result<Vec<Outcome>, Failure> {
    let tools = Tools::of(functions[0].isa)?;
    let folder = tempfile::tempdir()?;
    let mut entries = Vec::new();
    for emitted in functions {
        entries.push(Entry { emitted, runs: runs(emitted), fault: None });
    }

    let mut accepted = assemble(&tools, folder.path(), &mut entries)?;
    link(&tools, folder.path())?;
    execute(&tools, folder.path(), &mut accepted)?;

    let outcome = |entry: Entry| match entry.fault {
        Some(fault) => Outcome::Wrong(fault),
        None => Outcome::Right,
    };
    Ok(entries.into_iter().map(outcome).collect())
}

/// Makes the object file, and gives the functions that are in it. Each other gets its fault.
fn assemble<'e, 'a>(
    tools: &Tools,
    folder: &Path,
    entries: &'e mut [Entry<'a>],
) -> Result<Vec<&'e mut Entry<'a>>, Failure> {
    let isa = entries[0].emitted.isa;
    let all_runs = entries.iter().flat_map(|entry| &entry.runs);
    let run_bytes = all_runs.map(|run| run.memory.len()).max().unwrap_or(0);
    let mut accepted = Vec::from_iter(entries);
    // Each round that fails drops at least one function, so this ends.
    loop {
        let functions = Vec::from_iter(accepted.iter().map(|entry| entry.emitted));
        let program = Program::new(isa, &functions, run_bytes);
        std::fs::write(folder.join(SOURCE_FILE), &program.text)?;
        let output = tools
            .assembler()
            .args([SOURCE_FILE, "-o", OBJECT_FILE])
            .current_dir(folder)
            .output()?;
        if output.status.success() {
            return Ok(accepted);
        }
        let stderr = stderr_of(&output);
        let refusals = program.refusals(&functions, &stderr);
        if refusals.is_empty() {
            return Err(Failure::Assembler { status: output.status, stderr });
        }
        for refusal in refusals.into_iter().rev() {
            accepted.remove(refusal.function).fault = Some(refusal.fault);
        }
    }
}

fn link(tools: &Tools, folder: &Path) -> Result<(), Failure> {
    let output =
        tools.linker().args([OBJECT_FILE, "-o", EXECUTABLE]).current_dir(folder).output()?;
    if !output.status.success() {
        return Err(Failure::Linker { status: output.status, stderr: stderr_of(&output) });
    }
    Ok(())
}

/// Does every run of the program's functions, and gives each function its first fault.
fn execute(tools: &Tools, folder: &Path, entries: &mut [&mut Entry]) -> Result<(), Failure> {
    let input = write_input(folder, entries)?;
    let mut input_offset = 0;
    let mut launch = None;
    let mut memory = Vec::new();
    for Entry { emitted, runs, fault } in entries.iter_mut().map(|entry| &mut **entry) {
        for run in runs.iter() {
            let Launch { results, output } = match &mut launch {
                Some(launch) => launch,
                None => launch.insert(Launch::at(tools, folder, &input, input_offset)?),
            };
            input_offset += (HEADER_BYTES + run.memory.len()) as u64;
            memory.resize(run.memory.len(), 0);
            if results.read_exact(&mut memory).is_ok() {
                if fault.is_none() {
                    *fault = compare(emitted, run, &memory).err();
                }
            } else {
                let trap = explain_missing_result(output, run)?;
                fault.get_or_insert(trap);
                // The program is started again for the runs that follow.
                launch = None;
            }
        }
    }
    Ok(())
}

/// A file with the header and the memory of every run.
fn write_input(folder: &Path, entries: &[&mut Entry]) -> io::Result<File> {
    let mut input = BufWriter::new(tempfile::tempfile_in(folder)?);
    for (function, entry) in entries.iter().enumerate() {
        for run in &entry.runs {
            input.write_all(header(function, run).as_flattened())?;
            input.write_all(&run.memory)?;
        }
    }
    Ok(input.into_inner()?)
}

/// One start of the program, which has gone on until its input ended or a run trapped.
struct Launch {
    /// The memory of each run that finished.
    results: BufReader<File>,
    output: Output,
}

impl Launch {
    /// The program gets files and not pipes, so that one system call moves a whole run.
    fn at(tools: &Tools, folder: &Path, mut input: &File, offset: u64) -> io::Result<Self> {
        input.seek(SeekFrom::Start(offset))?;
        let mut results = tempfile::tempfile_in(folder)?;
        let output = tools
            .runner(EXECUTABLE)
            .current_dir(folder)
            .stdin(input.try_clone()?)
            .stdout(results.try_clone()?)
            .output()?;
        results.rewind()?;
        Ok(Self { results: BufReader::new(results), output })
    }
}

/// The fault of the run in which the program ended, if it ended by a trap.
fn explain_missing_result(output: &Output, run: &Run) -> Result<Fault, Failure> {
    let status = output.status;
    if !status.signal().is_some_and(|signal| TRAPS.contains(&signal)) {
        return Err(Failure::EndedEarly { status, stderr: stderr_of(output) });
    }
    let message = format!("when run, the function traps: {status}");
    let mut fault = Fault::new(Rule::Encoding, Site::Function, message);
    fault.path = Some(run.path.clone());
    Ok(fault)
}

fn stderr_of(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exec::fixture::{case, subject};
    use crate::exec::targets::processor_for;

    #[test]
    fn each_function_of_a_batch_gets_its_own_outcome() {
        let right = "b0:\n op def v0:gr64 @rax\n ret use v0 @rax";
        let wrong = "b0:\n op def v0:gr64 @rax\n ret use v0 @rcx";
        // No instruction names both a high byte and a register that needs a prefix.
        let refused =
            "b0:\n op def v0:gr8_norex @ah\n MOVZX32rr8 def v1:gr32 @r8d, use v0 @ah\n ret";
        // A gather whose mask is its destination is undefined.
        let traps = "b0:
            op def v0:vr256 @ymm0, def v1:gr64 @rax, def v2:vr256 @ymm1
            VPGATHERDDYrm def v3:vr256 @ymm2, def v4:vr256 @ymm3, use v0 @ymm0, use v1 @rax, use v2 @ymm1, use v0 @ymm0
            ret";
        let cases = [right, refused, traps, wrong, traps, right].map(|text| case("x86-64", text));
        let subjects = Vec::from_iter(cases.iter().map(subject));
        let isa = processor_for(&cases[0].machine).unwrap();
        let emit = |(number, subject)| Emitted::new(isa, subject, number).unwrap();
        let outcomes = run(&Vec::from_iter(subjects.iter().enumerate().map(emit))).unwrap();

        let expected =
            [None, Some("refuses"), Some("traps"), Some("reads v0"), Some("traps"), None];
        assert_eq!(outcomes.len(), expected.len());
        for (outcome, words) in outcomes.iter().zip(expected) {
            match (outcome, words) {
                (Outcome::Right, None) => {}
                (Outcome::Wrong(fault), Some(words)) if fault.message.contains(words) => {}
                _ => panic!("{outcome:?} is not {words:?}"),
            }
        }
    }
}
