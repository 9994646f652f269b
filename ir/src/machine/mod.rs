//! Machines: registers and how they overlap, classes, conventions, the edits that exist, and the
//! instructions that the generator draws on.
//!
//! All registers lie in one flat space of bytes. A register is a list of spans of that space, low
//! bytes first, so two registers alias exactly when their spans meet. Units are derived from the
//! spans, never declared.

mod build;
mod builtin;
mod overlap;
mod units;

use std::ops::{Index, Range};
use std::sync::Arc;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use smol_str::SmolStr;

pub(crate) use build::build as build_machine;
pub use overlap::RegisterRef;
pub use units::UnitSet;

use crate::syntax::{self, Problem};
use crate::{
    ClassId, ConventionId, Extend, Inst, Location, ReadError, Reg, Rest, Source, SubReg, Unit,
    Value, text,
};

/// A run of bytes in the machine's register space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// The number of bytes.
    pub bytes: u32,
}

/// A physical register: whole, a part of another, or a tuple of others.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Register {
    /// Its name, in lower case.
    pub name: SmolStr,
    /// Its width.
    pub bytes: u32,
    /// Its number in an encoding, which `limit` constrains.
    pub number: u32,
    /// Its bytes, lowest first.
    pub spans: SmallVec<[Span; 1]>,
    /// The other bytes that a write to it zeroes or undefines.
    pub side_effects: SmallVec<[(Span, Rest); 1]>,
    /// The registers that a tuple is made of, lowest first. Empty for any other register.
    pub members: SmallVec<[Reg; 4]>,
    /// The units of its own bytes.
    pub units: UnitSet,
    /// The units that a write to it changes.
    pub footprint: UnitSet,
    /// For a fixed stack slot, the class that it stores.
    pub memory: Option<ClassId>,
}

/// Registers of one width that a value may take.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Class {
    /// Its name, in lower case.
    pub name: SmolStr,
    /// The width of each register.
    pub bytes: u32,
    /// The registers that an operand may be given, in allocation order.
    pub registers: Vec<Reg>,
    /// Those, and the ones that only edits and `fixed` operands may use, such as a scratch register.
    pub members: Vec<Reg>,
    /// How its registers are spilled and reloaded, if they can be.
    pub spill: Option<Spill>,
}

/// How the registers of a class are spilled and reloaded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Spill {
    /// What a slot's offset must be a multiple of.
    pub align: u32,
    /// The class of each register that the transfer goes through.
    pub via: SmallVec<[ClassId; 2]>,
}

/// A reload that is narrower than its register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExtendingLoad {
    /// The class loaded.
    pub class: ClassId,
    /// The bytes read.
    pub bytes: u32,
    /// How the rest is filled.
    pub extend: Extend,
}

/// A sub-register index.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SubRegister {
    /// Its name, in lower case.
    pub name: SmolStr,
    /// The bytes that it selects.
    pub bytes: Range<u32>,
}

/// A calling convention.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Convention {
    /// Its name, in lower case.
    pub name: SmolStr,
    /// The callee-saved registers, which may be parts.
    pub preserved: Vec<Reg>,
    /// The registers that pass arguments.
    pub arguments: Vec<Reg>,
    /// The registers that return results.
    pub results: Vec<Reg>,
    /// The units that a call destroys: all that are neither preserved, reserved nor memory.
    pub clobbered: UnitSet,
}

/// Where the generator may put an instruction.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum TemplateKind {
    /// Anywhere but at the end of a block.
    Op,
    /// As a call, with arguments and results added by the convention.
    Call,
    /// At the end of a block with one successor.
    Jump,
    /// With two successors.
    Branch,
    /// With more than two.
    Switch,
    /// With none.
    Return,
}

/// An instruction of the machine, over values of its own.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Template {
    /// Where it may stand.
    pub kind: TemplateKind,
    /// The instruction.
    pub inst: Inst,
    /// The class of each of its values.
    pub values: IndexVec<Value, ClassId>,
    /// The immediates that it takes, if it takes a choice of them.
    pub immediates: Option<(i64, i64)>,
    /// The issue slots that it may take in a packet, one bit each. Zero if it must stand alone.
    pub slots: u8,
}

