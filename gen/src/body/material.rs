//! The *material* of a function: the classes and the templates that it is made of.
//!
//! Each function keeps to a few classes, so that their registers run out.

use regproof_ir::{
    ClassId, Constraint, Feature, Features, Machine, Operand, Rest, Template, TemplateKind, Var,
};

use crate::catalog::Catalog;
use crate::choices::{Choices, Topic};
use crate::mix::Mix;

pub struct Material<'a> {
    /// The classes that the function is mostly about. The main one is here three times.
    pub classes: Vec<ClassId>,
    /// The templates that the mix allows, less a random few.
    pub templates: Vec<&'a Template>,
    /// How many values the pool holds when it is full.
    pub pool_size: usize,
}

impl<'a> Material<'a> {
    pub fn draw(
        choices: &mut impl Choices,
        machine: &'a Machine,
        catalog: &Catalog,
        mix: &Mix,
    ) -> Self {
        let stock = Stock { machine, catalog, mix };
        choices.turn_to(Topic::Classes);
        let mut classes = stock.draw_classes(choices);

        let mut pool_size = 0;
        choices.start_field(1);
        if let Some(main) = choices.pick(&classes) {
            // The main class comes up most, so that its registers are the ones that run out.
            classes.extend([main, main]);
            let of_main = (machine[main].registers.len() * mix.pressure / 100).max(2);
            pool_size = of_main + classes.len() / 2;
        }
        Self { classes, templates: stock.draw_templates(choices), pool_size }
    }
}

/// Whether an operand needs its value to be defined already: it reads it, or keeps some of it.
pub fn needs_old_bits(operand: &Operand) -> bool {
    operand.reads() || (operand.part.is_some() && operand.rest == Rest::Preserving)
}

/// All that the material may be drawn from.
struct Stock<'a, 'b> {
    machine: &'a Machine,
    catalog: &'b Catalog,
    mix: &'b Mix,
}

impl<'a> Stock<'a, '_> {
    /// The first class that may be used, and some others.
    fn draw_classes(&self, choices: &mut impl Choices) -> Vec<ClassId> {
        let all = self.machine.classes().indices();
        let allowed: Vec<ClassId> = all.filter(|&class| self.allows_class(class)).collect();
        let mut classes = Vec::new();
        classes.extend(allowed.first());
        choices.start_field(7);
        for _ in 1..self.mix.classes {
            if let Some(class) = choices.pick(&allowed)
                && !classes.contains(&class)
            {
                classes.push(class);
            }
        }
        classes
    }

    fn draw_templates(&self, choices: &mut impl Choices) -> Vec<&'a Template> {
        let mut templates = Vec::new();
        for (index, template) in self.machine.templates().iter().enumerate() {
            if !self.allows_template(template, self.catalog.template_features[index]) {
                continue;
            }
            // A machine has few calls and terminators, so none of those is left out.
            choices.turn_to(Topic::Template(index));
            if template.kind != TemplateKind::Op || choices.percent(85) {
                templates.push(template);
            }
        }
        templates
    }

    /// Whether values of this class may be made at all.
    fn allows_class(&self, class: ClassId) -> bool {
        self.catalog.classes[class].usable && self.mix.has_class(self.machine, class)
    }

    fn allows_template(&self, template: &Template, features: Features) -> bool {
        let operands = &template.inst.operands;
        features.beyond(self.mix.features) == Features::NONE
            && (self.mix.has(Feature::NonSsa) || !operands.iter().any(redefines_value))
            && template.values.iter().all(|&class| self.allows_class(class))
            && !operands.iter().any(|operand| self.is_fixed_out_of_reach(operand))
    }

    /// Whether a value must be in a register that none may take, as under a register limit.
    fn is_fixed_out_of_reach(&self, operand: &Operand) -> bool {
        let (Var::Value(_), Constraint::Fixed(reg)) = (operand.var, operand.constraint) else {
            return false;
        };
        !self.catalog.allocatable.covers(&self.machine[reg].units)
    }
}

fn redefines_value(operand: &Operand) -> bool {
    operand.writes() && operand.value().is_some() && needs_old_bits(operand)
}
