//! Packets: instructions that issue together.
//!
//! A packet is pushed only once it is whole, so its members draw on the pool as it was before the
//! packet. Only a `new` use reads what another member writes.

use regproof_ir::{Feature, Guard, Inst, InstKind, Operand, Role, Template, TemplateKind, Value};

use super::builder::{Builder, in_register};
use super::ending::Ending;
use super::templates::{Binding, class_in, has_new_use};
use crate::choices::Choices;

/// A set of issue slots, one bit each.
type Slots = u8;

/// A candidate for a packet.
struct Member {
    inst: Inst,
    /// The slots that it may take.
    slots: Slots,
}

/// A packet that can issue and has an assignment.
#[derive(Default)]
struct Packet {
    insts: Vec<Inst>,
    /// The slots that each instruction may take.
    slots: Vec<Slots>,
}

impl Packet {
    /// The values that a `new` use may read: those written whole, whatever the predicates.
    fn forwarded_values(&self) -> Vec<Value> {
        let mut values = Vec::new();
        for inst in self.insts.iter().filter(|inst| inst.guard.is_none()) {
            for operand in &inst.operands {
                if operand.role == Role::Def && operand.part.is_none() {
                    values.extend(operand.value());
                }
            }
        }
        values
    }
}

/// Whether each of these sets of slots can have a slot to itself, outside those that are `taken`.
fn can_issue(wanted: &[Slots], taken: Slots) -> bool {
    let Some((&first, rest)) = wanted.split_first() else { return true };
    for slot in (0..Slots::BITS).map(|index| 1 << index) {
        let is_free = first & !taken & slot != 0;
        if is_free && can_issue(rest, taken | slot) {
            return true;
        }
    }
    false
}

/// Whether two instructions write the same thing. They may only if just one of them runs, and they
/// write the same part.
fn writes_clash(inst: &Inst, other: &Inst) -> bool {
    for def in inst.operands.iter().filter(|operand| operand.writes()) {
        for other_def in other.operands.iter().filter(|operand| operand.writes()) {
            if def.var == other_def.var && !(def.part == other_def.part && inst.excludes(other)) {
                return true;
            }
        }
    }
    false
}

fn new_uses(template: &Template) -> impl Iterator<Item = &Operand> {
    template.inst.operands.iter().filter(|operand| operand.new)
}

