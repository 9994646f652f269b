//! The location of each operand. Those in the frame wait until the slots are shared out, and then
//! decide whether their instruction is folded.

use regproof_ir::{Allocation, Form, Function, InstId, Location};

use super::slots::Slots;
use super::transfers::{Place, View};

/// An operand in the frame.
pub struct InMemory {
    inst: InstId,
    index: usize,
    pub place: Place,
}

/// Fills the table of locations, but for the operands in the frame, which it returns.
pub fn place_registers(view: &View, allocation: &mut Allocation) -> Vec<InMemory> {
    let (mut bindings, mut in_memory) = (&view.problem.bindings[..], Vec::new());
    for (id, row) in allocation.locations.iter_mut_enumerated() {
        let own;
        (own, bindings) = bindings.split_at(row.len());
        for (index, (&binding, location)) in own.iter().zip(row).enumerate() {
            match view.bound(binding) {
                _ if allocation.forms[id] == Form::Deleted => {}
                place @ (Place::Home { .. } | Place::At(Location::Slot(_))) => {
                    in_memory.push(InMemory { inst: id, index, place })
                }
                Place::At(found) => *location = found,
            }
        }
    }
    in_memory
}

pub fn place_slots(
    function: &Function,
    slots: &Slots,
    in_memory: &[InMemory],
    allocation: &mut Allocation,
) {
    for &InMemory { inst, index, place } in in_memory {
        allocation.locations[inst][index] = slots.locate(place);
        let (operands, form) = (&function.insts[inst].operands, &mut allocation.forms[inst]);
        match form {
            Form::AsWritten if operands[index].fold => *form = Form::Folded,
            Form::Commuted if operands.iter().any(|operand| operand.fold) => {
                *form = Form::CommutedFolded
            }
            _ => {}
        }
    }
}
