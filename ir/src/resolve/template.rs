//! Resolves a machine's templates. Each is an instruction over values of its own.

use super::classes::Classes;
use super::inst::{resolve_inst, resolve_operand};
use crate::function::Function;
use crate::ids::InstId;
use crate::machine::Machine;
use crate::problem::Cause;
use crate::syntax;
use crate::template::Template;
use crate::validate::InstValidator;

impl syntax::Template {
    /// `machine` must be whole but for its templates.
    pub(crate) fn resolve(&self, machine: &Machine) -> Result<Template, Cause> {
        let scope = self.scope(machine)?;
        let range_descends = self.immediates.is_some_and(|(low, high)| low > high);
        if range_descends || self.slots.iter().any(|&slot| slot > 7) {
            return Err(Cause::expected("`imm(low, high)` in order and slots up to 7", "others"));
        }
        let mut slots = 0;
        for &slot in &self.slots {
            slots |= 1 << slot;
        }

        let mut operands = Vec::with_capacity(self.inst.operands.len());
        for operand in &self.inst.operands {
            operands.push(resolve_operand(machine, operand)?);
        }
        let mut inst = resolve_inst(machine, &self.inst, operands)?;
        // A `constant` is valid only with an immediate, so one of the range stands for all.
        if inst.immediate.is_none() {
            inst.immediate = self.immediates.map(|(low, _)| low);
        }
        let validator =
            InstValidator { machine, function: &scope, id: InstId::new(0), inst: &inst };
        validator.check().map_err(|invalid| invalid.defect)?;
        Ok(Template {
            kind: self.kind,
            inst,
            values: scope.values,
            immediates: self.immediates,
            slots,
        })
    }

    /// A function that has the template's values and nothing else.
    fn scope(&self, machine: &Machine) -> Result<Function, Cause> {
        let mut classes = Classes::default();
        for operand in &self.inst.operands {
            classes.note(machine, &operand.value, operand.class.as_ref())?;
        }
        let mut scope = Function::default();
        for class in classes.0 {
            let Some(class) = class else {
                return Err(Cause::expected("values numbered from v0, each with a class", "a gap"));
            };
            scope.values.push(class);
        }
        Ok(scope)
    }
}
