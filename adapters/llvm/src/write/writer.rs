//! The MIR as it is being written, in SSA form.
//!
//! A value that has one def is the virtual register of the same number. Any other gets a new
//! register at each def. A block that reads such a value before it defines it gets a PHI, whose
//! inputs are looked for once all blocks have been written, and may need more PHIs in their turn.

use std::fmt::{self, Write};

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Case, Function, Operand, Rest, Value, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use super::bridge::Destination;
use super::names::Names;
use crate::tables::{RegisterClassId, RegisterId, Tables};
use crate::unsupported::Unsupported;

index_vec::define_index_type! {
    /// A virtual register of the MIR.
    pub struct Virtual = u32;
    DISPLAY_FORMAT = "%{}";
}

index_vec::define_index_type! {
    /// A block of the MIR. The first is a new entry, the case's follow, and then come the detours.
    pub struct MirBlock = u32;
    DISPLAY_FORMAT = "%bb.{}";
}

/// What an operand of the MIR names.
#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    Virtual(Virtual),
    Physical(RegisterId),
}

/// An edge into one of the case's blocks.
#[derive(Clone)]
pub struct Incoming {
    pub from: MirBlock,
    /// What it gives the block's parameters.
    pub args: Vec<Virtual>,
}

#[derive(Clone, Default)]
struct Block {
    succs: Vec<MirBlock>,
    incoming: Vec<Incoming>,
    params: Vec<Virtual>,
    phis: String,
    text: String,
    /// The register of each value that has several, as far as the block has been written.
    current: FxHashMap<Value, Virtual>,
    /// For a block that is only a detour, the one before it.
    detour_from: Option<MirBlock>,
}

/// A PHI that has yet to be written.
struct PendingPhi {
    block: MirBlock,
    value: Value,
    result: Virtual,
}

pub struct Writer<'c> {
    pub tables: &'static Tables,
    pub names: Names<'c>,
    pub function: &'c Function,
    /// The class of each virtual register. The first are those of the case's values.
    pub classes: IndexVec<Virtual, RegisterClassId>,
    /// The block that is being written.
    pub block: MirBlock,
    /// The registers that may be coalesced with a [secluded](Names::is_secluded) part.
    pub secluded: FxHashSet<Virtual>,
    has_one_def: IndexVec<Value, bool>,
    blocks: IndexVec<MirBlock, Block>,
    pending_phis: Vec<PendingPhi>,
}

impl MirBlock {
    pub fn of(block: BlockId) -> Self {
        Self::new(block.index() + 1)
    }
}

impl<'c> Writer<'c> {
    /// A writer that is at the new entry.
    pub fn new(tables: &'static Tables, case: &'c Case) -> Result<Self, Unsupported> {
        let names = Names { tables, machine: &case.machine };
        let function = &case.function;
        let classes = function.values.iter().map(|&class| names.class(class));
        Ok(Self {
            tables,
            names,
            function,
            classes: classes.collect::<Result<_, _>>()?,
            block: MirBlock::new(0),
            secluded: FxHashSet::default(),
            has_one_def: count_defs(function).iter().map(|&count| count == 1).collect(),
            blocks: index_vec![Block::default(); function.blocks.len() + 1],
            pending_phis: Vec::new(),
        })
    }

    pub fn line(&mut self, text: impl fmt::Display) {
        writeln!(self.blocks[self.block].text, "    {text}").expect("a string takes any text");
    }

    /// A register as a use names it.
    pub fn use_text(&self, name: Name) -> String {
        match name {
            Name::Virtual(register) => register.to_string(),
            Name::Physical(reg) => format!("${}", self.tables.registers[reg].name),
        }
    }

    /// A register as a def names it, which is with its class.
    pub fn def_text(&self, name: Name) -> String {
        match name {
            Name::Virtual(register) => {
                format!("{register}:{}", self.tables.classes[self.classes[register]].name)
            }
            Name::Physical(_) => self.use_text(name),
        }
    }

    /// Goes on to one of the case's blocks.
    pub fn start(&mut self, block: BlockId) {
        self.block = MirBlock::of(block);
        for &param in &self.function.blocks[block].params {
            let register = self.register_for_def(param);
            self.blocks[self.block].params.push(register);
        }
    }

