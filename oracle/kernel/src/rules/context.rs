//! What the rules know of the whole function, and the two rules about what the prologue provides:
//! the frame, and the saving of callee-saved registers.

use regproof_ir::{Allocation, Fault, Function, Location, Machine, Reg, Rule, Site, Slot, UnitSet};

use crate::valid::Valid;

/// The rules that need no path, for one function.
///
/// The public methods let a search for allocations ask about one choice at a time. They give no
/// verdict: only a [`Subject`](crate::Subject) has passed all the rules.
pub struct Rules<'a> {
    pub(super) machine: &'a Machine,
    pub(super) function: &'a Function,
    /// The units of the machine's scratch registers, which every instruction destroys.
    pub(super) scratch: UnitSet,
    frame_bytes: u32,
    /// The callee-saved units that the prologue does not save.
    unsaved: UnitSet,
}

impl<'a> Rules<'a> {
    /// The rules for an allocation that has all the frame and saves all the registers it likes.
    /// The function must be valid.
    pub fn new(machine: &'a Machine, function: &'a Function) -> Self {
        Self {
            machine,
            function,
            scratch: units_of(machine, machine.scratch()),
            frame_bytes: u32::MAX,
            unsaved: UnitSet::default(),
        }
    }

    /// The rules for an allocation with this frame and these saved registers.
    pub(crate) fn for_allocation(valid: Valid<'a>, allocation: &Allocation) -> Self {
        let machine = valid.machine();
        let mut rules = Self::new(machine, valid.function());
        rules.frame_bytes = allocation.frame;
        rules.unsaved =
            units_of(machine, rules.callee_saved()) - units_of(machine, &allocation.saves);
        rules
    }

    /// The registers that the function's caller expects to keep.
    fn callee_saved(&self) -> &'a [Reg] {
        match self.function.convention {
            Some(convention) => &self.machine[convention].preserved,
            None => &[],
        }
    }

    /// Checks that a write of `written` spoils no register that the caller expects to keep.
    #[inline]
    pub(super) fn check_saved(&self, written: &UnitSet, site: Site) -> Result<(), Fault> {
        if written.intersects(&self.unsaved) {
            return Err(self.unsaved_fault(written, site));
        }
        Ok(())
    }

    #[cold]
    fn unsaved_fault(&self, written: &UnitSet, site: Site) -> Fault {
        let spoiled = *written & self.unsaved;
        let mut names = Vec::new();
        for &reg in self.callee_saved() {
            if self.machine[reg].units.intersects(&spoiled) {
                names.push(self.machine[reg].name.as_str());
            }
        }
        let names = names.join(", ");
        let message = format!("callee-saved {names} is written, but the prologue does not save it");
        Fault::new(Rule::CalleeSaved, site, message)
    }

    /// Checks that a slot lies in the frame, at a multiple of `align`.
    pub(super) fn check_slot(&self, slot: Slot, align: u32, site: Site) -> Result<(), Fault> {
        let why = if slot.end() > u64::from(self.frame_bytes) {
            format!("lies outside the frame of {} bytes", self.frame_bytes)
        } else if !slot.offset.is_multiple_of(align) {
            format!("is not aligned to {align} bytes")
        } else {
            return Ok(());
        };
        let name = self.machine.location_name(Location::Slot(slot));
        Err(Fault::new(Rule::Slot, site, format!("{name} {why}")))
    }
}

fn units_of(machine: &Machine, regs: &[Reg]) -> UnitSet {
    let mut units = UnitSet::default();
    for &reg in regs {
        units |= machine[reg].units;
    }
    units
}
