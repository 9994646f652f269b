//! Functions: a control-flow graph of instructions over virtual and physical registers.
//!
//! Nothing here assumes SSA. Blocks own consecutive runs of the instruction table, in order, and
//! the last instruction of each block is its terminator.

use std::ops::Range;

use index_vec::IndexVec;
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, ToSmolStr};

use crate::ids::{BlockId, ClassId, ConventionId, InstId, Value};
use crate::inst::Inst;
use crate::machine::Machine;
use crate::operand::{Operand, Var};

/// The input of an allocator.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Function {
    /// A name for messages.
    pub name: SmolStr,
    /// The convention whose preserved registers this function must save before it writes them.
    pub convention: Option<ConventionId>,
    /// The class of each value.
    pub values: IndexVec<Value, ClassId>,
    /// The blocks. The first is the entry.
    pub blocks: IndexVec<BlockId, Block>,
    /// The instructions of all blocks, in block order.
    pub insts: IndexVec<InstId, Inst>,
}

/// A basic block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Block {
    /// The label, where it is not `b` and the block's index.
    pub name: Option<SmolStr>,
    /// The values that each incoming edge defines, all at once.
    pub params: Vec<Value>,
    /// The block's instructions.
    pub insts: Range<InstId>,
    /// Where the terminator may go. A block with no successor returns.
    pub succs: Vec<Edge>,
    /// How often the block runs, relative to the others.
    pub frequency: u32,
}

/// An edge of the control-flow graph.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Edge {
    /// The successor.
    pub target: BlockId,
    /// One value for each parameter of the successor.
    pub args: Vec<Value>,
}

impl Block {
    /// The block's instructions, in order.
    pub fn inst_ids(
        &self,
    ) -> impl DoubleEndedIterator<Item = InstId> + ExactSizeIterator + Clone + use<> {
        (self.insts.start.index()..self.insts.end.index()).map(InstId::new)
    }

    /// The last instruction.
    pub fn terminator(&self) -> InstId {
        self.insts.end - 1
    }
}

impl Function {
    /// A function with no blocks yet.
    pub fn new(name: impl Into<SmolStr>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Appends a block of frequency 1.
    pub fn push_block(
        &mut self,
        params: Vec<Value>,
        insts: impl IntoIterator<Item = Inst>,
        succs: Vec<Edge>,
    ) -> BlockId {
        let start = self.insts.next_idx();
        self.insts.extend(insts);
        let insts = start..self.insts.next_idx();
        self.blocks.push(Block { name: None, params, insts, succs, frequency: 1 })
    }

    /// The label of a block.
    pub fn block_name(&self, block: BlockId) -> SmolStr {
        match &self.blocks[block].name {
            Some(name) => name.clone(),
            None => block.to_smolstr(),
        }
    }

    /// The block that holds an instruction.
    pub fn block_of(&self, inst: InstId) -> BlockId {
        // Blocks hold the instructions in order, so this is the first that ends after it.
        BlockId::new(self.blocks.raw.partition_point(|block| block.insts.end <= inst))
    }

    /// A block's packets. An instruction in no packet is a packet of one.
    pub fn packets(&self, block: BlockId) -> impl Iterator<Item = Range<InstId>> + '_ {
        let mut next = self.blocks[block].insts.start;
        let end = self.blocks[block].insts.end;
        std::iter::from_fn(move || {
            if next >= end {
                return None;
            }
            let first = next;
            next += 1;
            while next < end && self.insts[next].joined {
                next += 1;
            }
            Some(first..next)
        })
    }

    /// The operand, earlier in the packet of `inst`, that writes what the `new` use `operand` reads.
    pub fn producer(&self, mut inst: InstId, operand: &Operand) -> Option<(InstId, usize)> {
        while self.insts[inst].joined && inst > 0 {
            inst -= 1;
            for (index, earlier) in self.insts[inst].operands.iter().enumerate() {
                if earlier.writes() && earlier.var == operand.var && earlier.part == operand.part {
                    return Some((inst, index));
                }
            }
        }
        None
    }

    /// The width in bytes of all that `var` names.
    #[inline]
    pub fn var_bytes(&self, machine: &Machine, var: Var) -> u32 {
        match var {
            Var::Value(value) => machine[self.values[value]].bytes,
            Var::Physical(reg) => machine[reg].bytes,
        }
    }

    /// The bytes of its value that an operand touches.
    #[inline]
    pub fn operand_bytes(&self, machine: &Machine, operand: &Operand) -> Range<u32> {
        match operand.part {
            Some(part) => machine[part].bytes.clone(),
            None => 0..self.var_bytes(machine, operand.var),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::operand::{Constraint, Role};

    fn inst(role: Role, value: usize) -> Inst {
        Inst::new("op", vec![Operand::new(role, Value::new(value), Constraint::Reg)])
    }

    fn joined(inst: Inst) -> Inst {
        Inst { joined: true, ..inst }
    }

    /// Block 0 holds `def v0` alone. Block 1 holds `def v0`, then a packet of three.
    fn function() -> Function {
        let mut function = Function::new("f");
        function.push_block(vec![], [inst(Role::Def, 0)], vec![]);
        let insts = [
            inst(Role::Def, 0),
            inst(Role::Def, 1),
            joined(inst(Role::Use, 0)),
            joined(inst(Role::Use, 1)),
        ];
        function.push_block(vec![], insts, vec![]);
        function
    }

    #[test]
    fn each_instruction_is_found_in_its_block() {
        let function = function();
        for (id, block) in function.blocks.iter_enumerated() {
            for inst in block.inst_ids() {
                assert_eq!(function.block_of(inst), id);
            }
        }
    }

    #[test]
    fn packets_tile_their_block() {
        let packets: Vec<_> = function().packets(BlockId::new(1)).collect();
        assert_eq!(packets, [InstId::new(1)..InstId::new(2), InstId::new(2)..InstId::new(5)]);
    }

    #[test]
    fn a_producer_is_sought_only_within_the_packet() {
        let function = function();
        let producer = |id| function.producer(InstId::new(id), &function.insts[id].operands[0]);
        assert_eq!(producer(4), Some((InstId::new(2), 0)));
        assert_eq!(producer(3), None);
    }
}
