//! One program of many functions: writes it, builds it, and runs each function on its inputs.
//!
//! The program reads a header and a run's memory, calls the function, writes the memory back, and
//! starts again. So a function that is refused or that traps is known, and costs no other.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use crate::{Fault, Outcome, Rule};
use regproof_ir::Site;

use super::compare::compare;
use super::emit::Emitted;
use super::isa::{Isa, Text, asm};
use super::plan::Step;
use super::tape::{Run, runs};
use super::tools::Tools;

/// A function's number, the size of its stack, and the size of its memory.
const HEADER_BYTES: usize = 12;
/// SIGILL, SIGBUS, SIGFPE and SIGSEGV.
const TRAPS: [i32; 4] = [4, 7, 8, 11];

pub struct Program {
    pub text: String,
    /// Where each function starts in the text.
    starts: Vec<usize>,
}

/// The program for runs of up to `bytes` of memory.
pub fn write(isa: &dyn Isa, functions: &[&Emitted], bytes: usize) -> Program {
    let (facts, mut out) = (isa.facts(), Text::default());
    let (step, cells) = Step::for_registers(isa);
    out.text += facts.start;
    isa.open(&mut out, step.bytes);
    cells.iter().for_each(|&(whole, cell)| isa.load(&mut out, whole, cell.address()));
    facts.enter.split("; ").for_each(|line| out.line(line));
    isa.open(&mut out, step.bytes);
    cells.iter().for_each(|&(whole, cell)| isa.store(&mut out, whole, cell.address()));
    out.text += facts.finish;
    for (name, preserved) in isa.conventions() {
        asm!(out, "/* A callee that destroys all that it may. */");
        out.label(format_args!("rp_{name}"));
        let frame = super::frame::Frame::new(isa, 0, Vec::new()).expect("it is empty");
        frame.prologue(isa, &mut out);
        for &(whole, cell) in cells.iter().filter(|(whole, _)| !preserved.contains(whole)) {
            let part = preserved.iter().find(|part| part.meets(whole));
            part.inspect(|&&part| isa.store(&mut out, part, cell.address()));
            isa.load(&mut out, whole, cell.address());
        }
        frame.epilogue(isa, &mut out);
    }
    let starts = functions.iter().map(|function| {
        let start = out.text.len();
        out.text += &function.out.text;
        start
    });
    let starts = starts.collect();
    out.text += "\n    .globl _start\n    .data\n    .balign 8\nrp_functions:\n";
    functions.iter().for_each(|function| asm!(out, ".long rp_f{}", function.index));
    out.text += "    .bss\n    .balign 128\nrp_header: .zero 16\nrp_function: .zero 112\n";
    out.text += &format!("rp_run: .zero {}\n", bytes.max(1 << 16));
    Program { text: out.text, starts }
}

impl Program {
    /// The functions that the assembler's errors are in, each with its first.
    fn refusals(&self, functions: &[&Emitted], said: &str) -> Vec<(usize, Fault)> {
        let lines: Vec<&str> = self.text.lines().collect();
        let refusal = |report: &str| {
            let (place, why) = report.strip_prefix("p.s:")?.split_once(": error: ")?;
            let line =
                lines.get(place.split(':').next()?.parse::<usize>().ok()?.checked_sub(1)?)?;
            let offset = line.as_ptr().addr() - self.text.as_ptr().addr();
            let which = self.starts.partition_point(|&start| start <= offset).checked_sub(1)?;
            let mark =
                functions[which].marks.iter().rfind(|(at, _)| self.starts[which] + at <= offset);
            let message = format!("the assembler refuses `{}`: {why}", line.trim());
            Some((
                which,
                Fault::new(Rule::Encoding, mark.map_or(Site::Function, |mark| mark.1), message),
            ))
        };
        let mut found: Vec<_> = said.lines().filter_map(refusal).collect();
        found.sort_by_key(|(which, _)| *which);
        found.dedup_by_key(|(which, _)| *which);
        found
    }
}

