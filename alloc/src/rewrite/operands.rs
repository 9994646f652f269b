//! The location of each operand. Those in the frame wait until the slots are shared out, and then
//! decide whether their instruction is folded. The operands of a deleted instruction stay nowhere.

use regproof_ir::{Allocation, Form, Function, InstId, Location};

use super::place::{Place, Places};
use super::slots::Slots;

/// An operand in the frame.
pub struct InMemory {
    inst: InstId,
    index: usize,
    pub place: Place,
}

/// Fills the table of locations, but for the operands in the frame, which it returns.
pub fn locate_in_registers(places: Places, allocation: &mut Allocation) -> Vec<InMemory> {
    let mut later_bindings = &places.problem.bindings[..];
    let mut in_memory = Vec::new();
    for (inst, locations) in allocation.locations.iter_mut_enumerated() {
        let (bindings, rest) = later_bindings.split_at(locations.len());
        later_bindings = rest;
        if allocation.forms[inst] == Form::Deleted {
            continue;
        }
        for (index, (&binding, location)) in bindings.iter().zip(locations).enumerate() {
            let place = places.of_binding(binding);
            match place {
                Place::SpillSlot { .. } | Place::At(Location::Slot(_)) => {
                    in_memory.push(InMemory { inst, index, place });
                }
                Place::At(found) => *location = found,
            }
        }
    }
    debug_assert!(later_bindings.is_empty(), "each operand has one binding");
    in_memory
}

pub fn locate_in_memory(
    function: &Function,
    slots: &Slots,
    in_memory: &[InMemory],
    allocation: &mut Allocation,
) {
    for &InMemory { inst, index, place } in in_memory {
        allocation.locations[inst][index] = slots.locate(place);
        let operands = &function.insts[inst].operands;
        let form = &mut allocation.forms[inst];
        if *form == Form::AsWritten && operands[index].fold {
            *form = Form::Folded;
        } else if *form == Form::Commuted && operands.iter().any(|operand| operand.fold) {
            // Commuting has traded `fold` too, so it may be written on the other operand.
            *form = Form::CommutedFolded;
        }
    }
}
