//! The liveness of the physical registers that a function names, such as the flags.
//!
//! The witness must leave those alone while they are live. It needs no liveness of values, as each
//! has a slot for good.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{Function, Inst, InstId, Machine, Operand, UnitSet, Var};

/// The physical units that are live around a packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Live {
    pub before: UnitSet,
    pub after: UnitSet,
}

impl Live {
    /// With these units too, which are live throughout the packet.
    pub fn with(mut self, units: UnitSet) -> Self {
        self.before |= units;
        self.after |= units;
        self
    }
}

/// Whether an operand needs the bits that its value or register had before the packet.
pub fn reads_from_before(operand: &Operand) -> bool {
    operand.reads() && !operand.undef && !operand.new
}

/// What is live around the packet of each instruction, by backward iteration to a fixed point.
pub fn physical_liveness(machine: &Machine, function: &Function) -> IndexVec<InstId, Live> {
    let mut live = index_vec![Live::default(); function.insts.len()];
    let mut packets = Vec::new();
    let mut changed = true;
    while changed {
        changed = false;
        for (id, block) in function.blocks.iter_enumerated().rev() {
            let mut after = UnitSet::default();
            for edge in &block.succs {
                after |= live[function.blocks[edge.target].insts.start].before;
            }
            packets.extend(function.packets(id));
            while let Some(packet) = packets.pop() {
                let before = live_before(machine, &function.insts[packet.clone()].raw, after);
                let around = Live { before, after };
                if live[packet.start] != around {
                    live[packet].raw.fill(around);
                    changed = true;
                }
                after = before;
            }
        }
    }
    live
}

/// All of a packet's reads come before all of its writes.
fn live_before(machine: &Machine, packet: &[Inst], after: UnitSet) -> UnitSet {
    let mut written = UnitSet::default();
    let mut read = UnitSet::default();
    for inst in packet {
        written |= machine.clobbered_by(inst);
        for operand in &inst.operands {
            let Var::Physical(reg) = operand.var else { continue };
            if operand.writes() {
                written |= machine[reg].footprint;
            }
            if reads_from_before(operand) {
                read |= machine[reg].units;
            }
        }
    }
    let mut before = after - written;
    before |= read;
    before
}