/// Runs a tool in the folder, and gives what it said if it fails.
fn failure(command: &mut Command, folder: &Path) -> io::Result<Option<String>> {
    let output = command.current_dir(folder).output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    Ok((!output.status.success()).then(|| format!("{said}{}", output.status)))
}

/// Sets the outcome of each function. They are for one processor.
pub fn test(batch: &[Emitted], outcomes: &mut [Outcome]) -> io::Result<()> {
    let isa = batch[0].isa;
    let (tools, folder) = (Tools::find(isa).map_err(io::Error::other)?, tempfile::tempdir()?);
    let (mut functions, mut inputs): (Vec<&Emitted>, Vec<Vec<Run>>) =
        batch.iter().map(|one| (one, runs(one))).unzip();
    let most = inputs.iter().flatten().map(|run| run.memory.len()).max().unwrap_or(0);
    loop {
        let program = write(isa, &functions, most);
        std::fs::write(folder.path().join("p.s"), &program.text)?;
        let Some(said) = failure(tools.assembler().args(["p.s", "-o", "p.o"]), folder.path())?
        else {
            break;
        };
        let refusals = program.refusals(&functions, &said);
        if refusals.is_empty() {
            return Err(io::Error::other(format!("the assembler fails: {said}")));
        }
        for (which, fault) in refusals.into_iter().rev() {
            inputs.remove(which);
            outcomes[functions.remove(which).index] = Outcome::Wrong(fault);
        }
    }
    if let Some(said) = failure(tools.linker().args(["p.o", "-o", "p"]), folder.path())? {
        return Err(io::Error::other(format!("the linker fails: {said}")));
    }
    let queue: Vec<(usize, &Run)> = inputs
        .iter()
        .enumerate()
        .flat_map(|(which, runs)| runs.iter().map(move |run| (which, run)))
        .collect();
    functions.iter().for_each(|function| outcomes[function.index] = Outcome::Right);
    execute(&tools, folder.path(), &queue, |which, run, after| {
        let (function, outcome) = (functions[which], &mut outcomes[functions[which].index]);
        if *outcome == Outcome::Right
            && let Err(fault) = after.and_then(|after| compare(function, run, after))
        {
            *outcome = Outcome::Wrong(fault);
        }
    })
}

/// Gives each run's memory as it ended, or its trap.
fn execute(
    tools: &Tools,
    folder: &Path,
    mut queue: &[(usize, &Run)],
    mut ended: impl FnMut(usize, &Run, Result<&[u8], Fault>),
) -> io::Result<()> {
    let mut input = BufWriter::new(tempfile::tempfile_in(folder)?);
    for &(which, run) in queue {
        let header = [which as u32, run.stack_bytes, run.memory.len() as u32];
        input.write_all(header.map(u32::to_le_bytes).as_flattened())?;
        input.write_all(&run.memory)?;
    }
    let (mut input, mut done) = (input.into_inner()?, 0);
    while !queue.is_empty() {
        let mut output: File = tempfile::tempfile_in(folder)?;
        input.seek(SeekFrom::Start(done as u64))?;
        let mut runner = tools.runner();
        let ran = runner
            .arg("./p")
            .current_dir(folder)
            .stdin(input.try_clone()?)
            .stdout(output.try_clone()?)
            .output()?;
        output.rewind()?;
        let (mut output, mut after) = (BufReader::new(output), Vec::new());
        while let Some((&(which, run), rest)) = queue.split_first() {
            (queue, done) = (rest, done + HEADER_BYTES + run.memory.len());
            after.resize(run.memory.len(), 0);
            if output.read_exact(&mut after).is_ok() {
                ended(which, run, Ok(&after));
            } else if ran.status.signal().is_some_and(|signal| TRAPS.contains(&signal)) {
                let mut fault = Fault::new(
                    Rule::Encoding,
                    Site::Function,
                    format!("when run, the function traps: {}", ran.status),
                );
                fault.path = Some(run.path.clone());
                ended(which, run, Err(fault));
                break;
            } else {
                let said = String::from_utf8_lossy(&ran.stderr);
                return Err(io::Error::other(format!(
                    "the program ends early: {}\n{said}",
                    ran.status
                )));
            }
        }
    }
    Ok(())
}
