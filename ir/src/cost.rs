//! The prices of the cost model.
//!
//! One model prices every allocator's work. A move, a remat and an operand in memory cost 1, and a
//! spill or a reload costs 2, each times the frequency of its block. An edge is as frequent as the
//! less frequent of its ends.

use crate::{Constraint, Function, Location, Machine, Operand, Point};

/// A transfer between registers.
pub const MOVE: u64 = 1;
/// A repeat of a rematerializable instruction.
pub const REMAT: u64 = 1;
/// An operand that is in memory by the allocator's choice.
pub const MEMORY_OPERAND: u64 = 1;
/// A spill or a reload.
pub const SPILL: u64 = 2;

/// Whether an operand is in memory by the allocator's choice.
pub fn is_priced(machine: &Machine, operand: &Operand, location: Location) -> bool {
    let forced = matches!(operand.constraint, Constraint::Stack | Constraint::Fixed(_));
    !forced && machine.is_memory(location)
}

/// How often the edits at a point run.
pub fn frequency(function: &Function, point: Point) -> u64 {
    u64::from(match point {
        Point::Before(inst) => function.blocks[function.block_of(inst)].frequency,
        Point::Edge(block, index) => {
            let from = &function.blocks[block];
            from.frequency.min(function.blocks[from.succs[index as usize].target].frequency)
        }
        Point::Past(_) => 0,
    })
}
