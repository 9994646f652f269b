//! The witness's only edits: transfers with memory at one end or both.

use regproof_ir::{Allocation, ClassId, Edit, Location, Machine, Move, Point, Reg, Slot, UnitSet};

pub struct Spiller<'a> {
    pub machine: &'a Machine,
    pub allocation: Allocation,
    align: u32,
}

impl<'a> Spiller<'a> {
    pub fn new(machine: &'a Machine, allocation: Allocation) -> Self {
        let align = machine
            .classes()
            .iter()
            .filter_map(|class| class.spill.as_ref())
            .map(|spill| spill.align)
            .max();
        Self { machine, allocation, align: align.unwrap_or(1) }
    }

    pub fn new_slot(&mut self, bytes: u32) -> Slot {
        let offset = self.allocation.frame.next_multiple_of(self.align);
        self.allocation.frame = offset + bytes;
        Slot { offset, bytes: bytes as u16 }
    }

    /// How many other registers a transfer between this place and a slot needs, at most.
    pub fn needs(&self, location: Location) -> usize {
        match location.reg().filter(|_| !self.machine.is_memory(location)) {
            None => 3,
            Some(reg) => self
                .machine
                .spill_of(*self.machine[reg].members.first().unwrap_or(&reg))
                .map_or(0, |spill| spill.via.len()),
        }
    }

    fn free(&self, class: ClassId, taken: &UnitSet) -> Option<Reg> {
        self.machine[class]
            .registers
            .iter()
            .copied()
            .find(|&reg| !self.machine[reg].footprint.intersects(taken))
    }

    /// Every register outside `taken` may be destroyed, if the transfer needs one. `like` is a
    /// register that could hold what is transferred.
    pub fn transfer(
        &mut self,
        point: Point,
        to: Location,
        from: Location,
        like: Option<Reg>,
        mut taken: UnitSet,
    ) -> Option<()> {
        let machine = self.machine;
        let Some(reg) =
            [to, from].into_iter().find(|&end| !machine.is_memory(end)).and_then(Location::reg)
        else {
            let stored = [to, from].into_iter().find_map(|end| machine[end.reg()?].memory);
            let class = stored.or_else(|| {
                machine
                    .classes()
                    .indices()
                    .find(|&class| like.is_some_and(|reg| machine.allocates(class, reg)))
            })?;
            let reg = Location::Reg(self.free(class, &taken)?);
            self.transfer(point, reg, from, None, taken)?;
            return self.transfer(point, to, reg, None, taken);
        };
        taken |= machine[reg].footprint;
        if let Some(spill) = machine.spill_of(reg) {
            let mut edit = Move::new(to, from);
            for &class in &spill.via {
                edit.via.push(self.free(class, &taken)?);
                taken |= machine[edit.via[edit.via.len() - 1]].footprint;
            }
            self.allocation.edits.push((point, Edit::Move(edit)));
            return Some(());
        }
        let ((Location::Slot(slot), _) | (_, Location::Slot(slot)), false) =
            ((to, from), machine[reg].members.is_empty())
        else {
            return None;
        };
        let mut offset = slot.offset;
        machine[reg].members.iter().try_for_each(|&member| {
            let part = Location::Slot(Slot { offset, bytes: machine[member].bytes as u16 });
            offset += machine[member].bytes;
            let (to, from) = if to == Location::Reg(reg) {
                (Location::Reg(member), part)
            } else {
                (part, Location::Reg(member))
            };
            self.transfer(point, to, from, None, taken)
        })
    }
}
