//! Orders moves that must seem to happen at once, and finds each a way on the machine.
//!
//! A move is made once nothing else still reads what it overwrites. In a cycle none is ready, and
//! one source is first set aside, in a free register or a new slot. A register that a move must go
//! through is a free one if there is any, or else is saved and restored around the move.

use std::cell::OnceCell;

use regproof_ir::{AllocError, ClassId, Edit, Location, Machine, Move, Reg, Slot, UnitSet};
use smallvec::SmallVec;

use super::alignment;

#[derive(Clone, Copy)]
struct Pending {
    to: Location,
    from: Location,
    /// A register like the thing moved, for when neither end is one.
    shape: Option<Reg>,
}

pub struct Resolver<'a> {
    machine: &'a Machine,
    /// Temporary slots start here in each gap.
    base: u32,
    next_slot: u32,
    /// The size of the frame so far.
    pub frame: u32,
    pending: Vec<Pending>,
    edits: Vec<Edit>,
}

/// The units that are in use once the gap is over, worked out only if a register is needed.
struct Busy<'a>(&'a dyn Fn() -> UnitSet, OnceCell<UnitSet>);

impl<'a> Resolver<'a> {
    pub fn new(machine: &'a Machine, base: u32) -> Self {
        Self { machine, base, next_slot: base, frame: base, pending: Vec::new(), edits: Vec::new() }
    }

    /// Each move is (destination, source, shape, whether to make it even if the two are the same).
    pub fn resolve(
        &mut self,
        moves: impl Iterator<Item = (Location, Location, Option<Reg>, bool)>,
        busy: &dyn Fn() -> UnitSet,
    ) -> Result<&mut Vec<Edit>, AllocError> {
        let busy = Busy(busy, OnceCell::new());
        self.edits.clear();
        self.next_slot = self.base;
        for (to, from, shape, _) in moves.filter(|&(to, from, _, forced)| to != from || forced) {
            self.add(Pending { to, from, shape });
        }
        self.drop_covered();
        while !self.pending.is_empty() {
            let before = self.pending.len();
            for index in (0..before).rev() {
                let to = self.pending[index].to;
                if !self
                    .pending
                    .iter()
                    .enumerate()
                    .any(|(other, pending)| other != index && self.overwrites(to, pending.from))
                {
                    self.emit(self.pending[index], &busy, UnitSet::default())?;
                    self.pending.swap_remove(index);
                }
            }
            if self.pending.len() == before {
                self.break_cycle(&busy)?;
            }
        }
        Ok(&mut self.edits)
    }

    /// Tuples that no one instruction moves go member by member, so that they are ordered too.
    fn add(&mut self, pending: Pending) {
        let machine = self.machine;
        if let (Location::Reg(to), Location::Reg(from)) = (pending.to, pending.from) {
            let widths =
                |reg: Reg| machine[reg].members.iter().map(|&member| machine[member].bytes);
            if !machine[to].members.is_empty()
                && !machine.can_move(to, from)
                && widths(to).eq(widths(from))
            {
                let members = machine[to].members.iter().zip(&machine[from].members);
                return members.for_each(|(&to, &from)| {
                    self.add(Pending {
                        to: Location::Reg(to),
                        from: Location::Reg(from),
                        shape: None,
                    })
                });
            }
        }
        self.pending.push(pending);
    }

    /// Where an instruction reads a value and a part of it from one register, one move does both.
    fn drop_covered(&mut self) {
        for index in (0..self.pending.len()).rev() {
            let Location::Reg(inner) = self.pending[index].to else { continue };
            let covers = |(other, pending): (usize, &Pending)| {
                other != index
                    && pending.to.reg().is_some_and(|outer| {
                        self.machine[outer].units.covers(&self.machine[inner].units)
                    })
            };
            if self.pending.iter().enumerate().any(covers) {
                self.pending.swap_remove(index);
            }
        }
    }

    fn overwrites(&self, to: Location, read: Location) -> bool {
        match (to, read) {
            (Location::Reg(a), Location::Reg(b)) => {
                self.machine[a].footprint.intersects(&self.machine[b].units)
            }
            (Location::Slot(a), Location::Slot(b)) => {
                u64::from(a.offset) < b.end() && u64::from(b.offset) < a.end()
            }
            _ => false,
        }
    }

