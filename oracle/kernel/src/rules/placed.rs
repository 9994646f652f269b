//! An instruction with its form and its locations, and what the form does to its constraints.

use regproof_ir::view::{ConstraintView, FormView, View};
use regproof_ir::{EditId, Form, Inst, InstId, Location, Operand, Site};

/// An instruction as the allocated program has it: an original, or a repeat that an edit makes.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    /// The instruction of the original function.
    pub id: InstId,
    /// The instruction that `id` names.
    pub inst: &'a Inst,
    /// The form that the allocator chose.
    pub form: Form,
    /// The location of each operand, in the written order whatever the form.
    pub locations: &'a [Location],
    /// The edit, if this is a repeat. Faults are then blamed on that.
    pub edit: Option<EditId>,
}

impl<'a> Placed<'a> {
    /// Whether the allocated program has the instruction at all.
    pub(super) fn is_emitted(&self) -> bool {
        use FormView::*;
        match self.form.view() {
            AsWritten | Commuted | ThreeAddress | Folded | CommutedFolded => true,
            Deleted => false,
        }
    }

    /// Whether an operand that is marked `fold` may be in memory.
    pub(super) fn is_folded(&self) -> bool {
        use FormView::*;
        match self.form.view() {
            Folded | CommutedFolded => true,
            AsWritten | Commuted | ThreeAddress | Deleted => false,
        }
    }

    /// The position that an operand has in the emitted instruction: its own, unless it has been
    /// commuted with another. Commuting twice gives the first back, so this is its own inverse.
    fn position_of(&self, operand: usize) -> usize {
        use FormView::*;
        let swapped = match self.form.view() {
            Commuted | CommutedFolded => self.inst.commute,
            AsWritten | ThreeAddress | Folded | Deleted => None,
        };
        match swapped {
            Some((first, second)) if operand == first => second,
            Some((first, second)) if operand == second => first,
            Some(_) | None => operand,
        }
    }

    /// The operand whose constraint, class, timing and `fold` mark bind this one. They belong to a
    /// position in the instruction, and do not move with the value when two uses are commuted.
    pub(super) fn binding(&self, operand: usize) -> &'a Operand {
        &self.inst.operands[self.position_of(operand)]
    }

    /// The use whose location the operand `def` must share, if there is one.
    pub fn tie(&self, def: usize) -> Option<usize> {
        use ConstraintView::{Any, Class, Fixed, Limit, Reg, Reuse, Stack};
        use FormView::*;
        let position = match self.inst.operands[def].constraint.view() {
            Reuse(position) => usize::from(position),
            Any | Reg | Class(_) | Stack | Fixed(_) | Limit(_) => return None,
        };
        match self.form.view() {
            ThreeAddress => None,
            AsWritten | Commuted | Folded | CommutedFolded | Deleted => {
                Some(self.position_of(position))
            }
        }
    }

    /// What to blame for a fault of the whole instruction.
    pub(super) fn site(&self) -> Site {
        match self.edit {
            Some(edit) => Site::Edit(edit),
            None => Site::Inst(self.id),
        }
    }

    /// What to blame for a fault of one operand.
    pub(super) fn operand_site(&self, operand: usize) -> Site {
        match self.edit {
            Some(edit) => Site::Edit(edit),
            None => Site::Operand(self.id, operand),
        }
    }

    /// Each operand with its location, which may be [`Location::None`].
    pub(super) fn accesses(&'a self) -> impl Iterator<Item = Access<'a>> {
        let operands = self.inst.operands.iter().zip(self.locations).enumerate();
        operands.map(|(index, (operand, &location))| Access {
            placed: self,
            index,
            operand,
            location,
        })
    }
}

/// One operand of a placed instruction.
#[derive(Clone, Copy)]
pub(super) struct Access<'a> {
    pub placed: &'a Placed<'a>,
    pub index: usize,
    pub operand: &'a Operand,
    pub location: Location,
}

impl Access<'_> {
    pub fn site(&self) -> Site {
        self.placed.operand_site(self.index)
    }

    /// Whether these write the same bits of one value under opposite predicates, so that only one of
    /// them happens. Two halves of a pair are not the same bits.
    pub fn alternates_with(&self, other: &Access) -> bool {
        self.operand.writes()
            && other.operand.writes()
            && self.operand.var == other.operand.var
            && self.operand.part == other.operand.part
            && self.placed.inst.excludes(other.placed.inst)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::case;

    #[test]
    fn a_tie_follows_the_form() {
        let text = "b0:
            op def v0:gr64, def v1:gr64
            add def v2:gr64 reuse(1), use v0, use v1 [commute(1, 2), three-address]
            ret";
        let function = case(text).function;
        let id = InstId::new(1);
        for (form, tie) in [
            (Form::AsWritten, Some(1)),
            (Form::Folded, Some(1)),
            (Form::Commuted, Some(2)),
            (Form::CommutedFolded, Some(2)),
            (Form::ThreeAddress, None),
        ] {
            let placed = Placed { id, inst: &function.insts[id], form, locations: &[], edit: None };
            assert_eq!(placed.tie(0), tie, "{form}");
            assert_eq!(placed.tie(1), None, "{form}");
        }
    }
}
