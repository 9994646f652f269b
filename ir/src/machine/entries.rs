//! The entries of a machine's tables: registers, classes, sub-register indices and conventions.

use std::ops::Range;

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::span::Span;
use super::units::UnitSet;
use crate::ids::{ClassId, Reg};
use crate::location::Extend;
use crate::operand::Rest;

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
    /// The units that a call destroys: the link register, and all that are neither preserved,
    /// reserved nor memory.
    pub clobbered: UnitSet,
}

impl Class {
    /// Whether its registers are spilled and reloaded without going through others.
    pub(crate) fn spills_directly(&self) -> bool {
        self.spill.as_ref().is_some_and(|spill| spill.via.is_empty())
    }
}
