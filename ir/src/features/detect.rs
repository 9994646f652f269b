//! Finds the features that a valid function contains.
//!
//! It must miss none: a function is offered to every allocator that declares the features found here.

use std::cell::LazyCell;

use index_vec::{IndexVec, index_vec};

use super::set::{Feature, Features};
use crate::function::Function;
use crate::ids::{BlockId, ClassId, Value};
use crate::inst::{Inst, InstKind};
use crate::machine::Machine;
use crate::operand::{Constraint, Operand, Role, Timing, Var};

impl Features {
    /// The features that a valid function contains. Any kind of overlap counts as
    /// [`Feature::Overlap`]; [`Features::in_detail`] tells them apart.
    pub fn of(machine: &Machine, function: &Function) -> Self {
        Self::in_detail(machine, function).rounded_up()
    }

    /// The features of a valid function that this set lacks. If the set has no kind of overlap,
    /// they are not told apart.
    #[doc(hidden)]
    pub fn lacking_for(self, machine: &Machine, function: &Function) -> Self {
        let lacking = Self::in_detail(machine, function).beyond(self);
        if self.has_some_overlap() { lacking } else { lacking.rounded_up() }
    }

    /// The features that a valid function contains, with only those kinds of overlap that it has.
    pub fn in_detail(machine: &Machine, function: &Function) -> Self {
        let mut set = Self::of_control_flow(function);
        if !machine.scratch().is_empty() {
            set.insert(Feature::Scratch);
        }
        let mut is_defined: IndexVec<Value, bool> = index_vec![false; function.values.len()];
        for block in &function.blocks {
            for &param in &block.params {
                set.insert(Feature::BlockParams);
                set.insert_all(Self::of_class(machine, function.values[param]));
                set.add_def(&mut is_defined[param]);
            }
        }
        for inst in &function.insts {
            set.insert_all(Self::of_inst_in_detail(machine, &function.values, inst));
            for operand in &inst.operands {
                if operand.writes()
                    && let Var::Value(value) = operand.var
                {
                    set.add_def(&mut is_defined[value]);
                }
            }
        }
        set
    }

    /// Marks a value as defined. A second def is not SSA.
    fn add_def(&mut self, is_defined: &mut bool) {
        if *is_defined {
            self.insert(Feature::NonSsa);
        }
        *is_defined = true;
    }

    /// The features of the function's graph and of its branches.
    fn of_control_flow(function: &Function) -> Self {
        let mut set = Self::NONE;
        let predecessors = count_predecessors(function);
        if function.blocks.len() > 1 || predecessors[0] > 1 {
            set.insert(Feature::ControlFlow);
        }
        // Only a branch with a def asks for this.
        let is_read = LazyCell::new(|| read_values(function));
        for block in &function.blocks {
            if block.succs.is_empty() {
                continue;
            }
            let joins = block.succs.iter().any(|edge| predecessors[edge.target] > 1);
            if joins && block.succs.len() > 1 {
                set.insert(Feature::CriticalEdges);
            }
            let branch = &function.insts[block.terminator()];
            set.insert_all(Self::of_branch(branch, joins, |value| is_read[value]));
        }
        set
    }

    /// The features that `inst` adds by being a branch; `joins` if a successor is a join.
    pub fn of_branch(inst: &Inst, joins: bool, is_read: impl Fn(Value) -> bool) -> Self {
        let mut set = Self::NONE;
        // A clobber is a def in all but name.
        if joins && (!inst.operands.is_empty() || inst.destroys_registers()) {
            set.insert(Feature::JoinOperands);
        }
        for operand in &inst.operands {
            set.insert(Feature::BranchOperands);
            if !operand.writes() {
                continue;
            }
            set.insert(Feature::BranchDefs);
            let needs_a_choice_of_register = !matches!(
                operand.constraint,
                Constraint::Fixed(_) | Constraint::Any | Constraint::Stack
            );
            if needs_a_choice_of_register && operand.value().is_some_and(&is_read) {
                set.insert(Feature::BranchRegDefs);
            }
        }
        set
    }

    /// The features of one instruction, wherever it stands.
    pub fn of_inst(machine: &Machine, values: &IndexVec<Value, ClassId>, inst: &Inst) -> Self {
        Self::of_inst_in_detail(machine, values, inst).rounded_up()
    }

