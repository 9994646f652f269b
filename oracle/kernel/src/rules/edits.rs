//! Whether an edit exists on the machine.

use regproof_ir::{Edit, EditId, Form, Location, Move, Reg, Site};

use super::{Placed, Rules};
use crate::{Fault, Rule};

impl Rules<'_> {
    pub(super) fn edit(&self, id: EditId, edit: &Edit) -> Result<(), Fault> {
        let (machine, site) = (self.machine, Site::Edit(id));
        match edit {
            Edit::Move(edit) => {
                self.transfer(edit, site)?;
                for &reg in edit.to.reg().iter().chain(&edit.via) {
                    if machine.is_reserved(reg) {
                        let message =
                            format!("an edit writes {}, which is reserved", machine[reg].name);
                        return Err(Fault::new(Rule::NoSuchEdit, site, message));
                    }
                    self.saved(&machine[reg].footprint, site)?;
                }
                Ok(())
            }
            Edit::Remat(remat) => {
                let inst = &self.function.insts[remat.inst];
                if !inst.is_remat() {
                    let message =
                        format!("`{}` is repeated, but is not rematerializable", inst.opcode);
                    return Err(Fault::new(Rule::NoSuchEdit, site, message)
                        .also(Site::Inst(remat.inst), "the original"));
                }
                self.packet(&[Placed {
                    id: remat.inst,
                    inst,
                    form: Form::AsWritten,
                    locations: &remat.locations,
                    edit: Some(id),
                }])
            }
            _ => Err(Fault::new(Rule::NoSuchEdit, site, "the edit is of an unknown kind".into())),
        }
    }

    /// Checks that one instruction of the machine does this move, spill or reload.
    pub fn transfer(&self, edit: &Move, site: Site) -> Result<(), Fault> {
        let machine = self.machine;
        let bare = edit.extend.is_none() && edit.via.is_empty();
        let why =
            match (edit.to, edit.from, machine.is_memory(edit.to), machine.is_memory(edit.from)) {
                (Location::None, ..) | (_, Location::None, ..) => "one end is nowhere",
                // This stands for no code at all: regalloc2 documents that it may emit such moves.
                (to, from, true, true) if to == from && bare => {
                    return if let Location::Slot(slot) = to {
                        self.slot(slot, 1, site)
                    } else {
                        Ok(())
                    };
                }
                (_, _, true, true) => "no move goes from memory to memory",
                (Location::Reg(to), Location::Reg(from), false, false)
                    if bare && machine.can_move(to, from) =>
                {
                    return Ok(());
                }
                (Location::Reg(reg), memory, false, true)
                | (memory, Location::Reg(reg), true, false) => {
                    match self.memory_alignment(edit, reg, memory) {
                        Ok(align) => {
                            return if let Location::Slot(slot) = memory {
                                self.slot(slot, align, site)
                            } else {
                                Ok(())
                            };
                        }
                        Err(why) => why,
                    }
                }
                _ => "no move joins these registers",
            };
        let message = format!(
            "the machine can't move {} to {}: {why}",
            self.name(edit.from),
            self.name(edit.to)
        );
        Err(Fault::new(Rule::NoSuchEdit, site, message))
    }

    /// The alignment that a transfer between `reg` and `memory` needs, or why there is none.
    fn memory_alignment(
        &self,
        edit: &Move,
        reg: Reg,
        memory: Location,
    ) -> Result<u32, &'static str> {
        let machine = self.machine;
        let bytes = machine.location_bytes(memory);
        if memory
            .reg()
            .and_then(|slot| machine[slot].memory)
            .is_some_and(|class| !machine.is_member(class, reg))
        {
            return Err("the fixed stack slot stores another class");
        }
        if let Some(extend) = edit.extend {
            let mut loads = machine.extending_loads().iter();
            let exists = loads.any(|load| {
                (load.bytes, load.extend) == (bytes, extend) && machine.is_member(load.class, reg)
            });
            return if exists && edit.from == memory && edit.via.is_empty() {
                Ok(1)
            } else {
                Err("it has no such extending load")
            };
        }
        let spill = machine.spill_of(reg).ok_or("no spill or reload takes that register")?;
        if bytes != machine[reg].bytes {
            return Err("the two differ in width");
        }
        let mut taken = machine[reg].footprint;
        let through = spill.via.len() == edit.via.len()
            && spill.via.iter().zip(&edit.via).all(|(&class, &via)| {
                let apart = !machine[via].footprint.intersects(&taken);
                taken |= machine[via].footprint;
                apart && machine.is_member(class, via)
            });
        if through {
            Ok(spill.align)
        } else {
            Err("it does not go through the registers that its `spill` line names")
        }
    }
}
