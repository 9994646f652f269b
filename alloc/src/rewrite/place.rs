//! Where each value is at each point, given an assignment, before stack slots have their offsets.

use regproof_ir::{Location, Reg, SubReg, Value};

use crate::assignment::Assignment;
use crate::point::Point;
use crate::problem::{Binding, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A register, or the slot of a precoloured operand.
    At(Location),
    /// Some bytes of the slot that a coalesced set shares.
    SpillSlot { leader: Value, offset: u16, bytes: u16 },
}

/// A problem with its answer.
#[derive(Clone, Copy)]
pub struct Places<'a> {
    pub problem: &'a Problem<'a>,
    pub assignment: &'a Assignment,
}

impl Places<'_> {
    /// The place of a part of a value at a point.
    #[inline]
    pub fn at(self, value: Value, part: Option<SubReg>, point: Point) -> Place {
        self.given_register(value, part, self.assignment.register_at(value, point))
    }

    /// The place of a part of a value that is in `reg`, or with `None` on the stack.
    #[inline]
    pub fn given_register(self, value: Value, part: Option<SubReg>, reg: Option<Reg>) -> Place {
        let Some(reg) = reg else { return self.spill_slot(value, part) };
        let part_reg = self.problem.machine.part_or_whole(reg, part);
        Place::At(part_reg.map_or(Location::None, Location::Reg))
    }

    #[inline]
    pub fn spill_slot(self, value: Value, part: Option<SubReg>) -> Place {
        let Problem { machine, classes, coalesced, .. } = self.problem;
        let bytes = match part {
            Some(part) => machine[part].bytes.clone(),
            None => 0..machine[classes[value]].bytes,
        };
        Place::SpillSlot {
            leader: coalesced.leader(value),
            offset: bytes.start as u16,
            bytes: bytes.len() as u16,
        }
    }

    #[inline]
    pub fn of_binding(self, binding: Binding) -> Place {
        match binding {
            Binding::Fixed(location) => Place::At(location),
            Binding::Value { value, part, at } => self.at(value, part, at),
        }
    }

    /// Whether a place lies in the spill slot of a value.
    pub fn is_in_slot_of(self, place: Place, value: Value) -> bool {
        let Place::SpillSlot { leader, .. } = place else { return false };
        leader == self.problem.coalesced.leader(value)
    }
}
