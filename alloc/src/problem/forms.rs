//! Chooses, before allocation, the forms that save the copy into a two-address instruction.
//!
//! That copy is needed when the reused input lives on. If the other input dies there, the two are
//! commuted. Failing that, the three-address form is taken. Either choice is right whatever the
//! liveness, so a quick guess at it will do.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{Form, Function, InstId, InstKind, Operand, Value};

pub fn choose(function: &Function) -> IndexVec<InstId, Form> {
    let mut forms = index_vec![Form::AsWritten; function.insts.len()];
    if function
        .insts
        .iter()
        .all(|inst| inst.commute.is_none() && !inst.three_address && inst.kind != InstKind::Copy)
    {
        return forms;
    }
    // For each value, the frequency of the block that first mentions it, and its last mention.
    let mut lives: IndexVec<Value, Option<(u32, InstId)>> = index_vec![None; function.values.len()];
    for block in &function.blocks {
        let params = block.params.iter().map(|&param| (param, block.insts.start));
        let operands = block.inst_ids().flat_map(|id| {
            function.insts[id].operands.iter().filter_map(move |o| Some((o.value()?, id)))
        });
        let args =
            block.succs.iter().flat_map(|edge| &edge.args).map(|&arg| (arg, block.insts.end));
        for (value, at) in params.chain(operands).chain(args) {
            lives[value].get_or_insert((block.frequency, at)).1 = at;
        }
    }
    for block in &function.blocks {
        for id in block.inst_ids() {
            let inst = &function.insts[id];
            // A value made in a colder block is probably live around this block's loop.
            let dies = |operand: &Operand| {
                operand
                    .value()
                    .and_then(|value| lives[value])
                    .is_some_and(|(frequency, last)| last == id && frequency >= block.frequency)
            };
            let tie = inst
                .operands
                .iter()
                .find_map(|def| def.reused().filter(|&input| inst.operands[input].var != def.var));
            let partner = |input| match inst.commute? {
                (a, b) if a == input => Some(&inst.operands[b]),
                (a, b) if b == input => Some(&inst.operands[a]),
                _ => None,
            };
            forms[id] = match tie.filter(|&input| !dies(&inst.operands[input])) {
                _ if inst.kind == InstKind::Copy => Form::Deleted,
                Some(input) if partner(input).is_some_and(|other| dies(other) && !other.new) => {
                    Form::Commuted
                }
                Some(_) if inst.three_address => Form::ThreeAddress,
                _ => Form::AsWritten,
            };
        }
    }
    forms
}
