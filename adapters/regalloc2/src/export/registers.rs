//! Gives a machine's registers regalloc2's names, and describes the machine in its terms.
//!
//! No two registers get the same name, so an output can be read back.

use index_vec::{IndexVec, index_vec};
use regalloc2::{MachineEnv, PReg, PRegSet, RegClass};
use regproof_ir::{ClassId, Function, Machine, Reg, Unit};

use super::inexpressible::Inexpressible;
use crate::encoding::CLASSES;
use crate::output::RegisterTable;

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
        let number = self.free_number(machine[reg].number as usize, class);
        let preg = PReg::new(number.ok_or(Inexpressible::TooManyRegisters)?, class);
        self.pregs[reg] = Some(preg);
        self.registers[preg.index()] = Some(reg);
        Ok(preg)
    }

    /// A register's own number if that is free, as `limit` needs, or else the highest that is.
    fn free_number(&self, own_number: usize, class: RegClass) -> Option<usize> {
        let is_free = |number: usize| self.registers[PReg::new(number, class).index()].is_none();
        if own_number <= PReg::MAX && is_free(own_number) {
            return Some(own_number);
        }
        // The very highest is regalloc2's invalid register.
        (0..PReg::MAX).rev().find(|&number| is_free(number))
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
        let callee_saved: &[Reg] = match function.convention {
            Some(convention) => &machine[convention].preserved,
            None => &[],
        };
        for (&bank, class) in machine.banks().iter().zip(CLASSES) {
            // regalloc2 knows two tiers, not an order. The second is for callee-saved registers or,
            // if there are none, for all from the first whose number falls.
            let mut previous_number = 0;
            let mut numbers_have_fallen = false;
            for &reg in &machine[bank].registers {
                numbers_have_fallen |= machine[reg].number < previous_number;
                previous_number = machine[reg].number;
                let is_second_tier = if callee_saved.is_empty() {
                    numbers_have_fallen
                } else {
                    callee_saved.contains(&reg)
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
