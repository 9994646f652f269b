//! Builds register classes, applies a limit on registers, and chooses the banks.
//!
//! All the members of a class have one width. None that it allocates is reserved or a scratch
//! register, or changes one when it is written.

use index_vec::index_vec;

use super::checks::{at_most, fresh_name};
use crate::ids::{ClassId, Reg};
use crate::machine::{Class, ClassSet, Machine, Membership, UnitSet};
use crate::problem::Cause;
use crate::resolve::names;
use crate::syntax::Declaration;

/// regalloc2, for which the banks are chosen, has three classes.
const MAX_BANKS: usize = 3;

/// Takes the declarations of classes.
pub(super) fn declare(machine: &mut Machine, declaration: &Declaration) -> Result<(), Cause> {
    let Declaration::Class { name, registers, unallocated } = declaration else {
        return Ok(());
    };
    at_most(ClassSet::CAPACITY, machine.classes.len() + 1, "classes")?;
    let name = fresh_name(name, |name| machine.class(name))?;
    let listed = names::registers(machine, registers)?;
    let unallocated = names::registers(machine, unallocated)?;
    let bytes = shared_width(machine, &[&listed[..], &unallocated[..]].concat())?;

    let mut class = Class { name, bytes, registers: Vec::new(), members: Vec::new(), spill: None };
    for reg in listed {
        let footprint = &machine[reg].footprint;
        if footprint.intersects(&machine.reserved) {
            continue;
        }
        class.members.push(reg);
        let writes_scratch =
            machine.scratch.iter().any(|&scratch| machine[scratch].units.intersects(footprint));
        if !writes_scratch {
            class.registers.push(reg);
        }
    }
    class.members.extend(unallocated);
    machine.classes.push(class);
    Ok(())
}

/// The width in bytes of registers that may form a class: at least one, all alike, none twice.
fn shared_width(machine: &Machine, members: &[Reg]) -> Result<u32, Cause> {
    let Some(&first) = members.first() else { return Err(Cause::EmptyClass) };
    let first = &machine[first];
    for (index, &reg) in members.iter().enumerate() {
        let register = &machine[reg];
        if register.bytes != first.bytes || register.members.len() != first.members.len() {
            return Err(Cause::MixedClass(register.name.clone()));
        }
        if members[..index].contains(&reg) {
            return Err(Cause::Redeclared(register.name.clone()));
        }
    }
    Ok(first.bytes)
}

/// Leaves the first `limit` registers of each register file in the classes.
///
/// Register files are not declared. The registers of a class that overlap none of an earlier class
/// count as one, so the first class to list a file decides which of its registers stay.
pub(super) fn limit_registers(machine: &mut Machine, limit: u32) {
    let mut in_earlier_classes = UnitSet::default();
    let mut dropped = UnitSet::default();
    for class in &machine.classes {
        let mut in_this_class = UnitSet::default();
        let mut kept = 0;
        for &reg in &class.registers {
            let register = &machine[reg];
            in_this_class |= register.footprint;
            if register.units.intersects(&in_earlier_classes) {
                continue;
            }
            if kept < limit {
                kept += 1;
            } else {
                dropped |= register.footprint;
            }
        }
        in_earlier_classes |= in_this_class;
    }
    for class in &mut machine.classes {
        let stays = |reg: &Reg| !machine.registers[*reg].units.intersects(&dropped);
        class.registers.retain(stays);
        class.members.retain(stays);
    }
}

/// Notes the classes of each register, and makes room for how it is moved and spilled.
pub(super) fn index_members(machine: &mut Machine) {
    let count = machine.registers.len();
    machine.membership = index_vec![Membership::default(); count];
    machine.move_sources = index_vec![ClassSet::default(); count];
    machine.spill_class = index_vec![None; count];
    for (id, class) in machine.classes.iter_enumerated() {
        for &reg in &class.members {
            machine.membership[reg].member_of.insert(id);
        }
        for &reg in &class.registers {
            machine.membership[reg].allocated_by.insert(id);
        }
    }
}

/// Chooses the [banks](Machine::banks): the first classes that qualify.
pub(super) fn choose_banks(machine: &mut Machine) {
    let mut in_banks = UnitSet::default();
    for class in machine.classes.indices() {
        if machine.banks.len() == MAX_BANKS {
            break;
        }
        if let Some(units) = units_as_bank(machine, class)
            && !units.intersects(&in_banks)
        {
            machine.banks.push(class);
            in_banks |= units;
        }
    }
}

/// The units that a class takes, if its registers are apart, move to each other and spill directly.
fn units_as_bank(machine: &Machine, class: ClassId) -> Option<UnitSet> {
    if !machine[class].spills_directly() {
        return None;
    }
    let mut units = UnitSet::default();
    for &reg in &machine[class].members {
        let footprint = machine[reg].footprint;
        if footprint.intersects(&units) || !machine.move_sources[reg].contains(class) {
            return None;
        }
        units |= footprint;
    }
    Some(units)
}
