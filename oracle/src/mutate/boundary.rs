//! Faults where a function meets its caller and its callees: on entry, after a call, and at an exit.

use regproof_ir::{Edit, EditId, InstId, InstKind, Location, Move, Point, Reg, Rest, abi};

use super::mutator::{Applied, Mutator, Placed};

/// Another register that one instruction moves to `to`.
fn source_for(m: &Mutator, to: Reg) -> Option<Location> {
    let machine = m.machine;
    let mut sources = m.spillable_registers();
    sources.find(|&from| !machine.alias(to, from) && machine.can_move(to, from)).map(Location::Reg)
}

pub fn edit_before_arguments(m: &mut Mutator) -> Applied {
    let body_start = abi::body_start(m.function);
    let (argument, source) = m.pick_operand(|m, def| {
        if def.id < body_start { source_for(m, def.location.reg()?) } else { None }
    })?;
    m.allocation.push_move(Point::Before(argument.id), argument.location, source);
    Some(())
}

/// The whole register of an argument or a result is put aside, and a copy that should extend the
/// value takes that instead.
pub fn trusted_upper_bits(m: &mut Mutator) -> Applied {
    let (def, (received, extended)) = m.pick_operand(|m, def| {
        let comes_from_outside = def.inst.call.is_some() || abi::is_arguments(def.inst);
        if !comes_from_outside || !def.operand.writes() {
            return None;
        }
        Some((m.covering_register(def.location.reg()?)?, extension_of(m, def)?))
    })?;
    let slot = Location::Slot(m.new_slot(received));
    let reload = Move::new(Location::Reg(extended.whole), slot);
    m.allocation.edits[extended.edit].1 = Edit::Move(reload);
    let spill = Move::new(slot, Location::Reg(received));
    m.insert_first(m.point_after(def.id)?, [Edit::Move(spill)]);
    Some(())
}

/// An edit that does a zeroing copy, and the register that then holds the wider value.
struct Extension {
    edit: EditId,
    whole: Reg,
}

fn extension_of(m: &Mutator, def: &Placed) -> Option<Extension> {
    let extends_def = |id: InstId| {
        m.function.insts.get(id).is_some_and(|inst| {
            inst.kind == InstKind::Copy
                && inst.operands[0].rest == Rest::Zeroing
                && inst.operands[1].var == def.operand.var
        })
    };
    for transfer in m.transfers() {
        let (Some(next), Some(to)) = (transfer.next_inst(), transfer.to.reg()) else { continue };
        // An allocator may put the edit on either side of the copy.
        let is_beside_copy = extends_def(next) || (next > 0 && extends_def(next - 1));
        if is_beside_copy && !m.machine[to].side_effects.is_empty() {
            return Some(Extension { edit: transfer.id, whole: m.covering_register(to)? });
        }
    }
    None
}

/// A leaf function writes the link register as it starts.
pub fn unsaved_link_register(m: &mut Mutator) -> Applied {
    let link = abi::link_register(m.machine)?;
    let is_leaf = abi::link_saved_for_calls(m.machine, m.function).is_none();
    if m.function.convention.is_none() || !is_leaf || !m.is_spillable(link) {
        return None;
    }
    let write = Move::new(Location::Reg(link), source_for(m, link)?);
    m.insert_first(Point::Before(InstId::new(0)), [Edit::Move(write)]);
    m.allocation.saves.retain(|&reg| !m.machine.alias(reg, link));
    Some(())
}

/// The prologue also saves a register that an exit reads, and so the epilogue restores it.
pub fn restored_over_operand(m: &mut Mutator) -> Applied {
    let (_, reg) = m.pick_operand(|m, input| {
        let exit = abi::exit_packet(m.machine, m.function, m.function.block_of(input.id))?;
        let operand = input.operand;
        let reads_value =
            operand.reads() && !operand.undef && !operand.new && operand.value().is_some();
        if !exit.contains(&input.id) || !reads_value {
            return None;
        }
        input.location.reg().filter(|&reg| m.is_spillable(reg))
    })?;
    m.allocation.saves.push(reg);
    Some(())
}
