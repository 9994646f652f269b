//! Calls, and the arguments and results of the function itself.
//!
//! A value meets a convention's register either by a `fixed` operand, as in regalloc2, or by a copy
//! to or from the physical register, as in LLVM.

use regproof_ir::{
    ClassId, Constraint, Feature, Inst, Operand, Reg, Role, TemplateKind, UnitSet, Value,
};

use super::Builder;
use super::templates::unbound;

impl Builder<'_, '_, '_> {
    /// Up to `most` classes of this case, each with its view of a different one of `registers`.
    fn passed_in(&mut self, registers: &[Reg], most: usize) -> Vec<(ClassId, Reg)> {
        let (machine, mut taken, mut passed) = (self.machine, UnitSet::default(), Vec::new());
        for _ in (0..self.choices.below(most + 1)).filter(|_| self.mix.has(Feature::Fixed)) {
            let Some(class) = self.class() else { break };
            let view = |&whole: &Reg| {
                let starts_alike = |&&reg: &&Reg| {
                    machine[reg].members.is_empty()
                        && machine[reg].spans[0].start == machine[whole].spans[0].start
                };
                machine[class]
                    .registers
                    .iter()
                    .find(starts_alike)
                    .copied()
                    .filter(|&reg| !machine[reg].footprint.intersects(&taken))
            };
            if let Some(reg) = registers.iter().find_map(view) {
                taken |= machine[reg].footprint;
                passed.push((class, reg));
            }
        }
        passed
    }

    /// Physical registers that are live can't be lent to a move, so this needs values that go to
    /// the stack by themselves.
    fn by_copies(&mut self, passed: &[(ClassId, Reg)]) -> bool {
        let direct = passed
            .iter()
            .all(|&(_, reg)| self.machine.spill_of(reg).is_some_and(|spill| spill.via.is_empty()));
        direct
            && self.mix.has(Feature::Physical)
            && self.mix.has(Feature::Copies)
            && self.choices.percent(40)
    }

    fn copy_with(&mut self, role: Role, value: Value, reg: Reg) {
        let own = Operand::new(role, value, Constraint::Reg);
        self.push(Inst::copy(match role {
            Role::Def => vec![own, Operand::physical(Role::Use, reg)],
            _ => vec![Operand::physical(Role::Def, reg), own],
        }));
    }

    pub(super) fn arguments(&mut self) {
        let Some(convention) = self.function.convention else { return };
        let passed = self.passed_in(&self.machine[convention].arguments, 4);
        let defs = passed.into_iter().map(|(class, reg)| {
            Operand::new(Role::Def, self.function.values.push(class), Constraint::Fixed(reg))
        });
        let inst = Inst::new("arguments", defs.collect());
        if !inst.operands.is_empty() {
            self.try_push(inst);
        }
    }

    pub(super) fn results(&mut self, inst: &mut Inst) {
        let Some(convention) = self
            .function
            .convention
            .filter(|_| inst.operands.iter().all(|operand| operand.value().is_none()))
        else {
            return;
        };
        for (class, reg) in self.passed_in(&self.machine[convention].results, 2) {
            inst.operands.push(Operand::new(Role::Use, self.value(class), Constraint::Fixed(reg)));
        }
    }

    pub(super) fn call(&mut self) -> bool {
        let conventions = self.machine.conventions();
        if conventions.is_empty() || !self.mix.has(Feature::Clobbers) {
            return false;
        }
        let id = self
            .function
            .convention
            .filter(|_| self.choices.percent(75))
            .unwrap_or_else(|| self.choices.below(conventions.len()).into());
        let template = self
            .choices
            .find(&self.templates, |template| template.kind == TemplateKind::Call)
            .copied();
        let mut inst = template.map_or_else(
            || Inst::new("call", Vec::new()),
            |template| self.instantiate(template, unbound(template), 0),
        );
        inst.call = Some(id);
        let (arguments, results) = (
            self.passed_in(&conventions[id].arguments, 6),
            self.passed_in(&conventions[id].results, 2),
        );
        let by_copies = self.by_copies(&arguments) && self.by_copies(&results);
        let mut passed: Vec<_> =
            arguments.into_iter().map(|(class, reg)| (Role::Use, self.value(class), reg)).collect();
        passed.extend(
            results
                .into_iter()
                .map(|(class, reg)| (Role::Def, self.function.values.push(class), reg)),
        );
        let operand = |&(role, value, reg): &(Role, Value, Reg)| {
            if by_copies {
                Operand::physical(role, reg)
            } else {
                Operand::new(role, value, Constraint::Fixed(reg))
            }
        };
        inst.operands.extend(passed.iter().map(operand));
        if !self.fits(std::slice::from_ref(&inst)) {
            return false;
        }
        let copies = |wanted| passed.iter().filter(move |(role, ..)| by_copies && *role == wanted);
        copies(Role::Use).for_each(|&(role, value, reg)| self.copy_with(role, value, reg));
        self.push(inst);
        copies(Role::Def).for_each(|&(role, value, reg)| self.copy_with(role, value, reg));
        true
    }
}
