//! The constructs that an allocator may or may not accept, and which of them a function contains.
//!
//! Permissions (`remat`, `commute`, `fold`, `three-address`) are not listed: any allocator may
//! ignore them.

use std::cell::LazyCell;
use std::fmt;

use index_vec::{IndexVec, index_vec};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::{
    BlockId, ClassId, Constraint, Function, Inst, InstKind, Machine, Operand, Role, Timing, Value,
    Var,
};

/// A construct that an allocator must declare before it is offered it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Feature {
    /// More than one block.
    ControlFlow,
    /// Block parameters.
    BlockParams,
    /// An edge from a block with several successors to one with several predecessors.
    CriticalEdges,
    /// Operands on a branch.
    BranchOperands,
    /// Operands or clobbers on a branch to a block with several predecessors.
    JoinOperands,
    /// Defs on a branch.
    BranchDefs,
    /// Defs on a branch that are not `fixed`, `any` or `stack`, of values that something reads.
    BranchRegDefs,
    /// A value with several defs, or a `mod`.
    NonSsa,
    /// `undef` reads.
    Undef,
    /// Operands that name physical registers that are not reserved.
    Physical,
    /// Operands that name reserved registers.
    Reserved,
    /// Clobbers and calls.
    Clobbers,
    /// Early defs, which include temps.
    EarlyDefs,
    /// Late uses.
    LateUses,
    /// The `fixed` constraint.
    Fixed,
    /// The `fixed` constraint, naming a fixed stack slot.
    FixedStack,
    /// The `stack` constraint.
    Stack,
    /// A `stack` use of a value that the instruction uses again.
    StackRepeated,
    /// The `limit` constraint.
    Limit,
    /// The `reuse` constraint.
    Reuse,
    /// More than one `reuse` in an instruction.
    SeveralReuses,
    /// A `reuse` that is early, or whose input's constraint is not `reg`.
    ConstrainedReuse,
    /// Parts of values, `class` constraints, and classes that are not among the machine's banks.
    Overlap,
    /// Copies, whose operands take any place and which may be deleted.
    Copies,
    /// Predicated instructions.
    Predication,
    /// Packets.
    Packets,
    /// A machine with a scratch register.
    Scratch,
}

/// A set of [`Feature`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Features(u64);

impl Features {
    /// Straight-line SSA with `reg` and `any` operands.
    pub const NONE: Self = Self(0);

    /// Every feature of this release.
    pub fn all() -> Self {
        Feature::iter().collect()
    }

    /// Whether `feature` is in the set.
    pub fn has(self, feature: Feature) -> bool {
        self.0 >> feature as u32 & 1 == 1
    }

    /// The set with these features added.
    pub fn with(self, features: impl IntoIterator<Item = Feature>) -> Self {
        Self(features.into_iter().fold(self.0, |bits, feature| bits | 1 << feature as u32))
    }

    /// The set with these features removed.
    pub fn without(self, features: impl IntoIterator<Item = Feature>) -> Self {
        Self(self.0 & !Self::NONE.with(features).0)
    }

    /// The features in both sets.
    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// The features of this set that `other` lacks.
    pub fn beyond(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The members, in a fixed order.
    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::iter().filter(move |&feature| self.has(feature))
    }

    fn note(&mut self, feature: Feature, present: bool) {
        self.0 |= u64::from(present) << feature as u32;
    }

    /// The features that a valid function contains.
    pub fn of(machine: &Machine, function: &Function) -> Self {
        let mut set = Self::NONE;
        let mut preds: IndexVec<BlockId, u32> = index_vec![0; function.blocks.len()];
        preds[0] = 1;
        for edge in function.blocks.iter().flat_map(|block| &block.succs) {
            preds[edge.target] += 1;
        }
        // Only a branch with a def asks for this.
        let read = LazyCell::new(|| {
            let mut read: IndexVec<Value, bool> = index_vec![false; function.values.len()];
            let uses = function.insts.iter().flat_map(|inst| &inst.operands).filter(|o| o.reads());
            let args =
                function.blocks.iter().flat_map(|block| &block.succs).flat_map(|edge| &edge.args);
            uses.filter_map(Operand::value)
                .chain(args.copied())
                .for_each(|value| read[value] = true);
            read
        });
        let mut defined = index_vec![false; function.values.len()];
        let mut define = |set: &mut Self, value: Value| {
            set.note(Feature::NonSsa, std::mem::replace(&mut defined[value], true));
        };
        set.note(Feature::ControlFlow, preds.len() > 1 || preds[0] > 1);
        set.note(Feature::Scratch, !machine.scratch().is_empty());
        for block in &function.blocks {
            for &param in &block.params {
                set.note(Feature::BlockParams, true);
                set.note(Feature::Overlap, !machine.banks().contains(&function.values[param]));
                define(&mut set, param);
            }
            let joins = block.succs.iter().any(|edge| preds[edge.target] > 1);
            set.note(Feature::CriticalEdges, joins && block.succs.len() > 1);
            if !block.succs.is_empty() {
                let branch = &function.insts[block.terminator()];
                set.0 |= Self::of_branch(branch, joins, |value| read[value]).0;
            }
        }
        for inst in &function.insts {
            set.0 |= Self::of_inst(machine, &function.values, inst).0;
            for value in inst.operands.iter().filter(|o| o.writes()).filter_map(Operand::value) {
                define(&mut set, value);
            }
        }
        set
    }

