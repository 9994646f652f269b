//! Real instructions: the templates of the machine file, filled in with values from the pool.

use regproof_ir::{
    ClassId, Constraint, Feature, Features, Inst, InstKind, Operand, Rest, Role, Template,
    TemplateKind, Value, Var,
};
use smallvec::{SmallVec, smallvec};

use super::Builder;

/// A value is made from other new values at most this many levels deep.
const MAX_DEPTH: usize = 2;

/// The value that stands for each of a template's own, where that is settled beforehand.
pub type Bound = SmallVec<[Option<Value>; 6]>;

pub fn unbound(template: &Template) -> Bound {
    smallvec![None; template.values.len()]
}

fn reads_old_bits(operand: &Operand) -> bool {
    operand.reads() || (operand.part.is_some() && operand.rest == Rest::Preserving)
}

fn is_plain_op(template: &Template) -> bool {
    template.kind == TemplateKind::Op && template.inst.operands.iter().all(|operand| !operand.new)
}

impl<'a> Builder<'a, '_, '_> {
    /// Keeps the templates that the mix allows, less a random few.
    pub(super) fn choose_templates(&mut self) {
        for (template, &features) in
            self.machine.templates().iter().zip(&self.catalog.template_features)
        {
            let rewrites = template.inst.operands.iter().any(|operand| {
                operand.writes() && operand.value().is_some() && reads_old_bits(operand)
            });
            let fixed_out = |operand: &Operand| match (operand.constraint, operand.var) {
                (Constraint::Fixed(reg), Var::Value(_)) => {
                    !self.catalog.allocatable.covers(&self.machine[reg].units)
                }
                _ => false,
            };
            let allowed =
                features.with(rewrites.then_some(Feature::NonSsa)).beyond(self.mix.features)
                    == Features::NONE
                    && template.values.iter().all(|&class| self.takes(class))
                    && !template.inst.operands.iter().any(fixed_out);
            if allowed && (template.kind != TemplateKind::Op || self.choices.percent(85)) {
                self.templates.push(template);
            }
        }
    }

