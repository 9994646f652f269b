//! Allocations: what an allocator answers.
//!
//! An allocation comes from code under test, so nothing in it is trusted: call
//! [`Allocation::check_shape`] before using its ids as indices.

use index_vec::IndexVec;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{BlockId, EditId, Function, InstId, Machine, Reg};

/// A range of bytes in the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot {
    /// The first byte.
    pub offset: u32,
    /// The width.
    pub bytes: u16,
}

/// Where an operand is. It is as wide as the operand: a part is in a sub-register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Location {
    /// Nowhere, which is right only in a deleted instruction.
    None,
    /// In a register, or in a fixed stack slot that the machine names as one.
    Reg(Reg),
    /// In the frame.
    Slot(Slot),
}

/// The form that an allocator chose for an instruction.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Form {
    /// Unchanged.
    #[default]
    AsWritten,
    /// The two commuting uses have traded constraints. Locations stay in the written order.
    Commuted,
    /// `reuse` no longer binds.
    ThreeAddress,
    /// One `fold` operand, or one tied pair of them, is in memory.
    Folded,
    /// Commuted, then folded.
    CommutedFolded,
    /// Removed.
    Deleted,
}

/// How a load fills the bytes that its source lacks.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Extend {
    /// With zeros.
    Zext,
    /// With copies of the sign, which the oracles take to equal no value.
    Sext,
}

/// A move, a spill or a reload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Move {
    /// The destination.
    pub to: Location,
    /// The source.
    pub from: Location,
    /// Set for a reload that is narrower than its register.
    pub extend: Option<Extend>,
    /// The registers that a spill or reload goes through, and destroys.
    pub via: SmallVec<[Reg; 2]>,
}

/// A repeat of a rematerializable instruction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remat {
    /// The instruction repeated.
    pub inst: InstId,
    /// A location for each of its operands.
    pub locations: SmallVec<[Location; 3]>,
}

/// Code that an allocator adds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Edit {
    /// A move, a spill or a reload.
    Move(Move),
    /// A rematerialization.
    Remat(Remat),
}

/// Where an edit stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Point {
    /// Before an instruction.
    Before(InstId),
    /// On the edge to a block's successor of this index.
    Edge(BlockId, u32),
    /// After a block's terminator, where it never runs.
    Past(BlockId),
}

/// The output of an allocator.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Allocation {
    /// For each instruction, a location for each operand.
    pub locations: IndexVec<InstId, SmallVec<[Location; 4]>>,
    /// The form of each instruction.
    pub forms: IndexVec<InstId, Form>,
    /// The edits. Those at one point run in the order of this list.
    pub edits: IndexVec<EditId, (Point, Edit)>,
    /// The size of the frame, in bytes.
    pub frame: u32,
    /// The callee-saved registers that the prologue saves.
    pub saves: Vec<Reg>,
}

/// An allocation that does not fit its function or its machine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Malformed {
    #[error("it covers {found} instructions, but the function has {expected}")]
    InstCount { expected: usize, found: usize },
    #[error("it gives {found} locations for {inst}, which has {expected} operands")]
    OperandCount { inst: InstId, expected: usize, found: usize },
    #[error("it names {0}, which the machine does not have")]
    NoSuchRegister(Reg),
    #[error("{0} stands at a point that the function does not have")]
    NoSuchPoint(EditId),
    #[error("{0} repeats an instruction that the function does not have")]
    NoSuchInst(EditId),
}

impl Slot {
    /// The byte after the last.
    pub fn end(self) -> u64 {
        u64::from(self.offset) + u64::from(self.bytes)
    }
}

impl Location {
    /// The register, if it is one.
    pub fn reg(self) -> Option<Reg> {
        match self {
            Location::Reg(reg) => Some(reg),
            _ => None,
        }
    }
}

impl Form {
    /// Whether the commuting uses have traded constraints.
    pub fn is_commuted(self) -> bool {
        matches!(self, Form::Commuted | Form::CommutedFolded)
    }

    /// Whether a `fold` operand may be in memory.
    pub fn is_folded(self) -> bool {
        matches!(self, Form::Folded | Form::CommutedFolded)
    }
}

