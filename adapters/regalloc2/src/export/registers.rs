//! Gives a machine's registers regalloc2's names, and describes the machine in its terms.
//!
//! No two registers get the same name, so an output can be read back.

use index_vec::{IndexVec, index_vec};
use regalloc2::{MachineEnv, PReg, PRegSet, RegClass};
use regproof_ir::syntax::NON_PREFERRED;
use regproof_ir::{ClassId, Function, Machine, Reg, Unit};

use super::inexpressible::Inexpressible;
use crate::encoding::CLASSES;
use crate::output::RegisterTable;

/// Whether a machine was described from a dump, so that regalloc2's own numbers hold on it.
pub(super) fn is_from_dump(machine: &Machine) -> bool {
    machine.convention(NON_PREFERRED).is_some()
}

/// The registers that go in regalloc2's second tier, if the machine or the function says which.
fn stated_second_tier<'a>(machine: &'a Machine, function: &Function) -> Option<&'a [Reg]> {
    if let Some(convention) = machine.convention(NON_PREFERRED) {
        return Some(&machine[convention].preserved);
    }
    let callee_saved = &machine[function.convention?].preserved;
    if callee_saved.is_empty() { None } else { Some(callee_saved) }
}

/// regalloc2's name for each register that has one, both ways.
pub(super) struct RegisterNames {
    pub pregs: IndexVec<Reg, Option<PReg>>,
    pub registers: RegisterTable,
}

impl RegisterNames {
    pub fn new(machine: &Machine) -> Self {
        Self {
            pregs: index_vec![None; machine.registers().len()],
            registers: Box::new([None; PReg::NUM_INDEX]),
        }
    }

    /// The name of a register. One that has none yet gets one in `class`.
    pub fn name(
        &mut self,
        machine: &Machine,
        reg: Reg,
        class: RegClass,
    ) -> Result<PReg, Inexpressible> {
        if let Some(preg) = self.pregs[reg] {
            return Ok(preg);
        }
        let number = self.free_number(machine, reg, class);
        let preg = PReg::new(number.ok_or(Inexpressible::TooManyRegisters)?, class);
        self.pregs[reg] = Some(preg);
        self.registers[preg.index()] = Some(reg);
        Ok(preg)
    }

    /// A register's own number if that is free, as `limit` needs, or else the highest that is.
    fn free_number(&self, machine: &Machine, reg: Reg, class: RegClass) -> Option<usize> {
        let is_free = |number: usize| {
            let preg = PReg::new(number, class);
            // regalloc2 takes the last of its first class for no register at all. Only a dump that
            // gave it that one may do so again.
            self.registers[preg.index()].is_none()
                && (preg != PReg::invalid() || is_from_dump(machine))
        };
        let own_number = machine[reg].number as usize;
        if own_number <= PReg::MAX && is_free(own_number) {
            return Some(own_number);
        }
        (0..PReg::MAX).rev().chain([PReg::MAX]).find(|&number| is_free(number))
    }

    /// A register of a bank whose name lies on the other side of a limit than its own number does.
    pub fn renumbered_across(&self, machine: &Machine, bank: ClassId, limit: u16) -> Option<Reg> {
        machine[bank].registers.iter().copied().find(|&reg| {
            let is_below = machine[reg].number < limit.into();
            self.pregs[reg].is_some_and(|preg| is_below != (preg.hw_enc() < usize::from(limit)))
        })
    }

    /// Names the registers of the banks, and says what regalloc2 may do with each.
    pub fn environment(
        &mut self,
        machine: &Machine,
        function: &Function,
    ) -> Result<MachineEnv, Inexpressible> {
        let mut env = MachineEnv {
            preferred_regs_by_class: [PRegSet::empty(); 3],
            non_preferred_regs_by_class: [PRegSet::empty(); 3],
            scratch_by_class: [None; 3],
            fixed_stack_slots: Vec::new(),
        };
        let second_tier = stated_second_tier(machine, function);
        for (&bank, class) in machine.banks().iter().zip(CLASSES) {
            // regalloc2 knows two tiers, not an order. Unless the second is stated, it has all
            // the registers from the first whose number falls.
            let mut previous_number = 0;
            let mut numbers_have_fallen = false;
            for &reg in &machine[bank].registers {
                numbers_have_fallen |= machine[reg].number < previous_number;
                previous_number = machine[reg].number;
                let is_second_tier = match second_tier {
                    Some(registers) => registers.contains(&reg),
                    None => numbers_have_fallen,
                };
                let preg = self.name(machine, reg, class)?;
                if is_second_tier {
                    env.non_preferred_regs_by_class[class as usize].add(preg);
                } else {
                    env.preferred_regs_by_class[class as usize].add(preg);
                }
            }
            self.add_unallocated(machine, bank, class, &mut env)?;
        }
        Ok(env)
    }

    /// Names a bank's other members, which `fixed` operands may ask for, and its fixed stack slots.
    fn add_unallocated(
        &mut self,
        machine: &Machine,
        bank: ClassId,
        class: RegClass,
        env: &mut MachineEnv,
    ) -> Result<(), Inexpressible> {
        for &reg in &machine[bank].members {
            if machine.allocates(bank, reg) {
                continue;
            }
            let preg = self.name(machine, reg, class)?;
            if machine.scratch().contains(&reg) {
                env.scratch_by_class[class as usize] = Some(preg);
            }
        }
        for (reg, register) in machine.registers().iter_enumerated() {
            if register.memory == Some(bank) {
                env.fixed_stack_slots.push(self.name(machine, reg, class)?);
            }
        }
        Ok(())
    }

    /// For each unit, the allocatable register that holds it. The banks share no unit, so there is
    /// at most one.
    pub fn allocatable_by_unit(&self, machine: &Machine) -> IndexVec<Unit, Option<PReg>> {
        let mut by_unit = index_vec![None; machine.units().len()];
        for &bank in machine.banks() {
            for &reg in &machine[bank].registers {
                for unit in machine[reg].units.iter() {
                    by_unit[unit] = self.pregs[reg];
                }
            }
        }
        by_unit
    }
}
