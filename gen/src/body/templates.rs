//! Real instructions: the templates of the machine file, filled in with values from the pool.
//!
//! A template has values of its own, which are called *placeholders* here. Filling one in may need
//! an input that the pool lacks. Another template then makes that first, so this module recurses.

use regproof_ir::{
    ClassId, Inst, InstKind, Operand, Reg, Role, Template, TemplateKind, Value, Var,
};
use smallvec::{SmallVec, smallvec};

use super::builder::{Builder, in_register};
use super::material::needs_old_bits;
use crate::choices::Choices;

/// A value is made from other new values at most this many levels deep.
const MAX_DEPTH: usize = 2;

/// How many templates are tried for one of the preferred class, before any class will do.
const TRIES_FOR_CLASS: usize = 8;

/// A template, and the values that stand for some of its placeholders.
pub struct Binding<'a> {
    template: &'a Template,
    values: SmallVec<[Option<Value>; 6]>,
    /// How many unfinished instructions wait for this one to make an input.
    depth: usize,
}

impl<'a> Binding<'a> {
    pub fn new(template: &'a Template) -> Self {
        Self::at_depth(template, 0)
    }

    fn at_depth(template: &'a Template, depth: usize) -> Self {
        Self { template, values: smallvec![None; template.values.len()], depth }
    }

    pub fn bind(&mut self, placeholder: Value, value: Value) {
        self.values[placeholder.index()] = Some(value);
    }
}

/// The class of a template's operand, unless that is physical.
pub fn class_in(template: &Template, operand: &Operand) -> Option<ClassId> {
    Some(template.values[operand.value()?])
}

/// Whether a template reads a result of its own packet, and so can't stand alone.
pub fn has_new_use(template: &Template) -> bool {
    template.inst.operands.iter().any(|operand| operand.new)
}

/// Whether a template may stand alone in the middle of a block.
fn is_plain_op(template: &Template) -> bool {
    template.kind == TemplateKind::Op && !has_new_use(template)
}

/// The first placeholder of this class that the template defines from nothing.
fn output_of(template: &Template, class: ClassId) -> Option<Value> {
    let outputs = template.inst.operands.iter().filter(|operand| !needs_old_bits(operand));
    outputs.filter_map(Operand::value).find(|&placeholder| template.values[placeholder] == class)
}

/// The first placeholder of this class that the template uses.
fn input_of(template: &Template, class: ClassId) -> Option<Value> {
    let inputs = template.inst.operands.iter().filter(|operand| operand.role == Role::Use);
    inputs.filter_map(Operand::value).find(|&placeholder| template.values[placeholder] == class)
}

fn sets_physical(template: &Template, reg: Reg) -> bool {
    let mut operands = template.inst.operands.iter();
    operands.any(|operand| operand.role == Role::Def && operand.var == Var::Physical(reg))
}

impl<'a, C: Choices> Builder<'a, C> {
    /// Adds a real instruction, and says whether it could.
    pub fn add_real_op(&mut self) -> bool {
        let Some(template) = self.pick_template(is_plain_op) else { return false };
        self.try_instance(Binding::new(template))
    }

