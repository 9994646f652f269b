//! A function in a form that is easy to cut, and the mending that follows each cut.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use regproof_ir::{
    BlockId, Case, ClassId, Constraint, ConventionId, Edge, Function, Inst, InstKind, Machine,
    Operand, Value, Var,
};

#[derive(Clone, Hash)]
pub struct Block {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub succs: Vec<Edge>,
    pub frequency: u32,
}

/// An instruction's block, and its index there.
pub type At = (BlockId, usize);

#[derive(Clone)]
pub struct Draft {
    pub machine: Arc<Machine>,
    pub convention: Option<ConventionId>,
    pub values: IndexVec<Value, ClassId>,
    pub blocks: IndexVec<BlockId, Block>,
    /// The original defines each value on every path to its reads, so the draft must too.
    strict: bool,
}

/// Makes an instruction an opaque one of no machine, as it must be once its operands change.
pub fn make_abstract(inst: &mut Inst) {
    (inst.opcode, inst.immediate) = ("op".into(), None);
    if matches!(inst.kind, InstKind::Copy | InstKind::Remat | InstKind::Constant) {
        inst.kind = InstKind::Pure;
    }
}

/// Removes an operand, with all that refers to it.
pub fn remove_operand(inst: &mut Inst, gone: usize) {
    let moved = |index: usize| (index != gone).then(|| index - usize::from(index > gone));
    inst.operands.remove(gone);
    for operand in &mut inst.operands {
        if let Some(input) = operand.reused() {
            operand.constraint =
                moved(input).map_or(Constraint::Reg, |input| Constraint::Reuse(input as u16));
        }
    }
    inst.commute = inst.commute.and_then(|(a, b)| moved(a).zip(moved(b)));
    inst.guard = inst
        .guard
        .and_then(|guard| Some(regproof_ir::Guard { operand: moved(guard.operand)?, ..guard }));
    inst.three_address &= inst.operands.iter().any(|operand| operand.reused().is_some());
    make_abstract(inst);
}

fn defines(operand: &Operand) -> Option<Value> {
    operand.value().filter(|_| operand.writes())
}

impl Draft {
    pub fn of(case: &Case) -> Self {
        let function = &case.function;
        let blocks = function.blocks.iter().map(|block| Block {
            params: block.params.clone(),
            insts: function.insts[block.insts.clone()].raw.to_vec(),
            succs: block.succs.clone(),
            frequency: block.frequency,
        });
        let mut draft = Self {
            machine: case.machine.clone(),
            convention: function.convention,
            values: function.values.clone(),
            blocks: blocks.collect(),
            strict: true,
        };
        let mut trial = draft.clone();
        trial.order_blocks();
        draft.strict = !trial.drop_undefined_reads();
        draft
    }

    /// A hash that tells apart the drafts of one reduction, in which a machine only ever shrinks.
    pub fn identity(&self) -> u64 {
        let (machine, mut hasher) = (&self.machine, DefaultHasher::new());
        (machine.register_limit(), machine.description().declarations.len()).hash(&mut hasher);
        machine.registers().iter().for_each(|reg| reg.name.hash(&mut hasher));
        machine.classes().iter().for_each(|class| class.name.hash(&mut hasher));
        (self.convention, &self.values, &self.blocks).hash(&mut hasher);
        hasher.finish()
    }

    pub fn positions(&self) -> impl DoubleEndedIterator<Item = (At, &Inst)> {
        let blocks = self.blocks.iter_enumerated();
        blocks.flat_map(|(id, block)| {
            block.insts.iter().enumerate().map(move |(index, inst)| ((id, index), inst))
        })
    }

    pub fn inst(&mut self, (block, index): At) -> &mut Inst {
        &mut self.blocks[block].insts[index]
    }

    pub fn insts_mut(&mut self) -> impl Iterator<Item = &mut Inst> {
        self.blocks.iter_mut().flat_map(|block| &mut block.insts)
    }

