//! A function as the allocators see it. Nothing in it changes once it has been built.

use std::rc::Rc;

use index_vec::IndexVec;
use regproof_ir::{
    AllocError, ClassId, Form, Function, InstId, Location, Machine, Reg, SubReg, Value,
};

use super::coalesce::CoalescedSets;
use super::fixed::FixedInterference;
use super::physical::Physical;
use super::table::Table;
use crate::layout::Layout;
use crate::live_range::{LiveRange, Segment, Use, segment_at};
use crate::point::{Point, Step};
use crate::refusal::Refusal;
use crate::reg_set::{RegIndex, RegSet};
use crate::registers::{ClassTable, Lanes, Registers};

/// Where an operand, or one end of a copy, takes its place from.
#[derive(Clone, Copy, Debug)]
pub enum Binding {
    /// From this part of wherever a value is at a point.
    Value { value: Value, part: Option<SubReg>, at: Point },
    /// It has a place of its own, whatever the algorithm decides.
    Fixed(Location),
}

/// A copy that the function needs whatever the algorithm decides. It may turn out to be no move.
#[derive(Clone, Copy, Debug)]
pub struct RequiredCopy {
    /// It is made just before this point.
    pub at: Point,
    pub to: Binding,
    pub from: Binding,
    /// It zeroes the bits around its destination, so it is made even from a register to itself.
    pub zeroes: bool,
}

/// A write of a value: by an instruction, or as a block parameter.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub at: Point,
    pub lanes: Lanes,
    /// Whether it leaves nothing of those lanes' old bits.
    pub replaces: bool,
    /// `None` for a block parameter.
    pub inst: Option<InstId>,
    /// Whether the instruction may be repeated.
    pub is_remat: bool,
}

pub struct Problem<'a> {
    pub machine: &'a Machine,
    pub function: &'a Function,
    pub registers: Rc<Registers>,
    pub layout: Layout,
    pub physical: Physical,
    /// The class of each of the function's values, then of one more value for each `undef` use.
    pub classes: IndexVec<Value, ClassId>,
    /// Each value's whole live range. It has no segments if it is never live.
    pub segments: Table<Segment>,
    /// The uses of all values. Each starts and ends where its value is live.
    pub uses: Vec<(Value, Use)>,
    pub writes: Table<Write>,
    pub coalesced: CoalescedSets,
    pub fixed: FixedInterference,
    pub forms: IndexVec<InstId, Form>,
    /// One for each operand of the function, in order.
    pub bindings: Vec<Binding>,
    /// Those that are made at one point stand together.
    pub copies: Vec<RequiredCopy>,
    /// The bytes at the start of the frame, in which precoloured operands have their slots.
    pub precolored_bytes: u32,
    /// Whether any write may be repeated.
    pub has_remats: bool,
}

impl Problem<'_> {
    pub fn table(&self, class: ClassId) -> &ClassTable {
        &self.registers.classes[class]
    }

    /// The table of a value's class.
    pub fn table_of(&self, value: Value) -> &ClassTable {
        self.table(self.classes[value])
    }

    /// The registers of `class` of which `part` is `reg`.
    pub fn with_part(&self, class: ClassId, part: Option<SubReg>, reg: Reg) -> RegSet {
        self.table(class).with_part(self.machine, part, reg)
    }

    /// The registers that a live range could have if there were no other: those that its uses allow
    /// and that have no fixed interference with it.
    pub fn candidates(&self, range: &LiveRange) -> RegSet {
        let allowed = range.allowed() & self.table(range.class).all;
        self.fixed.available(range.class, &range.segments, allowed)
    }

    /// The registers that `range` can't have while `other` is in register `index` of its own class.
    pub fn conflicts(&self, range: &LiveRange, other: &LiveRange, index: RegIndex) -> RegSet {
        let reg = self.table(other.class).regs[index];
        self.table(range.class).conflicts(self.machine, range.lanes(), reg, other.lanes())
    }

    /// The lanes of a value that are live at a point.
    pub fn live_lanes(&self, value: Value, point: Point) -> Lanes {
        segment_at(&self.segments[value], point).map_or(0, |segment| segment.lanes)
    }

    /// The error for a use that the front end's invariant promised a register, and that got none.
    pub fn no_register(&self, step: Step) -> AllocError {
        Refusal::NoRegister(self.layout.steps[step].start).into()
    }
}