    pub fn set_succs(&mut self, succs: &[MirBlock]) {
        self.blocks[self.block].succs = succs.to_vec();
    }

    pub fn add_edge(&mut self, to: BlockId, edge: Incoming) {
        self.blocks[MirBlock::of(to)].incoming.push(edge);
    }

    /// A new, empty block that only this one leads to.
    pub fn add_detour(&mut self) -> MirBlock {
        self.blocks.push(Block { detour_from: Some(self.block), ..Block::default() })
    }

    /// Writes the def of a new register by `instruction`.
    fn temporary(&mut self, class: RegisterClassId, instruction: impl fmt::Display) -> Virtual {
        let register = self.classes.push(class);
        self.line(format_args!("{} = {instruction}", self.def_text(Name::Virtual(register))));
        register
    }

    /// The register that holds a value from here on.
    fn register_for_def(&mut self, value: Value) -> Virtual {
        if self.has_one_def[value] {
            return Virtual::new(value.index());
        }
        let register = self.classes.push(self.class_of_value(value));
        self.blocks[self.block].current.insert(value, register);
        register
    }

    /// The register that holds a value at this point.
    pub fn read_whole(&mut self, value: Value) -> Virtual {
        if let Some(&register) = self.blocks[self.block].current.get(&value) {
            return register;
        }
        let result = self.register_for_def(value);
        if !self.has_one_def[value] {
            self.pending_phis.push(PendingPhi { block: self.block, value, result });
        }
        result
    }

    /// A register in `class`, or in one of its subclasses, with the same bits.
    pub fn narrow(&mut self, register: Virtual, class: RegisterClassId) -> Virtual {
        let common = self.names.common_subclass(self.classes[register], class);
        if common == Some(self.classes[register]) {
            return register;
        }
        let class = common.unwrap_or(class);
        let register = self.copyable_virtual(register, Destination::Class(class));
        self.temporary(class, format_args!("COPY {register}"))
    }

    pub fn class_of_value(&self, value: Value) -> RegisterClassId {
        self.classes[Virtual::new(value.index())]
    }

    /// The class of what an operand of a value touches.
    pub fn class_of(
        &self,
        operand: &Operand,
        value: Value,
    ) -> Result<RegisterClassId, Unsupported> {
        match operand.part {
            Some(part) => Ok(self.names.part(self.function.values[value], part)?.class),
            None => Ok(self.class_of_value(value)),
        }
    }

    /// A register that holds just what an operand of a value reads.
    pub fn read(&mut self, operand: &Operand, value: Value) -> Result<Virtual, Unsupported> {
        if operand.undef {
            return Ok(self.temporary(self.class_of(operand, value)?, "IMPLICIT_DEF"));
        }
        let whole = self.read_whole(value);
        let Some(part) = operand.part else { return Ok(whole) };
        let part = self.names.part(self.function.values[value], part)?;
        let whole = self.narrow(whole, part.whole);
        let register = self.temporary(part.class, format_args!("COPY {whole}.{}", part.index));
        if part.is_secluded {
            self.secluded.insert(register);
        }
        Ok(register)
    }

    /// Defines a value by `instruction`, which gives a register of `class`.
    pub fn define(&mut self, value: Value, class: RegisterClassId, instruction: impl fmt::Display) {
        let register = self.register_for_def(value);
        let class = self.tables.classes[class].name;
        self.line(format_args!("{register}:{class} = {instruction}"));
    }

    /// What follows the `=` of a copy. It writes any bridge that the copy needs.
    pub fn copy_text(&mut self, source: Name, destination: Destination) -> String {
        let source = self.copyable(source, destination);
        format!("COPY {}", self.use_text(source))
    }

