//! Packets. Their instructions draw on the pool as it was before the packet, but for `new` uses.

use regproof_ir::{
    Constraint, Feature, Inst, InstKind, Operand, Role, Template, TemplateKind, Var,
};

use super::Builder;
use super::templates::unbound;

/// A kind of terminator, and a test of whether an instruction may be it.
type Ending<'t> = (TemplateKind, &'t dyn Fn(&Inst) -> bool);

/// Whether each of these sets of issue slots can have a slot to itself.
fn can_issue(slots: &[u8], taken: u8) -> bool {
    slots.split_first().is_none_or(|(first, rest)| {
        (0..8).any(|slot| (first & !taken) >> slot & 1 == 1 && can_issue(rest, taken | 1 << slot))
    })
}

/// The defs that a `new` use may read: whole values, written whatever the predicates.
fn forwarded(packet: &[Inst]) -> impl Iterator<Item = &Operand> {
    let sure = packet.iter().filter(|inst| inst.guard.is_none()).flat_map(|inst| &inst.operands);
    sure.filter(|operand| {
        operand.role == Role::Def && operand.part.is_none() && operand.value().is_some()
    })
}

impl Builder<'_, '_, '_> {
    /// Adds a packet if the machine has them, and says whether it ends in the wanted terminator.
    pub(super) fn packet(&mut self, ending: Option<Ending>) -> Option<bool> {
        if self.machine.packet_size() < 2 || !self.mix.has(Feature::Packets) {
            return None;
        }
        let (mut packet, mut slots, mut ended) = (Vec::<Inst>::new(), Vec::new(), false);
        let size = self.choices.between(2, self.machine.packet_size());
        for index in 0..size {
            let last = ending.filter(|_| index + 1 == size);
            let Some((mut inst, issue)) =
                self.member(&packet, last.map_or(TemplateKind::Op, |(kind, _)| kind))
            else {
                continue;
            };
            inst.joined = !packet.is_empty();
            let rewrites = |other: &Inst| {
                let pairs =
                    inst.operands.iter().flat_map(|a| other.operands.iter().map(move |b| (a, b)));
                pairs.into_iter().any(|(a, b)| {
                    a.writes()
                        && b.writes()
                        && a.var == b.var
                        && !(a.part == b.part && inst.excludes(other))
                })
            };
            if packet.iter().any(rewrites) || last.is_some_and(|(_, suits)| !suits(&inst)) {
                continue;
            }
            packet.push(inst);
            slots.push(issue);
            if can_issue(&slots, 0) && self.fits(&packet) {
                ended = last.is_some();
            } else {
                packet.pop();
                slots.pop();
            }
        }
        packet.into_iter().for_each(|inst| self.push(inst));
        Some(ended)
    }

    /// An instruction for a packet, and the issue slots that it may take.
    fn member(&mut self, packet: &[Inst], kind: TemplateKind) -> Option<(Inst, u8)> {
        if self.machine.templates().is_empty() {
            return Some((self.abstract_member(packet, kind), u8::MAX));
        }
        if kind == TemplateKind::Op
            && self.choices.percent(50)
            && let Some(found) = packet.last().and_then(|last| self.alternative(last))
        {
            return Some(found);
        }
        let values = self.function.values.as_raw_slice();
        let producers: Vec<_> = forwarded(packet)
            .filter_map(Operand::value)
            .map(|value| (value, values[value.index()]))
            .collect();
        let producer = |template: &Template, operand: &Operand| {
            producers
                .iter()
                .find(|(_, class)| {
                    operand.value().is_some_and(|own| template.values[own] == *class)
                })
                .map(|&(value, _)| value)
        };
        let wants_new = !producers.is_empty() && self.choices.percent(40);
        let template = self.template(|template| {
            let mut new = template.inst.operands.iter().filter(|operand| operand.new).peekable();
            template.kind == kind
                && template.slots != 0
                && (new.peek().is_some() || !wants_new)
                && new.all(|operand| producer(template, operand).is_some())
        })?;
        let mut bound = unbound(template);
        for operand in template.inst.operands.iter().filter(|operand| operand.new) {
            bound[operand.value()?.index()] = producer(template, operand);
        }
        Some((self.instantiate(template, bound, 0), template.slots))
    }

    /// An instruction that writes the same value as `other`, when its predicate says the opposite.
    fn alternative(&mut self, other: &Inst) -> Option<(Inst, u8)> {
        let guard = other.guard?;
        let (predicate, written) = (other.operands[guard.operand], other.operands[0]);
        let class = self.function.values[written.value().filter(|_| written.role == Role::Mod)?];
        let template = self.template(|template| {
            let opposite = template.inst.guard.is_some_and(|own| {
                own.negated != guard.negated
                    && template.inst.operands[own.operand].new == predicate.new
            });
            opposite
                && template.slots != 0
                && template.inst.operands[0].role == Role::Mod
                && template.inst.operands[0]
                    .value()
                    .is_some_and(|own| template.values[own] == class)
        })?;
        let (mut bound, own) = (unbound(template), &template.inst.operands);
        bound[own[0].value()?.index()] = written.value();
        bound[own[template.inst.guard?.operand].value()?.index()] = predicate.value();
        Some((self.instantiate(template, bound, 0), template.slots))
    }

    fn abstract_member(&mut self, packet: &[Inst], kind: TemplateKind) -> Inst {
        if let Some(other) = packet.last().filter(|last| {
            last.guard.is_some()
                && kind == TemplateKind::Op
                && last.operands.iter().all(|operand| operand.role != Role::Def)
        }) {
            let mut inst = other.clone();
            inst.guard =
                inst.guard.map(|guard| regproof_ir::Guard { negated: !guard.negated, ..guard });
            return inst;
        }
        let mut inst = if kind == TemplateKind::Op {
            self.random_inst("op", 1, true)
        } else {
            self.abstract_terminator(kind)
        };
        let defs: Vec<Var> = forwarded(packet).map(|operand| operand.var).collect();
        if let Some(&Var::Value(value)) = self
            .choices
            .pick(&defs)
            .filter(|_| inst.kind != InstKind::Copy && self.choices.percent(50))
        {
            let mut operand = Operand::new(Role::Use, value, Constraint::Reg);
            operand.new = true;
            inst.operands.push(operand);
        }
        inst
    }
}
