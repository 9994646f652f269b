//! An allocator of your own, with regproof's whole command line:
//!
//! ```sh
//! cargo run --release --example spill_all -- run --cases 1000
//! ```
//!
//! It keeps every value on the stack, and gives each operand of an instruction its own register.

use regproof::ir::{
    AllocError, Allocation, Feature, Features, Function, Location, Machine, Point, Slot,
};
use regproof::{Allocator, Contender};

struct SpillAll;

impl Allocator for SpillAll {
    fn name(&self) -> String {
        "spill-all".into()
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
        allocation.frame = 64 * function.values.len() as u32;
        for (id, inst) in function.insts.iter_enumerated() {
            for (index, operand) in inst.operands.iter().enumerate() {
                let value = operand.value().expect("physical operands were not asked for");
                let class = &machine[function.values[value]];
                let reg = class
                    .registers
                    .get(index)
                    .ok_or(AllocError::GaveUp("too many operands".into()))?;
                let slot = Slot { offset: 64 * value.raw(), bytes: class.bytes as u16 };
                let (reg, slot) = (Location::Reg(*reg), Location::Slot(slot));
                allocation.locations[id][index] = reg;
                if operand.reads() {
                    allocation.push_move(Point::Before(id), reg, slot);
                } else if function.blocks[function.block_of(id)].terminator() != id {
                    allocation.push_move(Point::Before(id + 1), slot, reg);
                }
            }
        }
        allocation.save_what_is_written(machine, function);
        Ok(allocation)
    }
}

fn main() -> std::process::ExitCode {
    regproof::main_with([Contender::new(|| SpillAll)])
}