    /// Makes an operand's def from what `source` holds.
    pub fn write(&mut self, operand: &Operand, source: Name) -> Result<(), Unsupported> {
        let value = match operand.var {
            Var::Value(value) => value,
            Var::Physical(reg) => {
                if let Some(to) = self.names.register(reg)
                    && Name::Physical(to) != source
                {
                    let copy = self.copy_text(source, Destination::Physical(to));
                    self.line(format_args!("{} = {copy}", self.def_text(Name::Physical(to))));
                }
                return Ok(());
            }
        };
        let Some(part) = operand.part else {
            let class = self.class_of_value(value);
            let copy = self.copy_text(source, Destination::Class(class));
            self.define(value, class, copy);
            return Ok(());
        };

        // In SSA form a write to a part makes a new whole, from the part and the rest.
        let part = self.names.part(self.function.values[value], part)?;
        let inner = match self.copyable(source, Destination::Part(&part)) {
            Name::Virtual(register) => register,
            physical @ Name::Physical(_) => {
                self.temporary(part.class, format!("COPY {}", self.use_text(physical)))
            }
        };
        // Before LLVM 23, a `SUBREG_TO_REG` has an immediate as well as its three other operands.
        let has_immediate =
            self.tables.form("SUBREG_TO_REG").is_some_and(|it| it.operands.len() > 3);
        let opcode_and_rest = match operand.rest {
            Rest::Zeroing if has_immediate => "SUBREG_TO_REG 0,".into(),
            Rest::Zeroing => "SUBREG_TO_REG".into(),
            Rest::Undefining => {
                format!("INSERT_SUBREG {},", self.temporary(part.whole, "IMPLICIT_DEF"))
            }
            Rest::Preserving => {
                let old = self.read_whole(value);
                format!("INSERT_SUBREG {},", self.narrow(old, part.whole))
            }
        };
        let index = part.index;
        self.define(value, part.whole, format_args!("{opcode_and_rest} {inner}, %subreg.{index}"));
        Ok(())
    }

    /// The function's body.
    pub fn finish(mut self) -> String {
        for block in self.blocks.indices() {
            self.write_param_phis(block);
        }
        while let Some(phi) = self.pending_phis.pop() {
            self.write_pending_phi(&phi);
        }
        let mut body = String::new();
        for (id, block) in self.blocks.iter_enumerated() {
            let succs: Vec<String> = block.succs.iter().map(MirBlock::to_string).collect();
            body += &format!("  bb.{}:\n    successors: {}\n", id.index(), succs.join(", "));
            body += &block.phis;
            body += &block.text;
        }
        body
    }

    fn write_param_phis(&mut self, block: MirBlock) {
        for (index, param) in self.blocks[block].params.clone().into_iter().enumerate() {
            let edges = &self.blocks[block].incoming;
            let inputs: Vec<Virtual> = edges.iter().map(|edge| edge.args[index]).collect();
            self.write_phi(block, param, &inputs);
        }
    }

    fn write_pending_phi(&mut self, phi: &PendingPhi) {
        let mut inputs = Vec::new();
        for index in 0..self.blocks[phi.block].incoming.len() {
            // A detour defines nothing, so it has what the block before it ends with.
            let from = self.blocks[phi.block].incoming[index].from;
            self.block = self.blocks[from].detour_from.unwrap_or(from);
            inputs.push(self.read_whole(phi.value));
        }
        self.write_phi(phi.block, phi.result, &inputs);
    }

    /// `inputs` has a register for each of the block's incoming edges.
    fn write_phi(&mut self, block: MirBlock, result: Virtual, inputs: &[Virtual]) {
        let edges = &self.blocks[block].incoming;
        debug_assert_eq!(inputs.len(), edges.len());
        let operands: Vec<String> = inputs
            .iter()
            .zip(edges)
            .map(|(input, edge)| format!("{input}, {}", edge.from))
            .collect();
        let instruction = if operands.is_empty() {
            "IMPLICIT_DEF".into()
        } else {
            format!("PHI {}", operands.join(", "))
        };
        let line = format!("    {} = {instruction}\n", self.def_text(Name::Virtual(result)));
        self.blocks[block].phis += &line;
    }
}

/// The number of defs of each value. One that reads the value too counts twice, as what it reads
/// needs a register of its own even if nothing has defined it.
fn count_defs(function: &Function) -> IndexVec<Value, u32> {
    let mut counts = index_vec![0; function.values.len()];
    for block in &function.blocks {
        for &param in &block.params {
            counts[param] += 1;
        }
    }
    for operand in function.insts.iter().flat_map(|inst| &inst.operands) {
        if operand.writes()
            && let Some(value) = operand.value()
        {
            let keeps_rest = operand.part.is_some() && operand.rest == Rest::Preserving;
            counts[value] += if operand.reads() || keeps_rest { 2 } else { 1 };
        }
    }
    counts
}
