//! A short cut for most instructions: those that only read and then write whole values, in any
//! register of their class. It gives the live ranges and uses that [`super::plain`] would.

use regproof_ir::{Constraint, Form, InstId, InstKind, Operand, Rest, Role};

use super::state::Lowering;
use crate::live_range::{Hint, Use};
use crate::problem::liveness::Access;
use crate::problem::model::{Binding, Problem, Write};

/// Whether a step of this one instruction asks for no register in particular, and has so few
/// operands that it can't be tight.
#[inline]
pub fn applies(problem: &Problem, id: InstId) -> bool {
    let inst = &problem.function.insts[id];
    let is_simple = |operand: &Operand| {
        let Some(value) = operand.value() else { return false };
        matches!(operand.constraint, Constraint::Reg | Constraint::Any)
            && operand.role != Role::Mod
            && operand.timing == operand.role.default_timing()
            && operand.part.is_none()
            && operand.rest == Rest::Preserving
            && !(operand.undef || operand.fold || operand.new)
            && inst.operands.len() <= problem.table_of(value).sure_operands
    };
    problem.physical.is_empty()
        && problem.forms[id] == Form::AsWritten
        && inst.kind != InstKind::Copy
        && inst.call.is_none()
        && inst.guard.is_none()
        && inst.clobbers.is_empty()
        && inst.operands.iter().all(is_simple)
}

#[inline]
pub fn lower(lowering: &mut Lowering, id: InstId) {
    let step = lowering.step;
    let inst = &lowering.problem.function.insts[id];
    for operand in &inst.operands {
        let value = operand.value().expect("a simple instruction names only values");
        let table = lowering.problem.table_of(value);
        let lanes = table.all_lanes;
        let allowed = table.all;
        let at = if operand.writes() { step.late() } else { step.early() };
        let to = if operand.writes() { step.end() } else { step.late() };
        let kills = if operand.writes() { lanes } else { 0 };
        if operand.writes() {
            let is_remat = inst.is_remat();
            lowering.problem.has_remats |= is_remat;
            let write = Write { at, lanes, replaces: true, inst: Some(id), is_remat };
            lowering.out.writes.push((value, write));
        }
        lowering.out.accesses.push((value, Access { at, needs: lanes, kills }));
        lowering.problem.bindings.push(Binding::Value { value, part: None, at });

        let needs_register = operand.constraint == Constraint::Reg;
        let weight = if needs_register {
            lowering.register_use_weight()
        } else {
            lowering.other_use_weight()
        };
        let use_ = Use { from: at, to, allowed, needs_register, weight, hint: Hint::None };
        lowering.add_use(value, use_);
    }
}
