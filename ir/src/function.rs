//! Functions: a control-flow graph of instructions over virtual and physical registers.
//!
//! Nothing here assumes SSA. Blocks own consecutive runs of the instruction table, in order, and
//! the last instruction of each block is its terminator.

use std::ops::Range;

use index_vec::IndexVec;
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, ToSmolStr};

use crate::{BlockId, ClassId, ConventionId, InstId, Machine, Reg, SubReg, Value};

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

/// An instruction, and what an allocator may do with it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Inst {
    /// The mnemonic. Only messages and the identity of constants depend on it.
    pub opcode: SmolStr,
    /// The immediate operand.
    pub immediate: Option<i64>,
    /// How much the oracles know of the result.
    pub kind: InstKind,
    /// The register operands.
    pub operands: Vec<Operand>,
    /// Registers that hold rubbish afterwards. No def or late use may share one.
    pub clobbers: Vec<Reg>,
    /// A call: all that this convention does not preserve is clobbered, except fixed defs.
    pub call: Option<ConventionId>,
    /// Two uses that may trade constraints.
    pub commute: Option<(usize, usize)>,
    /// The instruction has a form in which its `reuse` defs take any register of their class.
    pub three_address: bool,
    /// The predicate. Each def of a predicated instruction is a `mod` or reuses its old value.
    pub guard: Option<Guard>,
    /// The instruction is in one packet with the instruction before it.
    pub joined: bool,
}

/// What is known of an instruction's effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum InstKind {
    /// It may have side effects, and must stay.
    #[default]
    Opaque,
    /// It has no side effect, and may be deleted if nothing reads its results.
    Pure,
    /// It is pure, has one def, and may be repeated wherever its inputs are to hand. With no
    /// inputs it is a constant, which its opcode and immediate identify.
    Remat,
    /// It defines its immediate, sign-extended to the width of the def, and may be repeated.
    Constant,
    /// Its operands are pairs of a def and a use, all copied at once.
    Copy,
}

/// The predicate of a predicated instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Guard {
    /// The use that holds the predicate.
    pub operand: usize,
    /// The instruction runs when the predicate is false.
    pub negated: bool,
}

/// What an operand names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Var {
    /// A virtual register.
    Value(Value),
    /// A physical register of the unallocated program, such as the flags.
    Physical(Reg),
}

/// Whether an operand reads or writes.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    /// It reads.
    Use,
    /// It writes.
    Def,
    /// It reads, then writes the same place.
    Mod,
}

/// When an operand reads, or, if it writes, when it writes.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Timing {
    /// As the instruction starts: the default for uses. An early def shares with no input.
    Early,
    /// As it ends: the default for defs. A late use shares with no output.
    Late,
}

/// What a write to a part does to the rest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Rest {
    /// The rest keeps its bits.
    #[default]
    Preserving,
    /// The rest becomes zero.
    Zeroing,
    /// The rest becomes undefined.
    Undefining,
}

/// Where an operand may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Constraint {
    /// As [`Constraint::Reg`], or in memory.
    Any,
    /// In a register of the value's class or, for a part, in that part of one.
    Reg,
    /// In a register of this class.
    Class(ClassId),
    /// In memory.
    Stack,
    /// In this register.
    Fixed(Reg),
    /// A def, in the register of the use with this index.
    Reuse(u16),
    /// As [`Constraint::Reg`], in a register whose number is below this.
    Limit(u16),
}

/// One mention of a register by an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Operand {
    /// What it names.
    pub var: Var,
    /// The part of the value that it touches, if not all.
    pub part: Option<SubReg>,
    /// Whether it reads or writes.
    pub role: Role,
    /// When.
    pub timing: Timing,
    /// Where it may be.
    pub constraint: Constraint,
    /// What a write to `part` does to the rest of the value.
    pub rest: Rest,
    /// The bits that it reads do not matter.
    pub undef: bool,
    /// It may be in memory, in the folded form of the instruction.
    pub fold: bool,
    /// It reads what an earlier instruction of the same packet writes.
    pub new: bool,
}

impl Operand {
    /// An operand on all of `value`, with the default timing of its role.
    pub fn new(role: Role, value: Value, constraint: Constraint) -> Self {
        Self {
            var: Var::Value(value),
            part: None,
            role,
            timing: role.default_timing(),
            constraint,
            rest: Rest::Preserving,
            undef: false,
            fold: false,
            new: false,
        }
    }

    /// An operand on a physical register.
    pub fn physical(role: Role, reg: Reg) -> Self {
        Self { var: Var::Physical(reg), ..Self::new(role, Value::new(0), Constraint::Fixed(reg)) }
    }

    /// The virtual register that it names, if it names one.
    pub fn value(&self) -> Option<Value> {
        match self.var {
            Var::Value(value) => Some(value),
            Var::Physical(_) => None,
        }
    }

    /// Whether it is a use or a mod.
    pub fn reads(&self) -> bool {
        self.role != Role::Def
    }

    /// Whether it is a def or a mod.
    pub fn writes(&self) -> bool {
        self.role != Role::Use
    }

    /// The index of the use whose register it reuses.
    pub fn reused(&self) -> Option<usize> {
        match self.constraint {
            Constraint::Reuse(index) => Some(index.into()),
            _ => None,
        }
    }
}

impl Role {
    /// Uses are early and writes are late, unless an operand says otherwise.
    pub fn default_timing(self) -> Timing {
        if self == Role::Use { Timing::Early } else { Timing::Late }
    }
}

impl Inst {
    /// An opaque instruction with no clobbers and no other forms.
    pub fn new(opcode: impl Into<SmolStr>, operands: Vec<Operand>) -> Self {
        Self { opcode: opcode.into(), operands, ..Self::default() }
    }

    /// A copy. The operands are pairs of a def and a use.
    pub fn copy(operands: Vec<Operand>) -> Self {
        Self { kind: InstKind::Copy, ..Self::new(SmolStr::new_static("copy"), operands) }
    }

    /// Whether an allocator may repeat it.
    pub fn is_remat(&self) -> bool {
        matches!(self.kind, InstKind::Remat | InstKind::Constant)
    }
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
        self.blocks[block].name.clone().unwrap_or_else(|| block.to_smolstr())
    }

    /// The block that holds an instruction.
    pub fn block_of(&self, inst: InstId) -> BlockId {
        BlockId::new(self.blocks.raw.partition_point(|block| block.insts.end <= inst))
    }

    /// A block's packets. An instruction in no packet is a packet of one.
    pub fn packets(&self, block: BlockId) -> impl Iterator<Item = Range<InstId>> + '_ {
        let Range { mut start, end } = self.blocks[block].insts.clone();
        std::iter::from_fn(move || {
            let first = start;
            (first < end).then(|| {
                start += 1;
                while start < end && self.insts[start].joined {
                    start += 1;
                }
                first..start
            })
        })
    }

    /// The operand, earlier in the packet of `inst`, that writes what the `new` use `operand` reads.
    pub fn producer(&self, mut inst: InstId, operand: &Operand) -> Option<(InstId, usize)> {
        let produces = |o: &Operand| o.writes() && o.var == operand.var && o.part == operand.part;
        while self.insts[inst].joined && inst > 0 {
            inst -= 1;
            if let Some(index) = self.insts[inst].operands.iter().position(produces) {
                return Some((inst, index));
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
