//! Copies: whole, between classes, and the extracts, inserts and sequences of parts.
//!
//! A copy needs no assignment of its own, as moves may take its place.

use regproof_ir::{ClassId, Feature, Inst, Operand, Rest, Role, Value};

use super::builder::{Builder, in_register};
use crate::catalog::Part;
use crate::choices::Choices;

#[derive(Clone, Copy)]
enum CopyKind {
    /// All of a value to another of its width.
    Whole,
    /// A part of a value to a narrower value.
    Extract,
    /// A value to a part of a wider one.
    Insert,
    /// A value to each member of a tuple, all at once.
    Sequence,
    /// No copy, but the other way to fill a tuple: a constant for each member.
    ConstantsByLane,
}

const KINDS: [CopyKind; 5] = [
    CopyKind::Whole,
    CopyKind::Extract,
    CopyKind::Insert,
    CopyKind::Sequence,
    CopyKind::ConstantsByLane,
];

fn on_part(role: Role, value: Value, part: Part) -> Operand {
    let mut operand = in_register(role, value);
    operand.part = Some(part.index);
    operand
}

impl<C: Choices> Builder<'_, C> {
    /// Adds a copy, and says whether it could.
    pub fn add_copy(&mut self) -> bool {
        let Some(class) = self.pick_class() else { return false };
        let info = &self.catalog.classes[class];
        let part = self.choices.pick(&info.parts);
        let kind = self.choices.one_of(KINDS);

        if let Some(part) = part
            && self.mix.has(Feature::Parts)
            && self.mix.has_class(self.machine, part.class)
        {
            // A tuple that is filled by members has several defs.
            let can_fill_tuple = !info.members.is_empty()
                && self.mix.has(Feature::NonSsa)
                && info.members.iter().all(|member| self.mix.has_class(self.machine, member.class));
            match kind {
                CopyKind::Extract => {
                    self.add_extract(class, part);
                    return true;
                }
                CopyKind::Insert => return self.add_insert(class, part),
                CopyKind::Sequence if can_fill_tuple => {
                    self.add_sequence(class, &info.members);
                    return true;
                }
                CopyKind::ConstantsByLane if can_fill_tuple => {
                    return self.add_constants_by_lane(class, &info.members);
                }
                CopyKind::Whole | CopyKind::Sequence | CopyKind::ConstantsByLane => {}
            }
        }
        self.copy_into(class).is_some()
    }

    fn add_extract(&mut self, class: ClassId, part: Part) {
        let source = self.value_to_read(class);
        let value = self.value_to_write(part.class, &[]);
        self.push(Inst::copy(vec![
            in_register(Role::Def, value),
            on_part(Role::Use, source, part),
        ]));
    }

    /// It fails if the mix has no way to give the rest of the wider value a meaning.
    fn add_insert(&mut self, class: ClassId, part: Part) -> bool {
        let source = self.value_to_read(part.class);
        let old = self.pooled_value(class);
        let (value, rest) = if part.rest == Some(Rest::Zeroing) && self.choices.percent(70) {
            (self.value_to_write(class, &[]), Rest::Zeroing)
        } else if let Some(old) = old
            && self.mix.has(Feature::NonSsa)
        {
            (old, Rest::Preserving)
        } else if self.mix.has(Feature::Undef) {
            (self.value_to_write(class, &[]), Rest::Undefining)
        } else {
            return false;
        };
        let mut def = on_part(Role::Def, value, part);
        def.rest = rest;
        self.push(Inst::copy(vec![def, in_register(Role::Use, source)]));
        true
    }

    /// Fills a tuple from single values and from the members of an old tuple. That may be the same
    /// tuple, whose members then trade places.
    fn add_sequence(&mut self, class: ClassId, members: &[Part]) {
        let old = self.pooled_value(class);
        let tuple = match old {
            Some(old) if self.choices.percent(30) => old,
            _ => self.new_value(class),
        };
        let mut operands = Vec::with_capacity(2 * members.len());
        for &member in members {
            operands.push(on_part(Role::Def, tuple, member));
            operands.push(self.source_of_member(member, old, members));
        }
        self.push(Inst::copy(operands));
    }

    fn source_of_member(&mut self, member: Part, old: Option<Value>, members: &[Part]) -> Operand {
        let from_old = old.is_some() && self.choices.percent(50);
        let other = self.choices.pick(members).expect("a tuple has members");
        match old {
            Some(old) if from_old && other.class == member.class => on_part(Role::Use, old, other),
            _ => in_register(Role::Use, self.value_to_read(member.class)),
        }
    }
}
