//! Turns the model back into its stored form: ids become names, and defaults are left out.
//!
//! Resolving the result gives a function and an allocation that mean the same.

use index_vec::{IndexVec, index_vec};
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use crate::allocation::{Allocation, Edit, Point};
use crate::function::Function;
use crate::ids::{BlockId, InstId, Reg, Value};
use crate::inst::{Form, Inst, InstKind};
use crate::location::Location;
use crate::machine::Machine;
use crate::operand::{Constraint, Operand, Var};
use crate::syntax::{self, EditAt, Kind, PlacedEdit};

impl syntax::Function {
    /// The stored form of a valid function. With `explicit`, every operand gives its class,
    /// timing and constraint, so that a reader need not know the defaults.
    pub fn describe(machine: &Machine, function: &Function, explicit: bool) -> Self {
        let has_class = index_vec![false; function.values.len()];
        let mut describer =
            FunctionDescriber { machine, function, explicit, has_class, copy_suffix: None };
        Self {
            name: function.name.clone(),
            convention: function.convention.map(|id| machine[id].name.clone()),
            blocks: function.blocks.indices().map(|id| describer.block(id)).collect(),
        }
    }
}

struct FunctionDescriber<'a> {
    machine: &'a Machine,
    function: &'a Function,
    /// Defaults are written out.
    explicit: bool,
    /// The values whose class has been written.
    has_class: IndexVec<Value, bool>,
    /// More underscores than any opcode ends in, once an instruction has needed them.
    copy_suffix: Option<String>,
}

impl FunctionDescriber<'_> {
    fn block(&mut self, id: BlockId) -> syntax::Block {
        let function = self.function;
        let block = &function.blocks[id];
        let mut stored = syntax::Block { name: function.block_name(id), ..Default::default() };
        if self.explicit || block.frequency != 1 {
            stored.frequency = Some(block.frequency);
        }
        for &param in &block.params {
            stored.params.push((param.to_smolstr(), self.class_to_write(param)));
        }
        stored.insts = block.inst_ids().map(|id| self.inst(&function.insts[id])).collect();
        for edge in &block.succs {
            stored.succs.push(syntax::Edge {
                target: function.block_name(edge.target),
                args: edge.args.iter().map(ToSmolStr::to_smolstr).collect(),
            });
        }
        stored
    }

    /// A value's class is written where the value first stands.
    fn class_to_write(&mut self, value: Value) -> Option<SmolStr> {
        if self.has_class[value] && !self.explicit {
            return None;
        }
        self.has_class[value] = true;
        Some(self.machine[self.function.values[value]].name.clone())
    }

    /// The stored form knows a copy by its opcode alone. So every copy gets that opcode, and any
    /// other instruction that has it gets another.
    fn opcode(&mut self, inst: &Inst) -> SmolStr {
        if inst.kind == InstKind::Copy {
            return SmolStr::new_static("copy");
        }
        if !inst.opcode.eq_ignore_ascii_case("copy") {
            return inst.opcode.clone();
        }
        // Constants are told apart by their opcodes, so the new one must be new to the function.
        let insts = &self.function.insts;
        let suffix = self.copy_suffix.get_or_insert_with(|| {
            let underscores =
                |inst: &Inst| inst.opcode.len() - inst.opcode.trim_end_matches('_').len();
            "_".repeat(insts.iter().map(underscores).max().unwrap_or(0) + 1)
        });
        format_smolstr!("{}{suffix}", inst.opcode)
    }

    fn inst(&mut self, inst: &Inst) -> syntax::Inst {
        syntax::Inst {
            opcode: self.opcode(inst),
            immediate: inst.immediate,
            operands: inst.operands.iter().map(|operand| self.operand(operand)).collect(),
            kind: match inst.kind {
                InstKind::Opaque | InstKind::Copy => None,
                InstKind::Pure => Some(Kind::Pure),
                InstKind::Remat => Some(Kind::Remat),
                InstKind::Constant => Some(Kind::Constant),
            },
            clobbers: register_names(self.machine, &inst.clobbers),
            call: inst.call.map(|id| self.machine[id].name.clone()),
            commute: inst.commute,
            three_address: inst.three_address,
            guard: inst.guard.map(|guard| (guard.operand, guard.negated)),
            joined: inst.joined,
        }
    }

    fn operand(&mut self, operand: &Operand) -> syntax::Operand {
        let machine = self.machine;
        let (value, class, default_constraint) = match operand.var {
            Var::Value(value) => (value.to_smolstr(), self.class_to_write(value), Constraint::Reg),
            Var::Physical(reg) => {
                (format_smolstr!("${}", machine[reg].name), None, Constraint::Fixed(reg))
            }
        };
        let mut stored = syntax::Operand {
            role: operand.role,
            value,
            class,
            part: operand.part.map(|part| machine[part].name.clone()),
            timing: None,
            constraint: None,
            rest: operand.rest,
            undef: operand.undef,
            fold: operand.fold,
            new: operand.new,
        };
        if self.explicit || operand.timing != operand.role.default_timing() {
            stored.timing = Some(operand.timing);
        }
        if self.explicit || operand.constraint != default_constraint {
            stored.constraint = Some(describe_constraint(machine, operand.constraint));
        }
        stored
    }
}

