//! What an allocation costs at the prices of [`regproof_ir::cost`], and which of its freedoms it
//! uses.

#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

use regproof_ir::cost::{MEMORY_OPERAND, MOVE, REMAT, SPILL, frequency, is_priced};
use regproof_ir::view::{EditView, FormView, KindView, View};
use regproof_ir::{Allocation, Edit, Form, Function, Inst, Location, Machine, Point, Rest};
use serde::{Deserialize, Serialize};

/// Declares the counts once, for both the struct and its sum.
macro_rules! usage {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// Counts of what allocations do.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default)]
        #[non_exhaustive]
        pub struct Usage {
            $($(#[$doc])* pub $field: u64,)*
        }

        impl std::ops::AddAssign for Usage {
            fn add_assign(&mut self, other: Self) {
                $(self.$field = self.$field.saturating_add(other.$field);)*
            }
        }
    };
}

usage! {
    /// The frequency-weighted cost.
    cost,
    /// The bytes of the frame.
    frame,
    /// Transfers from a register to memory.
    spills,
    /// Transfers from memory to a register.
    reloads,
    /// Transfers between registers, among them copies that remain.
    moves,
    /// Repeats of rematerializable instructions.
    remats,
    /// Those of the repeats that read a value.
    dependent_remats,
    /// Instructions with a folded operand.
    folded,
    /// Commuted instructions.
    commuted,
    /// Instructions in their three-address form.
    three_address,
    /// Copies that are gone, with no edit on either side that could stand for them.
    coalesced,
    /// Other instructions that are deleted.
    deleted,
}

impl Usage {
    /// Measures an allocation that passes [`Allocation::check_shape`].
    pub fn of(machine: &Machine, function: &Function, allocation: &Allocation) -> Self {
        let mut usage = Self { frame: allocation.frame.into(), ..Self::default() };
        // The entry after the last instruction saves a test at the end of the function.
        let mut has_edit_before = vec![false; function.insts.len() + 1];
        for (point, edit) in &allocation.edits {
            match point {
                Point::Before(inst) => has_edit_before[inst.index()] = true,
                Point::Edge(..) | Point::Past(_) => {}
            }
            let price = usage.count_edit(machine, function, edit);
            usage.cost += price * frequency(function, *point);
        }
        for block in &function.blocks {
            for id in block.inst_ids() {
                let inst = &function.insts[id];
                let form = allocation.forms[id];
                let locations = &allocation.locations[id];
                let price = match inst.kind.view() {
                    KindView::Copy if is_real_move(inst, form, locations) => {
                        usage.count_transfer(machine, locations[0], locations[1])
                    }
                    KindView::Copy => {
                        if !has_edit_before[id.index()] && !has_edit_before[id.index() + 1] {
                            usage.coalesced += 1;
                        }
                        0
                    }
                    KindView::Opaque | KindView::Pure | KindView::Remat | KindView::Constant => {
                        usage.count_form(machine, inst, form, locations)
                    }
                };
                usage.cost += price * u64::from(block.frequency);
            }
        }
        usage
    }

    /// Counts an edit, and gives its price.
    fn count_edit(&mut self, machine: &Machine, function: &Function, edit: &Edit) -> u64 {
        match edit.view() {
            EditView::Move(edit) => self.count_transfer(machine, edit.to, edit.from),
            EditView::Remat(remat) => {
                self.remats += 1;
                let operands = &function.insts[remat.inst].operands;
                if operands.iter().any(|operand| operand.reads() && operand.value().is_some()) {
                    self.dependent_remats += 1;
                }
                REMAT
            }
        }
    }

    /// Counts a move, a spill or a reload, and gives its price.
    fn count_transfer(&mut self, machine: &Machine, to: Location, from: Location) -> u64 {
        let (count, price) = match (machine.is_memory(to), machine.is_memory(from)) {
            // The rules allow only a move from a slot to itself, which is no code.
            (true, true) => return 0,
            (true, false) => (&mut self.spills, SPILL),
            (false, true) => (&mut self.reloads, SPILL),
            (false, false) => (&mut self.moves, MOVE),
        };
        *count += 1;
        price
    }

    /// Counts the form of an instruction that is no copy, and gives the price of its operands.
    fn count_form(
        &mut self,
        machine: &Machine,
        inst: &Inst,
        form: Form,
        locations: &[Location],
    ) -> u64 {
        let mut in_memory = 0;
        for (operand, &location) in inst.operands.iter().zip(locations) {
            if is_priced(machine, operand, location) {
                in_memory += 1;
            }
        }
        // A folded form may leave all its operands in registers, and then nothing is folded.
        let folded = u64::from(in_memory > 0);
        match form.view() {
            FormView::AsWritten => {}
            FormView::Commuted => self.commuted += 1,
            FormView::ThreeAddress => self.three_address += 1,
            FormView::Folded => self.folded += folded,
            FormView::CommutedFolded => {
                self.commuted += 1;
                self.folded += folded;
            }
            FormView::Deleted => {
                self.deleted += 1;
                return 0;
            }
        }
        in_memory * MEMORY_OPERAND
    }
}

/// Whether a copy is left as an instruction that does something.
fn is_real_move(copy: &Inst, form: Form, locations: &[Location]) -> bool {
    use FormView::*;
    let is_emitted = match form.view() {
        AsWritten | Commuted | ThreeAddress | Folded | CommutedFolded => true,
        Deleted => false,
    };
    let &[to, from] = locations else { return false };
    // A move from a register to itself is still needed for the zeros that it writes.
    let writes_zeros = match copy.operands[0].rest {
        Rest::Zeroing => true,
        Rest::Preserving | Rest::Undefining => false,
    };
    is_emitted && (to != from || writes_zeros)
}

#[cfg(test)]
mod tests {
    use regproof_ir::Case;

    use super::*;

    #[test]
    fn each_thing_is_counted_and_priced_by_the_frequency_of_its_block() {
        let text = "regproof 1
            machine x86-64
            function f
            allocation frame 8
            b0:
                li def v0:gr64, 1 [constant] => deleted
              + remat v0 @rax
              + slot(0) = rax
                jump -> b1
            b1 frequency 10:
                copy def v1:gr64 @rcx, use v0 @rax
                copy def v2:gr64 @rcx, use v1 @rcx
                add def v3:gr64 reuse(1) @rcx, use v2 @rcx, use v0 fold @slot(0) => folded
              + rax = slot(0)
                ret use v0 @rax";
        let (case, _) = Case::from_text("test", text).unwrap();
        let expected = Usage {
            cost: REMAT + SPILL + 10 * (MOVE + MEMORY_OPERAND + SPILL),
            frame: 8,
            spills: 1,
            reloads: 1,
            moves: 1,
            remats: 1,
            folded: 1,
            coalesced: 1,
            deleted: 1,
            ..Usage::default()
        };
        let allocation = case.allocation.as_ref().unwrap();
        assert_eq!(Usage::of(&case.machine, &case.function, allocation), expected);
    }
}