/// A machine. Build one with [`Machine::builtin`] or [`Machine::from_text`].
#[derive(Debug)]
pub struct Machine {
    id: u64,
    description: Arc<syntax::Machine>,
    builtin: bool,
    register_limit: Option<u32>,
    registers: IndexVec<Reg, Register>,
    register_names: FxHashMap<SmolStr, Reg>,
    units: IndexVec<Unit, Span>,
    sub_registers: IndexVec<SubReg, SubRegister>,
    /// For each register, the register that is each of its parts.
    parts: IndexVec<Reg, IndexVec<SubReg, Option<Reg>>>,
    classes: IndexVec<ClassId, Class>,
    /// For each register, a bit for each class that lists it, and for each that may allocate it.
    membership: IndexVec<Reg, (u128, u128)>,
    /// For each register, a bit for each class that it can be moved from.
    move_sources: IndexVec<Reg, u128>,
    /// For each register, the class whose spill it uses.
    spill_class: IndexVec<Reg, Option<ClassId>>,
    loads: Vec<ExtendingLoad>,
    conventions: IndexVec<ConventionId, Convention>,
    reserved: UnitSet,
    scratch: Vec<Reg>,
    banks: Vec<ClassId>,
    packet_size: usize,
    templates: Vec<Template>,
}

impl Machine {
    /// Reads a machine file. `file` names the text in errors.
    pub fn from_text(file: &str, text: &str) -> Result<Self, ReadError> {
        let source = Source::new(file, text);
        let built = text::parse_machine(&source.text)
            .and_then(|machine| build::build(machine.into(), None));
        built.map_err(|problem| problem.in_text(&source))
    }

    /// Builds a machine from its description.
    #[doc(hidden)]
    pub fn build(description: syntax::Machine) -> Result<Self, ReadError> {
        let name = format!("machine {}", description.name);
        build::build(description.into(), None).map_err(|problem: Problem| problem.in_json(&name))
    }

    /// The machine with only the first `count` registers of each register file left to allocate.
    pub fn limited_to(&self, count: u32) -> Self {
        let limited = build::build(self.description.clone(), Some(count));
        Self { builtin: self.builtin, ..limited.expect("a limit adds nothing that could be wrong") }
    }

    /// The machine as a machine file. A register limit is not part of that.
    pub fn to_text(&self) -> String {
        text::print_machine(&self.description)
    }

    /// A number that no other machine in this process has, to key caches by.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The machine's name.
    pub fn name(&self) -> &str {
        &self.description.name
    }

    /// The description that it was built from.
    #[doc(hidden)]
    pub fn description(&self) -> &syntax::Machine {
        &self.description
    }

    /// Whether a case may name it rather than embed it.
    pub fn is_builtin(&self) -> bool {
        self.builtin
    }

    /// The count given to [`Machine::limited_to`].
    pub fn register_limit(&self) -> Option<u32> {
        self.register_limit
    }

    /// All registers.
    pub fn registers(&self) -> &IndexVec<Reg, Register> {
        &self.registers
    }

    /// All classes.
    pub fn classes(&self) -> &IndexVec<ClassId, Class> {
        &self.classes
    }

    /// All sub-register indices.
    pub fn sub_registers(&self) -> &IndexVec<SubReg, SubRegister> {
        &self.sub_registers
    }

    /// All calling conventions.
    pub fn conventions(&self) -> &IndexVec<ConventionId, Convention> {
        &self.conventions
    }

    /// The bytes of each unit. They tile the register space in order.
    pub fn units(&self) -> &IndexVec<Unit, Span> {
        &self.units
    }

    /// The size of the register space.
    pub fn register_bytes(&self) -> u32 {
        self.units.last().map_or(0, |span| span.start + span.bytes)
    }

    /// The instructions that the generator draws on.
    pub fn templates(&self) -> &[Template] {
        &self.templates
    }

