//! The plain way to lower a step, in which only `fixed` operands are pinned.

use regproof_ir::{Constraint, Location, Rest, Timing, UnitSet};

use super::{Lowering, Mention};
use crate::piece::{Hint, Use};
use crate::problem::Binding;

impl Lowering<'_, '_> {
    /// Whether [`Lowering::plain`] can express the step.
    pub(super) fn is_plain(&self, mentions: &[Mention], clobbered: &UnitSet) -> bool {
        let problem = &*self.problem;
        let is_fixed = |mention: &Mention| matches!(mention.constraint, Constraint::Fixed(_));
        let mut pinned = [UnitSet::default(); 2];
        for (index, mention) in mentions.iter().enumerate() {
            let operand = mention.operand;
            if let Constraint::Fixed(reg) = mention.constraint {
                let live = [self.step.early(), self.step.late()]
                    .map(|point| problem.physical.live_at(point));
                for (taken, holds) in pinned.iter_mut().zip([mention.at_early(), mention.at_late()])
                {
                    if holds
                        && operand.value().is_some()
                        && problem.machine[reg].footprint.intersects(taken)
                    {
                        return false;
                    } else if holds {
                        *taken |= problem.machine[reg].footprint;
                    }
                }
                if mention.tie.is_some()
                    || operand.new
                    || !mention.accepts(problem, reg, &live, clobbered)
                {
                    return false;
                }
            }
            if !operand.writes() || operand.value().is_none() {
                continue;
            }
            // A value that the step writes can be in one place only, and must keep its old bits
            // there for as long as they are read.
            let input = mention.tie.map(|input| mentions[input].operand);
            let in_place =
                input.is_some_and(|input| (input.var, input.part) == (operand.var, operand.part));
            let starts_early = mention.timing == Timing::Early || (input.is_some() && !in_place);
            if input.is_some()
                && !in_place
                && operand.part.is_some()
                && operand.rest == Rest::Preserving
            {
                return false;
            }
            let clashes = |(other_index, other): (usize, &Mention)| {
                other_index != index
                    && other.operand.var == operand.var
                    && (is_fixed(mention)
                        || is_fixed(other)
                        || (!other.operand.new
                            && (starts_early || (other.at_late() && !other.operand.writes()))))
            };
            if mentions.iter().enumerate().any(clashes) {
                return false;
            }
        }
        true
    }

    pub(super) fn plain(&mut self, mentions: &[Mention]) {
        let (step, first) = (self.step, self.problem.bindings.len());
        let mut folded = None;
        for (index, mention) in mentions.iter().enumerate() {
            let operand = mention.operand;
            let (Some(mut value), false) =
                (operand.value(), matches!(mention.constraint, Constraint::Fixed(_)))
            else {
                let Constraint::Fixed(reg) = mention.constraint else {
                    unreachable!("a physical operand is fixed")
                };
                self.pinned(mention, Location::Reg(reg), mentions);
                continue;
            };
            // An input that shares a def's place is bound when that def is.
            self.problem.bindings.push(Binding::Pinned(Location::None));
            if mention.host.is_some() {
                continue;
            }
            let others = if mention.tie.is_some() { mentions.len() } else { 0 };
            let guests = || (0..others).filter(|&other| mentions[other].host == Some(index));
            let folds = mention.fold
                && guests().all(|guest| Some(guest) == mention.tie && mentions[guest].fold)
                && folded != Some(mention.id)
                && (mention.tie.is_none()
                    || !mentions
                        .iter()
                        .any(|other| other.id == mention.id && other.fold && other.tie.is_none()));
            folded = if folds { Some(mention.id) } else { folded };
            let linked = operand.new || (operand.writes() && mention.inst.guard.is_some());
            let may_spill = (folds
                || matches!(mention.constraint, Constraint::Any | Constraint::Stack))
                && operand.rest != Rest::Zeroing
                && !linked;
            if operand.undef && !operand.writes() {
                value = self.problem.classes.push(self.problem.classes[value]);
                self.write(value, mention, step.early(), Rest::Undefining);
            }
            let mut allowed = self.allowed(value, operand, operand, mention.constraint);
            let mut from = if operand.new { step.late() } else { step.early() };
            if operand.reads() && !operand.new && (!operand.undef || !operand.writes()) {
                self.read(
                    value,
                    operand.part,
                    if mention.at_late() && !operand.writes() { step.late() } else { step.early() },
                );
            }
            if operand.writes() {
                let input = mention.tie.map(|input| mentions[input].operand);
                let copied_in = input
                    .is_some_and(|input| (input.var, input.part) != (operand.var, operand.part));
                let early = copied_in
                    || (mention.timing == Timing::Early && (!operand.reads() || operand.undef));
                let replaces = self.write(
                    value,
                    mention,
                    if early { step.early() } else { step.late() },
                    operand.rest,
                );
                self.read(value, operand.part, step.late());
                if replaces && !early && input.is_none() && !operand.reads() {
                    from = step.late();
                } else if !early && !copied_in && (operand.reads() || input.is_some()) {
                    self.read(value, operand.part, step.early());
                }
            }
            let at = if operand.writes() || operand.new { step.late() } else { step.early() };
            let binding = Binding::Value { value, part: operand.part, at };
            self.problem.bindings[first + index] = binding;
            let mut hint = Hint::None;
            for guest in guests() {
                allowed &= self.allowed(
                    value,
                    operand,
                    mentions[guest].operand,
                    mentions[guest].constraint,
                );
                let input = mentions[guest].operand;
                if let Some(source) = input.value().filter(|_| {
                    Some(guest) == mention.tie
                        && !input.undef
                        && (input.var, input.part) != (operand.var, operand.part)
                }) {
                    let to = Binding::Value { value, part: operand.part, at: step.early() };
                    let back = Hint::Value {
                        value,
                        at: step.early(),
                        mine: input.part,
                        theirs: operand.part,
                    };
                    self.copy_in(source, input, to, back);
                    hint = Hint::Value {
                        value: source,
                        at: step.entry(),
                        mine: operand.part,
                        theirs: input.part,
                    };
                    self.affinity((value, operand.part), (source, input.part), self.frequency);
                }
            }
            let to = if operand.writes() {
                step.entry().next_step()
            } else if mention.at_late() {
                step.exit()
            } else {
                step.late()
            };
            let weight = self.frequency * if may_spill { 1.0 } else { 2.0 };
            self.demand(value, Use { from, to, allowed, needs_register: !may_spill, weight, hint });
        }
        for (index, mention) in mentions.iter().enumerate() {
            if let Some(host) = mention.host {
                self.problem.bindings[first + index] = self.problem.bindings[first + host];
            }
        }
    }

    /// Whether each use of the step that needs a register has one to take: if `cautious`, whatever
    /// the others take.
    pub(super) fn has_room(&mut self, first_event: usize, cautious: bool) -> bool {
        let problem = &mut *self.problem;
        let needy =
            || self.out.uses[self.first_use..].iter().filter(|(_, found)| found.needs_register);
        needy().all(|(value, found)| {
            let (class, mut open) = (problem.classes[*value], found.allowed);
            for index in first_event..problem.blockers.events.len() {
                let (at, cause) = problem.blockers.events[index];
                if (found.from..found.to).contains(&at) {
                    open &=
                        !problem.blockers.mask(problem.machine, &problem.registers, class, cause);
                }
            }
            let rivals = needy().filter(|(other, rival)| {
                cautious && other != value && rival.from < found.to && found.from < rival.to
            });
            open.count_ones()
                > rivals.map(|(other, _)| problem.table(class).worst[problem.classes[*other]]).sum()
        })
    }
}
