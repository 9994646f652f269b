//! The messages of the `cmd:` protocol: one JSON object a line. `docs/allocators.md` describes it.
//!
//! Each request is complete, so an allocator needs to remember nothing.

use std::collections::BTreeMap;

use regproof_ir::{ClassId, Machine, ReadError, Reg, Unit, UnitSet, syntax};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const VERSION: u32 = 1;

/// The first line that regproof writes.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Hello {
    /// The newest version of the protocol that regproof speaks.
    pub protocol: u32,
}

/// The first line that the allocator writes.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Capabilities {
    /// The version of the protocol that the allocator speaks.
    pub protocol: u32,
    /// The name by which `expect` lines know it.
    pub name: String,
    /// The features that its input may contain.
    #[schemars(with = "Vec<regproof_ir::Feature>")]
    pub features: Vec<String>,
    /// It lists the callee-saved registers that it writes. Otherwise regproof fills in an empty list.
    #[serde(default)]
    pub saves: bool,
}

/// A function to allocate.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Request")]
pub struct Request<M> {
    /// A number for the reply to repeat.
    pub id: u64,
    /// The machine.
    pub machine: M,
    /// The function. Every operand gives its class, timing and constraint.
    pub function: syntax::Function,
}

/// The answer to a request.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    /// The request's number.
    pub id: u64,
    #[serde(flatten)]
    pub answer: Answer,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// The allocation.
    Allocation(syntax::Allocation),
    /// Why the allocator holds that there is none.
    GaveUp(String),
    /// What in the function it does not take.
    Unsupported(String),
    /// An internal error that it has survived.
    Crash(String),
    /// Why what it made is no allocation.
    Malformed(String),
}

/// A machine as it is stored.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct MachineFile {
    /// The text of the machine file.
    source: String,
    /// How many registers of each register file may be allocated, if not all.
    regs: Option<u32>,
}

impl MachineFile {
    pub fn of(machine: &Machine) -> Self {
        Self { source: machine.to_text(), regs: machine.register_limit() }
    }

    pub fn build(&self) -> Result<Machine, ReadError> {
        let machine = Machine::from_text("the request's machine", &self.source)?;
        Ok(match self.regs {
            Some(count) => machine.limited_to(count),
            None => machine,
        })
    }
}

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
        let names = |regs: &[Reg]| regs.iter().map(|&reg| &*machine[reg].name).collect();
        let classes = |ids: &[ClassId]| ids.iter().map(|&class| &*machine[class].name).collect();
        let units = |set: &UnitSet| set.iter().map(Unit::index).collect();
        let register = |(reg, found): (Reg, &'a regproof_ir::Register)| {
            let parts = machine.sub_registers().iter_enumerated();
            let register = Register {
                bytes: found.bytes,
                number: found.number,
                units: units(&found.units),
                footprint: units(&found.footprint),
                parts: parts
                    .filter_map(|(id, part)| {
                        Some((&*part.name, &*machine[machine.part(reg, id)?].name))
                    })
                    .collect(),
                memory: found.memory.map(|class| &*machine[class].name),
            };
            (&*found.name, register)
        };
        let class = |found: &'a regproof_ir::Class| {
            let class = Class {
                bytes: found.bytes,
                registers: names(&found.registers),
                align: found.spill.as_ref().map(|spill| spill.align),
                via: classes(found.spill.as_ref().map_or(&[], |spill| &spill.via)),
            };
            (&*found.name, class)
        };
        let convention = |found: &'a regproof_ir::Convention| {
            let preserved = names(&found.preserved);
            (&*found.name, Convention { preserved, clobbered: units(&found.clobbered) })
        };
        let parts = machine.sub_registers().iter();
        Self {
            name: machine.name(),
            file: MachineFile::of(machine),
            registers: machine.registers().iter_enumerated().map(register).collect(),
            classes: machine.classes().iter().map(class).collect(),
            conventions: machine.conventions().iter().map(convention).collect(),
            parts: parts.map(|part| (&*part.name, (part.bytes.start, part.bytes.end))).collect(),
            scratch: names(machine.scratch()),
            banks: classes(machine.banks()),
        }
    }
}

/// The JSON Schema that every line of the `cmd:` protocol matches, in either direction.
pub fn protocol_schema() -> String {
    /// A line of regproof's protocol for external allocators, version 1.
    #[derive(JsonSchema)]
    #[serde(untagged)]
    #[expect(dead_code, reason = "only its schema is used")]
    enum Line<'a> {
        Capabilities(Capabilities),
        Hello(Hello),
        Request(Box<Request<MachineTables<'a>>>),
        Reply(Reply),
    }
    serde_json::to_string_pretty(&schemars::schema_for!(Line)).expect("a schema is plain data")
}
