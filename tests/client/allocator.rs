//! The client's own allocators, and the cases that its tests share.

use std::collections::HashMap;

use regproof::Allocator;
use regproof::ir::{
    AllocError, Allocation, Case, Constraint, Feature, Features, Function, Location, Machine,
    Point, Slot,
};

/// A right allocation, with one spill and one reload.
pub const RIGHT: &str = "regproof 1
machine x86-64
expect verified
function f
allocation frame 8
b0:
    op def v0:gr64 @rax
  + slot(0) = rax
    op def v1:gr64 @rax
  + rcx = slot(0)
    ret use v0 @rcx, use v1 @rax
";

/// An allocation that reads a register which nothing has written.
pub const WRONG: &str = "regproof 1
machine x86-64
function f
allocation
b0:
    op def v0:gr64 @rax
    ret use v0 @rcx
";

pub fn case(text: &str) -> Case {
    Case::from_text("case.rp", text).unwrap().0
}

/// The bytes of the frame that each value gets.
const SLOT_BYTES: u32 = 128;

/// Keeps every value on the stack, and brings it into a register for one instruction at a time.
#[derive(Clone, Copy, PartialEq)]
pub enum SpillAll {
    Right,
    /// It leaves out every reload.
    Forgetful,
}

impl Allocator for SpillAll {
    fn name(&self) -> String {
        match self {
            SpillAll::Right => "spill-all".into(),
            SpillAll::Forgetful => "forgetful".into(),
        }
    }

    fn features(&self) -> Features {
        Features::NONE.with([Feature::ControlFlow, Feature::CriticalEdges])
    }

    fn allocate(
        &mut self,
        machine: &Machine,
        function: &Function,
    ) -> Result<Allocation, AllocError> {
        let mut allocation = Allocation::new(function);
        allocation.frame = SLOT_BYTES * function.values.len() as u32;
        for (id, inst) in function.insts.iter_enumerated() {
            // Every input is read before any result is written, so the two may share a register.
            let mut held = HashMap::new();
            for (index, operand) in inst.operands.iter().enumerate() {
                let value = operand.value().expect("physical operands were not asked for");
                let class = &machine[function.values[value]];
                let offset = SLOT_BYTES * value.raw();
                let slot = Location::Slot(Slot { offset, bytes: class.bytes as u16 });
                if operand.constraint == Constraint::Any {
                    allocation.locations[id][index] = slot;
                    continue;
                }
                let mut registers = class.registers.iter().copied();
                let Some(reg) = registers
                    .find(|&reg| *held.entry((operand.role, reg)).or_insert(value) == value)
                else {
                    return Err(AllocError::GaveUp("out of registers".into()));
                };
                let reg = Location::Reg(reg);
                allocation.locations[id][index] = reg;
                if operand.reads() && *self == SpillAll::Right {
                    allocation.push_move(Point::Before(id), reg, slot);
                }
                if operand.writes() && function.blocks[function.block_of(id)].terminator() != id {
                    allocation.push_move(Point::Before(id + 1), slot, reg);
                }
            }
        }
        allocation.save_what_is_written(machine, function);
        Ok(allocation)
    }
}

/// Answers every function with one error.
pub struct Failing(pub AllocError);

impl regproof::ir::Allocator for Failing {
    fn name(&self) -> String {
        "failing".into()
    }

    fn features(&self) -> Features {
        Features::all()
    }

    fn allocate(&mut self, _: &Machine, _: &Function) -> Result<Allocation, AllocError> {
        Err(self.0.clone())
    }
}
