//! A pass over the classes and registers that a function names.
//!
//! It makes nothing smaller. It makes cases that differ only in their choice of registers end alike.

use std::collections::{BTreeMap, BTreeSet};

use regproof_ir::{ClassId, Constraint, Reg};

use super::draft::{Draft, make_abstract};
use super::step::{Step, step};

/// How many earlier registers are tried in place of one.
const REGISTERS_TRIED: usize = 2;

/// The new register for each old one that changes.
type Renaming = BTreeMap<Reg, Reg>;

/// Moves values to the machine's first class, and named registers to the front of their own.
pub fn first_choices(draft: &Draft) -> Vec<Step> {
    let named = named_registers(draft);
    let mut steps = Vec::new();
    for (id, class) in draft.machine.classes().iter_enumerated() {
        if !draft.values.contains(&id) {
            continue;
        }
        steps.extend(move_to_first_class(draft, id, &named));
        for (position, &reg) in class.registers.iter().enumerate() {
            if !named.contains(&reg) {
                continue;
            }
            let free = class.registers[..position].iter().filter(|reg| !named.contains(reg));
            for &earlier in free.take(REGISTERS_TRIED) {
                let renaming = Renaming::from([(reg, earlier)]);
                steps.push(step(move |draft| rename_registers(draft, &renaming)));
            }
        }
    }
    steps
}

/// The registers that are clobbered, or that a value is fixed to.
fn named_registers(draft: &Draft) -> BTreeSet<Reg> {
    let mut named = BTreeSet::new();
    for (_, inst) in draft.insts() {
        named.extend(&inst.clobbers);
        for operand in &inst.operands {
            if let Constraint::Fixed(reg) = operand.constraint
                && operand.value().is_some()
            {
                named.insert(reg);
            }
        }
    }
    named
}

/// A step that moves all the values of a class to the first one, in which each register becomes the
/// one at the same position. There is none if a register that is `named` has no such counterpart.
fn move_to_first_class(draft: &Draft, class: ClassId, named: &BTreeSet<Reg>) -> Option<Step> {
    let machine = &draft.machine;
    let first = *machine.banks().first()?;
    if first >= class {
        return None;
    }
    let counterparts = machine[class].registers.iter().zip(&machine[first].registers);
    let renaming: Renaming = counterparts.map(|(&old, &new)| (old, new)).collect();
    for &reg in named {
        let is_of_class = machine.is_member(class, reg) || machine[reg].memory == Some(class);
        if is_of_class && !renaming.contains_key(&reg) {
            return None;
        }
    }
    Some(step(move |draft| {
        for value_class in &mut draft.values {
            if *value_class == class {
                *value_class = first;
            }
        }
        rename_registers(draft, &renaming);
    }))
}

fn rename_registers(draft: &mut Draft, renaming: &Renaming) {
    let rename = |reg: &mut Reg| {
        if let Some(&new) = renaming.get(reg) {
            *reg = new;
        }
    };
    for inst in draft.insts_mut() {
        for reg in &mut inst.clobbers {
            rename(reg);
        }
        inst.clobbers.sort_unstable();
        inst.clobbers.dedup();
        for operand in &mut inst.operands {
            if operand.value().is_some()
                && let Constraint::Fixed(reg) = &mut operand.constraint
            {
                rename(reg);
            }
        }
        make_abstract(inst);
    }
}