impl<C: Choices> Builder<'_, C> {
    /// Whether the next step or terminator is to be a packet.
    pub fn wants_packet(&mut self) -> bool {
        self.choices.percent(self.mix.packets)
            && self.machine.packet_size() > 1
            && self.mix.has(Feature::Packets)
    }

    /// Adds a packet in the middle of a block.
    pub fn add_packet(&mut self) {
        let size = self.choices.between(2, self.machine.packet_size());
        let packet = self.packet_of_ops(size);
        self.push_packet(packet);
    }

    /// Adds a packet, and says whether it could make the block's terminator its last member.
    pub fn add_last_packet(&mut self, ending: &Ending) -> bool {
        let size = self.choices.between(2, self.machine.packet_size());
        let mut packet = self.packet_of_ops(size - 1);
        let mut is_ended = match self.draw_member(&packet, ending.kind) {
            Some(member) => ending.admits(&member.inst) && self.try_join(&mut packet, member),
            None => false,
        };
        if is_ended && !self.suits_epilogue(ending, &packet.insts) {
            packet.insts.pop();
            is_ended = false;
        }
        self.push_packet(packet);
        is_ended
    }

    /// A packet of those among `tries` candidates that go together.
    fn packet_of_ops(&mut self, tries: usize) -> Packet {
        let mut packet = Packet::default();
        for _ in 0..tries {
            if let Some(member) = self.draw_member(&packet, TemplateKind::Op) {
                self.try_join(&mut packet, member);
            }
        }
        packet
    }

    fn push_packet(&mut self, packet: Packet) {
        for inst in packet.insts {
            self.push(inst);
        }
    }

    /// Adds a member to a packet if it goes with the others, and says whether it did.
    fn try_join(&self, packet: &mut Packet, mut member: Member) -> bool {
        if packet.insts.iter().any(|other| writes_clash(&member.inst, other)) {
            return false;
        }
        member.inst.joined = !packet.insts.is_empty();
        packet.insts.push(member.inst);
        packet.slots.push(member.slots);
        if can_issue(&packet.slots, 0) && self.packet_fits(&packet.insts) {
            return true;
        }
        packet.insts.pop();
        packet.slots.pop();
        false
    }

    fn draw_member(&mut self, packet: &Packet, kind: TemplateKind) -> Option<Member> {
        if self.is_abstract_machine() {
            return Some(Member { inst: self.abstract_member(packet, kind), slots: Slots::MAX });
        }
        if kind == TemplateKind::Op
            && self.choices.percent(50)
            && let Some(last) = packet.insts.last()
            && let Some(member) = self.real_alternative(last)
        {
            return Some(member);
        }
        self.real_member(packet, kind)
    }

    /// A real instruction, whose `new` uses read what the packet forwards.
    fn real_member(&mut self, packet: &Packet, kind: TemplateKind) -> Option<Member> {
        let forwarded = packet.forwarded_values();
        let classes: Vec<_> = forwarded.iter().map(|&value| self.class_of(value)).collect();
        let producer = |template: &Template, new_use: &Operand| {
            let wanted = class_in(template, new_use)?;
            let index = classes.iter().position(|&class| class == wanted)?;
            Some(forwarded[index])
        };
        let needs_new_use = !forwarded.is_empty() && self.choices.percent(40);
        let template = self.pick_template(|template| {
            template.kind == kind
                && template.slots != 0
                && (!needs_new_use || has_new_use(template))
                && new_uses(template).all(|new_use| producer(template, new_use).is_some())
        })?;
        let mut binding = Binding::new(template);
        for new_use in new_uses(template) {
            binding.bind(new_use.value()?, producer(template, new_use)?);
        }
        Some(Member { inst: self.instantiate(binding), slots: template.slots })
    }

    /// The other half of an if-then-else: an instruction that modifies the same value as a
    /// predicated one, when the predicate says the opposite.
    fn real_alternative(&mut self, other: &Inst) -> Option<Member> {
        let guard = other.guard?;
        let predicate = other.operands[guard.operand];
        if other.operands[0].role != Role::Mod {
            return None;
        }
        let modified = other.operands[0].value()?;
        let class = self.class_of(modified);

        let template = self.pick_template(|template| {
            let Some(own_guard) = template.inst.guard else { return false };
            let operands = &template.inst.operands;
            template.slots != 0
                && own_guard.negated != guard.negated
                && operands[own_guard.operand].new == predicate.new
                && operands[0].role == Role::Mod
                && class_in(template, &operands[0]) == Some(class)
        })?;
        let operands = &template.inst.operands;
        let own_predicate = operands[template.inst.guard?.operand].value()?;
        let mut binding = Binding::new(template);
        binding.bind(operands[0].value()?, modified);
        if let Some(predicate) = predicate.value() {
            binding.bind(own_predicate, predicate);
        }
        Some(Member { inst: self.instantiate(binding), slots: template.slots })
    }

    fn abstract_member(&mut self, packet: &Packet, kind: TemplateKind) -> Inst {
        if kind == TemplateKind::Op
            && let Some(alternative) = packet.insts.last().and_then(abstract_alternative)
        {
            return alternative;
        }
        let mut inst = if kind == TemplateKind::Op {
            self.abstract_op(1)
        } else {
            self.abstract_terminator(kind)
        };
        debug_assert_ne!(inst.kind, InstKind::Copy, "the operands of a copy come in pairs");
        if let Some(value) = self.choices.pick(&packet.forwarded_values())
            && self.choices.percent(50)
        {
            let mut new_use = in_register(Role::Use, value);
            new_use.new = true;
            inst.operands.push(new_use);
        }
        inst
    }
}

/// The same instruction under the opposite predicate, if it has one and only modifies values.
fn abstract_alternative(other: &Inst) -> Option<Inst> {
    let guard = other.guard?;
    if other.operands.iter().any(|operand| operand.role == Role::Def) {
        return None;
    }
    let mut inst = other.clone();
    inst.guard = Some(Guard { negated: !guard.negated, ..guard });
    Some(inst)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::strategies::seeded;

    proptest! {
        #![proptest_config(seeded(1000))]

        /// Hall's theorem: there is a matching unless some members share too few slots.
        #[test]
        fn members_issue_when_every_subset_has_enough_slots(
            wanted in prop::collection::vec(0..16_u8, 0..6),
        ) {
            let has_enough = |subset: u32| {
                let members = (0..wanted.len()).filter(|index| subset >> index & 1 == 1);
                let slots = members.fold(0, |slots, index| slots | wanted[index]);
                slots.count_ones() >= subset.count_ones()
            };
            prop_assert_eq!(can_issue(&wanted, 0), (0..1 << wanted.len()).all(has_enough));
        }
    }
}
