//! A function in a form that is easy to cut.
//!
//! Each block owns its instructions, so removing one renumbers nothing in other blocks. A draft
//! need not be valid, but its ids are in range, and each edge has an argument for each parameter of
//! its target.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use index_vec::IndexVec;
use regproof_ir::{
    BlockId, Case, ClassId, Constraint, ConventionId, Edge, Function, Guard, Inst, InstKind,
    Machine, Operand, Role, Value, Var,
};

/// The opcode of an instruction that belongs to no machine.
const ABSTRACT_OPCODE: &str = "op";

#[derive(Clone, Hash)]
pub struct Block {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub succs: Vec<Edge>,
    pub frequency: u32,
}

/// Where an instruction is.
#[derive(Clone, Copy)]
pub struct Position {
    pub block: BlockId,
    /// Its index in that block.
    pub index: usize,
}

/// Which reads count as defined. Mending removes the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definedness {
    /// Every path to the read defines its value.
    OnEveryPath,
    /// The value has a def somewhere. This is for an original that is itself no stricter.
    Somewhere,
}

#[derive(Clone)]
pub struct Draft {
    pub machine: Arc<Machine>,
    pub convention: Option<ConventionId>,
    pub values: IndexVec<Value, ClassId>,
    pub blocks: IndexVec<BlockId, Block>,
    pub definedness: Definedness,
}

impl Draft {
    /// A copy of a case's function.
    pub fn new(case: &Case, definedness: Definedness) -> Self {
        let function = &case.function;
        let blocks = function.blocks.iter().map(|block| Block {
            params: block.params.clone(),
            insts: function.insts[block.insts.clone()].raw.to_vec(),
            succs: block.succs.clone(),
            frequency: block.frequency,
        });
        Self {
            machine: case.machine.clone(),
            convention: function.convention,
            values: function.values.clone(),
            blocks: blocks.collect(),
            definedness,
        }
    }

    /// The draft as a function, which may not be valid. No block may be empty.
    pub fn to_function(&self) -> Function {
        let mut function = Function::new("reduced");
        function.convention = self.convention;
        function.values = self.values.clone();
        for block in &self.blocks {
            debug_assert!(!block.insts.is_empty());
            let id =
                function.push_block(block.params.clone(), block.insts.clone(), block.succs.clone());
            function.blocks[id].frequency = block.frequency;
        }
        function
    }

    /// A hash that tells apart the drafts of one reduction, in which a machine only ever shrinks.
    pub fn identity(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.machine.register_limit().hash(&mut hasher);
        self.machine.description().declarations.len().hash(&mut hasher);
        for register in self.machine.registers() {
            register.name.hash(&mut hasher);
        }
        for class in self.machine.classes() {
            class.name.hash(&mut hasher);
        }
        self.convention.hash(&mut hasher);
        self.values.hash(&mut hasher);
        self.blocks.hash(&mut hasher);
        hasher.finish()
    }

    /// All the instructions, in order.
    pub fn insts(&self) -> impl DoubleEndedIterator<Item = (Position, &Inst)> {
        self.blocks.iter_enumerated().flat_map(|(block, contents)| {
            let insts = contents.insts.iter().enumerate();
            insts.map(move |(index, inst)| (Position { block, index }, inst))
        })
    }

    pub fn insts_mut(&mut self) -> impl Iterator<Item = &mut Inst> {
        self.blocks.iter_mut().flat_map(|block| &mut block.insts)
    }

    pub fn inst_mut(&mut self, at: Position) -> &mut Inst {
        &mut self.blocks[at.block].insts[at.index]
    }

    /// Puts an instruction before the one that is at this position.
    pub fn insert(&mut self, at: Position, inst: Inst) {
        self.blocks[at.block].insts.insert(at.index, inst);
    }

    /// Whether an instruction is the last of its block, which is its branch or return.
    pub fn is_terminator(&self, at: Position) -> bool {
        at.index + 1 == self.blocks[at.block].insts.len()
    }

    pub fn edges_mut(&mut self) -> impl Iterator<Item = &mut Edge> {
        self.blocks.iter_mut().flat_map(|block| &mut block.succs)
    }

    /// Passes every parameter, operand and argument through `new_name`, in the order of the text.
    pub fn rename(&mut self, mut new_name: impl FnMut(Value) -> Value) {
        for block in &mut self.blocks {
            for param in &mut block.params {
                *param = new_name(*param);
            }
            for operand in block.insts.iter_mut().flat_map(|inst| &mut inst.operands) {
                if let Var::Value(value) = &mut operand.var {
                    *value = new_name(*value);
                }
            }
            for arg in block.succs.iter_mut().flat_map(|edge| &mut edge.args) {
                *arg = new_name(*arg);
            }
        }
    }

    /// Makes all that names `old` name `new`.
    pub fn replace(&mut self, old: Value, new: Value) {
        self.rename(|value| if value == old { new } else { value });
    }

    /// Removes a block's parameter, and its argument from every edge to the block.
    pub fn remove_param(&mut self, block: BlockId, index: usize) -> Value {
        for edge in self.edges_mut() {
            if edge.target == block {
                edge.args.remove(index);
            }
        }
        self.blocks[block].params.remove(index)
    }
}

/// An opaque instruction of no machine.
pub fn abstract_inst(operands: Vec<Operand>) -> Inst {
    Inst::new(ABSTRACT_OPCODE, operands)
}

/// An operand on a whole value, in any register, at the usual time for its role.
pub fn plain_operand(role: Role, value: Value) -> Operand {
    Operand::new(role, value, Constraint::Reg)
}

/// Takes away an instruction's opcode, and what is known of its result. Once its operands change,
/// it is not the machine's instruction of that name, nor a copy or a constant.
pub fn make_abstract(inst: &mut Inst) {
    inst.opcode = ABSTRACT_OPCODE.into();
    inst.immediate = None;
    if matches!(inst.kind, InstKind::Copy | InstKind::Remat | InstKind::Constant) {
        inst.kind = InstKind::Pure;
    }
}

/// Brings the rest of an instruction into line with operands that have changed.
pub fn operands_changed(inst: &mut Inst) {
    // The three-address form is one in which a reuse does not bind, so it needs a reuse.
    inst.three_address &= inst.operands.iter().any(|operand| operand.reused().is_some());
    make_abstract(inst);
}

/// Removes an operand, with the reuses, the commuting and the guard that refer to it.
pub fn remove_operand(inst: &mut Inst, removed: usize) {
    let new_index = |old: usize| match old.cmp(&removed) {
        std::cmp::Ordering::Less => Some(old),
        std::cmp::Ordering::Equal => None,
        std::cmp::Ordering::Greater => Some(old - 1),
    };
    inst.operands.remove(removed);
    for operand in &mut inst.operands {
        if let Some(input) = operand.reused() {
            operand.constraint = match new_index(input) {
                Some(input) => Constraint::Reuse(input as u16),
                None => Constraint::Reg,
            };
        }
    }
    if let Some((first, second)) = inst.commute {
        inst.commute = new_index(first).zip(new_index(second));
    }
    if let Some(guard) = inst.guard {
        inst.guard = new_index(guard.operand).map(|operand| Guard { operand, ..guard });
    }
    operands_changed(inst);
}