    /// The kinds of overlap that a value of this class brings.
    #[doc(hidden)]
    #[inline]
    pub fn of_class(machine: &Machine, class: ClassId) -> Self {
        let overlap = machine.class_overlaps[class];
        let mut set = Self::NONE;
        if overlap.has_parts {
            set.insert(Feature::Parts);
        }
        if overlap.has_tuples {
            set.insert(Feature::Tuples);
        }
        if overlap.is_constrained {
            set.insert(Feature::ClassConstraints);
        }
        set
    }

    /// The features of one instruction, with only those kinds of overlap that it has.
    #[doc(hidden)]
    #[inline]
    pub fn of_inst_in_detail(
        machine: &Machine,
        values: &IndexVec<Value, ClassId>,
        inst: &Inst,
    ) -> Self {
        let mut set = Self::NONE;
        if inst.destroys_registers() {
            set.insert(Feature::Clobbers);
        }
        if inst.kind == InstKind::Copy {
            set.insert(Feature::Copies);
        }
        if inst.guard.is_some() {
            set.insert(Feature::Predication);
        }
        if inst.joined {
            set.insert(Feature::Packets);
        }
        for operand in &inst.operands {
            set.add_access(operand);
            match operand.var {
                Var::Value(value) => {
                    set.insert_all(Self::of_class(machine, values[value]));
                    if operand.part.is_some() {
                        set.insert(Feature::Parts);
                    }
                    set.add_constraint(machine, inst, operand);
                }
                Var::Physical(reg) if machine.is_reserved(reg) && !operand.writes() => {
                    set.insert(Feature::Reserved);
                }
                Var::Physical(_) => set.insert(Feature::Physical),
            }
        }
        set
    }

    /// Adds the features of how and when an operand reads or writes.
    #[inline]
    fn add_access(&mut self, operand: &Operand) {
        if operand.role == Role::Mod {
            self.insert(Feature::NonSsa);
        }
        if operand.undef {
            self.insert(Feature::Undef);
        }
        if operand.timing != operand.role.default_timing() {
            self.insert(if operand.writes() { Feature::EarlyDefs } else { Feature::LateUses });
        }
    }

    /// Adds the features of a value's constraint. `self` holds those of `inst` so far, and no others.
    #[inline]
    fn add_constraint(&mut self, machine: &Machine, inst: &Inst, operand: &Operand) {
        match operand.constraint {
            Constraint::Any | Constraint::Reg => {}
            Constraint::Class(_) => self.insert(Feature::ClassConstraints),
            Constraint::Limit(_) => self.insert(Feature::Limit),
            Constraint::Fixed(reg) => {
                self.insert(Feature::Fixed);
                if machine[reg].memory.is_some() {
                    self.insert(Feature::FixedStack);
                }
            }
            Constraint::Stack => {
                self.insert(Feature::Stack);
                let of_same_value = inst.operands.iter().filter(|other| other.var == operand.var);
                if of_same_value.count() > 1 {
                    self.insert(Feature::StackRepeated);
                }
            }
            Constraint::Reuse(input) => {
                if self.has(Feature::Reuse) {
                    self.insert(Feature::SeveralReuses);
                }
                self.insert(Feature::Reuse);
                let input = &inst.operands[usize::from(input)];
                if input.constraint != Constraint::Reg || operand.timing == Timing::Early {
                    self.insert(Feature::ConstrainedReuse);
                }
            }
        }
    }
}

/// The number of ways into each block. The caller counts as one way into the entry.
fn count_predecessors(function: &Function) -> IndexVec<BlockId, u32> {
    let mut counts: IndexVec<BlockId, u32> = index_vec![0; function.blocks.len()];
    counts[0] = 1;
    for block in &function.blocks {
        for edge in &block.succs {
            counts[edge.target] += 1;
        }
    }
    counts
}

/// For each value, whether an operand or an edge reads it.
fn read_values(function: &Function) -> IndexVec<Value, bool> {
    let mut is_read = index_vec![false; function.values.len()];
    for inst in &function.insts {
        for operand in &inst.operands {
            if operand.reads()
                && let Var::Value(value) = operand.var
            {
                is_read[value] = true;
            }
        }
    }
    for block in &function.blocks {
        for edge in &block.succs {
            for &arg in &edge.args {
                is_read[arg] = true;
            }
        }
    }
    is_read
}