    /// Makes every mention of one value name another.
    pub fn rename(&mut self, mut new: impl FnMut(Value) -> Value) {
        for block in &mut self.blocks {
            block.params.iter_mut().for_each(|param| *param = new(*param));
            for operand in block.insts.iter_mut().flat_map(|inst| &mut inst.operands) {
                operand.var = operand.value().map_or(operand.var, |value| Var::Value(new(value)));
            }
            block.succs.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = new(*arg));
        }
    }

    pub fn remove_param(&mut self, block: BlockId, index: usize) -> Value {
        let edges = self.blocks.iter_mut().flat_map(|block| &mut block.succs);
        edges.filter(|edge| edge.target == block).for_each(|edge| _ = edge.args.remove(index));
        self.blocks[block].params.remove(index)
    }

    /// Mends what a step has broken and puts the draft in canonical form. Gives it as a case, if
    /// that is valid.
    pub fn settle(&mut self) -> Option<Case> {
        self.order_blocks();
        while self.drop_undefined_reads() {}
        let (old, mut new) = (std::mem::take(&mut self.values), IndexVec::new());
        let mut numbers: IndexVec<Value, Option<Value>> = index_vec![None; old.len()];
        self.rename(|value| *numbers[value].get_or_insert_with(|| new.push(old[value])));
        self.values = new;
        let mut function = Function::new("reduced");
        (function.convention, function.values) = (self.convention, self.values.clone());
        for block in &mut self.blocks {
            block.insts.first_mut()?.joined = false;
            let id =
                function.push_block(block.params.clone(), block.insts.clone(), block.succs.clone());
            function.blocks[id].frequency = block.frequency;
        }
        function.validate(&self.machine).ok()?;
        Some(Case::new(self.machine.clone(), function))
    }

    /// Drops the blocks that can't be reached. The others keep their order.
    fn order_blocks(&mut self) {
        let mut reached: IndexVec<BlockId, bool> = index_vec![false; self.blocks.len()];
        let mut stack = vec![BlockId::new(0)];
        while let Some(block) = stack.pop() {
            if !std::mem::replace(&mut reached[block], true) {
                stack.extend(self.blocks[block].succs.iter().map(|edge| edge.target));
            }
        }
        let kept: IndexVec<BlockId, BlockId> =
            reached.indices().filter(|&block| reached[block]).collect();
        let mut keep = reached.iter();
        self.blocks.retain(|_| keep.next() == Some(&true));
        for edge in self.blocks.iter_mut().flat_map(|block| &mut block.succs) {
            edge.target = kept.binary_search(&edge.target).expect("a successor is reached");
        }
    }

    /// The values that are defined as each block starts, before its parameters.
    fn defined_on_entry(&self) -> IndexVec<BlockId, FixedBitSet> {
        let defs = |block: &Block| {
            let operands = block.insts.iter().flat_map(|inst| &inst.operands);
            let mut set = FixedBitSet::with_capacity(self.values.len());
            set.extend(
                operands.filter_map(defines).chain(block.params.iter().copied()).map(Value::index),
            );
            set
        };
        let defs: IndexVec<BlockId, FixedBitSet> = self.blocks.iter().map(defs).collect();
        let mut anywhere = FixedBitSet::with_capacity(self.values.len());
        defs.iter().for_each(|set| anywhere.union_with(set));
        let (mut sets, mut changed) = (index_vec![anywhere; self.blocks.len()], self.strict);
        if self.strict {
            sets[BlockId::new(0)].clear();
        }
        while std::mem::take(&mut changed) {
            for (id, block) in self.blocks.iter_enumerated() {
                let out = &sets[id] | &defs[id];
                for edge in &block.succs {
                    changed |= !sets[edge.target].is_subset(&out);
                    sets[edge.target].intersect_with(&out);
                }
            }
        }
        sets
    }

    /// Drops the operands, and the parameters, that would get a value which nothing has defined.
    fn drop_undefined_reads(&mut self) -> bool {
        let (mut changed, mut starved) = (false, Vec::new());
        let sets = self.defined_on_entry();
        for (mut defined, block) in sets.into_iter().zip(&mut self.blocks) {
            defined.extend(block.params.iter().map(|param| param.index()));
            for packet in block.insts.chunk_by_mut(|_, next| next.joined) {
                let mut written = Vec::new();
                for inst in packet {
                    let lacks = |operand: &Operand| {
                        operand.value().is_some_and(|value| match operand.new {
                            true => !written.contains(&value),
                            false => {
                                operand.reads()
                                    && !operand.undef
                                    && !defined.contains(value.index())
                            }
                        })
                    };
                    while let Some(index) = inst.operands.iter().position(lacks) {
                        remove_operand(inst, index);
                        changed = true;
                    }
                    written.extend(inst.operands.iter().filter_map(defines));
                }
                defined.extend(written.into_iter().map(Value::index));
            }
            for edge in &block.succs {
                let lacking =
                    edge.args.iter().enumerate().filter(|(_, arg)| !defined.contains(arg.index()));
                starved.extend(lacking.map(|(index, _)| (edge.target, index)));
            }
        }
        starved.sort_unstable();
        starved.dedup();
        starved.iter().rev().for_each(|&(block, index)| _ = self.remove_param(block, index));
        changed || !starved.is_empty()
    }
}
