//! The machine as a request of the `cmd:` protocol shows it: by names, and with nothing to derive.
//!
//! The comments on these types are the descriptions in `docs/protocol.schema.json`.

use std::collections::BTreeMap;

use regproof_ir::{ClassId, Machine, Reg, Unit, UnitSet};
use schemars::JsonSchema;
use serde::Serialize;

use crate::machine_file::MachineFile;

/// A machine with its tables worked out, so that an allocator need not read machine files.
#[derive(Serialize, JsonSchema)]
pub struct MachineTables<'a> {
    name: &'a str,
    #[serde(flatten)]
    file: MachineFile,
    registers: BTreeMap<&'a str, Register<'a>>,
    classes: BTreeMap<&'a str, Class<'a>>,
    conventions: BTreeMap<&'a str, Convention<'a>>,
    /// The first byte of each sub-register index, and the byte after its last.
    parts: BTreeMap<&'a str, (u32, u32)>,
    /// Registers that edits may use, and that every instruction destroys.
    scratch: Vec<&'a str>,
    /// The only classes that an allocator without the `overlap` feature is given.
    banks: Vec<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct Register<'a> {
    bytes: u32,
    /// What `limit` constrains.
    number: u32,
    /// Two registers alias exactly if they share a unit.
    units: Vec<usize>,
    /// The units that a write to it changes.
    footprint: Vec<usize>,
    /// The register that each sub-register index selects.
    parts: BTreeMap<&'a str, &'a str>,
    /// For a fixed stack slot, the class that it stores.
    memory: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct Class<'a> {
    bytes: u32,
    /// In allocation order.
    registers: Vec<&'a str>,
    /// What the offset of a slot must be a multiple of, if the class can be spilled whole.
    align: Option<u32>,
    /// The class of each register that a spill or reload goes through.
    via: Vec<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct Convention<'a> {
    /// The callee-saved registers.
    preserved: Vec<&'a str>,
    /// The units that a call destroys.
    clobbered: Vec<usize>,
}

impl<'a> MachineTables<'a> {
    pub fn of(machine: &'a Machine) -> Self {
        let mut registers = BTreeMap::new();
        for (reg, register) in machine.registers().iter_enumerated() {
            registers.insert(register.name.as_str(), Register::of(machine, reg));
        }
        let mut classes = BTreeMap::new();
        for class in machine.classes() {
            classes.insert(class.name.as_str(), Class::of(machine, class));
        }
        let mut conventions = BTreeMap::new();
        for convention in machine.conventions() {
            conventions.insert(convention.name.as_str(), Convention::of(machine, convention));
        }
        let mut parts = BTreeMap::new();
        for part in machine.sub_registers() {
            parts.insert(part.name.as_str(), (part.bytes.start, part.bytes.end));
        }
        Self {
            name: machine.name(),
            file: MachineFile::of(machine),
            registers,
            classes,
            conventions,
            parts,
            scratch: register_names(machine, machine.scratch()),
            banks: class_names(machine, machine.banks()),
        }
    }
}

impl<'a> Register<'a> {
    fn of(machine: &'a Machine, reg: Reg) -> Self {
        let mut parts = BTreeMap::new();
        for (index, sub_register) in machine.sub_registers().iter_enumerated() {
            if let Some(part) = machine.part(reg, index) {
                parts.insert(sub_register.name.as_str(), machine[part].name.as_str());
            }
        }
        let register = &machine[reg];
        Self {
            bytes: register.bytes,
            number: register.number,
            units: unit_numbers(&register.units),
            footprint: unit_numbers(&register.footprint),
            parts,
            memory: register.memory.map(|class| machine[class].name.as_str()),
        }
    }
}

impl<'a> Class<'a> {
    fn of(machine: &'a Machine, class: &regproof_ir::Class) -> Self {
        let via = match &class.spill {
            Some(spill) => class_names(machine, &spill.via),
            None => Vec::new(),
        };
        Self {
            bytes: class.bytes,
            registers: register_names(machine, &class.registers),
            align: class.spill.as_ref().map(|spill| spill.align),
            via,
        }
    }
}

impl<'a> Convention<'a> {
    fn of(machine: &'a Machine, convention: &regproof_ir::Convention) -> Self {
        Self {
            preserved: register_names(machine, &convention.preserved),
            clobbered: unit_numbers(&convention.clobbered),
        }
    }
}

fn register_names<'a>(machine: &'a Machine, regs: &[Reg]) -> Vec<&'a str> {
    regs.iter().map(|&reg| machine[reg].name.as_str()).collect()
}

fn class_names<'a>(machine: &'a Machine, classes: &[ClassId]) -> Vec<&'a str> {
    classes.iter().map(|&class| machine[class].name.as_str()).collect()
}

fn unit_numbers(units: &UnitSet) -> Vec<usize> {
    units.iter().map(Unit::index).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_tables_say_what_the_file_does() {
        let text = "regproof 1
            machine tiny {
                register r{0..2} 64
                register w{0..2} = r{0..2}[0:32] zeroing
                subreg low [0:32]
                class int = r{0..2}
                move int
                spill int align 8
                convention c preserves r1 r2 arguments r0 results r0
            }";
        let machine = Machine::from_text("tiny", text).unwrap().limited_to(2);
        let tables = serde_json::to_value(MachineTables::of(&machine)).unwrap();
        assert_eq!(tables["registers"]["r0"]["parts"], json!({"low": "w0"}));
        assert_eq!(tables["registers"]["w0"]["units"], json!([0]));
        assert_eq!(tables["registers"]["w0"]["footprint"], json!([0, 1]));
        assert_eq!(tables["conventions"]["c"]["clobbered"], json!([0, 1]));
        assert_eq!(tables["classes"]["int"]["align"], 8);
        assert_eq!(tables["parts"]["low"], json!([0, 4]));

        // An allocator in Rust reads the same object as a machine file.
        let rebuilt = serde_json::from_value::<MachineFile>(tables).unwrap().build().unwrap();
        assert_eq!(rebuilt.to_text(), machine.to_text());
        assert_eq!(rebuilt.register_limit(), Some(2));
    }
}
