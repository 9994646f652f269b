//! Allocations: what an allocator answers.
//!
//! An allocation comes from code under test, so nothing in it is trusted: call
//! [`Allocation::check_shape`] before using its ids as indices.

use index_vec::IndexVec;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::abi;
use crate::function::Function;
use crate::ids::{BlockId, EditId, InstId, Reg};
use crate::inst::{Form, Inst};
use crate::location::{Extend, Location};
use crate::machine::{Machine, UnitSet};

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

impl Point {
    /// The key by which the text format sorts edits: the instruction whose line the edit stands
    /// next to, and its rank there.
    pub(crate) fn text_order(self, function: &Function) -> (InstId, u64) {
        match self {
            Point::Before(inst) => (inst, 0),
            Point::Past(block) => (function.blocks[block].terminator(), 1),
            Point::Edge(block, succ) => (function.blocks[block].terminator(), 2 + u64::from(succ)),
        }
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
        Self {
            locations: function.insts.iter().map(unplaced_operands).collect(),
            forms: index_vec::index_vec![Form::AsWritten; function.insts.len()],
            ..Self::default()
        }
    }

    /// Appends a plain move, spill or reload.
    #[inline]
    pub fn push_move(&mut self, point: Point, to: Location, from: Location) {
        self.edits.push((point, Edit::Move(Move::new(to, from))));
    }

    /// Fills [`Allocation::saves`] with each callee-saved register that the allocated code writes.
    /// The link register counts as one, in a function that makes no call.
    pub fn save_what_is_written(&mut self, machine: &Machine, function: &Function) {
        if function.convention.is_none() {
            return;
        }
        let written = self.written_units(machine, function);
        let saved_anyway = abi::link_saved_for_calls(machine, function);
        self.saves.clear();
        for reg in abi::callee_saved(machine, function) {
            if machine[reg].units.intersects(&written) && Some(reg) != saved_anyway {
                self.saves.push(reg);
            }
        }
    }

    /// The units that the kept instructions and the edits write or destroy.
    fn written_units(&self, machine: &Machine, function: &Function) -> UnitSet {
        let mut written = UnitSet::default();
        let body_start = abi::body_start(function);
        for (id, inst) in function.insts.iter_enumerated() {
            if id < body_start {
                // It is the caller that writes the arguments.
                written |= abi::destroyed_for_caller(machine, inst);
            } else if self.forms[id] != Form::Deleted {
                add_writes(&mut written, machine, inst, &self.locations[id]);
            }
        }
        for (_, edit) in &self.edits {
            match edit {
                Edit::Remat(remat) => {
                    add_writes(
                        &mut written,
                        machine,
                        &function.insts[remat.inst],
                        &remat.locations,
                    );
                }
                Edit::Move(transfer) => {
                    if let Location::Reg(reg) = transfer.to {
                        written |= machine[reg].footprint;
                    }
                    for &reg in &transfer.via {
                        written |= machine[reg].footprint;
                    }
                }
            }
        }
        written
    }
}

/// [`Location::None`] for each operand.
#[inline]
fn unplaced_operands(inst: &Inst) -> SmallVec<[Location; 4]> {
    let count = inst.operands.len();
    if count <= 4 {
        // Filling the whole inline buffer takes no loop.
        SmallVec::from_buf_and_len([Location::None; 4], count)
    } else {
        SmallVec::from_vec(vec![Location::None; count])
    }
}

/// Adds the units that `inst` writes or destroys when its operands are in `locations`.
fn add_writes(written: &mut UnitSet, machine: &Machine, inst: &Inst, locations: &[Location]) {
    for (operand, &location) in inst.operands.iter().zip(locations) {
        if operand.writes()
            && let Location::Reg(reg) = location
        {
            *written |= machine[reg].footprint;
        }
    }
    if inst.destroys_registers() {
        *written |= abi::destroyed_for_caller(machine, inst);
    }
}
