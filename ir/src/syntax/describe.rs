//! Turns the model back into its stored form: ids become names, and defaults are left out.

use index_vec::index_vec;
use smol_str::{SmolStr, ToSmolStr, format_smolstr};

use super::{
    Allocation, Block, Case, Constraint, Declaration, Edge, Edit, EditAt, Function, Inst, Kind,
    Location, MachineRef, Operand, PlacedEdit, Slot, VERSION,
};
use crate::{Form, InstId, InstKind, Machine, Point, Reg, Value, Var};

/// The key by which edits are sorted in text.
pub(crate) fn text_order(function: &crate::Function, point: Point) -> (InstId, u64) {
    match point {
        Point::Before(inst) => (inst, 0),
        Point::Past(block) => (function.blocks[block].terminator(), 1),
        Point::Edge(block, index) => (function.blocks[block].terminator(), 2 + u64::from(index)),
    }
}

fn register_names(machine: &Machine, regs: &[Reg]) -> Vec<SmolStr> {
    regs.iter().map(|&reg| machine[reg].name.clone()).collect()
}

impl From<&crate::Case> for Case {
    fn from(case: &crate::Case) -> Self {
        let (machine, function) = (&*case.machine, &case.function);
        Self {
            regproof: VERSION,
            machine: if machine.is_builtin() {
                MachineRef::Builtin(machine.name().into())
            } else {
                // A case needs the machine's registers, not the generator's instructions.
                let mut description = machine.description().clone();
                description
                    .declarations
                    .retain(|line| !matches!(line, Declaration::Instruction(_)));
                MachineRef::Embedded(description)
            },
            regs: machine.register_limit(),
            expect: case.expect.clone(),
            function: Function::describe(machine, function, false),
            allocation: case
                .allocation
                .as_ref()
                .map(|found| Allocation::describe(machine, function, found)),
        }
    }
}

impl Function {
    /// The stored form of a valid function. With `explicit`, every operand gives its class,
    /// timing and constraint, so that a reader need not know the defaults.
    pub fn describe(machine: &Machine, function: &crate::Function, explicit: bool) -> Self {
        let mut classed = index_vec![false; function.values.len()];
        let mut class = |value: Value| {
            let first = !std::mem::replace(&mut classed[value], true);
            (first || explicit).then(|| machine[function.values[value]].name.clone())
        };
        let mut blocks = Vec::with_capacity(function.blocks.len());
        for (id, block) in function.blocks.iter_enumerated() {
            let params =
                block.params.iter().map(|&param| (param.to_smolstr(), class(param))).collect();
            let insts = function.insts[block.insts.clone()].iter().map(|inst| {
                let operands = inst.operands.iter().map(|operand| {
                    Operand::describe(
                        machine,
                        operand,
                        operand.value().and_then(&mut class),
                        explicit,
                    )
                });
                Inst::describe(machine, inst, operands.collect())
            });
            let succs = block.succs.iter().map(|edge| Edge {
                target: function.block_name(edge.target),
                args: edge.args.iter().map(ToSmolStr::to_smolstr).collect(),
            });
            blocks.push(Block {
                name: function.block_name(id),
                params,
                frequency: (explicit || block.frequency != 1).then_some(block.frequency),
                insts: insts.collect(),
                succs: succs.collect(),
            });
        }
        let convention = function.convention.map(|id| machine[id].name.clone());
        Self { name: function.name.clone(), convention, blocks }
    }
}

impl Inst {
    fn describe(machine: &Machine, inst: &crate::Inst, operands: Vec<Operand>) -> Self {
        Self {
            opcode: inst.opcode.clone(),
            immediate: inst.immediate,
            operands,
            kind: match inst.kind {
                InstKind::Opaque | InstKind::Copy => None,
                InstKind::Pure => Some(Kind::Pure),
                InstKind::Remat => Some(Kind::Remat),
                InstKind::Constant => Some(Kind::Constant),
            },
            clobbers: register_names(machine, &inst.clobbers),
            call: inst.call.map(|id| machine[id].name.clone()),
            commute: inst.commute,
            three_address: inst.three_address,
            guard: inst.guard.map(|guard| (guard.operand, guard.negated)),
            joined: inst.joined,
        }
    }
}