fn describe_constraint(machine: &Machine, constraint: Constraint) -> syntax::Constraint {
    match constraint {
        Constraint::Any => syntax::Constraint::Any,
        Constraint::Reg => syntax::Constraint::Reg,
        Constraint::Stack => syntax::Constraint::Stack,
        Constraint::Class(class) => syntax::Constraint::Class(machine[class].name.clone()),
        Constraint::Fixed(reg) => syntax::Constraint::Fixed(machine[reg].name.clone()),
        Constraint::Reuse(index) => syntax::Constraint::Reuse(index),
        Constraint::Limit(limit) => syntax::Constraint::Limit(limit),
    }
}

fn register_names(machine: &Machine, regs: &[Reg]) -> Vec<SmolStr> {
    regs.iter().map(|&reg| machine[reg].name.clone()).collect()
}

impl syntax::Allocation {
    /// The stored form of an allocation that passes [`Allocation::check_shape`].
    pub fn describe(machine: &Machine, function: &Function, allocation: &Allocation) -> Self {
        let mut stored = Self {
            frame: allocation.frame,
            saves: register_names(machine, &allocation.saves),
            ..Self::default()
        };
        for (inst, locations) in allocation.locations.iter_enumerated() {
            stored.locations.push(describe_locations(machine, function, inst, locations));
        }
        for (inst, &form) in allocation.forms.iter_enumerated() {
            if form != Form::AsWritten {
                stored.forms.insert(inst.raw(), form);
            }
        }
        // The sort is stable, so the edits of one point stay in the order in which they run.
        let mut edits: Vec<_> = allocation.edits.iter().collect();
        edits.sort_by_key(|(point, _)| point.text_order(function));
        for (point, edit) in edits {
            let edit = describe_edit(machine, function, edit);
            stored.edits.push(PlacedEdit { at: describe_point(*point), edit });
        }
        stored
    }
}

fn describe_point(point: Point) -> EditAt {
    match point {
        Point::Before(inst) => EditAt::Before(inst.raw()),
        Point::Edge(block, succ) => EditAt::Edge(block.raw(), succ),
        Point::Past(block) => EditAt::Past(block.raw()),
    }
}

fn describe_edit(machine: &Machine, function: &Function, edit: &Edit) -> syntax::Edit {
    match edit {
        Edit::Remat(remat) => syntax::Edit::Remat {
            inst: remat.inst.raw(),
            locations: describe_locations(machine, function, remat.inst, &remat.locations),
        },
        Edit::Move(transfer) => {
            // A slot takes its width from the register at the other end.
            let register_bytes = |end: Location| end.reg().map(|reg| machine[reg].bytes);
            syntax::Edit::Move {
                to: describe_location(machine, transfer.to, register_bytes(transfer.from)),
                from: describe_location(machine, transfer.from, register_bytes(transfer.to)),
                extend: transfer.extend,
                via: register_names(machine, &transfer.via),
            }
        }
    }
}

/// Describes the locations of the operands of `inst`.
fn describe_locations(
    machine: &Machine,
    function: &Function,
    inst: InstId,
    locations: &[Location],
) -> Vec<Option<syntax::Location>> {
    let mut stored = Vec::with_capacity(locations.len());
    for (operand, &location) in function.insts[inst].operands.iter().zip(locations) {
        let bytes = function.operand_bytes(machine, operand).len() as u32;
        stored.push(describe_location(machine, location, Some(bytes)));
    }
    stored
}

/// `implied_bytes` is the width that a reader gives a slot with no size.
fn describe_location(
    machine: &Machine,
    location: Location,
    implied_bytes: Option<u32>,
) -> Option<syntax::Location> {
    match location {
        Location::None => None,
        Location::Reg(reg) => Some(syntax::Location::Register(machine[reg].name.clone())),
        Location::Slot(slot) => {
            let is_implied = implied_bytes == Some(slot.bytes.into());
            let bytes = if is_implied { None } else { Some(slot.bytes) };
            Some(syntax::Location::Slot(syntax::Slot { slot: slot.offset, bytes }))
        }
    }
}
