//! Copies: whole, between classes, and the extracts, inserts and sequences of parts.

use regproof_ir::{ClassId, Constraint, Feature, Inst, InstKind, Operand, Rest, Role, Value, Var};

use super::Builder;
use super::templates::unbound;
use crate::catalog::Part;

fn operand(role: Role, value: Value, part: Option<&Part>, rest: Rest) -> Operand {
    let mut operand = Operand::new(role, value, Constraint::Reg);
    (operand.part, operand.rest) = (part.map(|part| part.index), rest);
    operand
}

fn whole(role: Role, value: Value) -> Operand {
    operand(role, value, None, Rest::Preserving)
}

impl Builder<'_, '_, '_> {
    /// Adds a copy. It needs no assignment of its own, as moves may take its place.
    pub(super) fn copy(&mut self) -> bool {
        let (Some(class), catalog) = (self.class(), self.catalog) else { return false };
        let info = &catalog.classes[class];
        let part = self.choices.pick(&info.parts).filter(|_| self.mix.has(Feature::Overlap));
        let operands = match (self.choices.below(5), part) {
            (1, Some(part)) => {
                let source = self.value(class);
                vec![
                    whole(Role::Def, self.target(part.class, &[])),
                    operand(Role::Use, source, Some(part), Rest::Preserving),
                ]
            }
            (2, Some(part)) => {
                let (source, old) = (
                    self.value(part.class),
                    self.existing(class).filter(|_| self.mix.has(Feature::NonSsa)),
                );
                let (value, rest) = match (old, part.rest) {
                    (_, Some(Rest::Zeroing)) if self.choices.percent(70) => {
                        (self.target(class, &[]), Rest::Zeroing)
                    }
                    (Some(old), _) => (old, Rest::Preserving),
                    _ if self.mix.has(Feature::Undef) => {
                        (self.target(class, &[]), Rest::Undefining)
                    }
                    _ => return false,
                };
                vec![operand(Role::Def, value, Some(part), rest), whole(Role::Use, source)]
            }
            (3, Some(_)) if !info.members.is_empty() && self.mix.has(Feature::NonSsa) => {
                self.sequence(class, &info.members)
            }
            (4, Some(_)) if !info.members.is_empty() && self.mix.has(Feature::NonSsa) => {
                return self.constants_by_lane(class, &info.members);
            }
            _ => return self.copy_into(class).is_some(),
        };
        self.push(Inst::copy(operands));
        true
    }

    /// Copies any value of the same width to a value of this class, if the mix has copies.
    pub(super) fn copy_into(&mut self, class: ClassId) -> Option<Value> {
        let (machine, values) = (self.machine, &self.function.values);
        let source = *self
            .choices
            .find(&self.pool, |&&value| machine[values[value]].bytes == machine[class].bytes)
            .filter(|_| self.mix.has(Feature::Copies))?;
        let value = self.target(class, &[]);
        self.push(Inst::copy(vec![whole(Role::Def, value), whole(Role::Use, source)]));
        Some(value)
    }

    /// A tuple from single values and from members of tuples, which may include itself.
    fn sequence(&mut self, class: ClassId, members: &[Part]) -> Vec<Operand> {
        let tuple = self.existing(class);
        let value = tuple
            .filter(|_| self.choices.percent(30))
            .unwrap_or_else(|| self.function.values.push(class));
        let mut operands = Vec::new();
        for member in members {
            let source =
                match (tuple.filter(|_| self.choices.percent(50)), self.choices.pick(members)) {
                    (Some(tuple), Some(other)) if other.class == member.class => {
                        operand(Role::Use, tuple, Some(other), Rest::Preserving)
                    }
                    _ => whole(Role::Use, self.value(member.class)),
                };
            operands.extend([operand(Role::Def, value, Some(member), Rest::Preserving), source]);
        }
        operands
    }

    /// A tuple whose members are constants of their own, so that it is rematerialized by lane.
    fn constants_by_lane(&mut self, class: ClassId, members: &[Part]) -> bool {
        let (value, mut insts) = (self.function.values.push(class), Vec::new());
        for member in members {
            let template = self.template(|template| {
                template.inst.kind == InstKind::Constant
                    && template.values[0] == member.class
                    && template.inst.operands[0].part.is_none()
            });
            let mut inst = match template {
                Some(template) => self.instantiate(template, unbound(template), 0),
                None if self.machine.templates().is_empty() => {
                    let mut inst = Inst::new("const", vec![whole(Role::Def, value)]);
                    (inst.kind, inst.immediate) =
                        (InstKind::Constant, Some(self.choices.immediate((-2, 5))));
                    inst
                }
                None => return false,
            };
            (inst.operands[0].var, inst.operands[0].part) = (Var::Value(value), Some(member.index));
            insts.push(inst);
        }
        let fits = insts.iter().all(|inst| self.fits(std::slice::from_ref(inst)));
        insts.into_iter().filter(|_| fits).for_each(|inst| self.push(inst));
        fits
    }
}