impl Operand {
    fn describe(
        machine: &Machine,
        operand: &crate::Operand,
        class: Option<SmolStr>,
        explicit: bool,
    ) -> Self {
        let constraint = match operand.constraint {
            crate::Constraint::Any => Constraint::Any,
            crate::Constraint::Reg => Constraint::Reg,
            crate::Constraint::Stack => Constraint::Stack,
            crate::Constraint::Class(class) => Constraint::Class(machine[class].name.clone()),
            crate::Constraint::Fixed(reg) => Constraint::Fixed(machine[reg].name.clone()),
            crate::Constraint::Reuse(index) => Constraint::Reuse(index),
            crate::Constraint::Limit(limit) => Constraint::Limit(limit),
        };
        let implied = operand.value().is_none() || constraint == Constraint::Reg;
        Self {
            role: operand.role,
            value: match operand.var {
                Var::Value(value) => value.to_smolstr(),
                Var::Physical(reg) => format_smolstr!("${}", machine[reg].name),
            },
            class,
            part: operand.part.map(|part| machine[part].name.clone()),
            timing: (explicit || operand.timing != operand.role.default_timing())
                .then_some(operand.timing),
            constraint: (explicit || !implied).then_some(constraint),
            rest: operand.rest,
            undef: operand.undef,
            fold: operand.fold,
            new: operand.new,
        }
    }
}

/// `implied` is the width that a reader gives a slot with no size.
fn location(
    machine: &Machine,
    location: crate::Location,
    implied: Option<u32>,
) -> Option<Location> {
    match location {
        crate::Location::None => None,
        crate::Location::Reg(reg) => Some(Location::Register(machine[reg].name.clone())),
        crate::Location::Slot(slot) => Some(Location::Slot(Slot {
            slot: slot.offset,
            bytes: (implied != Some(slot.bytes.into())).then_some(slot.bytes),
        })),
    }
}

impl Allocation {
    /// The stored form of an allocation that passes [`crate::Allocation::check_shape`].
    pub fn describe(
        machine: &Machine,
        function: &crate::Function,
        allocation: &crate::Allocation,
    ) -> Self {
        let row = |inst: InstId, locations: &[crate::Location]| {
            let widths = function.insts[inst]
                .operands
                .iter()
                .map(|o| function.operand_bytes(machine, o).len());
            locations
                .iter()
                .zip(widths)
                .map(|(&at, width)| location(machine, at, Some(width as u32)))
                .collect()
        };
        let mut edits: Vec<_> = allocation.edits.iter().collect();
        edits.sort_by_key(|(point, _)| text_order(function, *point));
        let edits = edits.into_iter().map(|(point, edit)| PlacedEdit {
            at: match *point {
                Point::Before(inst) => EditAt::Before(inst.raw()),
                Point::Edge(block, index) => EditAt::Edge(block.raw(), index),
                Point::Past(block) => EditAt::Past(block.raw()),
            },
            edit: match edit {
                crate::Edit::Remat(remat) => Edit::Remat {
                    inst: remat.inst.raw(),
                    locations: row(remat.inst, &remat.locations),
                },
                crate::Edit::Move(edit) => {
                    let width = |other: crate::Location| other.reg().map(|reg| machine[reg].bytes);
                    Edit::Move {
                        to: location(machine, edit.to, width(edit.from)),
                        from: location(machine, edit.from, width(edit.to)),
                        extend: edit.extend,
                        via: register_names(machine, &edit.via),
                    }
                }
            },
        });
        let forms =
            allocation.forms.iter_enumerated().filter(|(_, form)| **form != Form::AsWritten);
        Self {
            frame: allocation.frame,
            saves: register_names(machine, &allocation.saves),
            locations: allocation
                .locations
                .iter_enumerated()
                .map(|(inst, found)| row(inst, found))
                .collect(),
            forms: forms.map(|(inst, &form)| (inst.raw(), form)).collect(),
            edits: edits.collect(),
        }
    }
}
