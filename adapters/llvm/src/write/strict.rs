//! A case with the limits that LLVM works under, to tell if it was right to refuse one.

use std::sync::Arc;

use index_vec::IndexVec;
use regproof_ir::syntax::Declaration;
use regproof_ir::{Case, ClassId, Constraint, Inst, Machine, Value, Var};
use rustc_hash::FxHashMap;

use crate::targets::target::Target;

/// What decides whether two uses read the same copy of a value.
#[derive(PartialEq, Eq, Hash)]
struct CopyKey {
    value: Value,
    constraint: Constraint,
    /// The index of a tied use, which shares its copy with no other.
    tied: Option<usize>,
}

/// The same constraints, without the registers that LLVM never hands out, and with a value of its
/// own for each fixed or tied use: those are copies in MIR, which can't share a register with any
/// other operand. Nothing defines the new values, so the result is only good for placing operands.
pub fn as_llvm_sees(target: &dyn Target, case: &Case) -> Case {
    let machine = without_allocating(&case.machine, target.idioms().never_allocated);
    let mut function = case.function.clone();
    for inst in &mut function.insts {
        rename_copied_uses(inst, &mut function.values);
    }
    Case::new(Arc::new(machine), function)
}

fn without_allocating(machine: &Machine, names: &[&str]) -> Machine {
    let mut description = machine.description().clone();
    for declaration in &mut description.declarations {
        if let Declaration::Class { registers, unallocated, .. } = declaration {
            unallocated.extend(registers.extract_if(.., |name| names.contains(&name.as_str())));
        }
    }
    Machine::build(description).expect("it differs only in allocation order")
}

fn rename_copied_uses(inst: &mut Inst, values: &mut IndexVec<Value, ClassId>) {
    let tied_uses: Vec<usize> = inst.operands.iter().filter_map(|def| def.reused()).collect();
    let mut copies = FxHashMap::default();
    for (index, operand) in inst.operands.iter_mut().enumerate() {
        let Some(value) = operand.value() else { continue };
        let tied = if tied_uses.contains(&index) { Some(index) } else { None };
        let is_copied = tied.is_some() || matches!(operand.constraint, Constraint::Fixed(_));
        if is_copied && !operand.writes() {
            let key = CopyKey { value, constraint: operand.constraint, tied };
            let copy = *copies.entry(key).or_insert_with(|| values.push(values[value]));
            operand.var = Var::Value(copy);
        }
    }
}
