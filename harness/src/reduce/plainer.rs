//! Passes that make a case longer, to rid it of something that its failure does not really need.
//!
//! A clobber or a constraint often matters only because it takes registers away, and a repeated
//! value only because it is one more operand. Once plain instructions do that work, the cases of
//! one bug look alike.
//!
//! Both passes leave alone an instruction that is joined to the one before it, as a new instruction
//! in front of it would split their packet.

use regproof_ir::{ClassId, Constraint, Inst, Role, Value, Var};

use super::draft::{Draft, Position, abstract_inst, make_abstract, plain_operand};
use super::step::{Step, step};

/// Classes with more registers than this are not filled up.
const MOST_REGISTERS: usize = 8;

/// Gives a use that repeats a value a new value of its own.
pub fn unshare(draft: &Draft) -> Vec<Step> {
    let mut steps = Vec::new();
    for (at, inst) in draft.insts().filter(|(_, inst)| !inst.joined) {
        for (index, operand) in inst.operands.iter().enumerate() {
            let Some(value) = operand.value() else { continue };
            let times_named = inst.operands.iter().filter(|other| other.var == operand.var).count();
            if !operand.writes() && times_named > 1 {
                steps.push(step(move |draft| use_new_value(draft, at, index, value)));
            }
        }
    }
    steps
}

/// Makes an operand read a value of the same class as `old`, which is defined just before it.
fn use_new_value(draft: &mut Draft, at: Position, operand: usize, old: Value) {
    let new = draft.values.push(draft.values[old]);
    draft.inst_mut(at).operands[operand].var = Var::Value(new);
    draft.insert(at, abstract_inst(vec![plain_operand(Role::Def, new)]));
}

/// Trades an instruction's clobbers and constraints for register pressure: strips it of them, and
/// puts an instruction that needs every register of a class before or after it.
pub fn press(draft: &Draft) -> Vec<Step> {
    let mut small_classes = Vec::new();
    for (id, class) in draft.machine.classes().iter_enumerated() {
        if draft.values.contains(&id) && class.registers.len() <= MOST_REGISTERS {
            small_classes.push(id);
        }
    }
    let mut steps = Vec::new();
    for (at, inst) in draft.insts().filter(|(_, inst)| !inst.joined) {
        let Some(plain) = stripped(inst) else { continue };
        let mut places = vec![at];
        if !draft.is_terminator(at) {
            places.push(Position { index: at.index + 1, ..at });
        }
        for place in places {
            for &class in &small_classes {
                let plain = plain.clone();
                steps.push(step(move |draft| {
                    *draft.inst_mut(at) = plain.clone();
                    fill_class(draft, place, class);
                }));
            }
        }
    }
    steps
}

/// The instruction without clobbers, constraints or unusual timings, unless it has none.
fn stripped(inst: &Inst) -> Option<Inst> {
    let mut plain = inst.clone();
    plain.call = None;
    plain.clobbers.clear();
    for operand in &mut plain.operands {
        if operand.value().is_some() {
            operand.constraint = Constraint::Reg;
            operand.timing = operand.role.default_timing();
        }
    }
    if plain == *inst {
        return None;
    }
    plain.three_address = false;
    make_abstract(&mut plain);
    Some(plain)
}

/// Inserts an instruction that defines as many values as a class has registers.
fn fill_class(draft: &mut Draft, at: Position, class: ClassId) {
    let mut defs = Vec::new();
    for _ in 0..draft.machine[class].registers.len() {
        defs.push(plain_operand(Role::Def, draft.values.push(class)));
    }
    draft.insert(at, abstract_inst(defs));
}
