//! A function and its machine, in the types of the release under test.
//!
//! `current` is the release that regproof links, and `release` the one under test. Every block,
//! instruction, value and register keeps its number.

use current::Function as _;
use regproof_regalloc2::Dump;
use release::{
    Block, Inst, InstRange, MachineEnv, Operand, OperandConstraint, OperandKind, OperandPos, PReg,
    PRegSet, RegClass, VReg,
};

/// A dump, with a copy of each table that the release borrows as a slice of its own types.
pub struct Function<'a> {
    dump: &'a Dump,
    blocks: Vec<BlockTables>,
    /// The operands of each instruction.
    operands: Vec<Vec<Operand>>,
}

struct BlockTables {
    succs: Vec<Block>,
    preds: Vec<Block>,
    params: Vec<VReg>,
    /// The arguments of the edge to each successor.
    args: Vec<Vec<VReg>>,
}

fn preg(reg: current::PReg) -> PReg {
    PReg::from_index(reg.index())
}

fn vreg(value: current::VReg) -> VReg {
    let class = match value.class() {
        current::RegClass::Int => RegClass::Int,
        current::RegClass::Float => RegClass::Float,
        current::RegClass::Vector => RegClass::Vector,
    };
    VReg::new(value.vreg(), class)
}

fn vregs(values: &[current::VReg]) -> Vec<VReg> {
    values.iter().copied().map(vreg).collect()
}

fn blocks(blocks: &[current::Block]) -> Vec<Block> {
    blocks.iter().map(|block| Block::new(block.index())).collect()
}

fn register_set(regs: current::PRegSet) -> PRegSet {
    let mut set = PRegSet::empty();
    for reg in regs {
        set.add(preg(reg));
    }
    set
}

/// A tier of allocatable registers, which is a set in later releases.
#[cfg(feature = "env-sets")]
fn tier(regs: current::PRegSet) -> PRegSet {
    register_set(regs)
}

/// A tier of allocatable registers, which is a list in earlier releases.
#[cfg(not(feature = "env-sets"))]
fn tier(regs: current::PRegSet) -> Vec<PReg> {
    regs.into_iter().map(preg).collect()
}

fn operand(operand: &current::Operand) -> Operand {
    use current::OperandConstraint as Theirs;
    if let Some(reg) = operand.as_fixed_nonallocatable() {
        return Operand::fixed_nonallocatable(preg(reg));
    }
    let constraint = match operand.constraint() {
        Theirs::Any => OperandConstraint::Any,
        Theirs::Reg => OperandConstraint::Reg,
        Theirs::FixedReg(reg) => OperandConstraint::FixedReg(preg(reg)),
        Theirs::Reuse(index) => OperandConstraint::Reuse(index),
        #[cfg(feature = "stack")]
        Theirs::Stack => OperandConstraint::Stack,
        #[cfg(feature = "limit")]
        Theirs::Limit(limit) => OperandConstraint::Limit(limit),
        #[allow(unreachable_patterns)]
        other => unreachable!("the handshake rules out {other}"),
    };
    let kind = match operand.kind() {
        current::OperandKind::Def => OperandKind::Def,
        current::OperandKind::Use => OperandKind::Use,
    };
    let position = match operand.pos() {
        current::OperandPos::Early => OperandPos::Early,
        current::OperandPos::Late => OperandPos::Late,
    };
    Operand::new(vreg(operand.vreg()), constraint, kind, position)
}

pub fn environment(env: &current::MachineEnv) -> MachineEnv {
    MachineEnv {
        preferred_regs_by_class: env.preferred_regs_by_class.map(tier),
        non_preferred_regs_by_class: env.non_preferred_regs_by_class.map(tier),
        scratch_by_class: env.scratch_by_class.map(|reg| reg.map(preg)),
        fixed_stack_slots: env.fixed_stack_slots.iter().copied().map(preg).collect(),
    }
}

impl BlockTables {
    fn new(dump: &Dump, block: current::Block) -> Self {
        let succs = blocks(dump.block_succs(block));
        let terminator = dump.block_insns(block).last();
        let mut args = Vec::with_capacity(succs.len());
        for succ in 0..succs.len() {
            args.push(vregs(dump.branch_blockparams(block, terminator, succ)));
        }
        let preds = blocks(dump.block_preds(block));
        let params = vregs(dump.block_params(block));
        Self { succs, preds, params, args }
    }
}

impl<'a> Function<'a> {
    pub fn new(dump: &'a Dump) -> Self {
        let mut function = Self { dump, blocks: Vec::new(), operands: Vec::new() };
        for block in 0..dump.num_blocks() {
            function.blocks.push(BlockTables::new(dump, current::Block::new(block)));
        }
        for inst in 0..dump.num_insts() {
            let operands = dump.inst_operands(current::Inst::new(inst));
            function.operands.push(operands.iter().map(operand).collect());
        }
        function
    }
}

impl release::Function for Function<'_> {
    fn num_insts(&self) -> usize {
        self.operands.len()
    }
    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }
    fn entry_block(&self) -> Block {
        Block::new(0)
    }
    fn block_insns(&self, block: Block) -> InstRange {
        #[cfg(feature = "range-new")]
        let range = InstRange::new;
        #[cfg(not(feature = "range-new"))]
        let range = InstRange::forward;
        let insts = self.dump.block_insns(current::Block::new(block.index()));
        range(Inst::new(insts.first().index()), Inst::new(insts.last().index() + 1))
    }
    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].succs
    }
    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].preds
    }
    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }
    fn is_ret(&self, inst: Inst) -> bool {
        self.dump.is_ret(current::Inst::new(inst.index()))
    }
    fn is_branch(&self, inst: Inst) -> bool {
        self.dump.is_branch(current::Inst::new(inst.index()))
    }
    fn branch_blockparams(&self, block: Block, _: Inst, succ: usize) -> &[VReg] {
        &self.blocks[block.index()].args[succ]
    }
    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[inst.index()]
    }
    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        register_set(self.dump.inst_clobbers(current::Inst::new(inst.index())))
    }
    fn num_vregs(&self) -> usize {
        self.dump.num_vregs()
    }
    fn spillslot_size(&self, class: RegClass) -> usize {
        self.dump.spillslot_size(match class {
            RegClass::Int => current::RegClass::Int,
            RegClass::Float => current::RegClass::Float,
            RegClass::Vector => current::RegClass::Vector,
        })
    }
}
