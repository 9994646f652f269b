//! Chooses, before allocation, the forms that save the copy into a two-address instruction.
//!
//! That copy is needed when the reused input lives on. If the other input dies there, the two are
//! commuted. Failing that, the three-address form is taken. Either choice is right whatever the
//! liveness, so a quick guess at it will do. A `copy` is always deleted, and done by moves.
//!
//! Commuted inputs trade classes too. The later stages know only a value's own class, so inputs are
//! commuted only if that makes no difference.

use std::collections::BTreeSet;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{Form, Function, Inst, InstId, InstKind, Machine, Operand, Reg, Value};

pub fn choose(machine: &Machine, function: &Function) -> IndexVec<InstId, Form> {
    let mut forms = index_vec![Form::AsWritten; function.insts.len()];
    if !function.insts.iter().any(has_other_form) {
        return forms;
    }
    let extents = extents(function);
    for block in &function.blocks {
        for id in block.inst_ids() {
            let dies_here = |operand: &Operand| {
                let extent = operand.value().and_then(|value| extents[value]);
                // A value made in a colder block is probably live around this block's loop.
                extent.is_some_and(|it| it.last == id && it.first_frequency >= block.frequency)
            };
            forms[id] = choose_form(machine, function, &function.insts[id], dies_here);
        }
    }
    forms
}

fn has_other_form(inst: &Inst) -> bool {
    inst.commute.is_some() || inst.three_address || inst.kind == InstKind::Copy
}

fn choose_form(
    machine: &Machine,
    function: &Function,
    inst: &Inst,
    dies_here: impl Fn(&Operand) -> bool,
) -> Form {
    if inst.kind == InstKind::Copy {
        return Form::Deleted;
    }
    let Some(input) = overwritten_input(inst) else { return Form::AsWritten };
    let can_take_its_place = |other: &Operand| {
        dies_here(other)
            && !other.new
            && have_same_registers(machine, function, other, &inst.operands[input])
    };
    if dies_here(&inst.operands[input]) {
        Form::AsWritten
    } else if commutes_with(inst, input).is_some_and(can_take_its_place) {
        Form::Commuted
    } else if inst.three_address {
        Form::ThreeAddress
    } else {
        Form::AsWritten
    }
}

/// The first input whose register is reused for another value.
fn overwritten_input(inst: &Inst) -> Option<usize> {
    inst.operands.iter().find_map(|def| {
        let input = def.reused()?;
        (inst.operands[input].var != def.var).then_some(input)
    })
}

/// Whether the classes of two operands offer them the same registers.
fn have_same_registers(machine: &Machine, function: &Function, a: &Operand, b: &Operand) -> bool {
    let class_of =
        |operand: &Operand| function.values[operand.value().expect("only values commute")];
    let registers_of = |operand: &Operand| -> BTreeSet<Reg> {
        let wholes = machine[class_of(operand)].registers.iter();
        wholes.filter_map(|&whole| machine.part_or_whole(whole, operand.part)).collect()
    };
    (class_of(a) == class_of(b) && a.part == b.part) || registers_of(a) == registers_of(b)
}

fn commutes_with(inst: &Inst, input: usize) -> Option<&Operand> {
    match inst.commute? {
        (a, b) if a == input => Some(&inst.operands[b]),
        (a, b) if b == input => Some(&inst.operands[a]),
        _ => None,
    }
}

/// Where a value is named, going through the function in block order.
#[derive(Clone, Copy)]
struct Extent {
    /// The frequency of the first block that names it.
    first_frequency: u32,
    last: InstId,
}

fn extents(function: &Function) -> IndexVec<Value, Option<Extent>> {
    let mut extents: IndexVec<Value, Option<Extent>> = index_vec![None; function.values.len()];
    for block in &function.blocks {
        let mut note = |value: Value, at: InstId| {
            let first = Extent { first_frequency: block.frequency, last: at };
            extents[value].get_or_insert(first).last = at;
        };
        for &param in &block.params {
            note(param, block.insts.start);
        }
        for id in block.inst_ids() {
            for value in function.insts[id].operands.iter().filter_map(Operand::value) {
                note(value, id);
            }
        }
        for &arg in block.succs.iter().flat_map(|edge| &edge.args) {
            note(arg, block.insts.end);
        }
    }
    extents
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn the_form_depends_on_which_inputs_live_on() {
        let form = |read_later: &str| {
            let case = testing::case(&format!(
                "entry:
                    op def v0:int, def v1:int
                    add def v2:int reuse(1), use v0, use v1 [commute(1, 2), three-address]
                    ret {read_later}"
            ));
            choose(&case.machine, &case.function)[1]
        };
        assert_eq!(form("use v1"), Form::AsWritten);
        assert_eq!(form("use v0"), Form::Commuted);
        assert_eq!(form("use v0, use v1"), Form::ThreeAddress);
    }
}
