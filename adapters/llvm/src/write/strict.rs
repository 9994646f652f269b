//! A case with the limits that LLVM works under, to tell if it was right to refuse one.

use std::sync::Arc;

use regproof_ir::syntax::Declaration;
use regproof_ir::{Case, Constraint, Machine, Var};
use rustc_hash::FxHashMap;

/// In 64-bit mode no allocation order of LLVM's has these.
const NEVER_ALLOCATED: [&str; 4] = ["ah", "bh", "ch", "dh"];

/// The same constraints, without the registers that LLVM never hands out, and with a value of its
/// own for each fixed or tied use: those are copies in MIR, which can't share a register with any
/// other operand. Nothing defines the new values, so the result is only good for placing operands.
pub fn as_llvm_sees(case: &Case) -> Case {
    let mut description = case.machine.description().clone();
    for declaration in &mut description.declarations {
        if let Declaration::Class { registers, unallocated, .. } = declaration {
            unallocated.extend(registers.extract_if(.., |name| NEVER_ALLOCATED.contains(&&**name)));
        }
    }
    let machine = Machine::build(description).expect("it differs only in allocation order");
    let mut function = case.function.clone();
    for inst in &mut function.insts {
        let tied: Vec<usize> =
            inst.operands.iter().filter_map(|operand| operand.reused()).collect();
        let mut copies = FxHashMap::default();
        for (index, operand) in inst.operands.iter_mut().enumerate().filter(|(_, o)| !o.writes()) {
            let is_copied =
                matches!(operand.constraint, Constraint::Fixed(_)) || tied.contains(&index);
            if let Some(value) = operand.value().filter(|_| is_copied) {
                let key = (value, operand.constraint, tied.contains(&index).then_some(index));
                let new = || function.values.push(function.values[value]);
                operand.var = Var::Value(*copies.entry(key).or_insert_with(new));
            }
        }
    }
    Case::new(Arc::new(machine), function)
}
