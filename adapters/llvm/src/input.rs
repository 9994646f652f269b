//! Takes a user's `.ll`, `.bc` or `.mir` file up to a pass.

use std::path::Path;

use crate::error::Error;
use crate::llc::Llc;
use crate::mir::{Document, Function, Inst, Module};
use crate::pass::Pass;
use crate::prepared::{Prepared, START_IN_SSA_FORM};
use crate::tables::Tables;
use crate::targets;

/// How many times its usual time llc gets to take a file up to the pass. Instruction selection is
/// not under test, and is far slower than any allocator.
const PATIENCE: u32 = 100;

/// The options that choose a target.
const TARGET_OPTIONS: [&str; 4] = ["mtriple", "march", "mcpu", "mattr"];

/// `flags` are the user's.
pub fn prepare(llc: &Llc, path: &Path, flags: &[String], pass: &Pass) -> Result<Prepared, Error> {
    let bytes = std::fs::read(path).map_err(|error| Error::Io(path.into(), error))?;
    let mut patient = llc.clone();
    patient.timeout = llc.timeout.saturating_mul(PATIENCE);
    let mut common: Vec<String> =
        flags.iter().filter(|flag| !chooses_passes(flag)).cloned().collect();

    let is_mir = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mir"));
    if !is_mir {
        let module = compile_up_to(&patient, path, flags, pass)?;
        return Ok(Prepared::new(llc, tables_for(llc, path, &module)?, common, module));
    }

    common.extend(target_flags(&String::from_utf8_lossy(&bytes), flags));
    let module = patient.reprint(path, &bytes, &common).map_err(|why| why.on_file(path))?;
    let tables = tables_for(llc, path, &module)?;
    let Some(start) = starting_flag(tables, &module, flags) else {
        return Ok(Prepared::new(llc, tables, common, module));
    };
    let mut lowering = vec![start];
    lowering.extend_from_slice(&pass.stops()[0]);
    Prepared::lowered(llc, tables, common, module, &lowering).map_err(|why| why.on_file(path))
}

/// Compiles a file of IR, and stops before a pass.
fn compile_up_to(llc: &Llc, path: &Path, flags: &[String], pass: &Pass) -> Result<Module, Error> {
    for stop in pass.stops() {
        // llc ignores a stop that is not in its pipeline, so it is asked which passes it runs.
        let flags = [flags, &stop, &["-debug-pass=Arguments".into()]].concat();
        let mut finished = llc.run(path, &flags).map_err(|stopped| stopped.why.on_file(path))?;
        if !finished.stderr.shows_whole_pipeline() {
            finished.module.strip_debug_info();
            return Ok(finished.module);
        }
    }
    Err(Error::NotInPipeline(path.into(), pass.to_string()))
}

fn tables_for(llc: &Llc, path: &Path, module: &Module) -> Result<&'static Tables, Error> {
    match targets::of_triple(module.triple()) {
        Some(target) => Ok(llc.tables(target)?),
        None => Err(Error::Target(path.into(), module.triple().into())),
    }
}

/// A flag without its one or two dashes.
fn option(flag: &str) -> &str {
    flag.trim_start_matches('-')
}

/// Whether a flag says which passes run. Once a file has been read, those are ours to give.
fn chooses_passes(flag: &str) -> bool {
    let starts = ["start-", "stop-", "run-pass", "regalloc="];
    option(flag) == "O0" || starts.iter().any(|start| option(flag).starts_with(start))
}

/// The flags for the target in a MIR file's comments, as in a RUN line, that `given` lacks.
fn target_flags(mir: &str, given: &[String]) -> Vec<String> {
    let mut lines = mir.lines().map(|line| line.trim_start_matches('\u{feff}').trim_start());
    let Some(command) = lines.find(|line| line.starts_with('#') && line.contains("llc ")) else {
        return Vec::new();
    };
    let mut flags = Vec::new();
    for name in TARGET_OPTIONS {
        let is_given = given.iter().any(|flag| option(flag).starts_with(name));
        if !is_given && let Some(value) = value_in(command, name) {
            flags.push(format!("-{name}={}", value.trim_matches(['"', '\''])));
        }
    }
    flags
}

/// The value of an option in a command: `-name=value` or `-name value`.
fn value_in<'a>(command: &'a str, name: &str) -> Option<&'a str> {
    let mut words = command.split_whitespace();
    while let Some(word) = words.next() {
        if !word.starts_with('-') {
            continue;
        }
        match option(word).split_once('=') {
            Some((own, value)) if own == name => return Some(value),
            None if option(word) == name => return words.next(),
            _ => {}
        }
    }
    None
}

/// The flag that says where in llc's pipeline a MIR file stands, unless that is at the pass.
fn starting_flag(tables: &Tables, module: &Module, given: &[String]) -> Option<String> {
    if let Some(start) = given.iter().find(|flag| option(flag).starts_with("start-")) {
        return Some(start.clone());
    }
    if module.documents.iter().any(|document| is_ssa(tables, document)) {
        return Some(START_IN_SSA_FORM.into());
    }
    None
}

/// Whether a function has yet to be taken out of SSA form.
fn is_ssa(tables: &Tables, document: &Document) -> bool {
    let Ok(function) = Function::parse(tables.target, document) else { return false };
    function.insts().any(|inst| {
        matches!(inst.opcode, "PHI" | "REG_SEQUENCE" | "INSERT_SUBREG")
            || has_open_tie(tables, inst)
    })
}

/// Whether an instruction has a tied use that the two-address pass has yet to put in the virtual
/// register of its def.
fn has_open_tie(tables: &Tables, inst: &Inst) -> bool {
    let Some(form) = tables.form(inst.opcode) else { return false };
    let register = |index: usize| inst.operands.get(index)?.register;
    let virtual_name = |index: usize| Some(register(index).filter(|it| it.is_virtual())?.name);
    for (index, info) in form.operands.iter().enumerate() {
        if let Some(def) = info.tied
            && register(index).is_some_and(|input| !input.undef)
            && virtual_name(index) != virtual_name(def)
        {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_line_gives_the_target_flags_that_the_user_has_not() {
        let mir =
            "\u{feff}# RUN: llc --mtriple a-b -mcpu='c' -mattr=+d -run-pass=e %s\n# llc -march=f";
        assert_eq!(target_flags(mir, &["-mattr=+g".into()]), ["-mtriple=a-b", "-mcpu=c"]);
        assert!(target_flags("name: llc -mtriple=a", &[]).is_empty());
    }

    #[test]
    fn a_function_is_in_ssa_form_while_it_has_a_phi_or_an_open_tie() {
        for (line, expected) in [
            ("%0:gr32 = PHI %1, %bb.0", true),
            ("%0:gr32 = ADD32rr %1, %2", true),
            ("%0:gr32 = ADD32rr %0, %2", false),
            ("%0:gr32 = ADD32rr undef %1, %2", false),
            ("$eax = ADD32rr $eax, $ecx", false),
        ] {
            let text = format!("name: f\nbody: |\n  bb.0:\n    {line}\n");
            let document = Document::untagged("f".into(), text);
            assert_eq!(is_ssa(Tables::newest("x86-64"), &document), expected, "{line}");
        }
    }
}