    fn break_cycle(&mut self, busy: &Busy) -> Result<(), AllocError> {
        // Going from a move to one that it waits for must in the end come round to a cycle.
        let waits_for = |index: usize| {
            (0..self.pending.len()).find(|&other| {
                other != index && self.overwrites(self.pending[index].to, self.pending[other].from)
            })
        };
        let index =
            (0..self.pending.len()).fold(0, |index, _| waits_for(index).expect("no move is ready"));
        let Pending { from, shape, .. } = self.pending[index];
        let like = self.register_of(from).or(self.register_of(self.pending[index].to));
        let classes = self
            .machine
            .classes()
            .indices()
            .filter(|&class| like.is_some_and(|reg| self.machine.is_member(class, reg)));
        let free = classes
            .into_iter()
            .find_map(|class| self.free_register(class, busy, UnitSet::default()));
        let aside =
            free.map_or_else(|| self.new_slot(self.machine.location_bytes(from)), Location::Reg);
        self.emit(Pending { to: aside, from, shape }, busy, UnitSet::default())?;
        self.pending[index] = Pending { from: aside, shape: shape.or(like), ..self.pending[index] };
        Ok(())
    }

    fn register_of(&self, location: Location) -> Option<Reg> {
        location.reg().filter(|_| !self.machine.is_memory(location))
    }

    fn new_slot(&mut self, bytes: u32) -> Location {
        let offset = self.next_slot.next_multiple_of(alignment(self.machine, bytes));
        self.next_slot = offset + bytes;
        self.frame = self.frame.max(self.next_slot);
        Location::Slot(Slot { offset, bytes: bytes as u16 })
    }

    fn free_register(&self, class: ClassId, busy: &Busy, mut taken: UnitSet) -> Option<Reg> {
        taken |= *busy.1.get_or_init(busy.0);
        self.pending
            .iter()
            .filter_map(|pending| pending.from.reg())
            .for_each(|reg| taken |= self.machine[reg].units);
        let usable = |&reg: &Reg| {
            !self.machine[reg].footprint.intersects(&taken) && !self.machine.is_reserved(reg)
        };
        self.machine[class].members.iter().copied().find(usable)
    }

    /// Runs `action` with a register of `class` that is none of `taken`, and with `taken` grown by it.
    fn borrow(
        &mut self,
        class: ClassId,
        busy: &Busy,
        mut taken: UnitSet,
        action: &mut dyn FnMut(&mut Self, Reg, UnitSet) -> Result<(), AllocError>,
    ) -> Result<(), AllocError> {
        let machine = self.machine;
        if let Some(reg) = self.free_register(class, busy, taken) {
            taken |= machine[reg].footprint;
            return action(self, reg, taken);
        }
        // All that a write to the borrowed register changes must be saved, so a wider one may be.
        let container = |reg: Reg| {
            let holders = machine.registers().iter_enumerated().filter(|(other, register)| {
                register.units.covers(&machine[reg].footprint)
                    && register.footprint == register.units
                    && (machine.spill_of(*other).is_some() || !register.members.is_empty())
            });
            let held_apart =
                holders.min_by_key(|(_, register)| register.bytes).map_or(reg, |(other, _)| other);
            (!machine[held_apart].footprint.intersects(&taken)).then_some((reg, held_apart))
        };
        let victim = machine[class].registers.iter().copied().find_map(container);
        let (reg, saved) = victim.ok_or_else(|| {
            AllocError::GaveUp(format!(
                "a move needs a register of class {}, and has none",
                machine[class].name
            ))
        })?;
        let slot = self.new_slot(machine[saved].bytes);
        self.emit(Pending { to: slot, from: Location::Reg(saved), shape: None }, busy, taken)?;
        let mut inner = taken;
        inner |= machine[saved].footprint;
        action(self, reg, inner)?;
        self.emit(Pending { to: Location::Reg(saved), from: slot, shape: None }, busy, taken)
    }

