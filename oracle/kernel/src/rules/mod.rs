//! The rules that hold or fail whatever the path: constraints, forms, which edits exist, and
//! callee-saved registers.
//!
//! Once they hold, no two writes of an instruction meet, and none meets a read that must outlast
//! it. So the oracles may run each packet as: read everything, clobber, write everything.

mod edits;
mod operands;
mod overlap;

use regproof_ir::{
    EditId, Form, Function, Inst, InstId, Location, Machine, Point, Reg, Site, UnitSet,
};

use crate::{Fault, Rule, Subject};
pub use operands::Fit;

/// An instruction with its locations: an original, or a repeat that an edit makes.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub id: InstId,
    pub inst: &'a Inst,
    pub form: Form,
    pub locations: &'a [Location],
    pub edit: Option<EditId>,
}

impl Placed<'_> {
    fn site(&self, operand: usize) -> Site {
        self.edit.map_or(Site::Operand(self.id, operand), Site::Edit)
    }

    /// The operand whose constraint and timing apply to this one, and the other way round.
    fn role_of(&self, operand: usize) -> usize {
        match self.inst.commute.filter(|_| self.form.is_commuted()) {
            Some((a, b)) if operand == a => b,
            Some((a, b)) if operand == b => a,
            _ => operand,
        }
    }

    /// The use whose location a def must share.
    pub fn tie(&self, def: usize) -> Option<usize> {
        let input = self.inst.operands[def].reused().filter(|_| self.form != Form::ThreeAddress)?;
        Some(self.role_of(input))
    }
}

pub struct Rules<'a> {
    machine: &'a Machine,
    function: &'a Function,
    frame: u32,
    scratch: UnitSet,
    /// The callee-saved units that the prologue does not save.
    unsaved: UnitSet,
}

pub(crate) fn check(subject: &Subject) -> Result<(), Fault> {
    let Subject { machine, function, allocation, .. } = *subject;
    let preserved = function.convention.map(|id| units(machine, &machine[id].preserved));
    let rules = Rules {
        frame: allocation.frame,
        unsaved: preserved.unwrap_or_default() - units(machine, &allocation.saves),
        ..Rules::new(machine, function)
    };
    for (id, (point, edit)) in allocation.edits.iter_enumerated() {
        match *point {
            // It never runs, but it is still emitted.
            Point::Past(_) => rules.edit(id, edit)?,
            Point::Before(inst) if function.insts[inst].joined => {
                let message = "an edit stands inside a packet".into();
                return Err(Fault::new(Rule::EditPlacement, Site::Edit(id), message));
            }
            _ => {}
        }
    }
    let mut packet = Vec::new();
    for &block in &subject.order {
        for insts in function.packets(block) {
            subject.edits_before(insts.start).try_for_each(|(id, edit)| rules.edit(id, edit))?;
            packet.clear();
            packet.extend((insts.start.index()..insts.end.index()).map(InstId::new).map(|id| {
                Placed {
                    id,
                    inst: &function.insts[id],
                    form: allocation.forms[id],
                    locations: &allocation.locations[id],
                    edit: None,
                }
            }));
            rules.packet(&packet)?;
        }
        for edge in 0..function.blocks[block].succs.len() {
            subject.edits_on(block, edge).try_for_each(|(id, edit)| rules.edit(id, edit))?;
        }
    }
    Ok(())
}

fn units(machine: &Machine, regs: &[Reg]) -> UnitSet {
    regs.iter().flat_map(|&reg| machine[reg].units.iter()).collect()
}

impl<'a> Rules<'a> {
    /// The rules for an allocation that has all the frame and saves all the registers it likes.
    pub fn new(machine: &'a Machine, function: &'a Function) -> Self {
        let scratch = units(machine, machine.scratch());
        Self { machine, function, frame: u32::MAX, scratch, unsaved: UnitSet::default() }
    }

    fn packet(&self, packet: &[Placed]) -> Result<(), Fault> {
        for placed in packet {
            self.form(placed)?;
            if placed.form != Form::Deleted {
                self.operands(placed)?;
            }
        }
        if packet.len() > 1 {
            self.links(packet)?;
        }
        self.overlaps(packet)
    }

    /// Checks that a write of `units` spoils no register that the caller expects to keep.
    #[inline]
    fn saved(&self, units: &UnitSet, site: Site) -> Result<(), Fault> {
        if units.intersects(&self.unsaved) { Err(self.spoiled(units, site)) } else { Ok(()) }
    }

    #[cold]
    fn spoiled(&self, units: &UnitSet, site: Site) -> Fault {
        let Self { machine, function, .. } = *self;
        let spoiled = *units & self.unsaved;
        let preserved = function.convention.iter().flat_map(|&id| &machine[id].preserved);
        let names: Vec<_> = preserved
            .filter(|&&reg| machine[reg].units.intersects(&spoiled))
            .map(|&reg| &*machine[reg].name)
            .collect();
        let message = format!(
            "callee-saved {} is written, but the prologue does not save it",
            names.join(", ")
        );
        Fault::new(Rule::CalleeSaved, site, message)
    }

    fn name(&self, location: Location) -> String {
        self.machine.location_name(location)
    }
}

pub(crate) use regproof_ir::operand_name;
