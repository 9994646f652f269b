//! The other forms that an abstract instruction may have: commuted, three-address and folded; and
//! its predicate. None of them changes what the instruction needs as it is written.

use regproof_ir::{ClassId, Constraint, Feature, Guard, Inst, InstKind, Operand, Role};
use smallvec::SmallVec;

use super::builder::Builder;
use crate::choices::Choices;

/// Whether each def has its old contents to keep, as it must if the instruction may not run.
fn can_be_predicated(inst: &Inst) -> bool {
    let mut defs = inst.operands.iter().filter(|operand| operand.writes()).peekable();
    defs.peek().is_some() && defs.all(|def| def.role == Role::Mod || def.reused().is_some())
}

impl<C: Choices> Builder<'_, C> {
    /// Makes an instruction pure, and gives it some other forms.
    pub fn add_forms(&mut self, inst: &mut Inst) {
        inst.kind = InstKind::Pure;
        let is_use = |&index: &usize| inst.operands[index].role == Role::Use;
        let uses: SmallVec<[usize; 8]> = (0..inst.operands.len()).filter(is_use).collect();

        if let Some(a) = self.choices.pick(&uses)
            && let Some(b) = self.choices.pick(&uses)
            && a != b
            && self.can_trade_places(&inst.operands[a], &inst.operands[b])
        {
            inst.commute = Some((a, b));
        }

        if can_be_predicated(inst)
            && self.chance(Feature::Predication, 40)
            && let Some(operand) = self.choices.pick(&uses)
        {
            debug_assert!(inst.operands[operand].value().is_some());
            inst.guard = Some(Guard { operand, negated: self.choices.percent(50) });
        }

        // A predicated def must stay in the register that holds its old contents.
        let has_reuse = inst.operands.iter().any(|operand| operand.reused().is_some());
        inst.three_address = has_reuse && inst.guard.is_none() && self.choices.percent(40);

        for operand in &mut inst.operands {
            let is_foldable = matches!(operand.constraint, Constraint::Reg | Constraint::Reuse(_));
            operand.fold = is_foldable && self.choices.percent(40);
        }
    }

    fn can_trade_places(&self, a: &Operand, b: &Operand) -> bool {
        let class =
            |operand: &Operand| -> Option<ClassId> { Some(self.class_of(operand.value()?)) };
        let width = |operand: &Operand| self.function.operand_bytes(self.machine, operand).len();
        class(a) == class(b) && width(a) == width(b)
    }
}