    /// Makes one move, by as many edits as the machine needs. `taken` may not be borrowed.
    fn emit(
        &mut self,
        Pending { to, from, shape }: Pending,
        busy: &Busy,
        mut taken: UnitSet,
    ) -> Result<(), AllocError> {
        let machine = self.machine;
        let no_way = || {
            AllocError::Unsupported(format!(
                "the machine has no way to move {} to {}",
                machine.location_name(from),
                machine.location_name(to)
            ))
        };
        if to.reg().is_some_and(|reg| machine.is_reserved(reg)) {
            return Err(no_way());
        }
        let (reg, memory) = match (self.register_of(to), self.register_of(from)) {
            (Some(a), Some(b)) if machine.can_move(a, b) => {
                self.edits.push(Edit::Move(Move::new(to, from)));
                return Ok(());
            }
            (Some(reg), Some(_)) => {
                let slot = self.new_slot(machine[reg].bytes);
                self.emit(Pending { to: slot, from, shape }, busy, taken)?;
                return self.emit(Pending { to, from: slot, shape }, busy, taken);
            }
            (Some(reg), None) => (reg, from),
            (None, Some(reg)) => (reg, to),
            (None, None) => {
                return self
                    .memory_to_memory(Pending { to, from, shape }, busy, taken)
                    .unwrap_or_else(|| Err(no_way()));
            }
        };
        taken |= machine[reg].footprint;
        match (machine.spill_of(reg), memory) {
            (_, Location::Reg(fixed))
                if machine[fixed].memory.is_some_and(|class| !machine.is_member(class, reg)) =>
            {
                let slot = self.new_slot(machine[reg].bytes);
                self.emit(Pending { to: slot, from, shape }, busy, taken)?;
                self.emit(Pending { to, from: slot, shape }, busy, taken)
            }
            (Some(spill), _) => self.through(&spill.via, Move::new(to, from), busy, taken),
            (None, Location::Slot(slot)) if !machine[reg].members.is_empty() => {
                members(machine, reg, slot).into_iter().try_for_each(|(member, part)| {
                    let (to, from) = if memory == to {
                        (part, Location::Reg(member))
                    } else {
                        (Location::Reg(member), part)
                    };
                    self.emit(Pending { to, from, shape: None }, busy, taken)
                })
            }
            (None, _) => Err(no_way()),
        }
    }

    fn through(
        &mut self,
        via: &[ClassId],
        edit: Move,
        busy: &Busy,
        taken: UnitSet,
    ) -> Result<(), AllocError> {
        let Some((&class, rest)) = via.split_first() else {
            self.edits.push(Edit::Move(edit));
            return Ok(());
        };
        self.borrow(class, busy, taken, &mut |this, reg, taken| {
            let mut edit = edit.clone();
            edit.via.push(reg);
            this.through(rest, edit, busy, taken)
        })
    }

    /// `None` if no class can carry it.
    fn memory_to_memory(
        &mut self,
        Pending { to, from, shape }: Pending,
        busy: &Busy,
        taken: UnitSet,
    ) -> Option<Result<(), AllocError>> {
        let machine = self.machine;
        let stored = [to, from].into_iter().find_map(|end| machine[end.reg()?].memory);
        let carries = |class: &ClassId| {
            machine[*class].spill.is_some()
                && !machine[*class].registers.is_empty()
                && shape.is_some_and(|reg| machine.is_member(*class, reg))
        };
        if let Some(class) = stored.or_else(|| machine.classes().indices().find(carries)) {
            return Some(self.borrow(class, busy, taken, &mut |this, reg, taken| {
                let outer = taken - machine[reg].footprint;
                this.emit(Pending { to: Location::Reg(reg), from, shape }, busy, outer)?;
                this.emit(Pending { to, from: Location::Reg(reg), shape }, busy, outer)
            }));
        }
        let (Location::Slot(to), Location::Slot(from), Some(tuple)) =
            (to, from, shape.filter(|&reg| !machine[reg].members.is_empty()))
        else {
            return None;
        };
        let mut parts = members(machine, tuple, to).into_iter().zip(members(machine, tuple, from));
        Some(parts.try_for_each(|((member, to), (_, from))| {
            self.emit(Pending { to, from, shape: Some(member) }, busy, taken)
        }))
    }
}

/// Each member of a tuple, and its part of a slot that holds the tuple.
fn members(machine: &Machine, tuple: Reg, slot: Slot) -> SmallVec<[(Reg, Location); 4]> {
    let mut offset = slot.offset;
    let parts = machine[tuple].members.iter().map(|&member| {
        offset += machine[member].bytes;
        (
            member,
            Location::Slot(Slot {
                offset: offset - machine[member].bytes,
                bytes: machine[member].bytes as u16,
            }),
        )
    });
    parts.collect()
}
