//! Which operands of a packet may share a place. A lone instruction is a packet of one.

use regproof_ir::{Constraint, Form, Location, Operand, Site, Timing};

use super::{Placed, Rules, operand_name};
use crate::{Fault, Rule};

/// An operand of a packet.
#[derive(Clone, Copy)]
struct Access<'a> {
    placed: &'a Placed<'a>,
    index: usize,
}

impl<'a> Access<'a> {
    fn operand(&self) -> &'a Operand {
        &self.placed.inst.operands[self.index]
    }

    fn location(&self) -> Location {
        self.placed.locations[self.index]
    }

    fn timing(&self) -> Timing {
        self.placed.inst.operands[self.placed.role_of(self.index)].timing
    }

    fn site(&self) -> Site {
        self.placed.site(self.index)
    }

    /// Whether these are the two predicated writes of one value, of which only one happens.
    fn alternates_with(&self, other: &Access) -> bool {
        let (a, b) = (self.operand(), other.operand());
        a.writes() && b.writes() && a.var == b.var && self.placed.inst.excludes(other.placed.inst)
    }
}

fn accesses<'a>(packet: &'a [Placed<'a>]) -> impl Iterator<Item = Access<'a>> + Clone {
    packet
        .iter()
        .flat_map(|placed| (0..placed.locations.len()).map(move |index| Access { placed, index }))
}

impl Rules<'_> {
    /// An operand that is nowhere meets no other.
    pub fn overlaps(&self, packet: &[Placed]) -> Result<(), Fault> {
        let machine = self.machine;
        let kept = accesses(packet).filter(|access| access.placed.form != Form::Deleted);
        for placed in packet.iter().filter(|placed| placed.form != Form::Deleted) {
            if placed.inst.call.is_some()
                || !placed.inst.clobbers.is_empty()
                || !self.scratch.is_empty()
            {
                self.clobbers(placed, kept.clone())?;
            }
        }
        for def in kept.clone().filter(|access| access.operand().writes()) {
            if let Location::Reg(reg) = def.location() {
                self.saved(&machine[reg].footprint, def.site())?;
            }
            for other in kept.clone() {
                if let Some(what) = self.conflict(&def, &other) {
                    let (name, other_name) = (
                        operand_name(machine, def.operand()),
                        operand_name(machine, other.operand()),
                    );
                    let (place, other_place) =
                        (self.name(def.location()), self.name(other.location()));
                    let message = format!(
                        "`{}` writes {name} to {place}, over {what} {other_name} in {other_place}",
                        def.placed.inst.opcode
                    );
                    return Err(
                        Fault::new(Rule::Overlap, def.site(), message).also(other.site(), what)
                    );
                }
            }
        }
        Ok(())
    }

    /// What `other` is, if `def` may not share a place with it and does.
    fn conflict(&self, def: &Access, other: &Access) -> Option<&'static str> {
        let (machine, operand) = (self.machine, other.operand());
        let same_inst = def.placed.id == other.placed.id;
        let what = if same_inst && def.index == other.index || operand.new {
            return None;
        } else if operand.writes() {
            let both_physical = def.operand().value().is_none() && operand.value().is_none();
            (!both_physical && !def.alternates_with(other)).then_some("the other def")?
        } else if other.timing() == Timing::Late {
            "the late use"
        } else {
            let tied = same_inst && def.placed.tie(def.index) == Some(other.index);
            (def.timing() == Timing::Early && !tied).then_some("the unread input")?
        };
        let meet = match (def.location(), other.location()) {
            (Location::Reg(a), Location::Reg(b)) if operand.writes() => {
                machine[a].footprint.intersects(&machine[b].footprint)
            }
            (Location::Reg(a), Location::Reg(b)) => {
                machine[a].footprint.intersects(&machine[b].units)
            }
            (Location::Slot(a), Location::Slot(b)) => {
                u64::from(a.offset) < b.end() && u64::from(b.offset) < a.end()
            }
            _ => false,
        };
        meet.then_some(what)
    }

    fn clobbers<'a>(
        &self,
        by: &Placed,
        kept: impl Iterator<Item = Access<'a>>,
    ) -> Result<(), Fault> {
        let machine = self.machine;
        let mut destroyed = machine.clobbered_by(by.inst);
        self.saved(&destroyed, by.edit.map_or(Site::Inst(by.id), Site::Edit))?;
        destroyed |= self.scratch;
        for access in kept {
            let operand = access.operand();
            // A call's results arrive in registers that its mask covers.
            let exposed = match operand.writes() {
                true => !matches!(operand.constraint, Constraint::Fixed(_)),
                false => access.timing() == Timing::Late,
            };
            if exposed
                && access
                    .location()
                    .reg()
                    .is_some_and(|reg| machine[reg].units.intersects(&destroyed))
            {
                let (name, place) = (operand_name(machine, operand), self.name(access.location()));
                let what = if operand.writes() { "def" } else { "late use" };
                let message = format!(
                    "the {what} of {name} is in {place}, which `{}` clobbers",
                    by.inst.opcode
                );
                return Err(Fault::new(Rule::Clobber, access.site(), message));
            }
        }
        Ok(())
    }

    /// Checks the pairs of operands in a packet that must be in one register.
    pub(super) fn links(&self, packet: &[Placed]) -> Result<(), Fault> {
        let function = self.function;
        let place =
            |access: &Access| (access.placed.form != Form::Deleted).then(|| access.location());
        for access in accesses(packet) {
            let operand = access.operand();
            let producer = (operand.new && place(&access).is_some())
                .then(|| function.producer(access.placed.id, operand));
            for other in accesses(packet) {
                let produces = producer.flatten() == Some((other.placed.id, other.index));
                let in_register =
                    place(&access).is_none_or(|location| !self.machine.is_memory(location));
                if (produces || access.alternates_with(&other))
                    && !(place(&access) == place(&other) && in_register)
                {
                    let name = operand_name(self.machine, operand);
                    let message = match produces {
                        true => format!(
                            "the `new` use of {name} is not in the register that its packet writes {name} to"
                        ),
                        false => {
                            format!("the two predicated writes of {name} are not to one register")
                        }
                    };
                    return Err(Fault::new(Rule::Packet, access.site(), message)
                        .also(other.site(), "written here"));
                }
            }
        }
        Ok(())
    }
}
