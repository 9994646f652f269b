//! Validates one instruction: each operand by itself, then what its attributes say of its operands.

use super::defect::{Defect, Invalid, MAX_OPERANDS};
use crate::diagnostic::Site;
use crate::function::Function;
use crate::ids::{InstId, Reg, SubReg, Value};
use crate::inst::{Guard, Inst, InstKind};
use crate::machine::Machine;
use crate::operand::{Constraint, Operand, Rest, Role, Timing, Var};

/// An instruction to validate.
#[derive(Clone, Copy)]
pub(crate) struct InstValidator<'a> {
    pub machine: &'a Machine,
    /// Only its table of values is read. The machine must have every class in that table.
    pub function: &'a Function,
    /// The instruction that defects are blamed on.
    pub id: InstId,
    pub inst: &'a Inst,
}

impl InstValidator<'_> {
    /// Finds the instruction's first defect, if it has one.
    #[inline(always)]
    pub fn check(&self) -> Result<(), Invalid> {
        let site = Site::Inst(self.id);
        if self.inst.operands.len() > MAX_OPERANDS {
            return Err(Defect::TooManyOperands.at(site));
        }
        if !self.clobbers_exist() {
            return Err(Defect::DanglingId.at(site));
        }
        let mut has_reuse = false;
        for (index, operand) in self.inst.operands.iter().enumerate() {
            self.check_operand(operand)
                .map_err(|defect| defect.at(Site::Operand(self.id, index)))?;
            has_reuse |= operand.reused().is_some();
        }
        // From here on every operand's ids are in range, so its width may be asked for.
        if has_reuse {
            self.check_reuses()?;
        }
        self.check_kind().map_err(|defect| defect.at(site))?;
        if let Some((first, second)) = self.inst.commute
            && !self.can_commute(first, second)
        {
            return Err(Defect::BadCommute.at(site));
        }
        // That form unties a def from its input, but a predicated def needs its old value in place.
        if self.inst.three_address && (!has_reuse || self.inst.guard.is_some()) {
            return Err(Defect::BadThreeAddress.at(site));
        }
        if let Some(guard) = self.inst.guard
            && !self.can_be_predicated(guard)
        {
            return Err(Defect::BadGuard.at(site));
        }
        Ok(())
    }

    #[inline]
    fn clobbers_exist(&self) -> bool {
        let registers = self.machine.registers().len();
        let conventions = self.machine.conventions().len();
        self.inst.clobbers.iter().all(|&reg| reg < registers)
            && self.inst.call.is_none_or(|convention| convention < conventions)
    }

    #[inline(always)]
    fn check_operand(&self, operand: &Operand) -> Result<(), Defect> {
        if !self.ids_exist(operand) {
            return Err(Defect::DanglingId);
        }
        match operand.var {
            Var::Physical(reg) => {
                if operand.part.is_some() || operand.constraint != Constraint::Fixed(reg) {
                    return Err(Defect::PhysicalConstraint);
                }
            }
            Var::Value(value) => {
                if let Some(part) = operand.part
                    && !self.has_part(value, part)
                {
                    return Err(Defect::NoSuchPart);
                }
            }
        }
        if operand.rest != Rest::Preserving && !(operand.writes() && operand.part.is_some()) {
            return Err(Defect::RestWithoutPart);
        }
        if (operand.undef && !operand.reads()) || (operand.new && operand.writes()) {
            return Err(Defect::ReadFlagOnDef);
        }
        match operand.constraint {
            Constraint::Class(class) => self.check_width(operand, self.machine[class].bytes),
            Constraint::Fixed(reg) => self.check_fixed(operand, reg),
            Constraint::Any
            | Constraint::Reg
            | Constraint::Stack
            | Constraint::Reuse(_)
            | Constraint::Limit(_) => Ok(()),
        }
    }

    #[inline(always)]
    fn ids_exist(&self, operand: &Operand) -> bool {
        let machine = self.machine;
        let var_exists = match operand.var {
            Var::Value(value) => value < self.function.values.len(),
            Var::Physical(reg) => reg < machine.registers().len(),
        };
        let constraint_exists = match operand.constraint {
            Constraint::Class(class) => class < machine.classes().len(),
            Constraint::Fixed(reg) => reg < machine.registers().len(),
            // `check_reuses` sees to the index of a reuse.
            Constraint::Any
            | Constraint::Reg
            | Constraint::Stack
            | Constraint::Reuse(_)
            | Constraint::Limit(_) => true,
        };
        let part_exists = operand.part.is_none_or(|part| part < machine.sub_registers().len());
        var_exists && constraint_exists && part_exists
    }

    /// Whether some register of the value's class has the part. All the registers of a class are as
    /// wide as its values, so the part then lies within the value.
    fn has_part(&self, value: Value, part: SubReg) -> bool {
        let class = &self.machine[self.function.values[value]];
        class.members.iter().any(|&reg| self.machine.part(reg, part).is_some())
    }

    /// Checks that the operand is as wide as the registers that its constraint names.
    fn check_width(&self, operand: &Operand, constraint_bytes: u32) -> Result<(), Defect> {
        let bytes = self.width(operand);
        if bytes != constraint_bytes {
            let constraint = constraint_bytes * 8;
            return Err(Defect::ConstraintWidth { operand: bytes * 8, constraint });
        }
        Ok(())
    }

    fn check_fixed(&self, operand: &Operand, reg: Reg) -> Result<(), Defect> {
        self.check_width(operand, self.machine[reg].bytes)?;
        // A physical operand may name any register, even one that is reserved or clobbered.
        if operand.value().is_none() {
            return Ok(());
        }
        if self.machine.is_reserved(reg) {
            return Err(Defect::FixedReserved);
        }
        // An early use has been read by the time that the clobbers take effect.
        let outlasts_clobbers = operand.writes() || operand.timing == Timing::Late;
        if outlasts_clobbers {
            for &clobber in &self.inst.clobbers {
                if self.machine.alias(reg, clobber) {
                    return Err(Defect::FixedClobbered);
                }
            }
        }
        Ok(())
    }

    fn check_reuses(&self) -> Result<(), Invalid> {
        let operands = &self.inst.operands;
        for (index, operand) in operands.iter().enumerate() {
            let Some(input) = operand.reused() else { continue };
            let is_taken = operands[..index].iter().any(|earlier| earlier.reused() == Some(input));
            if is_taken || !self.can_reuse(operand, input) {
                return Err(Defect::BadReuse.at(Site::Operand(self.id, index)));
            }
        }
        Ok(())
    }

    fn can_reuse(&self, def: &Operand, input: usize) -> bool {
        let Some(input) = self.use_at(input) else { return false };
        // A late use needs its register after the def is written, and a `new` use is in the
        // register that its producer writes.
        let input_frees_register = input.timing == Timing::Early && !input.new;
        def.role == Role::Def && input_frees_register && self.width(input) == self.width(def)
    }

    /// Checks that the operands are those that the instruction's kind promises.
    #[inline(always)]
    fn check_kind(&self) -> Result<(), Defect> {
        match self.inst.kind {
            InstKind::Opaque | InstKind::Pure => Ok(()),
            InstKind::Copy => self.check_copy(),
            InstKind::Remat => self.check_remat(),
            InstKind::Constant => {
                self.check_remat()?;
                if self.inst.immediate.is_none() || self.inst.operands.len() != 1 {
                    return Err(Defect::BadConstant);
                }
                Ok(())
            }
        }
    }

    /// An allocator may replace a copy with moves, so a copy may do nothing that moves do not.
    fn check_copy(&self) -> Result<(), Defect> {
        let inst = self.inst;
        if inst.destroys_registers() || inst.guard.is_some() || inst.commute.is_some() {
            return Err(Defect::BadCopy);
        }
        let (pairs, unpaired) = inst.operands.as_chunks::<2>();
        if pairs.is_empty() || !unpaired.is_empty() {
            return Err(Defect::BadCopy);
        }
        for [to, from] in pairs {
            let is_plain_def =
                to.role == Role::Def && to.timing == Timing::Late && to.reused().is_none();
            let is_plain_use = from.role == Role::Use && from.timing == Timing::Early;
            if !is_plain_def || !is_plain_use || self.width(to) != self.width(from) {
                return Err(Defect::BadCopy);
            }
            if to.rest == Rest::Zeroing && pairs.len() > 1 {
                return Err(Defect::BadCopy);
            }
        }
        Ok(())
    }

    /// A repeat stands alone, outside any packet, and must give one value from its inputs only.
    fn check_remat(&self) -> Result<(), Defect> {
        if self.inst.call.is_some() || self.inst.guard.is_some() {
            return Err(Defect::BadRemat);
        }
        let mut defs = 0;
        for operand in &self.inst.operands {
            match operand.role {
                Role::Use if !operand.new => {}
                Role::Def if operand.value().is_some() => defs += 1,
                Role::Use | Role::Def | Role::Mod => return Err(Defect::BadRemat),
            }
        }
        if defs != 1 {
            return Err(Defect::BadRemat);
        }
        Ok(())
    }

    fn can_commute(&self, first: usize, second: usize) -> bool {
        if first == second {
            return false;
        }
        let (Some(first), Some(second)) = (self.use_at(first), self.use_at(second)) else {
            return false;
        };
        // A physical operand can't take another's constraint.
        let both_are_values = first.value().is_some() && second.value().is_some();
        both_are_values && self.width(first) == self.width(second)
    }

    fn can_be_predicated(&self, guard: Guard) -> bool {
        // If the instruction does not run, each def keeps what its register held. So that must be
        // an input: a `mod` reads it, and a def must reuse it.
        for operand in &self.inst.operands {
            if operand.role == Role::Def && operand.reused().is_none() {
                return false;
            }
        }
        self.use_at(guard.operand).is_some()
    }

    /// The operand of this index, if there is one and it is a use.
    fn use_at(&self, index: usize) -> Option<&Operand> {
        let operand = self.inst.operands.get(index)?;
        if operand.role == Role::Use { Some(operand) } else { None }
    }

    /// The width in bytes of an operand whose ids exist.
    #[inline]
    fn width(&self, operand: &Operand) -> u32 {
        debug_assert!(self.ids_exist(operand));
        self.function.operand_bytes(self.machine, operand).len() as u32
    }
}
