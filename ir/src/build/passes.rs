//! The passes over a machine's declarations, and the public ways to make a machine.
//!
//! Each pass takes the declarations of some kinds, in order, and needs only the tables of the passes
//! before it. So declarations of different passes may be written in any order.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::checks::{at_most, fresh_name};
use super::{classes, overlaps, registers, transfers};
use crate::diagnostic::{ReadError, Source};
use crate::machine::{Convention, Machine, UnitSet};
use crate::problem::{Cause, Place, Problem};
use crate::resolve::names;
use crate::syntax::{self, Declaration};
use crate::text;
use crate::validate::Defect;

const MAX_CONVENTIONS: usize = 256;
const MAX_PACKET: usize = 8;

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

impl Machine {
    /// Reads a machine file. `file` names the text in errors.
    pub fn from_text(file: &str, text: &str) -> Result<Self, ReadError> {
        let source = Source::new(file, text);
        let in_text = |problem| text::locate(problem, &source);
        let description = text::parse_machine(&source.text).map_err(in_text)?;
        build_machine(Arc::new(description), None).map_err(in_text)
    }

    /// Builds a machine from its description.
    #[doc(hidden)]
    pub fn build(description: syntax::Machine) -> Result<Self, ReadError> {
        let origin = format!("machine {}", description.name);
        build_machine(Arc::new(description), None).map_err(|problem| problem.in_file(&origin))
    }

    /// The machine with only the first `count` registers of each register file left to allocate.
    pub fn limited_to(&self, count: u32) -> Self {
        let mut limited = build_machine(self.description.clone(), Some(count))
            .expect("a limit adds nothing that could be wrong");
        limited.builtin = self.builtin;
        limited
    }

    /// The machine as a machine file. A register limit is not part of that.
    pub fn to_text(&self) -> String {
        text::print_machine(&self.description)
    }
}

pub(crate) fn build_machine(
    description: Arc<syntax::Machine>,
    register_limit: Option<u32>,
) -> Result<Machine, Problem> {
    let mut machine = empty_machine(description.clone(), register_limit);

    run_pass(&mut machine, registers::declare)?;
    // No one declaration is to blame for too many units.
    registers::cut_units(&mut machine).map_err(|cause| blame(&description, 0, cause))?;
    registers::find_parts(&mut machine);

    run_pass(&mut machine, declare_role)?;

    run_pass(&mut machine, classes::declare)?;
    if let Some(limit) = register_limit {
        classes::limit_registers(&mut machine, limit);
    }
    classes::index_members(&mut machine);

    run_pass(&mut machine, transfers::declare)?;
    derive_call_masks(&mut machine);
    classes::choose_banks(&mut machine);
    overlaps::classify(&mut machine);

    run_pass(&mut machine, declare_template)?;
    Ok(machine)
}

fn empty_machine(description: Arc<syntax::Machine>, register_limit: Option<u32>) -> Machine {
    Machine {
        id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        description,
        builtin: false,
        register_limit,
        registers: IndexVec::new(),
        register_names: FxHashMap::default(),
        units: IndexVec::new(),
        sub_registers: IndexVec::new(),
        parts: IndexVec::new(),
        classes: IndexVec::new(),
        membership: IndexVec::new(),
        move_sources: IndexVec::new(),
        reserved_sources: Vec::new(),
        spill_class: IndexVec::new(),
        loads: Vec::new(),
        conventions: IndexVec::new(),
        reserved: UnitSet::default(),
        link: None,
        scratch: Vec::new(),
        banks: Vec::new(),
        class_overlaps: IndexVec::new(),
        packet_size: 1,
        templates: Vec::new(),
    }
}

/// Shows `declare` each declaration in turn. It skips those of other passes.
fn run_pass(
    machine: &mut Machine,
    declare: impl Fn(&mut Machine, &Declaration) -> Result<(), Cause>,
) -> Result<(), Problem> {
    let description = machine.description.clone();
    for (index, declaration) in description.declarations.iter().enumerate() {
        declare(machine, declaration).map_err(|cause| blame(&description, index, cause))?;
    }
    Ok(())
}

/// Blames a declaration by its line if it was read from text, and otherwise by its index.
fn blame(description: &syntax::Machine, index: usize, cause: Cause) -> Problem {
    match description.spans.get(index) {
        Some(span) => Problem::new(Place::Bytes(span.clone()), cause),
        None => Problem::new(Place::Declaration(index), cause),
    }
}

/// Takes the declarations that give registers a special role, and the size of a packet.
fn declare_role(machine: &mut Machine, declaration: &Declaration) -> Result<(), Cause> {
    match declaration {
        Declaration::Reserved { registers } => {
            for reg in names::registers(machine, registers)? {
                machine.reserved |= machine.registers[reg].units;
            }
        }
        Declaration::Scratch { registers } => {
            let registers = names::registers(machine, registers)?;
            machine.scratch.extend(registers);
        }
        Declaration::Link { register } => {
            if machine.link.is_some() {
                return Err(Cause::Repeated("the link register"));
            }
            machine.link = Some(names::register(machine, register)?);
        }
        Declaration::Packet { size } => {
            if !(1..=MAX_PACKET).contains(size) {
                return Err(Cause::TooMany { what: "instructions in a packet", limit: MAX_PACKET });
            }
            machine.packet_size = *size;
        }
        Declaration::Convention { name, preserves, arguments, results } => {
            at_most(MAX_CONVENTIONS, machine.conventions.len() + 1, "conventions")?;
            let convention = Convention {
                name: fresh_name(name, |name| machine.convention(name))?,
                preserved: names::registers(machine, preserves)?,
                arguments: names::registers(machine, arguments)?,
                results: names::registers(machine, results)?,
                // `derive_call_masks` fills it, once it is known which registers are memory.
                clobbered: UnitSet::default(),
            };
            machine.conventions.push(convention);
        }
        _ => {}
    }
    Ok(())
}

/// A call destroys every unit that is not reserved, not memory, and not preserved by its convention.
/// It writes the link register in any case.
fn derive_call_masks(machine: &mut Machine) {
    let mut spared_by_all = machine.reserved;
    for register in &machine.registers {
        if register.memory.is_some() {
            spared_by_all |= register.units;
        }
    }
    let all_units: UnitSet = machine.units.indices().collect();
    for convention in &mut machine.conventions {
        let mut spared = spared_by_all;
        for &reg in &convention.preserved {
            spared |= machine.registers[reg].units;
        }
        convention.clobbered = all_units - spared;
        if let Some(link) = machine.link {
            convention.clobbered |= machine.registers[link].footprint;
        }
    }
}

fn declare_template(machine: &mut Machine, declaration: &Declaration) -> Result<(), Cause> {
    let Declaration::Instruction(template) = declaration else { return Ok(()) };
    match template.resolve(machine) {
        Ok(template) => machine.templates.push(template),
        // The limit has taken away every register that the instruction could work on.
        Err(Cause::Invalid(Defect::NoSuchPart)) if machine.register_limit.is_some() => {}
        Err(cause) => return Err(cause),
    }
    Ok(())
}
