//! Turns a function into regalloc2's input. The machine's banks become its three classes.

use index_vec::{IndexVec, index_vec};
use regalloc2::{
    Block, Inst, InstRange, MachineEnv, OperandConstraint, OperandKind, OperandPos, Output, PReg,
    PRegSet, RegClass, VReg,
};
use regproof_ir::{
    AllocError, Allocation, ClassId, Constraint, Feature, Features, Function, InstId, Machine,
    Operand, Reg, Role, Timing, Unit, Value, Var,
};
use smallvec::SmallVec;

use super::dump::{Dump, InstData, Opcode};
use super::output::Places;

const CLASSES: [RegClass; 3] = [RegClass::Int, RegClass::Float, RegClass::Vector];

/// A function as regalloc2 sees it, and the way back.
pub struct Exported {
    /// regalloc2's input.
    pub dump: Dump,
    places: Places,
}

/// regalloc2's name for each register that has one.
struct Names {
    pregs: IndexVec<Reg, Option<PReg>>,
    registers: Box<[Option<Reg>; PReg::NUM_INDEX]>,
}

fn unsupported(what: impl std::fmt::Display) -> AllocError {
    AllocError::Unsupported(format!("regalloc2 can't express {what}"))
}

impl Names {
    /// Names a register by its own number if that is free, as `limit` needs, or else by the highest
    /// that is. The very highest is regalloc2's invalid register.
    fn add(&mut self, machine: &Machine, reg: Reg, class: RegClass) -> Result<PReg, AllocError> {
        if let Some(preg) = self.pregs[reg] {
            return Ok(preg);
        }
        let numbers = std::iter::once(machine[reg].number as usize)
            .filter(|&number| number <= PReg::MAX)
            .chain((0..PReg::MAX).rev());
        let preg = numbers
            .map(|number| PReg::new(number, class))
            .find(|preg| self.registers[preg.index()].is_none());
        let preg = preg.ok_or_else(|| unsupported("so many registers in a class"))?;
        (self.pregs[reg], self.registers[preg.index()]) = (Some(preg), Some(reg));
        Ok(preg)
    }
}

impl Exported {
    /// Translates a valid function, unless it has something that regalloc2 has no words for.
    pub fn new(machine: &Machine, function: &Function) -> Result<Self, AllocError> {
        let mut names = Names {
            pregs: index_vec![None; machine.registers().len()],
            registers: Box::new([None; PReg::NUM_INDEX]),
        };
        let machine_env = environment(machine, function, &mut names)?;
        let mut vregs: IndexVec<Value, Option<VReg>> = index_vec![None; function.values.len()];
        let mut num_vregs = 0;
        let mut classes: IndexVec<ClassId, _> = index_vec![None; machine.classes().len()];
        machine.banks().iter().zip(CLASSES).for_each(|(&bank, class)| classes[bank] = Some(class));
        let mut vreg = |value: Value| {
            let class = classes[function.values[value]]
                .ok_or_else(|| unsupported("classes that overlap"))?;
            // regalloc2 wants its values numbered without gaps.
            Ok::<_, AllocError>(
                *vregs[value]
                    .get_or_insert_with(|| (VReg::new(num_vregs, class), num_vregs += 1).0),
            )
        };
        // The banks share no register, so a unit is in one of theirs at most.
        let mut banked: IndexVec<Unit, _> = index_vec![None; machine.units().len()];
        for &reg in machine.banks().iter().flat_map(|&class| &machine[class].registers) {
            machine[reg].units.iter().for_each(|unit| banked[unit] = names.pregs[reg]);
        }
        let empty = |inst: &regproof_ir::Inst| InstData {
            op: Opcode::Op,
            operands: SmallVec::with_capacity(inst.operands.len()),
            clobbers: PRegSet::empty(),
        };
        let mut insts: Vec<InstData> = function.insts.iter().map(empty).collect();
        for (inst, InstData { operands, clobbers, .. }) in function.insts.iter().zip(&mut insts) {
            for operand in &inst.operands {
                operands.push(export_operand(machine, operand, &mut names, &mut vreg)?);
            }
            if inst.call.is_some() || !inst.clobbers.is_empty() {
                *clobbers =
                    machine.clobbered_by(inst).iter().filter_map(|unit| banked[unit]).collect();
                // regalloc2 forbids listing a fixed def as a clobber too.
                for operand in operands {
                    if let (OperandKind::Def, OperandConstraint::FixedReg(preg)) =
                        (operand.kind(), operand.constraint())
                    {
                        clobbers.remove(preg);
                    }
                }
            }
        }
        let mut vregs = |values: &[Value]| {
            values.iter().map(|&value| vreg(value)).collect::<Result<Vec<_>, _>>()
        };
        let (mut block_preds, mut block_params_in, mut block_params_out) =
            (vec![Vec::new(); function.blocks.len()], Vec::new(), Vec::new());
        for (id, block) in function.blocks.iter_enumerated() {
            insts[block.terminator().index()].op =
                if block.succs.is_empty() { Opcode::Ret } else { Opcode::Branch };
            block
                .succs
                .iter()
                .for_each(|edge| block_preds[edge.target.index()].push(Block::new(id.index())));
            block_params_in.push(vregs(&block.params)?);
            block_params_out
                .push(block.succs.iter().map(|edge| vregs(&edge.args)).collect::<Result<_, _>>()?);
        }
        let widths = || {
            machine.banks().iter().map(|&class| {
                machine[class]
                    .bytes
                    .next_power_of_two()
                    .max(machine[class].spill.as_ref().map_or(1, |spill| spill.align))
            })
        };
        let slot_bytes = widths().min().unwrap_or(1);
        let dump = Dump {
            machine_env,
            entry_block: Block::new(0),
            insts,
            blocks: function
                .blocks
                .iter()
                .map(|block| {
                    InstRange::new(
                        Inst::new(block.insts.start.index()),
                        Inst::new(block.insts.end.index()),
                    )
                })
                .collect(),
            block_preds,
            block_succs: function
                .blocks
                .iter()
                .map(|block| {
                    block.succs.iter().map(|edge| Block::new(edge.target.index())).collect()
                })
                .collect(),
            block_params_in,
            block_params_out,
            num_vregs,
            debug_value_labels: Vec::new(),
            spillslot_size: widths()
                .map(|bytes| (bytes / slot_bytes) as usize)
                .chain(std::iter::repeat(1))
                .take(3)
                .collect(),
            multi_spillslot_named_by_last_slot: false,
            allow_multiple_vreg_defs: false,
            cold_blocks: function.blocks.iter().map(|block| block.frequency == 0).collect(),
        };
        Ok(Self {
            dump,
            places: Places { registers: names.registers, slot_bytes, named_by_last_slot: false },
        })
    }

