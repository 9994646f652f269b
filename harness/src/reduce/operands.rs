//! Passes over operands, and the values that they name.

use regproof_ir::{Constraint, Inst, Operand, Rest, Role, Value};

use super::draft::{Draft, operands_changed, remove_operand};
use super::step::{Step, step, try_step};

/// How many earlier values are tried in place of one.
const VALUES_TRIED: usize = 6;
/// How many fixed registers are tried in place of a constraint that allows several.
const REGISTERS_TRIED: usize = 8;

/// Removes an operand. The last goes first, so that a value's reads are tried before its def.
pub fn remove(draft: &Draft) -> Vec<Step> {
    let mut steps = Vec::new();
    for (at, inst) in draft.insts().rev() {
        for index in (0..inst.operands.len()).rev() {
            steps.push(step(move |draft| remove_operand(draft.inst_mut(at), index)));
        }
    }
    steps
}

/// Brings an operand nearer to a whole value in any register, read early or written late.
pub fn simplify(draft: &Draft) -> Vec<Step> {
    let mut steps = Vec::new();
    for (at, inst) in draft.insts().rev() {
        for (index, &operand) in inst.operands.iter().enumerate().rev() {
            for simpler in simpler_operands(draft, operand) {
                steps.push(step(move |draft| {
                    let inst = draft.inst_mut(at);
                    inst.operands[index] = simpler;
                    operands_changed(inst);
                }));
            }
        }
    }
    steps
}

/// Each of these takes one property away from an operand.
const SIMPLIFICATIONS: [fn(&mut Operand); 7] = [
    |operand| operand.fold = false,
    |operand| {
        // A physical operand can be nowhere but in its own register.
        if operand.value().is_some() {
            operand.constraint = Constraint::Reg;
        }
    },
    |operand| operand.timing = operand.role.default_timing(),
    |operand| {
        operand.part = None;
        operand.rest = Rest::Preserving;
    },
    |operand| operand.undef = false,
    |operand| operand.new = false,
    |operand| operand.role = if operand.writes() { Role::Def } else { Role::Use },
];

fn simpler_operands(draft: &Draft, operand: Operand) -> Vec<Operand> {
    let mut simpler = Vec::new();
    for simplification in SIMPLIFICATIONS {
        let mut changed = operand;
        simplification(&mut changed);
        if changed != operand {
            simpler.push(changed);
        }
    }
    for constraint in commoner_constraints(draft, operand) {
        let mut changed = operand;
        changed.constraint = constraint;
        simpler.push(changed);
    }
    simpler
}

/// What to try where `reg` will not do. So that the cases of one bug end alike, the constraints that
/// narrow the choice of register lead to `fixed`, and those that allow memory lead to `any`.
fn commoner_constraints(draft: &Draft, operand: Operand) -> Vec<Constraint> {
    match (operand.constraint, operand.value()) {
        (Constraint::Limit(_) | Constraint::Class(_), Some(value)) => {
            let registers = &draft.machine[draft.values[value]].registers;
            registers.iter().take(REGISTERS_TRIED).map(|&reg| Constraint::Fixed(reg)).collect()
        }
        (Constraint::Fixed(reg), _) if draft.machine[reg].memory.is_some() => {
            vec![Constraint::Any, Constraint::Stack]
        }
        (Constraint::Stack, _) => vec![Constraint::Any],
        _ => Vec::new(),
    }
}

/// Makes the reads of a value read an earlier one of its class, so that its def can go.
pub fn share_values(draft: &Draft) -> Vec<Step> {
    let mut steps = Vec::new();
    for (value, &class) in draft.values.iter_enumerated().rev() {
        let nearest_first = (0..value.index()).rev().map(Value::new);
        let alike = nearest_first.filter(|&earlier| draft.values[earlier] == class);
        for earlier in alike.take(VALUES_TRIED) {
            steps.push(try_step(move |draft| read_instead(draft, value, earlier)));
        }
    }
    steps
}

/// Removes the defs of `value`, and makes its reads read `substitute`.
fn read_instead(draft: &mut Draft, value: Value, substitute: Value) -> Option<()> {
    if draft.blocks.iter().any(|block| block.params.contains(&value)) {
        return None;
    }
    let is_def = |operand: &Operand| operand.writes() && operand.value() == Some(value);
    for inst in draft.insts_mut() {
        while let Some(index) = inst.operands.iter().position(is_def) {
            remove_operand(inst, index);
        }
    }
    // One value twice in an instruction is a thing of its own, and no simpler than two values.
    if draft.insts().any(|(_, inst)| names(inst, value) && names(inst, substitute)) {
        return None;
    }
    draft.replace(value, substitute);
    Some(())
}

fn names(inst: &Inst, value: Value) -> bool {
    inst.operands.iter().any(|operand| operand.value() == Some(value))
}
