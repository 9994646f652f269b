//! Steps that make a case longer, to rid it of something that its failure does not really need.
//!
//! A clobber or a constraint often matters only because it takes registers away, and a repeated
//! value only because it is one more operand. Once plain instructions do that work, the cases of
//! one bug look alike.

use regproof_ir::{ClassId, Constraint, Inst, Operand, Role, Var};

use super::draft::{At, Draft, make_abstract};
use super::{Step, step};

/// Classes with more registers than this are not filled up.
const MOST_REGISTERS: usize = 8;

/// Gives a use that repeats a value a new value of its own.
pub fn unshare(draft: &Draft) -> Vec<Step> {
    let mut steps = Vec::new();
    for (at, inst) in draft.positions().filter(|(_, inst)| !inst.joined) {
        for (index, operand) in inst.operands.iter().enumerate() {
            let mentions = inst.operands.iter().filter(|other| other.var == operand.var);
            let Some(old) = operand.value().filter(|_| !operand.writes() && mentions.count() > 1)
            else {
                continue;
            };
            steps.push(step(move |draft| {
                let value = draft.values.push(draft.values[old]);
                draft.inst(at).operands[index].var = Var::Value(value);
                insert(draft, at, vec![Operand::new(Role::Def, value, Constraint::Reg)]);
                Some(())
            }));
        }
    }
    steps
}

/// Strips an instruction of its clobbers and constraints, and puts one that needs every register
/// of a class before or after it.
pub fn press(draft: &Draft) -> Vec<Step> {
    let small = |class: &ClassId| {
        draft.values.contains(class) && draft.machine[*class].registers.len() <= MOST_REGISTERS
    };
    let mut steps = Vec::new();
    for ((block, index), inst) in draft.positions().filter(|(_, inst)| !inst.joined) {
        let plain = stripped(inst);
        if (&plain.operands, &plain.clobbers, plain.call)
            == (&inst.operands, &inst.clobbers, inst.call)
        {
            continue;
        }
        let places = (index..=index + 1).filter(|&place| place < draft.blocks[block].insts.len());
        for place in places {
            for class in draft.machine.classes().indices().filter(small) {
                let plain = plain.clone();
                steps.push(step(move |draft| {
                    *draft.inst((block, index)) = plain.clone();
                    let count = draft.machine[class].registers.len();
                    let def =
                        |_| Operand::new(Role::Def, draft.values.push(class), Constraint::Reg);
                    let defs = (0..count).map(def).collect();
                    insert(draft, (block, place), defs);
                    Some(())
                }));
            }
        }
    }
    steps
}

fn stripped(inst: &Inst) -> Inst {
    let mut plain = inst.clone();
    (plain.call, plain.clobbers, plain.three_address) = (None, Vec::new(), false);
    for operand in plain.operands.iter_mut().filter(|operand| operand.value().is_some()) {
        (operand.constraint, operand.timing) = (Constraint::Reg, operand.role.default_timing());
    }
    make_abstract(&mut plain);
    plain
}

fn insert(draft: &mut Draft, (block, index): At, operands: Vec<Operand>) {
    draft.blocks[block].insts.insert(index, Inst::new("op", operands));
}
