//! Calls that return twice, as `setjmp` does.
//!
//! Any later call may be the `longjmp` that makes one return again. So each call gets an edge to a
//! block that does what `longjmp` does, and that leads to the point after the `setjmp`. There the
//! callee-saved registers are as they were at the first return, and the frame is as it is now.
//!
//! C promises that a variable keeps its value only if it has not been changed in between. So a
//! virtual register has a *shadow*, which is filled at the first return, is made undefined by any
//! write to the register, and gives the register its value at the second.

use regproof_ir::{Inst, Location, Role, Value};

use super::draft::Draft;
use super::machine::widest_preserved;
use super::original::whole;
use crate::survey::Surroundings;
use crate::translate::place::Place;
use crate::translate::step::{MoveKind, Op, OpId};

/// The instruction of `__builtin_setjmp`, which names the block at which it returns again.
const BUILTIN: &str = "EH_SjLj_Setup";

/// An op from before the pass that may return twice.
pub struct SecondReturn<'s, 'a> {
    pub op: &'s Op<'a>,
    /// The places from before the pass that are restored, each with its shadow.
    shadows: Vec<(Place, Value)>,
    /// Those from after it, each with the place of its copy.
    copies: Vec<(Place, Location)>,
}

impl SecondReturn<'_, '_> {
    /// The position of the block at which it returns again, unless that is right after it.
    pub fn target(&self) -> Option<usize> {
        self.op.targets.first().copied()
    }
}

fn returns_twice(op: &Op, surroundings: &Surroundings) -> bool {
    if !op.form.call || op.form.returns {
        return op.opcode == BUILTIN;
    }
    let mut literals = op.operands.iter().filter_map(|operand| operand.literal());
    surroundings.may_return_twice(literals.find_map(|text| Some(text.split_once('@')?.1)))
}

impl<'s, 'a> Draft<'s, 'a> {
    pub fn second_returns(&mut self, surroundings: &Surroundings) -> Vec<SecondReturn<'s, 'a>> {
        let tables = self.tables;
        let mut all = Vec::new();
        for op in self.before.ops().filter(|op| returns_twice(op, surroundings)) {
            let mut registers = widest_preserved(tables, op.mask.unwrap_or_default());
            registers.retain(|&reg| !tables.is_constant(reg));
            let physical = || registers.iter().map(|&reg| Place::physical(tables, reg));

            let mut shadows = Vec::new();
            for place in physical().chain(self.before.cells.virtual_registers()) {
                let shadow = self.stand_in(&place);
                shadows.push((place, shadow));
            }
            // What is still virtual afterwards may yet get a callee-saved register.
            let mut copies = Vec::new();
            for place in physical().chain(self.after.cells.virtual_registers()) {
                let copy = self.fresh_slot(place.width(), "the buffer of a `setjmp`");
                copies.push((place, copy));
            }
            all.push(SecondReturn { op, shadows, copies });
        }
        all
    }

    /// Adds what the op with this id saves as it first returns, if it is among `all`.
    pub fn first_return(&mut self, all: &[SecondReturn], op: OpId) -> Option<usize> {
        let index = all.iter().position(|second| second.op.id() == op)?;
        for (place, shadow) in &all[index].shadows {
            let source = self.variable(Role::Use, place);
            self.copy(whole(Role::Def, *shadow), Some(source));
        }
        for (place, copy) in &all[index].copies {
            let source = self.location(place);
            self.transfer(*copy, Some(source), place.width());
        }
        Some(index)
    }

    /// Takes note that the function from before has written a place.
    pub fn note_change(&mut self, all: &[SecondReturn], written: &Place) {
        if written.cell().is_none() {
            return;
        }
        for second in all {
            let found = second.shadows.iter().find(|(place, _)| place.storage == written.storage);
            if let Some(&(_, shadow)) = found {
                self.copy(whole(Role::Def, shadow), None);
            }
        }
    }

    /// Adds what happens between a `longjmp` and the second return.
    pub fn return_again(&mut self, second: &SecondReturn) {
        let results = second.op.defs().filter(|def| def.place.register().is_some());
        let results: Vec<&Place> = results.map(|def| &def.place).collect();
        let operands = results.iter().map(|place| self.variable(Role::Def, place)).collect();
        let locations = results.iter().map(|place| self.location(place)).collect();
        let mut inst = Inst::new("the second return", operands);
        inst.call = Some(self.machine.convention(second.op.mask.unwrap_or("CustomRegMask()")));
        self.add_kept(inst, locations);

        for (place, shadow) in &second.shadows {
            self.assign(place, Some(whole(Role::Use, *shadow)), MoveKind::Narrow);
        }
        for (place, copy) in &second.copies {
            self.write(place, Some(*copy), MoveKind::Narrow);
        }
        self.forget_loads();
    }
}