    /// The registers that edits may use, and that every instruction destroys.
    pub fn scratch(&self) -> &[Reg] {
        &self.scratch
    }

    /// The classes for an allocator that knows nothing of overlap: up to three that share no
    /// register, and that move and spill directly, first declared first.
    pub fn banks(&self) -> &[ClassId] {
        &self.banks
    }

    /// The most instructions that a packet holds: 1 on a machine without packets.
    pub fn packet_size(&self) -> usize {
        self.packet_size
    }

    /// The reloads that are narrower than their register.
    pub fn extending_loads(&self) -> &[ExtendingLoad] {
        &self.loads
    }

    /// The register of this lower-case name.
    pub fn register(&self, name: &str) -> Option<Reg> {
        self.register_names.get(name).copied()
    }

    /// The class of this lower-case name.
    pub fn class(&self, name: &str) -> Option<ClassId> {
        self.classes.position(|class| class.name == name)
    }

    /// The sub-register index of this lower-case name.
    pub fn sub_register(&self, name: &str) -> Option<SubReg> {
        self.sub_registers.position(|part| part.name == name)
    }

    /// The convention of this lower-case name.
    pub fn convention(&self, name: &str) -> Option<ConventionId> {
        self.conventions.position(|convention| convention.name == name)
    }

    /// Whether any of the register is reserved: never allocated, written by an edit, or tracked.
    #[inline]
    pub fn is_reserved(&self, reg: Reg) -> bool {
        self[reg].units.intersects(&self.reserved)
    }

    /// Whether an operand of `class` may be given `reg`.
    #[inline]
    pub fn allocates(&self, class: ClassId, reg: Reg) -> bool {
        self.membership[reg].1 >> class.index() & 1 == 1
    }

    /// Whether `reg` is among the [`Class::members`].
    #[inline]
    pub fn is_member(&self, class: ClassId, reg: Reg) -> bool {
        self.membership[reg].0 >> class.index() & 1 == 1
    }

    /// Whether one instruction moves register `from` to register `to`.
    #[inline]
    pub fn can_move(&self, to: Reg, from: Reg) -> bool {
        self.move_sources[to] & self.membership[from].0 != 0
    }

    /// How a register is spilled and reloaded, if it can be.
    #[inline]
    pub fn spill_of(&self, reg: Reg) -> Option<&Spill> {
        self[self.spill_class[reg]?].spill.as_ref()
    }

    /// Whether a location is a slot of the frame or a fixed stack slot.
    #[inline]
    pub fn is_memory(&self, location: Location) -> bool {
        match location {
            Location::None => false,
            Location::Reg(reg) => self[reg].memory.is_some(),
            Location::Slot(_) => true,
        }
    }

    /// The width of a location.
    #[inline]
    pub fn location_bytes(&self, location: Location) -> u32 {
        match location {
            Location::None => 0,
            Location::Reg(reg) => self[reg].bytes,
            Location::Slot(slot) => slot.bytes.into(),
        }
    }

    /// A location as the text format writes it.
    pub fn location_name(&self, location: Location) -> String {
        match location {
            Location::None => "none".into(),
            Location::Reg(reg) => self[reg].name.to_string(),
            Location::Slot(slot) => format!("slot({}, {})", slot.offset, slot.bytes),
        }
    }

    /// The units that an instruction's clobbers and call mask destroy.
    #[inline]
    pub fn clobbered_by(&self, inst: &Inst) -> UnitSet {
        let mut units = inst.call.map(|call| self[call].clobbered).unwrap_or_default();
        for &reg in &inst.clobbers {
            units |= self[reg].units;
        }
        units
    }
}

macro_rules! index_by {
    ($($id:ty => $table:ident: $entry:ty),*) => {$(
        impl Index<$id> for Machine {
            type Output = $entry;
            #[inline]
            fn index(&self, id: $id) -> &$entry {
                &self.$table[id]
            }
        }
    )*};
}

index_by!(
    Reg => registers: Register,
    ClassId => classes: Class,
    SubReg => sub_registers: SubRegister,
    ConventionId => conventions: Convention
);
