//! The witness: an allocation in which every value lives in a slot of its own, and is in a register
//! only for the length of an instruction.
//!
//! It exists if each packet has an assignment of registers by itself, which [`assign`](mod@assign)
//! searches for. [`spill_all`] puts reloads before each packet and spills after it, which
//! [`spiller`] turns into edits that the machine has.
//!
//! Nothing here is trusted. Only once the oracles have verified the witness is an allocator that
//! refuses the function at fault.

mod assign;
mod liveness;
mod roomy;
mod spill_all;
mod spiller;

use index_vec::IndexVec;
use regproof_ir::{ClassId, Function, Inst, Machine, Value, abi};

pub use spill_all::{Unallocatable, witness};

/// Whether a packet has an assignment where no physical register is live across it.
pub fn has_assignment(
    machine: &Machine,
    values: &IndexVec<Value, ClassId>,
    packet: &[Inst],
) -> bool {
    if let [inst] = packet
        && roomy::is_roomy(machine, values, inst)
    {
        return true;
    }
    assign::assign(machine, values, packet, &liveness::Live::default()).is_some()
}

/// Whether a packet that has an assignment still has one if it ends a block with no successor.
pub fn can_end_function(machine: &Machine, function: &Function, packet: &[Inst]) -> bool {
    let terminator = packet.last().expect("a packet has an instruction");
    if function.convention.is_none() || !abi::is_exit(machine, terminator) {
        return true;
    }
    assign::assign_exit(machine, function, packet, &liveness::Live::default()).is_some()
}

#[cfg(test)]
mod tests;
