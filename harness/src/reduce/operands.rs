//! Steps on operands.

use regproof_ir::{Constraint, Inst, Operand, Reg, Rest, Role, Value, Var};

use super::draft::{At, Draft, make_abstract, remove_operand};
use super::{Step, step};

/// How many earlier values are tried in place of one.
const NEIGHBOURS: usize = 6;

fn operands(draft: &Draft) -> impl Iterator<Item = (At, usize, Operand)> + '_ {
    let insts = draft.positions().rev();
    insts.flat_map(|(at, inst)| {
        inst.operands.iter().enumerate().rev().map(move |(index, &operand)| (at, index, operand))
    })
}

pub fn remove(draft: &Draft) -> Vec<Step> {
    let remove = |(at, index, _)| {
        step(move |draft| {
            remove_operand(draft.inst(at), index);
            Some(())
        })
    };
    operands(draft).map(remove).collect()
}

/// Brings an operand nearer to a whole value in any register, read early or written late.
pub fn simplify(draft: &Draft) -> Vec<Step> {
    let changes: [fn(&mut Operand); 7] = [
        |operand| operand.fold = false,
        |operand| {
            operand.constraint = operand.value().map_or(operand.constraint, |_| Constraint::Reg)
        },
        |operand| operand.timing = operand.role.default_timing(),
        |operand| (operand.part, operand.rest) = (None, Rest::Preserving),
        |operand| operand.undef = false,
        |operand| operand.new = false,
        |operand| operand.role = if operand.writes() { Role::Def } else { Role::Use },
    ];
    let mut steps = Vec::new();
    for (at, index, operand) in operands(draft) {
        let mut simpler: Vec<Operand> = changes
            .iter()
            .map(|change| {
                let mut changed = operand;
                change(&mut changed);
                changed
            })
            .collect();
        // Of the constraints that narrow the choice of register, `fixed` is the one to end at. Of
        // those that allow memory, it is `any`.
        let class = operand.value().map(|value| &draft.machine[draft.values[value]]);
        let plainer: Vec<Constraint> = match (operand.constraint, class) {
            (Constraint::Limit(_) | Constraint::Class(_), Some(class)) => {
                class.registers.iter().take(8).map(|&reg| Constraint::Fixed(reg)).collect()
            }
            (Constraint::Fixed(reg), _) if draft.machine[reg].memory.is_some() => {
                vec![Constraint::Any, Constraint::Stack]
            }
            (Constraint::Stack, _) => vec![Constraint::Any],
            _ => Vec::new(),
        };
        simpler.extend(plainer.into_iter().map(|constraint| {
            let mut changed = operand;
            changed.constraint = constraint;
            changed
        }));
        steps.extend(simpler.into_iter().filter(|changed| *changed != operand).map(|changed| {
            step(move |draft| {
                let inst = draft.inst(at);
                inst.operands[index] = changed;
                inst.three_address &=
                    inst.operands.iter().any(|operand| operand.reused().is_some());
                make_abstract(inst);
                Some(())
            })
        }));
    }
    steps
}

/// Makes the reads of a value read an earlier one, so that its def can go.
pub fn share_values(draft: &Draft) -> Vec<Step> {
    let mut steps = Vec::new();
    for (value, &class) in draft.values.iter_enumerated().rev() {
        let earlier =
            (0..value.index()).rev().map(Value::new).filter(|&other| draft.values[other] == class);
        steps.extend(earlier.take(NEIGHBOURS).map(|other| {
            step(move |draft| {
                for inst in draft.insts_mut() {
                    while let Some(def) =
                        inst.operands.iter().position(|o| o.writes() && o.var == Var::Value(value))
                    {
                        remove_operand(inst, def);
                    }
                }
                draft.blocks.iter().all(|block| !block.params.contains(&value)).then_some(())?;
                let names =
                    |inst: &Inst, wanted| inst.operands.iter().any(|o| o.value() == Some(wanted));
                // One value twice in an instruction is a thing of its own, and no simpler than two.
                let meet =
                    draft.positions().any(|(_, inst)| names(inst, value) && names(inst, other));
                draft.rename(|named| if named == value { other } else { named });
                (!meet).then_some(())
            })
        }));
    }
    steps
}

/// Moves values to the machine's first class, and named registers to the front of their own.
pub fn first_choices(draft: &Draft) -> Vec<Step> {
    let (machine, mut steps) = (&draft.machine, Vec::new());
    let fixed =
        operands(draft).filter_map(|(_, _, operand)| match (operand.var, operand.constraint) {
            (Var::Value(_), Constraint::Fixed(reg)) => Some(reg),
            _ => None,
        });
    let mut named: Vec<Reg> =
        fixed.chain(draft.positions().flat_map(|(_, inst)| inst.clobbers.clone())).collect();
    named.sort_unstable();
    named.dedup();
    for (id, class) in
        machine.classes().iter_enumerated().filter(|(id, _)| draft.values.contains(id))
    {
        if let Some(&first) = machine.banks().first().filter(|&&first| first < id) {
            let pairs: Vec<(Reg, Reg)> = class
                .registers
                .iter()
                .copied()
                .zip(machine[first].registers.iter().copied())
                .collect();
            let is_stranded = |reg: &Reg| {
                (machine.is_member(id, *reg) || machine[*reg].memory == Some(id))
                    && !pairs.iter().any(|(from, _)| from == reg)
            };
            if !named.iter().any(is_stranded) {
                steps.push(step(move |draft| {
                    draft
                        .values
                        .iter_mut()
                        .filter(|class| **class == id)
                        .for_each(|class| *class = first);
                    rename_registers(draft, &pairs)
                }));
            }
        }
        for (position, &reg) in
            class.registers.iter().enumerate().filter(|(_, reg)| named.contains(reg))
        {
            let free =
                class.registers[..position].iter().filter(|earlier| !named.contains(earlier));
            steps.extend(
                free.take(2)
                    .map(|&earlier| step(move |draft| rename_registers(draft, &[(reg, earlier)]))),
            );
        }
    }
    steps
}

fn rename_registers(draft: &mut Draft, pairs: &[(Reg, Reg)]) -> Option<()> {
    let new = |reg: Reg| pairs.iter().find(|(from, _)| *from == reg).map_or(reg, |&(_, to)| to);
    for inst in draft.insts_mut() {
        inst.clobbers.iter_mut().for_each(|reg| *reg = new(*reg));
        inst.clobbers.sort_unstable();
        inst.clobbers.dedup();
        for operand in inst.operands.iter_mut().filter(|operand| operand.value().is_some()) {
            if let Constraint::Fixed(reg) = &mut operand.constraint {
                *reg = new(*reg);
            }
        }
        make_abstract(inst);
    }
    Some(())
}
