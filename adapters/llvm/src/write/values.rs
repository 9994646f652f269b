//! Gives each def of a value a virtual register of its own, and joins those with PHIs.

use std::fmt::{self, Write};

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Case, Function, Operand, Rest, Value, Var};
use rustc_hash::FxHashMap;

use super::names::Names;
use crate::Unsupported;
use crate::tables::{RegisterClassId, RegisterId, Tables};

index_vec::define_index_type! {
    pub struct Virtual = u32;
    DISPLAY_FORMAT = "%{}";
}

/// What an operand of the MIR names.
#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    Virtual(Virtual),
    Physical(RegisterId),
}

/// An edge: the block of the MIR that it leaves, where it goes, and its arguments.
pub type Edge = (usize, BlockId, Vec<Virtual>);

#[derive(Clone, Default)]
struct Block {
    succs: Vec<usize>,
    params: Vec<Virtual>,
    phis: String,
    text: String,
    /// The register of each value that has several, as far as the block has been written.
    current: FxHashMap<Value, Virtual>,
    /// For a block that is only a detour, the one before it.
    after: Option<usize>,
}

pub struct Writer<'c> {
    pub names: Names<'c>,
    pub function: &'c Function,
    /// The first are the values that have one def, under their own numbers.
    pub classes: IndexVec<Virtual, RegisterClassId>,
    has_one_def: IndexVec<Value, bool>,
    blocks: Vec<Block>,
    block: usize,
    /// The PHIs that have yet to be written, each with its block and its value.
    wanted: Vec<(usize, Value, Virtual)>,
}

impl<'c> Writer<'c> {
    pub fn new(tables: &'static Tables, case: &'c Case) -> Result<Self, Unsupported> {
        let (names, function) = (Names { tables, machine: &case.machine }, &case.function);
        let mut defs = index_vec![0; function.values.len()];
        function.blocks.iter().flat_map(|block| &block.params).for_each(|&param| defs[param] += 1);
        for operand in
            function.insts.iter().flat_map(|inst| &inst.operands).filter(|operand| operand.writes())
        {
            let reads =
                operand.reads() || (operand.part.is_some() && operand.rest == Rest::Preserving);
            operand.value().into_iter().for_each(|value| defs[value] += 1 + u32::from(reads));
        }
        Ok(Self {
            names,
            function,
            classes: function
                .values
                .iter()
                .map(|&class| names.class(class))
                .collect::<Result<_, _>>()?,
            has_one_def: defs.iter().map(|&count: &u32| count == 1).collect(),
            blocks: vec![Block::default(); function.blocks.len() + 1],
            block: 0,
            wanted: Vec::new(),
        })
    }

    pub fn line(&mut self, text: impl fmt::Display) {
        let _ = writeln!(self.blocks[self.block].text, "    {text}");
    }

    pub fn show(&self, name: Name, def: bool) -> String {
        match name {
            Name::Physical(reg) => format!("${}", self.names.tables.registers[reg].name),
            Name::Virtual(own) if def => {
                format!("{own}:{}", self.names.tables.classes[self.classes[own]].name)
            }
            Name::Virtual(own) => own.to_string(),
        }
    }

    /// Defines a new register by `what`.
    pub fn make(&mut self, class: RegisterClassId, what: impl fmt::Display) -> Virtual {
        let own = self.classes.push(class);
        self.line(format_args!("{} = {what}", self.show(Name::Virtual(own), true)));
        own
    }

    pub fn start(&mut self, block: BlockId) {
        self.block = block.index() + 1;
        self.blocks[self.block].params =
            self.function.blocks[block].params.iter().map(|&param| self.redefine(param)).collect();
    }

    pub fn set_succs(&mut self, targets: &[usize]) {
        self.blocks[self.block].succs = targets.to_vec();
    }

    /// A new block between this one and `target`.
    pub fn detour(&mut self, target: usize) -> usize {
        self.blocks.push(Block { after: Some(self.block), ..Block::default() });
        let here = std::mem::replace(&mut self.block, self.blocks.len() - 1);
        self.branch(&[target], None);
        std::mem::replace(&mut self.block, here)
    }

    fn redefine(&mut self, value: Value) -> Virtual {
        let own = Virtual::new(value.index());
        if self.has_one_def[value] {
            return own;
        }
        let new = self.classes.push(self.classes[own]);
        self.blocks[self.block].current.insert(value, new);
        new
    }

    pub fn read_whole(&mut self, value: Value) -> Virtual {
        self.blocks[self.block].current.get(&value).copied().unwrap_or_else(|| {
            let own = self.redefine(value);
            self.wanted.extend((!self.has_one_def[value]).then_some((self.block, value, own)));
            own
        })
    }

