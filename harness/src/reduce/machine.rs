//! Steps on the machine: fewer registers and, for one that the case embeds, fewer declarations.
//!
//! A class that values use keeps two registers, as few allocators claim to work with one.

use std::sync::Arc;

use regproof_ir::syntax::{self, Declaration, Shape};
use regproof_ir::{Constraint, Machine, UnitSet};
use smol_str::SmolStr;

use super::draft::Draft;
use super::{Step, step};

const LIMITS: [u32; 7] = [2, 3, 4, 6, 8, 12, 16];

pub fn shrink(draft: &Draft) -> Vec<Step> {
    let machine = &draft.machine;
    if machine.is_builtin() {
        let lower = LIMITS
            .into_iter()
            .filter(|&limit| machine.register_limit().is_none_or(|now| limit < now));
        return lower
            .map(|limit| {
                step(move |draft| {
                    adopt(draft, Machine::builtin(draft.machine.name(), Some(limit))?)
                })
            })
            .collect();
    }
    let declarations = machine.description().declarations.iter().enumerate().rev();
    // A move or a spill goes only with its class, and a scratch or memory line with its registers.
    let removable = declarations.filter(|(_, declaration)| {
        use Declaration::*;
        matches!(
            declaration,
            Register { .. }
                | Subreg { .. }
                | Class { .. }
                | Convention { .. }
                | Load { .. }
                | Packet { .. }
        )
    });
    let remove = |(index, _)| {
        step(move |draft| {
            let mut description = draft.machine.description().clone();
            description.declarations.remove(index);
            while prune(&mut description.declarations) {}
            let machine =
                Machine::build(syntax::Machine::new(description.name, description.declarations))
                    .ok()?;
            adopt(
                draft,
                Arc::new(match draft.machine.register_limit() {
                    Some(limit) => machine.limited_to(limit),
                    None => machine,
                }),
            )
        })
    };
    removable.map(remove).collect()
}

/// Moves the draft to a smaller machine, if that has all that the draft names.
fn adopt(draft: &mut Draft, machine: Arc<Machine>) -> Option<()> {
    let old = draft.settle()?;
    let function =
        syntax::Function::describe(&old.machine, &old.function, false).read("", &machine).ok()?;
    let mut classes = function.values.iter().zip(&old.function.values);
    let roomy = classes.all(|(&new, &was)| {
        machine[new].registers.len() >= old.machine[was].registers.len().min(2)
    });
    let mut usable = UnitSet::default();
    machine
        .classes()
        .iter()
        .flat_map(|class| &class.members)
        .for_each(|&reg| usable |= machine[reg].footprint);
    let mut operands = function
        .insts
        .iter()
        .flat_map(|inst| &inst.operands)
        .filter(|operand| operand.value().is_some());
    let placeable = operands.all(|operand| match operand.constraint {
        Constraint::Fixed(reg) => {
            usable.covers(&machine[reg].units) || machine[reg].memory.is_some()
        }
        _ => true,
    });
    (roomy && placeable).then(|| *draft = Draft::of(&regproof_ir::Case::new(machine, function)))
}

/// Removes what refers to a register or class that is gone, and says whether any line went.
fn prune(declarations: &mut Vec<Declaration>) -> bool {
    let (mut registers, mut classes) = (Vec::new(), Vec::new());
    for declaration in declarations.iter() {
        match declaration {
            Declaration::Register { name, .. } => registers.push(name.clone()),
            Declaration::Class { name, .. } => classes.push(name.clone()),
            _ => {}
        }
    }
    let among = |known: &[SmolStr], name: &SmolStr| {
        known.iter().any(|other| other.eq_ignore_ascii_case(name))
    };
    let is_class = |name: &SmolStr| among(&classes, name);
    let keep = |list: &mut Vec<SmolStr>| {
        list.retain(|name| among(&registers, name));
        !list.is_empty()
    };
    let before = declarations.len();
    declarations.retain_mut(|declaration| match declaration {
        Declaration::Register { shape: Shape::Part { of, .. }, .. } => among(&registers, of),
        Declaration::Register { shape: Shape::Tuple(members), .. } => {
            members.iter().all(|name| among(&registers, name))
        }
        Declaration::Class { registers, unallocated, .. } => keep(registers) | keep(unallocated),
        Declaration::Reserved { registers } | Declaration::Scratch { registers } => keep(registers),
        Declaration::Memory { class, registers } => is_class(class) && keep(registers),
        Declaration::Convention { preserves, arguments, results, .. } => {
            [preserves, arguments, results].into_iter().for_each(|list| _ = keep(list));
            true
        }
        Declaration::Move { to, from } => is_class(to) && is_class(from),
        Declaration::Spill { class, via, .. } => is_class(class) && via.iter().all(is_class),
        Declaration::Load { class, .. } => is_class(class),
        Declaration::Instruction(_) => false,
        _ => true,
    });
    declarations.len() < before
}
