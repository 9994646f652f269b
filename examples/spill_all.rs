//! An allocator of your own, with regproof's whole command line:
//!
//! ```sh
//! cargo run --release --example spill_all -- run --cases 1000
//! ```
//!
//! It keeps every value on the stack. Before an instruction it reloads the inputs, and afterwards
//! it spills the results.

use regproof::{Contender, ir::*};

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
        allocation.frame = 128 * function.values.len() as u32;
        for (id, inst) in function.insts.iter_enumerated() {
            // Every input is read before any result is written, so the two may share a register.
            let mut held = std::collections::HashMap::new();
            for (index, operand) in inst.operands.iter().enumerate() {
                let value = operand.value().expect("physical operands were not asked for");
                let class = &machine[function.values[value]];
                let slot =
                    Location::Slot(Slot { offset: 128 * value.raw(), bytes: class.bytes as u16 });
                allocation.locations[id][index] = slot;
                if operand.constraint == Constraint::Any {
                    continue;
                }
                let free =
                    |&&reg: &&Reg| *held.entry((operand.role, reg)).or_insert(value) == value;
                let reg = class.registers.iter().find(free).map(|&reg| Location::Reg(reg));
                let reg = reg.ok_or(AllocError::GaveUp("out of registers".into()))?;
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

#[test]
fn allocates_rightly() {
    let mut campaign = regproof::Campaign::new([Contender::new(|| SpillAll)]);
    campaign.cases.targets.push(regproof::Target::Synthetic(None));
    campaign.budget = regproof::Budget::Cases(100);
    campaign.run().unwrap().assert_verified();
}
