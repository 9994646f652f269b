//! Which operands of a packet may share a location, and which may be in a clobbered register.
//!
//! A real instruction does not do all its reading before all its writing. Timing says how they
//! interleave: an early def may be written before the inputs are read, and a late use may be read
//! after the results are written and the clobbers are done. These rules keep apart whatever could
//! tell the difference, which is what lets the oracles ignore timing.

use regproof_ir::view::{ConstraintView, View};
use regproof_ir::{Fault, Location, Rule, Timing, abi, operand_name};

use super::context::Rules;
use super::placed::{Access, Placed};

/// An operand that a def of its packet must keep clear of.
#[derive(Clone, Copy)]
enum Victim {
    OtherDef,
    LateUse,
    /// An early use, if the def is early too.
    UnreadInput,
}

impl Rules<'_> {
    /// Checks that no def or clobber of a packet destroys another of its operands, or a callee-saved
    /// register that is not saved. An operand that is nowhere meets no other.
    pub fn overlaps(&self, packet: &[Placed]) -> Result<(), Fault> {
        for placed in emitted(packet) {
            let inst = placed.inst;
            // This only saves time: any other instruction destroys nothing.
            if inst.call.is_some() || !inst.clobbers.is_empty() || !self.scratch.is_empty() {
                self.check_clobbers(placed, packet)?;
            }
        }
        for placed in emitted(packet) {
            for access in placed.accesses() {
                if access.operand.writes() {
                    self.check_def(&access, packet)?;
                }
            }
        }
        Ok(())
    }

    fn check_def(&self, def: &Access, packet: &[Placed]) -> Result<(), Fault> {
        match def.location {
            // It is the caller that writes an argument, even one in a callee-saved register.
            Location::Reg(_) if def.placed.id < self.body_start => {}
            Location::Reg(reg) => self.check_saved(&self.machine[reg].footprint, def.site())?,
            Location::None | Location::Slot(_) => {}
        }
        for placed in emitted(packet) {
            for other in placed.accesses() {
                if let Some(victim) = as_victim(def, &other)
                    && self.writes_over(def, &other)
                {
                    return Err(self.overlap_fault(*def, other, victim));
                }
            }
        }
        Ok(())
    }

    /// Whether writing `def` changes a byte that `other` reads or writes.
    fn writes_over(&self, def: &Access, other: &Access) -> bool {
        match (def.location, other.location) {
            (Location::Reg(written), Location::Reg(reg)) => {
                let register = &self.machine[reg];
                let touched =
                    if other.operand.writes() { &register.footprint } else { &register.units };
                self.machine[written].footprint.intersects(touched)
            }
            (Location::Slot(written), Location::Slot(slot)) => {
                u64::from(written.offset) < slot.end() && u64::from(slot.offset) < written.end()
            }
            (Location::Reg(_), Location::Slot(_) | Location::None)
            | (Location::Slot(_), Location::Reg(_) | Location::None)
            | (Location::None, Location::Reg(_) | Location::Slot(_) | Location::None) => false,
        }
    }

    /// Checks what the instruction `by` destroys against every operand of its packet.
    fn check_clobbers(&self, by: &Placed, packet: &[Placed]) -> Result<(), Fault> {
        self.check_saved(&abi::destroyed_for_caller(self.machine, by.inst), by.site())?;
        let mut destroyed = self.machine.clobbered_by(by.inst);
        // Scratch registers only count as destroyed here. An edit that really writes one is checked
        // against the saved registers then.
        destroyed |= self.scratch;
        for placed in emitted(packet) {
            for access in placed.accesses() {
                let reg = match access.location {
                    Location::Reg(reg) => reg,
                    Location::None | Location::Slot(_) => continue,
                };
                if must_avoid_clobbers(&access) && self.machine[reg].units.intersects(&destroyed) {
                    return Err(self.clobber_fault(access, by));
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn overlap_fault(&self, def: Access, other: Access, victim: Victim) -> Fault {
        let what = match victim {
            Victim::OtherDef => "the other def",
            Victim::LateUse => "the late use",
            Victim::UnreadInput => "the unread input",
        };
        let message = format!(
            "`{}` writes {} to {}, over {what} {} in {}",
            def.placed.inst.opcode,
            operand_name(self.machine, def.operand),
            self.machine.location_name(def.location),
            operand_name(self.machine, other.operand),
            self.machine.location_name(other.location),
        );
        Fault::new(Rule::Overlap, def.site(), message).also(other.site(), what)
    }

    #[cold]
    fn clobber_fault(&self, access: Access, by: &Placed) -> Fault {
        let what = if access.operand.writes() { "def" } else { "late use" };
        let message = format!(
            "the {what} of {} is in {}, which `{}` clobbers",
            operand_name(self.machine, access.operand),
            self.machine.location_name(access.location),
            by.inst.opcode,
        );
        Fault::new(Rule::Clobber, access.site(), message)
    }
}

fn emitted<'a>(packet: &'a [Placed<'a>]) -> impl Iterator<Item = &'a Placed<'a>> {
    packet.iter().filter(|placed| placed.is_emitted())
}

fn timing(access: &Access) -> Timing {
    access.placed.binding(access.index).timing
}

/// What `other` is to `def`, unless the two are free to share a location.
fn as_victim(def: &Access, other: &Access) -> Option<Victim> {
    let is_same_inst = def.placed.id == other.placed.id;
    if is_same_inst && def.index == other.index {
        return None;
    }
    // A `new` use is meant to read what the packet writes. `links` puts it in its def's register,
    // so a write that would harm it meets that def too.
    if other.operand.new {
        return None;
    }
    if other.operand.writes() {
        // Physical defs that overlap do so in the original too: the allocator had no say in it.
        let are_physical = def.operand.value().is_none() && other.operand.value().is_none();
        if are_physical || def.alternates_with(other) {
            return None;
        }
        return Some(Victim::OtherDef);
    }
    match (timing(def), timing(other)) {
        (Timing::Early | Timing::Late, Timing::Late) => Some(Victim::LateUse),
        (Timing::Late, Timing::Early) => None,
        (Timing::Early, Timing::Early) => {
            let is_tied = is_same_inst && def.placed.tie(def.index) == Some(other.index);
            if is_tied { None } else { Some(Victim::UnreadInput) }
        }
    }
}

/// Whether an operand would be harmed by being in a register that its packet destroys.
fn must_avoid_clobbers(access: &Access) -> bool {
    use ConstraintView::{Any, Class, Fixed, Limit, Reg, Reuse, Stack};
    if access.operand.writes() {
        // Only uses commute, so a def is always bound by its own constraint.
        match access.operand.constraint.view() {
            // A call's results arrive in registers that its mask covers.
            Fixed(_) => false,
            Any | Reg | Class(_) | Stack | Reuse(_) | Limit(_) => true,
        }
    } else {
        match timing(access) {
            Timing::Early => false,
            Timing::Late => true,
        }
    }
}
