//! What the rules know of the whole function, and the two rules about what the prologue provides:
//! the frame, and the saving of callee-saved registers.

use regproof_ir::{
    Allocation, Fault, Function, InstId, Location, Machine, Reg, Rule, Site, Slot, UnitSet, abi,
};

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
    /// The units that the function's caller expects to keep, with those of the link register.
    pub(super) callee_saved: UnitSet,
    /// Those of them that the prologue does not save.
    unsaved: UnitSet,
    /// The units that the epilogue changes.
    pub(super) restored: UnitSet,
    /// The instructions before this one name the arguments.
    pub(super) body_start: InstId,
}

impl<'a> Rules<'a> {
    /// The rules for an allocation that has all the frame and saves every callee-saved register.
    /// The function must be valid.
    pub fn new(machine: &'a Machine, function: &'a Function) -> Self {
        Self {
            machine,
            function,
            scratch: units_of(machine, machine.scratch().iter().copied()),
            frame_bytes: u32::MAX,
            callee_saved: units_of(machine, abi::callee_saved(machine, function)),
            unsaved: UnitSet::default(),
            restored: abi::restorable_units(machine, function),
            body_start: abi::body_start(function),
        }
    }

    /// The rules for an allocation with this frame and these saved registers.
    pub(crate) fn for_allocation(valid: Valid<'a>, allocation: &Allocation) -> Self {
        let machine = valid.machine();
        let mut rules = Self::new(machine, valid.function());
        rules.frame_bytes = allocation.frame;
        rules.unsaved = rules.callee_saved;
        rules.restored = UnitSet::default();
        let link = abi::link_saved_for_calls(machine, valid.function());
        for reg in allocation.saves.iter().copied().chain(link) {
            rules.unsaved = rules.unsaved - machine[reg].units;
            rules.restored |= machine[reg].footprint;
        }
        rules
    }

    /// Checks the epilogue's own writes. To restore `ebx` alone is to zero the top of `rbx`.
    pub(super) fn check_restores(&self) -> Result<(), Fault> {
        self.check_saved(&self.restored, Site::Function)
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
        for reg in abi::callee_saved(self.machine, self.function) {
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

fn units_of(machine: &Machine, regs: impl Iterator<Item = Reg>) -> UnitSet {
    let mut units = UnitSet::default();
    for reg in regs {
        units |= machine[reg].units;
    }
    units
}
