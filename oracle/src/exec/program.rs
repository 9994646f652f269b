//! The text of one program that holds many functions.
//!
//! The program reads a [`header`] and a run's memory from its standard input, calls the function,
//! writes the memory to its standard output, and starts again. So its output ends just before the
//! first run that did not finish.

use regproof_ir::{Fault, Rule};

use super::emit::Emitted;
use super::frame::{Frame, Link};
use super::isa::{Convention, Isa};
use super::packet::callee_label;
use super::plan::RegisterStep;
use super::tape::Run;
use super::text::{Text, asm};

/// The name of the file that the text is assembled from, with which the assembler's errors start.
pub const SOURCE_FILE: &str = "p.s";

/// The program has room for a run of at least this size.
const MIN_RUN_BYTES: usize = 1 << 16;

pub const HEADER_BYTES: usize = 12;

/// What the program reads before a run: the function's place in its table, the size of the stack,
/// and the size of the memory.
pub fn header(function: usize, run: &Run) -> [[u8; 4]; HEADER_BYTES / 4] {
    [function as u32, run.stack_bytes, run.memory.len() as u32].map(u32::to_le_bytes)
}

pub struct Program {
    pub text: String,
    /// Where each function starts in the text.
    starts: Vec<usize>,
}

/// A function that the assembler does not take.
pub struct Refusal {
    /// Its place among the program's functions.
    pub function: usize,
    pub fault: Fault,
}

impl Program {
    /// The program for runs of up to `run_bytes` of memory.
    pub fn new(isa: &dyn Isa, functions: &[&Emitted], run_bytes: usize) -> Self {
        let registers = RegisterStep::new(isa);
        let mut out = Text::new();
        write_main_loop(isa, &registers, &mut out);
        for convention in isa.conventions() {
            write_callee(isa, &convention, &registers, &mut out);
        }
        let mut starts = Vec::new();
        for function in functions {
            starts.push(out.position());
            out.append(function.out.as_str());
        }
        write_data(functions, run_bytes, &mut out);
        Self { text: out.into_string(), starts }
    }

    /// The functions that the assembler's errors are in, in order, each with its first error.
    pub fn refusals(&self, functions: &[&Emitted], errors: &str) -> Vec<Refusal> {
        let mut lines = Vec::new();
        let mut position = 0;
        for line in self.text.split_inclusive('\n') {
            lines.push((position, line.trim()));
            position += line.len();
        }

        let mut refusals = Vec::new();
        for (line_index, why) in errors.lines().filter_map(parse_error) {
            let Some(&(position, line)) = lines.get(line_index) else { continue };
            // An error before the first function is in the test's own code.
            let Some(function) = self.starts.iter().rposition(|&start| start <= position) else {
                continue;
            };
            let site = functions[function].site_at(position - self.starts[function]);
            let message = format!("the assembler refuses `{line}`: {why}");
            refusals.push(Refusal { function, fault: Fault::new(Rule::Encoding, site, message) });
        }
        refusals.sort_by_key(|refusal| refusal.function);
        refusals.dedup_by_key(|refusal| refusal.function);
        refusals
    }
}

/// The line, counted from 0, and the reason in `FILE:LINE:COLUMN: error: REASON`.
fn parse_error(report: &str) -> Option<(usize, &str)> {
    let (place, why) = report.strip_prefix(SOURCE_FILE)?.split_once(": error: ")?;
    let line: usize = place.strip_prefix(':')?.split(':').next()?.parse().ok()?;
    Some((line.checked_sub(1)?, why))
}

/// Reads a run, gives every register its bits, calls the function, and records every register.
fn write_main_loop(isa: &dyn Isa, registers: &RegisterStep, out: &mut Text) {
    let facts = isa.facts();
    out.append(facts.start);
    isa.open_step(out, registers.step.bytes);
    for &(whole, cell) in &registers.cells {
        isa.load(out, whole, cell.address());
    }
    out.lines(facts.enter);
    isa.open_step(out, registers.step.bytes);
    for &(whole, cell) in &registers.cells {
        isa.store(out, whole, cell.address());
    }
    out.append(facts.finish);
}

/// The worst callee that a convention allows. It takes its random bits from its caller's step.
fn write_callee(isa: &dyn Isa, convention: &Convention, registers: &RegisterStep, out: &mut Text) {
    asm!(out, "/* A callee that destroys all that it may. */");
    out.label(callee_label(convention));
    let frame = Frame::new(isa, 0, &[], Link::Kept).expect("an empty frame is not too large");
    frame.prologue(isa, out);
    for &(whole, cell) in &registers.cells {
        if convention.preserved.contains(&whole) {
            continue;
        }
        // If the low part is preserved, it goes into the cell first, and so comes back.
        if let Some(&part) = convention.preserved.iter().find(|part| part.meets(whole)) {
            isa.store(out, part, cell.address());
        }
        isa.load(out, whole, cell.address());
    }
    frame.leave(isa, out);
}

/// The table of functions, and room for a header, the address of a function and a run.
fn write_data(functions: &[&Emitted], run_bytes: usize, out: &mut Text) {
    out.append("\n    .globl _start\n    .data\n    .balign 8\nrp_functions:\n");
    for function in functions {
        asm!(out, ".long {}", function.entry_label());
    }
    // The first two fill 128 bytes, which leaves the stack of a run aligned.
    out.append("    .bss\n    .balign 128\nrp_header: .zero 16\nrp_function: .zero 112\n");
    out.append(&format!("rp_run: .zero {}\n", run_bytes.max(MIN_RUN_BYTES)));
}

#[cfg(test)]
mod tests {
    use regproof_ir::{InstId, Site};

    use super::*;
    use crate::exec::fixture::{case, with_emitted};

    #[test]
    fn an_error_is_traced_to_its_function_and_its_instruction() {
        let blocks = "b0:\n op def v0:gr64 @rax\n INC64r mod v0 @rax\n ret use v0 @rax";
        with_emitted(&case("x86-64", blocks), |emitted| {
            let functions = [emitted, emitted];
            let program = Program::new(emitted.isa, &functions, 0);
            let lines = Vec::from_iter(program.text.lines());
            let line = 1 + lines.iter().rposition(|line| line.trim() == "inc rax").unwrap();
            let errors = format!(
                "p.s:1:1: error: ours\np.s:{line}:5: error: first\np.s:{line}:9: error: second\n"
            );
            let [refusal] = &program.refusals(&functions, &errors)[..] else { panic!() };
            assert_eq!(refusal.function, 1);
            assert_eq!(refusal.fault.site(), Site::Inst(InstId::new(1)));
            assert_eq!(refusal.fault.message, "the assembler refuses `inc rax`: first");
        });
    }
}