    /// A register in `class`, or in one of its subclasses, with the same bits.
    pub fn narrow(&mut self, own: Virtual, class: RegisterClassId) -> Virtual {
        match self.names.common(self.classes[own], class) {
            Some(common) if common == self.classes[own] => own,
            common => self.make(common.unwrap_or(class), format_args!("COPY {own}")),
        }
    }

    /// The class of what an operand of a value touches.
    pub fn class_of(
        &self,
        operand: &Operand,
        value: Value,
    ) -> Result<RegisterClassId, Unsupported> {
        match operand.part {
            Some(part) => Ok(self.names.part(self.function.values[value], part)?.class),
            None => Ok(self.classes[value.index()]),
        }
    }

    /// A register that holds just what an operand of a value reads.
    pub fn read(&mut self, operand: &Operand, value: Value) -> Result<Virtual, Unsupported> {
        if operand.undef {
            return Ok(self.make(self.class_of(operand, value)?, "IMPLICIT_DEF"));
        }
        let whole = self.read_whole(value);
        let Some(part) = operand.part else { return Ok(whole) };
        let part = self.names.part(self.function.values[value], part)?;
        let whole = self.narrow(whole, part.whole);
        Ok(self.make(part.class, format_args!("COPY {whole}.{}", part.index)))
    }

    /// Defines a value by `what`, which gives a register of `class`.
    pub fn define(&mut self, value: Value, class: RegisterClassId, what: impl fmt::Display) {
        let (own, name) = (self.redefine(value), self.names.tables.classes[class].name);
        self.line(format_args!("{own}:{name} = {what}"));
    }

    /// Makes an operand's def from what `source` holds.
    pub fn write(&mut self, operand: &Operand, source: Name) -> Result<(), Unsupported> {
        let from = self.show(source, false);
        let value = match operand.var {
            Var::Value(value) => value,
            Var::Physical(reg) => {
                let other =
                    self.names.register(reg).map(Name::Physical).filter(|&own| own != source);
                other.into_iter().for_each(|own| {
                    self.line(format_args!("{} = COPY {from}", self.show(own, true)))
                });
                return Ok(());
            }
        };
        let Some(part) = operand.part else {
            self.define(value, self.classes[value.index()], format_args!("COPY {from}"));
            return Ok(());
        };
        let part = self.names.part(self.function.values[value], part)?;
        let inner = if let Name::Virtual(own) = source {
            own
        } else {
            self.make(part.class, format_args!("COPY {from}"))
        };
        let what = match operand.rest {
            Rest::Zeroing => "SUBREG_TO_REG 0".into(),
            Rest::Undefining => format!("INSERT_SUBREG {}", self.make(part.whole, "IMPLICIT_DEF")),
            Rest::Preserving => {
                let old = self.read_whole(value);
                format!("INSERT_SUBREG {}", self.narrow(old, part.whole))
            }
        };
        self.define(value, part.whole, format_args!("{what}, {inner}, %subreg.{}", part.index));
        Ok(())
    }

    fn phi(&mut self, block: usize, own: Virtual, inputs: Vec<(Virtual, usize)>) {
        let inputs: Vec<String> =
            inputs.iter().map(|(input, from)| format!("{input}, %bb.{from}")).collect();
        let what = if inputs.is_empty() {
            "IMPLICIT_DEF".into()
        } else {
            format!("PHI {}", inputs.join(", "))
        };
        let line = format!("    {} = {what}\n", self.show(Name::Virtual(own), true));
        self.blocks[block].phis += &line;
    }

    /// The function's body.
    pub fn finish(mut self, edges: &[Edge]) -> String {
        let mut incoming = vec![Vec::new(); self.blocks.len()];
        edges.iter().for_each(|edge| incoming[edge.1.index() + 1].push(edge));
        for (block, edges) in incoming.iter().enumerate() {
            for (at, own) in self.blocks[block].params.clone().into_iter().enumerate() {
                self.phi(
                    block,
                    own,
                    edges.iter().map(|(from, _, args)| (args[at], *from)).collect(),
                );
            }
        }
        while let Some((block, value, own)) = self.wanted.pop() {
            let input = |&&(from, ..): &&Edge| {
                self.block = self.blocks[from].after.unwrap_or(from);
                (self.read_whole(value), from)
            };
            let inputs = incoming[block].iter().map(input).collect();
            self.phi(block, own, inputs);
        }
        let mut body = String::new();
        for (number, Block { succs, phis, text, .. }) in self.blocks.iter().enumerate() {
            let succs: Vec<String> = succs.iter().map(|succ| format!("%bb.{succ}")).collect();
            let _ =
                write!(body, "  bb.{number}:\n    successors: {}\n{phis}{text}", succs.join(", "));
        }
        body
    }
}