    /// A template that passes `test`, by preference one about a class that this case is about.
    pub(super) fn template(&mut self, test: impl Fn(&Template) -> bool) -> Option<&'a Template> {
        let class = self.class();
        for _ in 0..8 {
            let template = *self.choices.pick(&self.templates)?;
            if template.values.iter().any(|&other| Some(other) == class) && test(template) {
                return Some(template);
            }
        }
        self.choices.find(&self.templates, |template| test(template)).copied()
    }

    /// Fills a template in. Instructions that make its inputs are added now; it is not.
    pub(super) fn instantiate(
        &mut self,
        template: &Template,
        mut bound: Bound,
        depth: usize,
    ) -> Inst {
        let mut inst = template.inst.clone();
        inst.immediate =
            template.immediates.map(|range| self.choices.immediate(range)).or(inst.immediate);
        for index in 0..inst.operands.len() {
            let operand = inst.operands[index];
            let Some(own) = operand.value() else { continue };
            let class = template.values[own];
            let value = bound[own.index()].unwrap_or_else(|| match reads_old_bits(&operand) {
                // The newest value makes a chain of dependencies.
                true if inst.is_remat()
                    && self.choices.percent(60)
                    && self
                        .pool
                        .last()
                        .is_some_and(|&last| self.function.values[last] == class) =>
                {
                    self.pool[self.pool.len() - 1]
                }
                true => self.existing(class).unwrap_or_else(|| self.make(class, depth + 1)),
                false => self.target(class, &inst.operands[..index]),
            });
            bound[own.index()] = Some(value);
            inst.operands[index].var = Var::Value(value);
        }
        for operand in template.inst.operands.iter().filter(|operand| operand.reads()) {
            if let Var::Physical(reg) = operand.var
                && !self.machine.is_reserved(reg)
                && (!self.readable.covers(&self.machine[reg].units)
                    || self.machine[reg].units.intersects(&self.catalog.allocatable))
            {
                let sets = |other: &Template| {
                    other
                        .inst
                        .operands
                        .iter()
                        .any(|def| def.var == operand.var && def.role == Role::Def)
                };
                let setter = self
                    .template(|other| is_plain_op(other) && sets(other))
                    .map(|other| self.instantiate(other, unbound(other), depth + 1));
                if !setter.is_some_and(|setter| self.try_push(setter)) {
                    self.push(Inst::new(
                        self.abstract_opcode(),
                        vec![Operand::physical(Role::Def, reg)],
                    ));
                }
            }
        }
        inst
    }

    pub(super) fn real_op(&mut self) -> bool {
        self.template(is_plain_op).is_some_and(|template| {
            let inst = self.instantiate(template, unbound(template), 0);
            self.try_push(inst)
        })
    }

    pub(super) fn remat(&mut self) -> bool {
        let inst = match self.template(|template| template.inst.is_remat()) {
            Some(template) => Some(self.instantiate(template, unbound(template), 0)),
            None => self.abstract_remat(),
        };
        inst.is_some_and(|inst| self.try_push(inst))
    }

    pub(super) fn real_terminator(
        &mut self,
        kind: TemplateKind,
        suits: &dyn Fn(&Inst) -> bool,
    ) -> Option<Inst> {
        let fits = |template: &&&Template| {
            template.kind == kind
                && suits(&template.inst)
                && template.inst.operands.iter().all(|operand| !operand.new)
        };
        let template = *self.choices.find(&self.templates, fits)?;
        Some(self.instantiate(template, unbound(template), 0))
    }

    /// Adds instructions that define a new value of this class.
    pub(super) fn make(&mut self, class: ClassId, depth: usize) -> Value {
        let defined = |template: &Template| {
            let whole = |operand: &&Operand| operand.role == Role::Def && !reads_old_bits(operand);
            template
                .inst
                .operands
                .iter()
                .filter(whole)
                .filter_map(Operand::value)
                .find(|&own| template.values[own] == class)
        };
        // A maker must not need what it makes, or, when it is deep down, anything at all.
        let is_maker = |template: &&&Template| {
            let mut inputs = template.inst.operands.iter().filter(|operand| operand.reads());
            let available = |own: Value| {
                self.pool.iter().any(|&value| self.function.values[value] == template.values[own])
            };
            is_plain_op(template)
                && defined(template).is_some()
                && inputs.all(|input| {
                    input.value().is_some_and(|own| {
                        available(own) || (depth < MAX_DEPTH && template.values[own] != class)
                    })
                })
        };
        if let Some((template, own)) = self
            .choices
            .find(&self.templates, is_maker)
            .and_then(|&template| Some((template, defined(template)?)))
        {
            let (mut bound, value) = (unbound(template), self.function.values.push(class));
            bound[own.index()] = Some(value);
            let inst = self.instantiate(template, bound, depth);
            if self.try_push(inst) {
                return value;
            }
        }
        self.copy_into(class).unwrap_or_else(|| self.plain_def(class))
    }

    /// Adds an instruction that reads a value.
    pub(super) fn consume(&mut self, value: Value) {
        let class = self.function.values[value];
        let input = |template: &Template| {
            template
                .inst
                .operands
                .iter()
                .filter(|operand| operand.role == Role::Use)
                .filter_map(Operand::value)
                .find(|&own| template.values[own] == class)
        };
        let found = self.choices.find(&self.templates, |template| {
            is_plain_op(template)
                && template.inst.kind != InstKind::Remat
                && input(template).is_some()
        });
        if let Some((template, own)) =
            found.and_then(|&template| Some((template, input(template)?)))
        {
            let mut bound = unbound(template);
            bound[own.index()] = Some(value);
            let inst = self.instantiate(template, bound, 0);
            if self.try_push(inst) {
                return;
            }
        }
        self.push(Inst::new(
            self.abstract_opcode(),
            vec![Operand::new(Role::Use, value, Constraint::Reg)],
        ));
    }
}
