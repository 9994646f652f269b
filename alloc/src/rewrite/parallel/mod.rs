//! Orders a parallel move: moves that must seem to happen at once.
//!
//! A move is made once no other still reads what it overwrites. In a cycle none is ready, and one
//! source is first set aside, in a free register or a new slot. [`emit`] then finds each move a way
//! on the machine.
//!
//! Afterwards each destination holds what its source held before, and so does every other place
//! that is in use.

mod emit;

use std::cell::OnceCell;

use regproof_ir::{AllocError, Edit, Location, Machine, Reg, UnitSet};

use crate::frame::Frame;
pub use emit::ParallelMove;
use emit::{Emitter, InUse};

pub struct Resolver<'a> {
    machine: &'a Machine,
    /// The moves of the present gap that have not been made.
    pending: Vec<ParallelMove>,
    emitter: Emitter<'a>,
}

impl<'a> Resolver<'a> {
    /// Temporary slots go after those of `frame`.
    pub fn new(machine: &'a Machine, frame: Frame) -> Self {
        Self { machine, pending: Vec::new(), emitter: Emitter::new(machine, frame) }
    }

    /// The size of the frame, with the temporary slots of every gap so far.
    pub fn frame_bytes(&self) -> u32 {
        self.emitter.frame_bytes
    }

    /// The edits of one gap. `busy_after` gives the units that are in use once the gap is over,
    /// among them those of every destination. It is called only if a temporary register is needed.
    pub fn resolve(
        &mut self,
        moves: impl Iterator<Item = ParallelMove>,
        busy_after: &dyn Fn() -> UnitSet,
    ) -> Result<&mut Vec<Edit>, AllocError> {
        debug_assert!(self.pending.is_empty());
        let known = OnceCell::new();
        let busy_after = || *known.get_or_init(busy_after);
        self.emitter.begin_gap();
        for one in moves {
            self.add(one);
        }
        self.drop_covered();
        while !self.pending.is_empty() {
            let count_before = self.pending.len();
            for position in (0..count_before).rev() {
                if self.reader_of_destination(position).is_none() {
                    let in_use = InUse { busy_after: &busy_after, pending: &self.pending };
                    self.emitter.emit(self.pending[position], &in_use)?;
                    self.pending.swap_remove(position);
                }
            }
            if self.pending.len() == count_before {
                self.break_cycle(&busy_after)?;
            }
        }
        Ok(&mut self.emitter.edits)
    }

    /// Tuples that no one instruction moves go member by member, so that those are ordered too.
    fn add(&mut self, one: ParallelMove) {
        let machine = self.machine;
        let widths = |reg: Reg| machine[reg].members.iter().map(|&member| machine[member].bytes);
        if let (Location::Reg(to), Location::Reg(from)) = (one.to, one.from)
            && !machine[to].members.is_empty()
            && !machine.can_move(to, from)
            && widths(to).eq(widths(from))
        {
            for (&to, &from) in machine[to].members.iter().zip(&machine[from].members) {
                self.add(ParallelMove::new(Location::Reg(to), Location::Reg(from)));
            }
        } else {
            self.pending.push(one);
        }
    }

    /// Drops each move whose destination lies inside that of another. Where an instruction reads a
    /// value and a part of it from one register, one move does both.
    fn drop_covered(&mut self) {
        let machine = self.machine;
        for position in (0..self.pending.len()).rev() {
            let Location::Reg(inner) = self.pending[position].to else { continue };
            let covers = |other: usize| match self.pending[other].to {
                Location::Reg(outer) => machine[outer].units.covers(&machine[inner].units),
                _ => false,
            };
            if (0..self.pending.len()).any(|other| other != position && covers(other)) {
                self.pending.swap_remove(position);
            }
        }
    }

    /// Another pending move that reads what this one overwrites, and so must go first.
    #[inline]
    fn reader_of_destination(&self, position: usize) -> Option<usize> {
        let to = self.pending[position].to;
        (0..self.pending.len()).find(|&other| {
            other != position && overwrites(self.machine, to, self.pending[other].from)
        })
    }

    /// Sets aside the source of one move of a cycle, when no move is ready.
    fn break_cycle(&mut self, busy_after: &dyn Fn() -> UnitSet) -> Result<(), AllocError> {
        let machine = self.machine;
        // Every move waits for another. So a walk of as many hops as there are moves ends in a
        // cycle.
        let mut position = 0;
        for _ in 0..self.pending.len() {
            position = self.reader_of_destination(position).expect("no move is ready");
        }
        let ParallelMove { to, from, like } = self.pending[position];

        let in_use = InUse { busy_after, pending: &self.pending };
        let register_end = emit::true_register(machine, from).or(emit::true_register(machine, to));
        let aside = match register_end.and_then(|reg| in_use.free_register_like(machine, reg)) {
            Some(free) => Location::Reg(free),
            None => self.emitter.new_slot(machine.location_bytes(from)),
        };
        self.emitter.emit(ParallelMove { to: aside, from, like }, &in_use)?;
        self.pending[position] = ParallelMove { to, from: aside, like: like.or(register_end) };
        Ok(())
    }
}

/// Whether a write to one location changes any bit of another.
#[inline]
fn overwrites(machine: &Machine, written: Location, read: Location) -> bool {
    match (written, read) {
        (Location::Reg(written), Location::Reg(read)) => {
            machine[written].footprint.intersects(&machine[read].units)
        }
        (Location::Slot(written), Location::Slot(read)) => {
            u64::from(written.offset) < read.end() && u64::from(read.offset) < written.end()
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests;
