//! The stored form of a function, and how its names become ids.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, ToSmolStr};

use super::{Problem, Trouble, is_default, names};
use crate::{
    BlockId, ClassId, Guard, InstKind, Machine, ReadError, Rest, Role, Site, Timing, Value,
};

/// A function.
#[derive(Clone, Debug, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Function {
    /// A name for messages.
    pub name: SmolStr,
    /// The convention whose callee-saved registers it must save before it writes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub convention: Option<SmolStr>,
    /// The blocks. The first is the entry.
    pub blocks: Vec<Block>,
}

/// A basic block.
#[derive(Clone, Debug, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Block {
    /// The label.
    pub name: SmolStr,
    /// Each parameter, and its class.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub params: Vec<(SmolStr, Option<SmolStr>)>,
    /// How often it runs, relative to the others. The default is 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frequency: Option<u32>,
    /// The instructions. The last is the terminator.
    pub insts: Vec<Inst>,
    /// The successors.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub succs: Vec<Edge>,
}

/// An edge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edge {
    /// The successor's label.
    pub target: SmolStr,
    /// A value for each of its parameters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<SmolStr>,
}

/// What is known of an instruction that is no copy. The opcode `copy` marks a copy.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// It may be deleted if nothing reads its results.
    Pure,
    /// It may also be repeated.
    Remat,
    /// It defines its immediate, and may be repeated.
    Constant,
}

/// An instruction.
#[derive(Clone, Debug, PartialEq, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Inst {
    /// The mnemonic.
    pub opcode: SmolStr,
    /// The immediate operand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub immediate: Option<i64>,
    /// The register operands.
    #[serde(default)]
    pub operands: Vec<Operand>,
    /// What is known of its effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    /// Registers that hold rubbish afterwards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clobbers: Vec<SmolStr>,
    /// The convention of a call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<SmolStr>,
    /// Two uses that may trade constraints.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commute: Option<(usize, usize)>,
    /// It has a form in which `reuse` does not bind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub three_address: bool,
    /// The index of the use that holds its predicate, and whether that is negated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard: Option<(usize, bool)>,
    /// It is in one packet with the instruction before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub joined: bool,
}

/// Where an operand may be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Constraint {
    /// In a register of its class, or in memory.
    Any,
    /// In a register of its class.
    Reg,
    /// In a register of this class.
    Class(SmolStr),
    /// In memory.
    Stack,
    /// In this register.
    Fixed(SmolStr),
    /// In the register of the use with this index.
    Reuse(u16),
    /// In a register of its class whose number is below this.
    Limit(u16),
}

/// An operand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Operand {
    /// Whether it reads or writes.
    pub role: Role,
    /// A value such as `v3`, or a physical register such as `$eflags`.
    pub value: SmolStr,
    /// The value's class, which at least one of its mentions must give.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<SmolStr>,
    /// The sub-register index of the part that it touches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<SmolStr>,
    /// The default is early for a use and late otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing: Option<Timing>,
    /// The default is `reg` for a value, and its own register for a physical operand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub constraint: Option<Constraint>,
    /// What a write to a part does to the rest of the value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rest: Rest,
    /// The bits that it reads do not matter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undef: bool,
    /// It may be in memory, in the folded form.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fold: bool,
    /// It reads what an earlier instruction of its packet writes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new: bool,
}

/// The classes of values, gathered from their mentions.
#[derive(Default)]
pub(super) struct Classes(IndexVec<Value, Option<ClassId>>);

impl Classes {
    pub fn mention(
        &mut self,
        machine: &Machine,
        name: &SmolStr,
        class: Option<&SmolStr>,
    ) -> Result<(), Trouble> {
        if name.starts_with('$') && class.is_none() {
            return Ok(());
        }
        let value = names::value(name)?;
        if value >= self.0.len() {
            self.0.resize(value.index() + 1, None);
        }
        if let Some(class) = class {
            let class = names::class(machine, class)?;
            if self.0[value].replace(class).is_some_and(|earlier| earlier != class) {
                return Err(Trouble::TwoClasses(name.clone()));
            }
        }
        Ok(())
    }

    fn require(&self, machine: &Machine, name: &SmolStr) -> Result<(), Trouble> {
        if name.starts_with('$') || self.0[names::value(name)?].is_some() {
            return Ok(());
        }
        let example = machine.classes().first().map_or("class".into(), |class| class.name.clone());
        Err(Trouble::NoClass(name.clone(), example))
    }

    pub fn found(self) -> IndexVec<Value, Option<ClassId>> {
        self.0
    }
}

impl Operand {
    pub(super) fn resolve(&self, machine: &Machine) -> Result<crate::Operand, Trouble> {
        let mut operand = match self.value.strip_prefix('$') {
            Some(name) => crate::Operand::physical(self.role, names::register(machine, name)?),
            None => {
                crate::Operand::new(self.role, names::value(&self.value)?, crate::Constraint::Reg)
            }
        };
        operand.constraint = match &self.constraint {
            None => operand.constraint,
            Some(Constraint::Any) => crate::Constraint::Any,
            Some(Constraint::Reg) => crate::Constraint::Reg,
            Some(Constraint::Stack) => crate::Constraint::Stack,
            Some(Constraint::Class(name)) => crate::Constraint::Class(names::class(machine, name)?),
            Some(Constraint::Fixed(name)) => {
                crate::Constraint::Fixed(names::register(machine, name)?)
            }
            Some(Constraint::Reuse(index)) => crate::Constraint::Reuse(*index),
            Some(Constraint::Limit(limit)) => crate::Constraint::Limit(*limit),
        };
        operand.part = self.part.as_ref().map(|name| names::part(machine, name)).transpose()?;
        operand.timing = self.timing.unwrap_or(operand.timing);
        (operand.rest, operand.undef, operand.fold, operand.new) =
            (self.rest, self.undef, self.fold, self.new);
        Ok(operand)
    }
}

