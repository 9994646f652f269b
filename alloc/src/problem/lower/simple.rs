//! A short cut for most instructions: those that only read and then write whole values, in any
//! register of their class. It gives what [`Lowering::plain`] would.

use regproof_ir::{Constraint, Form, InstId, InstKind, Operand, Rest, Role};

use super::Lowering;
use crate::piece::{Hint, Use};
use crate::problem::liveness::Access;
use crate::problem::{Binding, Write};

impl Lowering<'_, '_> {
    /// Whether a step of this one instruction asks for no register in particular, and has so few
    /// operands that each is sure of one.
    pub(super) fn is_simple(&self, id: InstId) -> bool {
        let (problem, inst) = (&*self.problem, &self.problem.function.insts[id]);
        let is_free = |operand: &Operand| {
            let Some(value) = operand.value() else { return false };
            matches!(operand.constraint, Constraint::Reg | Constraint::Any)
                && operand.role != Role::Mod
                && operand.timing == operand.role.default_timing()
                && operand.part.is_none()
                && operand.rest == Rest::Preserving
                && !(operand.undef || operand.fold || operand.new)
                && inst.operands.len() <= problem.table(problem.classes[value]).sure_operands
        };
        problem.physical.is_empty()
            && problem.forms[id] == Form::AsWritten
            && inst.kind != InstKind::Copy
            && inst.call.is_none()
            && inst.guard.is_none()
            && inst.clobbers.is_empty()
            && inst.operands.iter().all(is_free)
    }

    pub(super) fn simple(&mut self, id: InstId) {
        let (step, inst) = (self.step, &self.problem.function.insts[id]);
        for operand in &inst.operands {
            let value = operand.value().expect("a simple instruction names only values");
            let table = self.problem.table(self.problem.classes[value]);
            let (lanes, allowed) = (table.all_lanes, table.all);
            let (at, to, kills) = match operand.writes() {
                true => (step.late(), step.entry().next_step(), lanes),
                false => (step.early(), step.late(), 0),
            };
            if operand.writes() {
                let is_remat = inst.is_remat();
                self.problem.has_remats |= is_remat;
                let write = Write { at, lanes, replaces: true, inst: Some(id), is_remat };
                self.out.writes.push((value, write));
            }
            self.out.accesses.push((value, Access { at, needs: lanes, kills }));
            self.problem.bindings.push(Binding::Value { value, part: None, at });
            let needs_register = operand.constraint == Constraint::Reg;
            let weight = self.frequency * if needs_register { 2.0 } else { 1.0 };
            self.demand(
                value,
                Use { from: at, to, allowed, needs_register, weight, hint: Hint::None },
            );
        }
    }
}