    /// Translates a function for a dump file, after checking that it keeps regalloc2's contract.
    pub fn checked(machine: &Machine, function: &Function) -> Result<Self, AllocError> {
        let allowed = super::Algorithm::Ion.features().with([Feature::StackRepeated]);
        match Features::of(machine, function).beyond(allowed) {
            Features::NONE => Self::new(machine, function),
            beyond => Err(unsupported(beyond)),
        }
    }

    /// Reads regalloc2's answer to [`Exported::dump`].
    pub fn allocation(
        &self,
        machine: &Machine,
        function: &Function,
        output: &Output,
    ) -> Result<Allocation, AllocError> {
        self.places
            .allocation(machine, function, output, InstId::new)
            .map_err(AllocError::Malformed)
    }
}

fn environment(
    machine: &Machine,
    function: &Function,
    names: &mut Names,
) -> Result<MachineEnv, AllocError> {
    let mut env = MachineEnv {
        preferred_regs_by_class: [PRegSet::empty(); 3],
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let preserved = function.convention.map_or(&[][..], |id| &machine[id].preserved);
    for (bank, &class) in machine.banks().iter().enumerate() {
        // regalloc2 knows two tiers, not an order. Callee-saved registers go in the second, and so
        // do all from the first whose number falls.
        let (mut highest, mut fell) = (0, false);
        for &reg in &machine[class].registers {
            fell |= machine[reg].number < std::mem::replace(&mut highest, machine[reg].number);
            let second = if preserved.is_empty() { fell } else { preserved.contains(&reg) };
            let tier = if second {
                &mut env.non_preferred_regs_by_class
            } else {
                &mut env.preferred_regs_by_class
            };
            tier[bank].add(names.add(machine, reg, CLASSES[bank])?);
        }
        for &reg in machine[class].members.iter().filter(|&&reg| !machine.allocates(class, reg)) {
            let preg = names.add(machine, reg, CLASSES[bank])?;
            if machine.scratch().contains(&reg) {
                env.scratch_by_class[bank] = Some(preg);
            }
        }
        for reg in machine.registers().indices().filter(|&reg| machine[reg].memory == Some(class)) {
            env.fixed_stack_slots.push(names.add(machine, reg, CLASSES[bank])?);
        }
    }
    Ok(env)
}

#[inline]
fn export_operand(
    machine: &Machine,
    operand: &Operand,
    names: &mut Names,
    vreg: &mut impl FnMut(Value) -> Result<VReg, AllocError>,
) -> Result<regalloc2::Operand, AllocError> {
    let vreg = match operand.var {
        Var::Physical(reg) => {
            return Ok(regalloc2::Operand::fixed_nonallocatable(names.add(
                machine,
                reg,
                RegClass::Int,
            )?));
        }
        Var::Value(value) => vreg(value)?,
    };
    let constraint = match operand.constraint {
        Constraint::Any => OperandConstraint::Any,
        Constraint::Reg => OperandConstraint::Reg,
        Constraint::Stack => OperandConstraint::Stack,
        Constraint::Reuse(index @ ..32) => OperandConstraint::Reuse(index.into()),
        Constraint::Limit(limit @ ..=64) if limit.is_power_of_two() => {
            OperandConstraint::Limit(limit.into())
        }
        Constraint::Fixed(reg) => {
            let preg = names.pregs[reg].filter(|preg| preg.class() == vreg.class());
            OperandConstraint::FixedReg(preg.ok_or_else(|| {
                unsupported(format_args!(
                    "a value fixed to {}, outside its class",
                    machine[reg].name
                ))
            })?)
        }
        other => return Err(unsupported(format_args!("the constraint {other:?}"))),
    };
    let kind = if operand.role == Role::Use { OperandKind::Use } else { OperandKind::Def };
    Ok(regalloc2::Operand::new(
        vreg,
        constraint,
        kind,
        if operand.timing == Timing::Early { OperandPos::Early } else { OperandPos::Late },
    ))
}
