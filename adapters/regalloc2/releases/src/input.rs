//! A function and its machine, in the types of the release under test.

use current::Function as _;
use regproof_regalloc2::Dump;
use release::{
    Block, Inst, InstRange, MachineEnv, Operand, OperandConstraint, OperandKind, OperandPos, PReg,
    PRegSet, RegClass, VReg,
};

pub struct Function<'a> {
    dump: &'a Dump,
    blocks: Vec<Links>,
    operands: Vec<Vec<Operand>>,
}

struct Links {
    succs: Vec<Block>,
    preds: Vec<Block>,
    params: Vec<VReg>,
    args: Vec<Vec<VReg>>,
}

fn preg(reg: current::PReg) -> PReg {
    PReg::from_index(reg.index())
}

fn vreg(value: current::VReg) -> VReg {
    VReg::new(
        value.vreg(),
        [RegClass::Int, RegClass::Float, RegClass::Vector][value.class() as usize],
    )
}

fn set(regs: current::PRegSet) -> PRegSet {
    regs.into_iter().fold(PRegSet::empty(), |set, reg| set.with(preg(reg)))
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
    let kind = if operand.kind() == current::OperandKind::Def {
        OperandKind::Def
    } else {
        OperandKind::Use
    };
    let position = if operand.pos() == current::OperandPos::Early {
        OperandPos::Early
    } else {
        OperandPos::Late
    };
    Operand::new(vreg(operand.vreg()), constraint, kind, position)
}

pub fn environment(env: &current::MachineEnv) -> MachineEnv {
    #[cfg(not(feature = "env-sets"))]
    let set = |regs: current::PRegSet| regs.into_iter().map(preg).collect();
    MachineEnv {
        preferred_regs_by_class: env.preferred_regs_by_class.map(set),
        non_preferred_regs_by_class: env.non_preferred_regs_by_class.map(set),
        scratch_by_class: env.scratch_by_class.map(|reg| reg.map(preg)),
        fixed_stack_slots: env.fixed_stack_slots.iter().copied().map(preg).collect(),
    }
}

impl<'a> Function<'a> {
    pub fn new(dump: &'a Dump) -> Self {
        let blocks = |blocks: &[current::Block]| {
            blocks.iter().map(|block| Block::new(block.index())).collect()
        };
        let vregs = |values: &[current::VReg]| values.iter().copied().map(vreg).collect();
        let links = |block| Links {
            succs: blocks(dump.block_succs(block)),
            preds: blocks(dump.block_preds(block)),
            params: vregs(dump.block_params(block)),
            args: (0..dump.block_succs(block).len())
                .map(|succ| {
                    vregs(dump.branch_blockparams(block, dump.block_insns(block).last(), succ))
                })
                .collect(),
        };
        let operands = |inst| dump.inst_operands(inst).iter().map(operand).collect();
        Self {
            dump,
            blocks: (0..dump.num_blocks()).map(current::Block::new).map(links).collect(),
            operands: (0..dump.num_insts()).map(current::Inst::new).map(operands).collect(),
        }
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
        set(self.dump.inst_clobbers(current::Inst::new(inst.index())))
    }
    fn num_vregs(&self) -> usize {
        self.dump.num_vregs()
    }
    fn spillslot_size(&self, class: RegClass) -> usize {
        use current::RegClass::{Float, Int, Vector};
        self.dump.spillslot_size([Int, Float, Vector][class as usize])
    }
}
