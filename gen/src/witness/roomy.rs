//! A quick test that spares most instructions the search for an assignment.
//!
//! It may say no of an instruction that has one, but never yes of one that has none.

use index_vec::IndexVec;
use regproof_ir::{ClassId, Constraint, Inst, Machine, Operand, UnitSet, Value};

/// The most that [`Machine::banks`] gives.
const MAX_BANKS: usize = 3;

/// Whether each operand can plainly have a register to itself.
///
/// Counting is enough here because the banks share no register, and have no parts or tuples.
pub fn is_roomy(machine: &Machine, values: &IndexVec<Value, ClassId>, inst: &Inst) -> bool {
    let banks = machine.banks();
    debug_assert!(banks.len() <= MAX_BANKS);
    let class_of = |operand: &Operand| operand.value().map(|value| values[value]);

    let mut wanted = [0; MAX_BANKS];
    let mut taken = machine.clobbered_by(inst);
    // This is kept beside `taken` as it is cheaper to test.
    let mut is_any_taken = inst.call.is_some() || !inst.clobbers.is_empty();
    for operand in &inst.operands {
        let class = class_of(operand);
        let Some(bank) = banks.iter().position(|&bank| Some(bank) == class) else { return false };
        if operand.part.is_some() {
            return false;
        }
        match operand.constraint {
            Constraint::Reg => wanted[bank] += 1,
            // One in memory needs a register only if it is reused, and then its def is refused.
            Constraint::Any | Constraint::Stack => {}
            Constraint::Reuse(input) => {
                let input = &inst.operands[usize::from(input)];
                if input.constraint != Constraint::Reg || class_of(input) != class {
                    return false;
                }
            }
            Constraint::Fixed(reg) if !machine[reg].footprint.intersects(&taken) => {
                taken |= machine[reg].footprint;
                is_any_taken = true;
            }
            _ => return false,
        }
    }
    for (&bank, wanted) in banks.iter().zip(wanted) {
        if wanted > machine[bank].registers.len() {
            return false;
        }
        if is_any_taken && !has_free_registers(machine, bank, wanted, &taken) {
            return false;
        }
    }
    true
}

fn has_free_registers(machine: &Machine, class: ClassId, count: usize, taken: &UnitSet) -> bool {
    let registers = machine[class].registers.iter();
    let free = registers.filter(|&&reg| !machine[reg].footprint.intersects(taken));
    free.take(count).count() == count
}
