//! A quick test that spares most instructions the search for an assignment.

use index_vec::IndexVec;
use regproof_ir::{ClassId, Constraint, Inst, Machine, Value};

/// Whether each operand can plainly have a register to itself. If so, [`super::assign`] succeeds.
///
/// Counting is enough here because the banks share no register, and have no parts or tuples.
pub fn is_roomy(machine: &Machine, values: &IndexVec<Value, ClassId>, inst: &Inst) -> bool {
    let (banks, mut taken, mut wanted) = (machine.banks(), machine.clobbered_by(inst), [0; 3]);
    let mut is_crowded = inst.call.is_some() || !inst.clobbers.is_empty();
    for operand in &inst.operands {
        let class = operand.value().filter(|_| operand.part.is_none()).map(|value| values[value]);
        let mut is_banked = false;
        for (&bank, wanted) in banks.iter().zip(&mut wanted) {
            is_banked |= Some(bank) == class;
            *wanted += usize::from((Some(bank) == class) & (operand.constraint == Constraint::Reg));
        }
        match operand.constraint {
            _ if !is_banked => return false,
            // One in memory needs a register only if it is tied, and then its def is refused.
            Constraint::Any | Constraint::Stack | Constraint::Reg => {}
            Constraint::Reuse(input) => {
                let input = &inst.operands[usize::from(input)];
                if input.constraint != Constraint::Reg || input.value().map(|v| values[v]) != class
                {
                    return false;
                }
            }
            Constraint::Fixed(reg) if !machine[reg].footprint.intersects(&taken) => {
                taken |= machine[reg].footprint;
                is_crowded = true;
            }
            _ => return false,
        }
    }
    banks.iter().zip(wanted).all(|(&bank, wanted)| {
        let all = &machine[bank].registers;
        let free = all.iter().filter(|&&reg| !machine[reg].footprint.intersects(&taken));
        wanted <= all.len() && (!is_crowded || free.take(wanted).count() == wanted)
    })
}
