//! The prices of the cost model.
//!
//! One model prices every allocator's work. A move, a remat and an operand in memory cost 1, and a
//! spill or a reload costs 2, each times the frequency of its block. An edge is as frequent as the
//! less frequent of its ends.

use crate::allocation::Point;
use crate::function::Function;
use crate::location::Location;
use crate::machine::Machine;
use crate::operand::{Constraint, Operand};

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
    match point {
        Point::Before(inst) => function.blocks[function.block_of(inst)].frequency.into(),
        Point::Edge(block, succ) => {
            let source = &function.blocks[block];
            let target = &function.blocks[source.succs[succ as usize].target];
            source.frequency.min(target.frequency).into()
        }
        Point::Past(_) => 0,
    }
}
