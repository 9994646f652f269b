//! How text names the instruction that a remat repeats: by the value that the instruction defines,
//! and, as `v3/1`, by which of that value's defs it is. A number would go stale whenever someone
//! added a line above it.

use rustc_hash::FxHashMap;
use smol_str::SmolStr;

use crate::operand::Role;
use crate::resolve::names;
use crate::syntax::Function;

/// For each value, the instructions whose first def it is, in order.
pub fn defs_by_value(function: &Function) -> FxHashMap<SmolStr, Vec<u32>> {
    let mut defs = FxHashMap::<SmolStr, Vec<u32>>::default();
    for (id, inst) in (0..).zip(function.blocks.iter().flat_map(|block| &block.insts)) {
        if let Some(def) = inst.operands.iter().find(|operand| operand.role == Role::Def) {
            defs.entry(names::folded(&def.value)).or_default().push(id);
        }
    }
    defs
}