    /// A template that passes a test, by preference one that has one of the function's classes.
    pub fn pick_template(&mut self, test: impl Fn(&Template) -> bool) -> Option<&'a Template> {
        let preferred = self.pick_class();
        for _ in 0..TRIES_FOR_CLASS {
            let template = self.choices.pick(&self.material.templates)?;
            if template.values.iter().any(|&class| Some(class) == preferred) && test(template) {
                return Some(template);
            }
        }
        self.find_template(test)
    }

    /// A template that passes a test, whatever its classes.
    pub fn find_template(&mut self, test: impl Fn(&Template) -> bool) -> Option<&'a Template> {
        self.choices.find(&self.material.templates, test)
    }

    /// Fills a template in. Instructions that make its inputs are added now; it is not.
    pub fn instantiate(&mut self, mut binding: Binding) -> Inst {
        let template = binding.template;
        let mut inst = template.inst.clone();
        if let Some((low, high)) = template.immediates {
            inst.immediate = Some(self.choices.immediate(low, high));
        }
        for (index, operand) in template.inst.operands.iter().enumerate() {
            let Some(placeholder) = operand.value() else { continue };
            let class = template.values[placeholder];
            let value = match binding.values[placeholder.index()] {
                Some(value) => value,
                None if needs_old_bits(operand) => self.input_for(&inst, class, binding.depth),
                None => self.value_to_write(class, &inst.operands[..index]),
            };
            binding.bind(placeholder, value);
            inst.operands[index].var = Var::Value(value);
        }
        // These come last, as an instruction that makes an input may destroy the flags.
        for operand in template.inst.operands.iter().filter(|operand| operand.reads()) {
            if let Var::Physical(reg) = operand.var
                && self.must_be_set(reg)
            {
                self.set_physical(reg, binding.depth + 1);
            }
        }
        inst
    }

    fn try_instance(&mut self, binding: Binding) -> bool {
        let inst = self.instantiate(binding);
        self.try_push(inst)
    }

    fn input_for(&mut self, inst: &Inst, class: ClassId, depth: usize) -> Value {
        // Reading the newest value makes a chain, which must be rematerialized link by link.
        if inst.is_remat()
            && self.choices.percent(60)
            && let Some(&newest) = self.pool.last()
            && self.class_of(newest) == class
        {
            return newest;
        }
        self.pooled_value(class).unwrap_or_else(|| self.make_at_depth(class, depth + 1))
    }

    /// Whether a physical register needs a write before the next instruction may read it.
    fn must_be_set(&self, reg: Reg) -> bool {
        let units = &self.machine[reg].units;
        !self.machine.is_reserved(reg)
            && (!self.readable.covers(units) || units.intersects(&self.catalog.allocatable))
    }

    /// Adds an instruction that writes a physical register, as a comparison writes the flags.
    fn set_physical(&mut self, reg: Reg, depth: usize) {
        let setter = self.pick_template(|other| is_plain_op(other) && sets_physical(other, reg));
        if let Some(setter) = setter
            && self.try_instance(Binding::at_depth(setter, depth))
        {
            return;
        }
        self.push_plain(Operand::physical(Role::Def, reg));
    }

    /// A value of this class for a use to read, made now if the pool has none.
    pub fn value_to_read(&mut self, class: ClassId) -> Value {
        self.pooled_value(class).unwrap_or_else(|| self.make(class))
    }

    /// Adds instructions that define a value of this class.
    pub fn make(&mut self, class: ClassId) -> Value {
        self.make_at_depth(class, 0)
    }

    fn make_at_depth(&mut self, class: ClassId, depth: usize) -> Value {
        if let Some(template) = self.find_maker(class, depth) {
            let value = self.new_value(class);
            let mut binding = Binding::at_depth(template, depth);
            binding.bind(output_of(template, class).expect("a maker has an output"), value);
            if self.try_instance(binding) {
                return value;
            }
        }
        if let Some(value) = self.copy_into(class) {
            return value;
        }
        let value = self.new_value(class);
        self.push_plain(in_register(Role::Def, value));
        value
    }

    /// A template that defines a value of this class, and whose inputs can be had. So that the
    /// recursion ends, an input must be in the pool if it is of that class too, or is deep down.
    fn find_maker(&mut self, class: ClassId, depth: usize) -> Option<&'a Template> {
        let can_be_had = |input: ClassId| {
            let is_pooled = self.pool.iter().any(|&value| self.function.values[value] == input);
            is_pooled || (depth < MAX_DEPTH && input != class)
        };
        let is_maker = |template: &Template| {
            let mut inputs = template.inst.operands.iter().filter(|operand| operand.reads());
            is_plain_op(template)
                && output_of(template, class).is_some()
                && inputs.all(|input| class_in(template, input).is_some_and(can_be_had))
        };
        self.choices.find(&self.material.templates, is_maker)
    }

    /// Adds an instruction that reads a value.
    pub fn add_use_of(&mut self, value: Value) {
        let class = self.class_of(value);
        // An instruction that can be rematerialized might be moved away, and keep nothing live.
        let reader = self.find_template(|template| {
            is_plain_op(template)
                && template.inst.kind != InstKind::Remat
                && input_of(template, class).is_some()
        });
        if let Some(template) = reader {
            let mut binding = Binding::new(template);
            binding.bind(input_of(template, class).expect("a reader has an input"), value);
            if self.try_instance(binding) {
                return;
            }
        }
        self.push_plain(in_register(Role::Use, value));
    }
}