impl Inst {
    pub(super) fn resolve(
        &self,
        machine: &Machine,
        operands: Vec<crate::Operand>,
    ) -> Result<crate::Inst, Trouble> {
        let copy = self.opcode.eq_ignore_ascii_case("copy");
        Ok(crate::Inst {
            opcode: if copy { names::folded(&self.opcode) } else { self.opcode.clone() },
            immediate: self.immediate,
            kind: match self.kind {
                None if copy => InstKind::Copy,
                Some(_) if copy => return Err(crate::Defect::BadCopy.into()),
                None => InstKind::Opaque,
                Some(Kind::Pure) => InstKind::Pure,
                Some(Kind::Remat) => InstKind::Remat,
                Some(Kind::Constant) => InstKind::Constant,
            },
            operands,
            clobbers: names::registers(machine, &self.clobbers)?,
            call: self.call.as_ref().map(|name| names::convention(machine, name)).transpose()?,
            commute: self.commute,
            three_address: self.three_address,
            guard: self.guard.map(|(operand, negated)| Guard { operand, negated }),
            joined: self.joined,
        })
    }
}

impl Function {
    /// Every mention of a value or physical register, with the class that it gives.
    fn mentions(&self) -> impl Iterator<Item = (Site, &SmolStr, Option<&SmolStr>)> {
        let insts = self.blocks.iter().flat_map(|block| &block.insts).enumerate();
        let operands = insts.flat_map(|(id, inst)| {
            let operands = inst.operands.iter().enumerate();
            operands.map(move |(index, o)| {
                (Site::Operand(id.into(), index), &o.value, o.class.as_ref())
            })
        });
        operands.chain(self.blocks.iter().enumerate().flat_map(|(id, block)| {
            let id = BlockId::new(id);
            let params = block
                .params
                .iter()
                .map(move |(name, class)| (Site::Block(id), name, class.as_ref()));
            params.chain((0..).zip(&block.succs).flat_map(move |(index, edge)| {
                edge.args.iter().map(move |name| (Site::Edge(id, index), name, None))
            }))
        }))
    }

    /// Turns names into ids, and validates the result. `origin` names its source in errors.
    pub fn read(&self, origin: &str, machine: &Machine) -> Result<crate::Function, ReadError> {
        self.resolve(machine).map_err(|problem| problem.in_json(origin))
    }

    pub(crate) fn resolve(&self, machine: &Machine) -> Result<crate::Function, Problem> {
        let mut classes = Classes::default();
        for (site, name, class) in self.mentions() {
            classes.mention(machine, name, class).map_err(Problem::at(site))?;
        }
        for (site, name, _) in self.mentions() {
            classes.require(machine, name).map_err(Problem::at(site))?;
        }
        let mut labels = FxHashMap::default();
        for (id, block) in self.blocks.iter().enumerate() {
            if labels.insert(names::folded(&block.name), BlockId::new(id)).is_some() {
                return Err(Problem::at(Site::Block(id.into()))(Trouble::Redeclared(
                    block.name.clone(),
                )));
            }
        }
        let mut function = crate::Function::new(self.name.clone());
        let convention = self.convention.as_ref().map(|name| names::convention(machine, name));
        function.convention = convention.transpose().map_err(Problem::at(Site::Function))?;
        // A number that no mention uses still needs an entry, and any class will do.
        function.values =
            classes.found().into_iter().map(|class| class.unwrap_or(ClassId::new(0))).collect();
        for block in &self.blocks {
            block.append_to(&mut function, machine, &labels)?;
        }
        function.validate(machine).map_err(|invalid| Problem::at(invalid.site)(invalid.defect))?;
        Ok(function)
    }
}

impl Block {
    fn append_to(
        &self,
        function: &mut crate::Function,
        machine: &Machine,
        labels: &FxHashMap<SmolStr, BlockId>,
    ) -> Result<(), Problem> {
        let id = function.blocks.next_idx();
        let mut insts = Vec::with_capacity(self.insts.len());
        for inst in &self.insts {
            let at = function.insts.next_idx() + insts.len();
            let operands = inst.operands.iter().enumerate().map(|(index, operand)| {
                operand.resolve(machine).map_err(Problem::at(Site::Operand(at, index)))
            });
            let operands = operands.collect::<Result<_, _>>()?;
            insts.push(inst.resolve(machine, operands).map_err(Problem::at(Site::Inst(at)))?);
        }
        let edge = |edge: &Edge| {
            let label = labels.get(&names::folded(&edge.target));
            let target =
                *label.ok_or_else(|| names::unknown("block", &edge.target, labels.keys()))?;
            let args = edge.args.iter().map(|name| names::value(name)).collect::<Result<_, _>>()?;
            Ok::<_, Trouble>(crate::Edge { target, args })
        };
        let succs = (0..)
            .zip(&self.succs)
            .map(|(index, found)| edge(found).map_err(Problem::at(Site::Edge(id, index))));
        let params = self.params.iter().map(|(name, _)| names::value(name));
        let params = params.collect::<Result<_, _>>().map_err(Problem::at(Site::Block(id)))?;
        function.push_block(params, insts, succs.collect::<Result<_, _>>()?);
        function.blocks[id].frequency = self.frequency.unwrap_or(1);
        function.blocks[id].name =
            Some(names::folded(&self.name)).filter(|name| *name != id.to_smolstr());
        Ok(())
    }
}
