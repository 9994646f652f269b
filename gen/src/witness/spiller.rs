//! The witness's only edits: transfers with memory at one end or both.
//!
//! A machine may need other registers for one: to go from memory to memory, or to spill a class
//! that has no store of its own. A transfer destroys no register that it is told is taken.

use regproof_ir::{Allocation, ClassId, Edit, Location, Machine, Move, Point, Reg, Slot, UnitSet};

/// What a transfer between two places in memory counts as needing: more than any other.
const MOST_HELPERS: usize = 3;

/// Past this size of frame slots overlap, so that no offset overflows, and there is no witness.
pub const MAX_FRAME_BYTES: u32 = 1 << 31;

#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: Location,
    pub from: Location,
    /// A register that could hold what is transferred. If both ends are slots, its class is the
    /// one that the bits go through.
    pub like: Option<Reg>,
}

impl Transfer {
    /// A transfer that has a register at one end.
    pub fn direct(to: Location, from: Location) -> Self {
        Self { to, from, like: None }
    }
}

/// An allocation, to which slots and transfers are added.
pub struct Spiller<'a> {
    machine: &'a Machine,
    pub allocation: Allocation,
    /// Every slot has the strictest alignment of any class.
    align: u32,
}

impl<'a> Spiller<'a> {
    pub fn new(machine: &'a Machine, allocation: Allocation) -> Self {
        let spills = machine.classes().iter().filter_map(|class| class.spill.as_ref());
        let align = spills.map(|spill| spill.align).max().unwrap_or(1);
        Self { machine, allocation, align }
    }

    pub fn new_slot(&mut self, bytes: u32) -> Slot {
        let offset = self.allocation.frame.next_multiple_of(self.align).min(MAX_FRAME_BYTES);
        self.allocation.frame = offset + bytes;
        Slot { offset, bytes: bytes as u16 }
    }

    /// How many other registers a transfer between this place and a slot needs, at most.
    pub fn helpers_needed(&self, location: Location) -> usize {
        let Some(reg) = self.real_register(location) else { return MOST_HELPERS };
        let spilled = self.machine[reg].members.first().copied().unwrap_or(reg);
        self.machine.spill_of(spilled).map_or(0, |spill| spill.via.len())
    }

    /// Adds the edits of a transfer, which may destroy any register outside `taken`. It fails if
    /// too few are free.
    pub fn transfer(&mut self, point: Point, transfer: Transfer, mut taken: UnitSet) -> Option<()> {
        let Transfer { to, from, .. } = transfer;
        let Some(reg) = self.real_register(to).or_else(|| self.real_register(from)) else {
            return self.transfer_within_memory(point, transfer, taken);
        };
        taken |= self.machine[reg].footprint;
        let Some(spill) = self.machine.spill_of(reg) else {
            if from == Location::Reg(reg) && self.machine.is_reserved(reg) {
                return self.store_reserved(point, to, reg, taken);
            }
            return self.transfer_members(point, transfer, reg, taken);
        };
        let mut edit = Move::new(to, from);
        for &class in &spill.via {
            let helper = self.free_register(class, &taken)?;
            taken |= self.machine[helper].footprint;
            edit.via.push(helper);
        }
        self.allocation.edits.push((point, Edit::Move(edit)));
        Some(())
    }

    /// A reserved register that no store takes, such as AArch64's stack pointer, is moved first.
    fn store_reserved(
        &mut self,
        point: Point,
        to: Location,
        reg: Reg,
        taken: UnitSet,
    ) -> Option<()> {
        let machine = self.machine;
        let classes = machine.classes().indices();
        let mut free = classes.filter_map(|class| self.free_register(class, &taken));
        let between = Location::Reg(free.find(|&between| machine.can_move(between, reg))?);
        self.allocation.push_move(point, between, Location::Reg(reg));
        self.transfer(point, Transfer::direct(to, between), taken)
    }

    /// A load into a free register, and a store from it.
    fn transfer_within_memory(
        &mut self,
        point: Point,
        transfer: Transfer,
        taken: UnitSet,
    ) -> Option<()> {
        let class = self.class_to_go_through(transfer)?;
        let between = Location::Reg(self.free_register(class, &taken)?);
        self.transfer(point, Transfer::direct(between, transfer.from), taken)?;
        self.transfer(point, Transfer::direct(transfer.to, between), taken)
    }

    fn class_to_go_through(&self, transfer: Transfer) -> Option<ClassId> {
        // A fixed stack slot stores one class only.
        if let Some(fixed_slot) = transfer.to.reg().or(transfer.from.reg()) {
            return self.machine[fixed_slot].memory;
        }
        let like = transfer.like?;
        self.machine.classes().indices().find(|&class| self.machine.allocates(class, like))
    }

    /// A tuple with no spill of its own goes to or from a slot a member at a time.
    fn transfer_members(
        &mut self,
        point: Point,
        transfer: Transfer,
        tuple: Reg,
        taken: UnitSet,
    ) -> Option<()> {
        let machine = self.machine;
        let is_load = transfer.to == Location::Reg(tuple);
        let other_end = if is_load { transfer.from } else { transfer.to };
        let Location::Slot(slot) = other_end else { return None };
        if machine[tuple].members.is_empty() {
            return None;
        }
        let mut offset = slot.offset;
        for &member in &machine[tuple].members {
            let bytes = machine[member].bytes;
            let in_slot = Location::Slot(Slot { offset, bytes: bytes as u16 });
            let of_member = if is_load {
                Transfer::direct(Location::Reg(member), in_slot)
            } else {
                Transfer::direct(in_slot, Location::Reg(member))
            };
            self.transfer(point, of_member, taken)?;
            offset += bytes;
        }
        Some(())
    }

    /// The register of a location, unless that is a slot of the frame or a fixed stack slot.
    fn real_register(&self, location: Location) -> Option<Reg> {
        if self.machine.is_memory(location) { None } else { location.reg() }
    }

    fn free_register(&self, class: ClassId, taken: &UnitSet) -> Option<Reg> {
        let mut registers = self.machine[class].registers.iter().copied();
        registers.find(|&reg| !self.machine[reg].footprint.intersects(taken))
    }
}
