//! Takes the declarations that say which edits exist: moves, spills, extending loads, and the fixed
//! stack slots that spills may go to.

use smallvec::SmallVec;
use smol_str::SmolStr;

use super::checks::byte_range;
use crate::ids::{ClassId, Reg};
use crate::location::Extend;
use crate::machine::{ExtendingLoad, Machine, ReservedSource, Spill};
use crate::problem::Cause;
use crate::resolve::names;
use crate::syntax::Declaration;

const MAX_ALIGN: u32 = 4096;
const MAX_VIA: usize = 2;

pub(super) fn declare(machine: &mut Machine, declaration: &Declaration) -> Result<(), Cause> {
    match declaration {
        Declaration::Move { to, from } => declare_move(machine, to, from),
        Declaration::Spill { class, align, via } => declare_spill(machine, class, *align, via),
        Declaration::Load { class, bits, extend } => declare_load(machine, class, *bits, *extend),
        Declaration::Memory { class, registers } => declare_memory(machine, class, registers),
        Declaration::Access { class, reads, writes, spills } => {
            declare_access(machine, class, reads, writes, spills)
        }
        _ => Ok(()),
    }
}

fn declare_move(machine: &mut Machine, to: &str, from: &str) -> Result<(), Cause> {
    let to = names::class(machine, to)?;
    let from = names::class(machine, from)?;
    if machine[to].bytes != machine[from].bytes {
        return Err(Cause::MoveWidth);
    }
    for &reg in &machine.classes[to].members {
        machine.move_sources[reg].insert(from);
    }
    Ok(())
}

fn declare_spill(
    machine: &mut Machine,
    class: &str,
    align: u32,
    via_names: &[SmolStr],
) -> Result<(), Cause> {
    let class = names::class(machine, class)?;
    let mut via = SmallVec::<[ClassId; 2]>::new();
    for name in via_names {
        via.push(names::class(machine, name)?);
    }
    if !align.is_power_of_two() || align > MAX_ALIGN {
        return Err(Cause::BadSpill);
    }
    if via.len() > MAX_VIA || !via.iter().all(|&class| machine[class].spills_directly()) {
        return Err(Cause::BadSpill);
    }
    machine.classes[class].spill = Some(Spill { align, via });
    for &reg in &machine.classes[class].members {
        // A register of several classes is spilled as the first `spill` line that covers it says.
        if machine.spill_class[reg].is_none() {
            machine.spill_class[reg] = Some(class);
        }
    }
    Ok(())
}

fn declare_load(
    machine: &mut Machine,
    class: &str,
    bits: u32,
    extend: Extend,
) -> Result<(), Cause> {
    let class = names::class(machine, class)?;
    let bytes = byte_range(0..bits)?.end;
    if bytes >= machine[class].bytes {
        return Err(Cause::LoadWidth);
    }
    machine.loads.push(ExtendingLoad { class, bytes, extend });
    Ok(())
}

fn declare_access(
    machine: &mut Machine,
    class: &str,
    reads: &[SmolStr],
    writes: &[SmolStr],
    spills: &[SmolStr],
) -> Result<(), Cause> {
    let class = names::class(machine, class)?;
    for reg in reserved_registers(machine, class, reads)? {
        machine.reserved_sources.push(ReservedSource { reg, class });
    }
    for reg in reserved_registers(machine, class, writes)? {
        machine.move_sources[reg].insert(class);
    }
    for reg in reserved_registers(machine, class, spills)? {
        machine.spill_class[reg] = Some(class);
    }
    Ok(())
}

/// Registers that would suit `class`, were they not reserved.
fn reserved_registers(
    machine: &Machine,
    class: ClassId,
    names: &[SmolStr],
) -> Result<Vec<Reg>, Cause> {
    let registers = names::registers(machine, names)?;
    for &reg in &registers {
        if !machine.is_reserved(reg) || machine[reg].bytes != machine[class].bytes {
            return Err(Cause::BadAccess(machine[reg].name.clone()));
        }
    }
    Ok(registers)
}

fn declare_memory(machine: &mut Machine, class: &str, slots: &[SmolStr]) -> Result<(), Cause> {
    let class = names::class(machine, class)?;
    for reg in names::registers(machine, slots)? {
        let is_in_a_class = !machine.membership[reg].member_of.is_empty();
        if is_in_a_class || machine[reg].bytes != machine[class].bytes {
            return Err(Cause::BadMemory(machine[reg].name.clone()));
        }
        machine.registers[reg].memory = Some(class);
    }
    Ok(())
}