impl Move {
    /// A move between places of one width, with no scratch register.
    #[inline]
    pub fn new(to: Location, from: Location) -> Self {
        Self { to, from, extend: None, via: SmallVec::new() }
    }
}

impl Allocation {
    /// An allocation of `function` with every operand nowhere, to be filled in.
    pub fn new(function: &Function) -> Self {
        let nowhere = |inst: &crate::Inst| match inst.operands.len() {
            len @ ..=4 => SmallVec::from_buf_and_len([Location::None; 4], len),
            len => SmallVec::from_vec(vec![Location::None; len]),
        };
        Self {
            locations: function.insts.iter().map(nowhere).collect(),
            forms: index_vec::index_vec![Form::AsWritten; function.insts.len()],
            ..Self::default()
        }
    }

    /// Appends a plain move, spill or reload.
    #[inline]
    pub fn push_move(&mut self, point: Point, to: Location, from: Location) {
        self.edits.push((point, Edit::Move(Move::new(to, from))));
    }

    /// Checks that every id in the allocation names something, and that no table is short.
    pub fn check_shape(&self, machine: &Machine, function: &Function) -> Result<(), Malformed> {
        let expected = function.insts.len();
        for found in [self.locations.len(), self.forms.len()] {
            if found != expected {
                return Err(Malformed::InstCount { expected, found });
            }
        }
        let register = |reg: Reg| match machine.registers().get(reg) {
            Some(_) => Ok(()),
            None => Err(Malformed::NoSuchRegister(reg)),
        };
        let operands = |inst: InstId, locations: &[Location]| {
            let (expected, found) = (function.insts[inst].operands.len(), locations.len());
            if expected != found {
                return Err(Malformed::OperandCount { inst, expected, found });
            }
            locations.iter().filter_map(|location| location.reg()).try_for_each(register)
        };
        for (inst, locations) in self.locations.iter_enumerated() {
            operands(inst, locations)?;
        }
        for (id, (point, edit)) in self.edits.iter_enumerated() {
            let exists = match *point {
                Point::Before(inst) => inst < function.insts.len(),
                Point::Past(block) => block < function.blocks.len(),
                Point::Edge(block, index) => {
                    function.blocks.get(block).is_some_and(|b| (index as usize) < b.succs.len())
                }
            };
            if !exists {
                return Err(Malformed::NoSuchPoint(id));
            }
            match edit {
                Edit::Move(edit) => {
                    let ends = edit.to.reg().into_iter().chain(edit.from.reg());
                    ends.chain(edit.via.iter().copied()).try_for_each(register)?;
                }
                Edit::Remat(edit) if edit.inst >= expected => {
                    return Err(Malformed::NoSuchInst(id));
                }
                Edit::Remat(edit) => operands(edit.inst, &edit.locations)?,
            }
        }
        self.saves.iter().copied().try_for_each(register)
    }

    /// Fills [`Allocation::saves`] with each callee-saved register that the allocated code writes.
    pub fn save_what_is_written(&mut self, machine: &Machine, function: &Function) {
        let Some(convention) = function.convention else { return };
        let mut written = crate::UnitSet::default();
        let mut run = |inst: &crate::Inst, locations: &[Location]| {
            let defs = inst.operands.iter().zip(locations).filter(|(operand, _)| operand.writes());
            for reg in defs.filter_map(|(_, location)| location.reg()) {
                written |= machine[reg].footprint;
            }
            written |= machine.clobbered_by(inst);
        };
        for (id, inst) in function.insts.iter_enumerated() {
            if self.forms[id] != Form::Deleted {
                run(inst, &self.locations[id]);
            }
        }
        let mut moved = crate::UnitSet::default();
        for (_, edit) in &self.edits {
            match edit {
                Edit::Remat(remat) => run(&function.insts[remat.inst], &remat.locations),
                Edit::Move(edit) => {
                    for &reg in edit.to.reg().iter().chain(&edit.via) {
                        moved |= machine[reg].footprint;
                    }
                }
            }
        }
        written |= moved;
        let preserved = machine[convention].preserved.iter().copied();
        self.saves = preserved.filter(|&reg| machine[reg].units.intersects(&written)).collect();
    }
}
