//! Reads the dumps of earlier releases of regalloc2, from 0.10.0 on.
//!
//! A dump does not say which release wrote it, so each layout is tried. One is taken only if it
//! accounts for every byte or every key, and a file that fits two layouts means the same in both.
//!
//! | Releases | Tiers of registers | Operands | Cold blocks |
//! |---|---|---|---|
//! | 0.10 to 0.13 | lists | 32 bits | no |
//! | 0.14 | sets | 32 bits | no |
//! | 0.15.0 to 0.15.2 | sets | 64 bits | no |

use bincode::Options;
use regalloc2::{Block, Inst, InstRange, MachineEnv, Operand, PReg, PRegSet, VReg};
use serde::Deserialize;

use crate::dump::{Dump, InstData, Opcode};

/// What is said of a file that fits no layout.
pub const RELEASES: &str = "the dumps of regalloc2 0.10.0 to 0.15.4 can be read";

/// The bits that a 32-bit operand has for the number of its value.
const NARROW_VREG_BITS: u32 = 21;

/// The highest such number, which stands for no value.
const NARROW_NO_VALUE: u32 = (1 << NARROW_VREG_BITS) - 1;

pub type Dump0_10 = OlderDump<Vec<PReg>, NarrowOperand>;
pub type Dump0_14 = OlderDump<PRegSet, NarrowOperand>;
type Dump0_15 = OlderDump<PRegSet, Operand>;

/// The fields of [`Dump`], in its order, but for the cold blocks.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OlderDump<Tier, O> {
    machine_env: OlderEnv<Tier>,
    entry_block: Block,
    insts: Vec<OlderInst<O>>,
    blocks: Vec<InstRange>,
    block_preds: Vec<Vec<Block>>,
    block_succs: Vec<Vec<Block>>,
    block_params_in: Vec<Vec<VReg>>,
    block_params_out: Vec<Vec<Vec<VReg>>>,
    num_vregs: usize,
    debug_value_labels: Vec<(VReg, Inst, Inst, u32)>,
    spillslot_size: Vec<usize>,
    multi_spillslot_named_by_last_slot: bool,
    allow_multiple_vreg_defs: bool,
}

#[derive(Deserialize)]
struct OlderEnv<Tier> {
    preferred_regs_by_class: [Tier; 3],
    non_preferred_regs_by_class: [Tier; 3],
    scratch_by_class: [Option<PReg>; 3],
    fixed_stack_slots: Vec<PReg>,
}

#[derive(Deserialize)]
struct OlderInst<O> {
    op: Opcode,
    operands: Vec<O>,
    clobbers: PRegSet,
}

/// An operand of 32 bits. Above the number of its value, it has the same fields as one of 64.
///
/// JSON does not show the width of a number. But a 64-bit operand that fits in 32 has all those
/// fields zero, and then it is the same operand in both widths.
#[derive(Deserialize)]
pub struct NarrowOperand {
    bits: u32,
}

impl From<NarrowOperand> for Operand {
    fn from(NarrowOperand { bits }: NarrowOperand) -> Self {
        let vreg = match bits & NARROW_NO_VALUE {
            NARROW_NO_VALUE => VReg::MAX as u64,
            number => u64::from(number),
        };
        let other_fields = u64::from(bits >> NARROW_VREG_BITS);
        Operand::from_bits(other_fields << 32 | vreg)
    }
}

impl<Tier: IntoIterator<Item = PReg>, O: Into<Operand>> OlderDump<Tier, O> {
    /// Whether it has no more values than 32-bit operands can name.
    pub fn fits_narrow_operands(&self) -> bool {
        self.num_vregs <= NARROW_NO_VALUE as usize
    }

    /// The same function in the present layout.
    pub fn upgrade(self) -> Dump {
        let as_set = |tier: Tier| tier.into_iter().collect::<PRegSet>();
        let machine_env = MachineEnv {
            preferred_regs_by_class: self.machine_env.preferred_regs_by_class.map(as_set),
            non_preferred_regs_by_class: self.machine_env.non_preferred_regs_by_class.map(as_set),
            scratch_by_class: self.machine_env.scratch_by_class,
            fixed_stack_slots: self.machine_env.fixed_stack_slots,
        };
        let mut insts = Vec::with_capacity(self.insts.len());
        for OlderInst { op, operands, clobbers } in self.insts {
            let operands = operands.into_iter().map(Into::into).collect();
            insts.push(InstData { op, operands, clobbers });
        }
        Dump {
            machine_env,
            entry_block: self.entry_block,
            insts,
            blocks: self.blocks,
            block_preds: self.block_preds,
            block_succs: self.block_succs,
            block_params_in: self.block_params_in,
            block_params_out: self.block_params_out,
            num_vregs: self.num_vregs,
            debug_value_labels: self.debug_value_labels,
            spillslot_size: self.spillslot_size,
            multi_spillslot_named_by_last_slot: self.multi_spillslot_named_by_last_slot,
            allow_multiple_vreg_defs: self.allow_multiple_vreg_defs,
            cold_blocks: Vec::new(),
        }
    }
}

/// Reads a `.bin` dump of an earlier release. `options` must refuse bytes that are left over.
pub fn from_bincode(options: impl Options + Copy, bytes: &[u8]) -> Option<Dump> {
    if let Ok(dump) = options.deserialize::<Dump0_15>(bytes) {
        return Some(dump.upgrade());
    }
    if let Ok(dump) = options.deserialize::<Dump0_14>(bytes) {
        return Some(dump.upgrade());
    }
    options.deserialize::<Dump0_10>(bytes).ok().map(Dump0_10::upgrade)
}
