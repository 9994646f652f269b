//! Instructions that an allocator may repeat in place of a reload: constants, and chains of them.

use regproof_ir::{ClassId, Feature, Inst, InstKind, Role, Value, Var};

use super::builder::{Builder, in_register};
use super::templates::Binding;
use crate::catalog::Part;
use crate::choices::Choices;

impl<C: Choices> Builder<'_, C> {
    /// Adds an instruction that can be rematerialized, and says whether it could.
    pub fn add_remat(&mut self) -> bool {
        let inst = match self.pick_template(|template| template.inst.is_remat()) {
            Some(template) => Some(self.instantiate(Binding::new(template))),
            None => self.abstract_remat(),
        };
        inst.is_some_and(|inst| self.try_push(inst))
    }

    /// A constant, or an offset from the newest value. A real machine has only its templates.
    fn abstract_remat(&mut self) -> Option<Inst> {
        let class = self.pick_class()?;
        if !self.is_abstract_machine() {
            return None;
        }
        let base = if self.choices.percent(50) { self.pool.last().copied() } else { None };
        let def = in_register(Role::Def, self.new_value(class));
        let mut inst = match base {
            Some(base) => Inst::new("offset", vec![def, in_register(Role::Use, base)]),
            None => Inst::new("const", vec![def]),
        };
        // Some constants have bits that the oracles do not know, as the address of a global has.
        let is_unknown = base.is_some() || self.choices.percent(30);
        inst.kind = if is_unknown { InstKind::Remat } else { InstKind::Constant };
        inst.immediate = Some(self.small_immediate());
        if self.chance(Feature::Clobbers, self.mix.clobbers / 2) {
            inst.clobbers.extend(self.pick_register());
        }
        Some(inst)
    }

    /// There are few of these, so that different instructions often make the same constant.
    fn small_immediate(&mut self) -> i64 {
        self.choices.immediate(-2, 5)
    }

    /// Adds a tuple whose members are constants of their own, so that it is rematerialized by
    /// lane. It adds all of them or none, and says which.
    pub fn add_constants_by_lane(&mut self, class: ClassId, members: &[Part]) -> bool {
        let tuple = self.new_value(class);
        let mut insts = Vec::with_capacity(members.len());
        for &member in members {
            let Some(inst) = self.constant_for_lane(tuple, member) else { return false };
            insts.push(inst);
        }
        if !insts.iter().all(|inst| self.fits(inst)) {
            return false;
        }
        for inst in insts {
            self.push(inst);
        }
        true
    }

    fn constant_for_lane(&mut self, tuple: Value, member: Part) -> Option<Inst> {
        // The def of a constant is its first operand, and so its first placeholder.
        let template = self.pick_template(|template| {
            template.inst.kind == InstKind::Constant
                && template.values[0] == member.class
                && template.inst.operands[0].part.is_none()
        });
        let mut inst = match template {
            Some(template) => self.instantiate(Binding::new(template)),
            None if self.is_abstract_machine() => {
                let mut inst = Inst::new("const", vec![in_register(Role::Def, tuple)]);
                inst.kind = InstKind::Constant;
                inst.immediate = Some(self.small_immediate());
                inst
            }
            None => return None,
        };
        let def = &mut inst.operands[0];
        def.var = Var::Value(tuple);
        def.part = Some(member.index);
        Some(inst)
    }
}
