//! A machine's tables, and the lookups in them.
//!
//! Only [`crate::build`] fills the tables. It leaves every id in them in range, and one entry for
//! each register in every table that is indexed by registers.

use std::ops::Index;
use std::sync::Arc;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use super::entries::{Class, Convention, ExtendingLoad, Register, Spill, SubRegister};
use super::span::Span;
use super::units::UnitSet;
use crate::ids::{ClassId, ConventionId, Reg, SubReg, Unit};
use crate::inst::Inst;
use crate::location::Location;
use crate::syntax;
use crate::template::Template;

/// A set of classes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ClassSet(u128);

impl ClassSet {
    /// The most classes that a machine may have.
    pub const CAPACITY: usize = u128::BITS as usize;

    #[inline]
    pub fn insert(&mut self, class: ClassId) {
        self.0 |= 1 << class.index();
    }

    #[inline]
    pub fn contains(self, class: ClassId) -> bool {
        (self.0 >> class.index()) & 1 == 1
    }

    #[inline]
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// The classes that one register belongs to.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Membership {
    /// Those that list it in [`Class::members`].
    pub member_of: ClassSet,
    /// Those that list it in [`Class::registers`].
    pub allocated_by: ClassSet,
}

/// The ways in which a class differs from the [banks](Machine::banks).
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ClassOverlap {
    /// Its registers are made of others.
    pub has_tuples: bool,
    /// Its registers, or their members, are narrower or wider views of those of another class.
    pub has_parts: bool,
    /// It is a selection from another class, or has registers outside the banks.
    pub is_constrained: bool,
}

/// A reserved register that can be moved to any member of a class.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ReservedSource {
    pub reg: Reg,
    pub class: ClassId,
}

/// A machine. Build one with [`Machine::builtin`] or [`Machine::from_text`].
#[derive(Debug)]
pub struct Machine {
    pub(crate) id: u64,
    pub(crate) description: Arc<syntax::Machine>,
    pub(crate) builtin: bool,
    pub(crate) register_limit: Option<u32>,
    pub(crate) registers: IndexVec<Reg, Register>,
    pub(crate) register_names: FxHashMap<SmolStr, Reg>,
    pub(crate) units: IndexVec<Unit, Span>,
    pub(crate) sub_registers: IndexVec<SubReg, SubRegister>,
    /// For each register, the register that is each of its parts.
    pub(crate) parts: IndexVec<Reg, IndexVec<SubReg, Option<Reg>>>,
    pub(crate) classes: IndexVec<ClassId, Class>,
    pub(crate) membership: IndexVec<Reg, Membership>,
    /// For each register, the classes that it can be moved from.
    pub(crate) move_sources: IndexVec<Reg, ClassSet>,
    pub(crate) reserved_sources: Vec<ReservedSource>,
    /// For each register, the class whose spill it uses.
    pub(crate) spill_class: IndexVec<Reg, Option<ClassId>>,
    pub(crate) loads: Vec<ExtendingLoad>,
    pub(crate) conventions: IndexVec<ConventionId, Convention>,
    pub(crate) reserved: UnitSet,
    pub(crate) link: Option<Reg>,
    pub(crate) scratch: Vec<Reg>,
    pub(crate) banks: Vec<ClassId>,
    pub(crate) class_overlaps: IndexVec<ClassId, ClassOverlap>,
    pub(crate) packet_size: usize,
    pub(crate) templates: Vec<Template>,
}

impl Machine {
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
        self.units.last().map_or(0, |span| span.end())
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

    /// Whether any of the register is reserved: never allocated, nor written by an edit.
    #[inline]
    pub fn is_reserved(&self, reg: Reg) -> bool {
        self[reg].units.intersects(&self.reserved)
    }

    /// Whether an operand of `class` may be given `reg`.
    #[inline]
    pub fn allocates(&self, class: ClassId, reg: Reg) -> bool {
        self.membership[reg].allocated_by.contains(class)
    }

    /// Whether `reg` is among the [`Class::members`].
    #[inline]
    pub fn is_member(&self, class: ClassId, reg: Reg) -> bool {
        self.membership[reg].member_of.contains(class)
    }

    /// Whether one instruction moves register `from` to register `to`.
    #[inline]
    pub fn can_move(&self, to: Reg, from: Reg) -> bool {
        self.move_sources[to].intersects(self.membership[from].member_of)
            || self.can_move_from_reserved(to, from)
    }

    fn can_move_from_reserved(&self, to: Reg, from: Reg) -> bool {
        let mut sources = self.reserved_sources.iter();
        sources.any(|source| source.reg == from && self.is_member(source.class, to))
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

    /// The units that an instruction's clobbers and call mask destroy. To clobber a part is to
    /// write it, so that takes in all that a write to it changes.
    #[inline]
    pub fn clobbered_by(&self, inst: &Inst) -> UnitSet {
        let mut units = match inst.call {
            Some(convention) => self[convention].clobbered,
            None => UnitSet::default(),
        };
        for &reg in &inst.clobbers {
            units |= self[reg].footprint;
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
