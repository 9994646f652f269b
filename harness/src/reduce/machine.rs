//! A pass over the machine: fewer registers or, if the case embeds it, fewer declarations.
//!
//! A class that values use keeps two registers, as few allocators claim to work with one.

use std::sync::Arc;

use regproof_ir::syntax::{self, Declaration, NON_PREFERRED, Shape};
use regproof_ir::{Case, Constraint, Machine, UnitSet};
use smol_str::SmolStr;

use super::draft::Draft;
use super::step::{Step, try_step};

/// The numbers of registers that a built-in machine is cut down to.
const LIMITS: [u32; 7] = [2, 3, 4, 6, 8, 12, 16];
const FEWEST_REGISTERS: usize = 2;

/// Lowers a built-in machine's limit on registers, or removes a declaration from any other.
pub fn shrink(draft: &Draft) -> Vec<Step> {
    let machine = &draft.machine;
    let mut steps = Vec::new();
    if machine.is_builtin() {
        for limit in LIMITS {
            if machine.register_limit().is_none_or(|current| limit < current) {
                steps.push(try_step(move |draft| {
                    let smaller = Machine::builtin(draft.machine.name(), Some(limit))?;
                    move_to(draft, smaller)
                }));
            }
        }
    } else {
        for (index, declaration) in machine.description().declarations.iter().enumerate().rev() {
            if can_go_alone(declaration) {
                steps.push(try_step(move |draft| {
                    let smaller = without_declaration(&draft.machine, index)?;
                    move_to(draft, Arc::new(smaller))
                }));
            }
        }
    }
    steps
}

/// A move or a spill goes only with its class, and a scratch or memory line with its registers.
fn can_go_alone(declaration: &Declaration) -> bool {
    // Without it, the registers of a dump would go back to their allocator in other tiers.
    if matches!(declaration, Declaration::Convention { name, .. } if name == NON_PREFERRED) {
        return false;
    }
    matches!(
        declaration,
        Declaration::Register { .. }
            | Declaration::Subreg { .. }
            | Declaration::Class { .. }
            | Declaration::Convention { .. }
            | Declaration::Load { .. }
            | Declaration::Link { .. }
            | Declaration::Access { .. }
            | Declaration::Packet { .. }
    )
}

/// The machine without one declaration and all that depends on it, if that is still a machine.
fn without_declaration(machine: &Machine, index: usize) -> Option<Machine> {
    let mut description = machine.description().clone();
    description.declarations.remove(index);
    // A register takes its parts with it, they their class, and that its moves.
    while prune(&mut description.declarations) {}
    let description = syntax::Machine::new(description.name, description.declarations);
    let smaller = Machine::build(description).ok()?;
    Some(match machine.register_limit() {
        Some(limit) => smaller.limited_to(limit),
        None => smaller,
    })
}

/// Moves the draft to a smaller machine, if that has all that the draft needs.
fn move_to(draft: &mut Draft, machine: Arc<Machine>) -> Option<()> {
    let old = draft.settle()?;
    // The two machines number their registers and classes differently, so the function goes by name.
    let by_name = syntax::Function::describe(&old.machine, &old.function, false);
    let function = by_name.read("", &machine).ok()?;
    let new = Case::new(machine, function);
    if !keeps_enough_registers(&old, &new) || !keeps_fixed_registers(&new) {
        return None;
    }
    *draft = Draft::of(&new);
    Some(())
}

fn keeps_enough_registers(old: &Case, new: &Case) -> bool {
    let mut classes = old.function.values.iter().zip(&new.function.values);
    classes.all(|(&old_class, &new_class)| {
        let needed = old.machine[old_class].registers.len().min(FEWEST_REGISTERS);
        new.machine[new_class].registers.len() >= needed
    })
}

/// Whether each register that a value is fixed to is still in some class, or is a stack slot.
fn keeps_fixed_registers(case: &Case) -> bool {
    let machine = &case.machine;
    let mut in_a_class = UnitSet::default();
    for &reg in machine.classes().iter().flat_map(|class| &class.members) {
        in_a_class |= machine[reg].footprint;
    }
    for operand in case.function.insts.iter().flat_map(|inst| &inst.operands) {
        if let Constraint::Fixed(reg) = operand.constraint
            && operand.value().is_some()
            && machine[reg].memory.is_none()
            && !in_a_class.covers(&machine[reg].units)
        {
            return false;
        }
    }
    true
}

/// The names of one kind that a machine declares.
#[derive(Default)]
struct Names(Vec<SmolStr>);

impl Names {
    fn has(&self, name: &SmolStr) -> bool {
        self.0.iter().any(|declared| declared.eq_ignore_ascii_case(name))
    }

    /// Removes from a list the names that are not among these.
    fn filter(&self, list: &mut Vec<SmolStr>) {
        list.retain(|name| self.has(name));
    }
}

/// Removes what refers to a register or class that is gone, and says whether a whole line went.
fn prune(declarations: &mut Vec<Declaration>) -> bool {
    let mut registers = Names::default();
    let mut classes = Names::default();
    for declaration in declarations.iter() {
        match declaration {
            Declaration::Register { name, .. } => registers.0.push(name.clone()),
            Declaration::Class { name, .. } => classes.0.push(name.clone()),
            _ => {}
        }
    }
    let count = declarations.len();
    declarations.retain_mut(|declaration| trim(declaration, &registers, &classes));
    declarations.len() < count
}

/// Takes the registers that are gone out of a declaration, and says whether the rest of it can stay.
fn trim(declaration: &mut Declaration, registers: &Names, classes: &Names) -> bool {
    match declaration {
        Declaration::Register { shape: Shape::Part { of, .. }, .. } => registers.has(of),
        Declaration::Register { shape: Shape::Tuple(members), .. } => {
            members.iter().all(|member| registers.has(member))
        }
        Declaration::Class { registers: allocated, unallocated, .. } => {
            registers.filter(allocated);
            registers.filter(unallocated);
            !allocated.is_empty() || !unallocated.is_empty()
        }
        Declaration::Reserved { registers: listed }
        | Declaration::Scratch { registers: listed } => {
            registers.filter(listed);
            !listed.is_empty()
        }
        Declaration::Memory { class, registers: listed } => {
            registers.filter(listed);
            classes.has(class) && !listed.is_empty()
        }
        Declaration::Convention { preserves, arguments, results, .. } => {
            registers.filter(preserves);
            registers.filter(arguments);
            registers.filter(results);
            true
        }
        Declaration::Move { to, from } => classes.has(to) && classes.has(from),
        Declaration::Spill { class, via, .. } => {
            classes.has(class) && via.iter().all(|via| classes.has(via))
        }
        Declaration::Link { register } => registers.has(register),
        Declaration::Access { class, reads, writes, spills } => {
            registers.filter(reads);
            registers.filter(writes);
            registers.filter(spills);
            classes.has(class)
        }
        Declaration::Load { class, .. } => classes.has(class),
        // These are patterns for the generator, which a finished case does not need.
        Declaration::Instruction(_) => false,
        _ => true,
    }
}