    /// The features that `inst` adds by being a branch; `joins` if a successor is a join.
    pub fn of_branch(inst: &Inst, joins: bool, is_read: impl Fn(Value) -> bool) -> Self {
        let mut set = Self::NONE;
        // A clobber is a def in all but name.
        set.note(
            Feature::JoinOperands,
            joins && (inst.call.is_some() || !inst.clobbers.is_empty()),
        );
        for operand in &inst.operands {
            let placed = matches!(
                operand.constraint,
                Constraint::Fixed(_) | Constraint::Any | Constraint::Stack
            );
            set.note(Feature::BranchOperands, true);
            set.note(Feature::JoinOperands, joins);
            set.note(Feature::BranchDefs, operand.writes());
            let lasts = || operand.value().is_some_and(&is_read);
            set.note(Feature::BranchRegDefs, operand.writes() && !placed && lasts());
        }
        set
    }

    /// The features of one instruction, wherever it stands.
    pub fn of_inst(machine: &Machine, values: &IndexVec<Value, ClassId>, inst: &Inst) -> Self {
        let mut set = Self::NONE;
        set.note(Feature::Clobbers, inst.call.is_some() || !inst.clobbers.is_empty());
        set.note(Feature::Copies, inst.kind == InstKind::Copy);
        set.note(Feature::Predication, inst.guard.is_some());
        set.note(Feature::Packets, inst.joined);
        let banks = machine.banks().iter().fold(0u128, |banks, class| banks | 1 << class.index());
        for operand in &inst.operands {
            let is_banked = |value: Value| banks >> values[value].index() & 1 == 1;
            // Most operands add nothing, and are seen to with no branch that is hard to predict.
            if (operand.role != Role::Mod)
                & (operand.timing == operand.role.default_timing())
                & matches!(operand.constraint, Constraint::Any | Constraint::Reg)
                & !operand.undef
                & operand.part.is_none()
                & operand.value().is_some_and(is_banked)
            {
                continue;
            }
            set.note(Feature::NonSsa, operand.role == Role::Mod);
            set.note(Feature::Undef, operand.undef);
            set.note(Feature::EarlyDefs, operand.writes() && operand.timing == Timing::Early);
            set.note(Feature::LateUses, !operand.writes() && operand.timing == Timing::Late);
            let value = match operand.var {
                Var::Value(value) => value,
                Var::Physical(reg) => {
                    let reserved = machine.is_reserved(reg) && !operand.writes();
                    set.note(if reserved { Feature::Reserved } else { Feature::Physical }, true);
                    continue;
                }
            };
            set.note(Feature::Overlap, operand.part.is_some() || !is_banked(value));
            match operand.constraint {
                Constraint::Any | Constraint::Reg => {}
                Constraint::Class(_) => set.note(Feature::Overlap, true),
                Constraint::Limit(_) => set.note(Feature::Limit, true),
                Constraint::Fixed(reg) => {
                    set.note(Feature::Fixed, true);
                    set.note(Feature::FixedStack, machine[reg].memory.is_some());
                }
                Constraint::Stack => {
                    let mentions = inst.operands.iter().filter(|other| other.var == operand.var);
                    set.note(Feature::Stack, true);
                    set.note(Feature::StackRepeated, mentions.count() > 1);
                }
                Constraint::Reuse(index) => {
                    let plain = inst.operands[usize::from(index)].constraint == Constraint::Reg;
                    set.note(Feature::SeveralReuses, set.has(Feature::Reuse));
                    set.note(Feature::Reuse, true);
                    set.note(Feature::ConstrainedReuse, !plain || operand.timing == Timing::Early);
                }
            }
        }
        set
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        Self::NONE.with(features)
    }
}

impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(|feature| feature.to_string()).collect::<Vec<_>>().join(", "))
    }
}
