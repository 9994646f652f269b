//! The random operands of abstract instructions, over the whole operand model.
//!
//! Each is valid by itself. Together they may ask for more registers than the machine has.

use regproof_ir::{ClassId, Constraint, Feature, Inst, Operand, Reg, Rest, Role, Timing, Value};

use super::builder::{Builder, in_register};
use crate::catalog::Part;
use crate::choices::Choices;

/// Whether some def of the instruction reuses the operand with this index.
pub fn is_reused(inst: &Inst, index: usize) -> bool {
    inst.operands.iter().any(|operand| operand.reused() == Some(index))
}

impl<C: Choices> Builder<'_, C> {
    /// A def or a mod of a value that none of the `earlier` operands writes.
    pub fn random_def(&mut self, class: ClassId, earlier: &[Operand]) -> Operand {
        let value = self.value_to_write(class, earlier);
        let mut def = in_register(Role::Def, value);
        if self.pool.contains(&value) && self.choices.percent(50) {
            def.role = Role::Mod;
        }
        if let Some(part) = self.maybe_part(class)
            && let Some(rest) = self.rest_after_def(value, part)
        {
            def.part = Some(part.index);
            def.rest = rest;
        }
        if self.chance(Feature::EarlyDefs, self.mix.timing) {
            def.timing = Timing::Early;
        }
        def.constraint = self.random_constraint(class, &def);
        def
    }

    pub fn random_use(&mut self, value: Value) -> Operand {
        let class = self.class_of(value);
        let mut operand = in_register(Role::Use, value);
        operand.part = self.maybe_part(class).map(|part| part.index);
        if self.chance(Feature::LateUses, self.mix.timing) {
            operand.timing = Timing::Late;
        }
        operand.undef = self.chance(Feature::Undef, 4);
        operand.constraint = self.random_constraint(class, &operand);
        operand
    }

    fn maybe_part(&mut self, class: ClassId) -> Option<Part> {
        if !self.chance(Feature::Parts, self.mix.parts) {
            return None;
        }
        self.choices.pick(&self.catalog.classes[class].parts)
    }

    /// What a def of a part does to the rest of its value, unless the mix allows no such def.
    fn rest_after_def(&mut self, value: Value, part: Part) -> Option<Rest> {
        if part.rest == Some(Rest::Zeroing) && self.choices.percent(70) {
            Some(Rest::Zeroing)
        } else if self.pool.contains(&value) {
            // The value's rest is kept even where the register's is not: by way of the stack.
            Some(Rest::Preserving)
        } else if self.mix.has(Feature::Undef) {
            Some(Rest::Undefining)
        } else {
            None
        }
    }

    fn random_constraint(&mut self, class: ClassId, operand: &Operand) -> Constraint {
        if self.chance(Feature::Fixed, self.mix.fixed) {
            match self.fixed_place(class, operand) {
                Some(reg) => Constraint::Fixed(reg),
                None => Constraint::Reg,
            }
        } else if self.choices.percent(self.mix.any) {
            Constraint::Any
        } else if self.chance(Feature::Stack, self.mix.stack) {
            Constraint::Stack
        } else if self.chance(Feature::Limit, self.mix.limit) {
            // A limit is a power of two, up to the first that leaves no register out.
            let most_bits = self.machine[class].registers.len().next_power_of_two().ilog2();
            Constraint::Limit(1 << self.choices.between(0, most_bits as usize))
        } else {
            Constraint::Reg
        }
    }

    /// A fixed stack slot or a register for the operand, unless the register drawn lacks its part.
    fn fixed_place(&mut self, class: ClassId, operand: &Operand) -> Option<Reg> {
        if operand.part.is_none()
            && self.chance(Feature::FixedStack, 30)
            && let Some(slot) = self.choices.pick(&self.catalog.classes[class].memory)
        {
            return Some(slot);
        }
        let whole = self.choices.pick(&self.machine[class].registers)?;
        self.machine.part_or_whole(whole, operand.part)
    }

    /// Perhaps makes the def with this index reuse an input.
    pub fn maybe_tie(&mut self, inst: &mut Inst, def: usize) {
        let has_reuse = inst.operands.iter().any(|operand| operand.reused().is_some());
        let may_reuse = !has_reuse || self.mix.has(Feature::SeveralReuses);
        if inst.operands[def].role != Role::Def || !may_reuse {
            return;
        }
        if !self.chance(Feature::Reuse, self.mix.reuse) {
            return;
        }
        let Some(input) = self.input_to_reuse(inst, def) else { return };
        inst.operands[def].constraint = Constraint::Reuse(input as u16);
        // The def overwrites the register, so the input can't be read late.
        inst.operands[input].timing = Timing::Early;
        if !self.chance(Feature::ConstrainedReuse, 50) {
            inst.operands[def].timing = Timing::Late;
            inst.operands[input].constraint = Constraint::Reg;
        }
    }

    /// The index of a use with the class and the part of a def: one that the instruction has and
    /// nothing reuses, or else one that is added now.
    fn input_to_reuse(&mut self, inst: &mut Inst, def: usize) -> Option<usize> {
        let part = inst.operands[def].part;
        let class = self.class_of(inst.operands[def].value()?);
        for (index, input) in inst.operands.iter().enumerate() {
            let is_of_class = input.value().is_some_and(|value| self.class_of(value) == class);
            let is_alike = is_of_class && input.part == part;
            if input.role == Role::Use && is_alike && !is_reused(inst, index) {
                return Some(index);
            }
        }
        let mut input = in_register(Role::Use, self.pooled_value(class)?);
        input.part = part;
        inst.operands.push(input);
        Some(inst.operands.len() - 1)
    }
}
