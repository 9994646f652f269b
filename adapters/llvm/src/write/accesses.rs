//! Gives the operands of an instruction their registers in the MIR.

use regproof_ir::{Constraint, Inst, Operand, Var};

use super::bridge::Destination;
use super::writer::{Name, Writer};
use crate::tables::{RegisterClassId, RegisterId};
use crate::unsupported::Unsupported;

/// One read or one write. An operand that does both has two.
pub struct Access {
    pub operand: Operand,
    pub def: bool,
    pub name: Name,
    /// For a use, the index of the access that must share its register.
    pub tied: Option<usize>,
}

impl Writer<'_> {
    /// Makes a register for each result, and puts each input where it must be. The defs come first.
    pub fn accesses(&mut self, inst: &Inst) -> Result<Vec<Access>, Unsupported> {
        let mut all = Vec::new();
        // For each operand that is tied to a def, or is one, the index of the def's access.
        let mut def_of = vec![None; inst.operands.len()];
        for (index, &operand) in inst.operands.iter().enumerate().filter(|(_, it)| it.writes()) {
            let name = match (self.fixed_register(inst, &operand), operand.var) {
                (Some(reg), _) => Name::Physical(reg),
                (None, Var::Physical(_)) => continue,
                (None, Var::Value(value)) => {
                    Name::Virtual(self.classes.push(self.class_of(&operand, value)?))
                }
            };
            def_of[operand.reused().unwrap_or(index)] = Some(all.len());
            all.push(self.constrained(Access { operand, def: true, name, tied: None })?);
        }

        let mut copies = Vec::new();
        for (index, &operand) in inst.operands.iter().enumerate().filter(|(_, it)| it.reads()) {
            let name = match (self.fixed_register(inst, &operand), operand.var) {
                (Some(reg), Var::Value(value)) => {
                    let source = self.read(&operand, value)?;
                    let copy = self.copy_text(Name::Virtual(source), Destination::Physical(reg));
                    copies.push(format!("{} = {copy}", self.def_text(Name::Physical(reg))));
                    Name::Physical(reg)
                }
                (Some(reg), Var::Physical(_)) => Name::Physical(reg),
                (None, Var::Physical(_)) => continue,
                (None, Var::Value(value)) => {
                    let mut source = self.read(&operand, value)?;
                    // The two-address pass makes a copy of a tied input.
                    if def_of[index].is_some() {
                        let class = self.classes[source];
                        source = self.copyable_virtual(source, Destination::Class(class));
                    }
                    Name::Virtual(source)
                }
            };
            all.push(self.constrained(Access {
                operand,
                def: false,
                name,
                tied: def_of[index],
            })?);
        }
        // These come last, so that the registers are taken for no longer than they must be.
        for copy in copies {
            self.line(copy);
        }
        Ok(all)
    }

    /// The physical register that an operand must be in, by its own constraint or by its tie.
    fn fixed_register(&self, inst: &Inst, operand: &Operand) -> Option<RegisterId> {
        let constraint = match operand.reused() {
            Some(input) => inst.operands[input].constraint,
            None => operand.constraint,
        };
        let Constraint::Fixed(reg) = constraint else { return None };
        self.names.register(reg)
    }

    /// An access, in the class that its operand asks for.
    fn constrained(&mut self, mut access: Access) -> Result<Access, Unsupported> {
        if let Constraint::Class(class) = access.operand.constraint {
            self.confine(&mut access, self.names.class(class)?);
        }
        Ok(access)
    }

    /// Sees to it that an access's virtual register is in a class.
    pub fn confine(&mut self, access: &mut Access, class: RegisterClassId) {
        let Name::Virtual(register) = access.name else { return };
        if access.def {
            // The def has not been written yet, so its class can still change.
            let common = self.names.common_subclass(self.classes[register], class);
            self.classes[register] = common.unwrap_or(class);
        } else {
            access.name = Name::Virtual(self.narrow(register, class));
        }
    }

    /// An access's register as its instruction names it.
    pub fn access_text(&self, access: &Access) -> String {
        if access.def { self.def_text(access.name) } else { self.use_text(access.name) }
    }

    /// Copies what an instruction has written to the values that its operands define.
    pub fn write_results(&mut self, all: &[Access]) -> Result<(), Unsupported> {
        for def in all.iter().filter(|access| access.def) {
            self.write(&def.operand, def.name)?;
        }
        Ok(())
    }
}
