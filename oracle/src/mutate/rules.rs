//! Faults that break a rule whatever the path, and so are always harmful.

use regproof_ir::{
    Constraint, Edit, Form, InstKind, Location, Move, Point, Reg, Remat, Role, Slot, Timing,
};
use smallvec::smallvec;

use super::mutator::{Applied, Mutator, Placed};

/// Moves a free def into the register of another operand of its instruction. `suit` is given the
/// def and the other.
fn move_def_onto(m: &mut Mutator, suit: impl Fn(&Placed, &Placed) -> bool) -> Applied {
    let (def, reg) = m.pick_operand(|m, def| {
        if !def.is_free() || def.operand.role != Role::Def {
            return None;
        }
        let allowed = m.other_registers(def);
        let others = m.operands_of(def.id).into_iter().filter(|other| suit(def, other));
        others.filter_map(|other| other.location.reg()).find(|reg| allowed.contains(reg))
    })?;
    m.relocate(&def, Location::Reg(reg));
    Some(())
}

pub fn early_clobber_over_input(m: &mut Mutator) -> Applied {
    move_def_onto(m, |def, input| {
        def.operand.timing == Timing::Early && input.operand.reads() && !input.operand.new
    })
}

pub fn defs_share_register(m: &mut Mutator) -> Applied {
    move_def_onto(m, |_, other| other.operand.writes())
}

/// Moves an operand to another register of its class, for which `is_forbidden` holds.
fn misplace(m: &mut Mutator, is_forbidden: impl Fn(&Placed, Reg) -> bool) -> Applied {
    let (placed, reg) = m.pick_operand(|m, placed| {
        // In another form the operand may be under another's constraint, or under none.
        if placed.form != Form::AsWritten {
            return None;
        }
        m.other_registers(placed).into_iter().find(|&reg| is_forbidden(placed, reg))
    })?;
    m.relocate(&placed, Location::Reg(reg));
    Some(())
}

pub fn def_in_clobber(m: &mut Mutator) -> Applied {
    let machine = m.machine;
    misplace(m, |def, reg| {
        def.is_free()
            && def.operand.writes()
            && machine.clobbered_by(def.inst).intersects(&machine[reg].units)
    })
}

pub fn ignored_reuse(m: &mut Mutator) -> Applied {
    misplace(m, |def, _| def.operand.reused().is_some())
}

pub fn ignored_fixed(m: &mut Mutator) -> Applied {
    misplace(m, |placed, _| matches!(placed.operand.constraint, Constraint::Fixed(_)))
}

pub fn ignored_limit(m: &mut Mutator) -> Applied {
    let machine = m.machine;
    misplace(m, |placed, reg| match placed.operand.constraint {
        Constraint::Limit(limit) => machine[reg].number >= limit.into(),
        _ => false,
    })
}

pub fn broken_new_link(m: &mut Mutator) -> Applied {
    misplace(m, |placed, _| placed.operand.new)
}

pub fn remat_into_wrong_class(m: &mut Mutator) -> Applied {
    let machine = m.machine;
    let (def, foreign) = m.pick_operand(|m, def| {
        let is_constant = def.inst.is_remat() && def.inst.operands.len() == 1;
        if !is_constant || !def.is_free() {
            return None;
        }
        let class = &machine[m.function.values[def.operand.value()?]];
        // It has the right width, so that the class is all that is wrong.
        m.spillable_registers().find(|&reg| {
            machine[reg].bytes == machine.location_bytes(def.location)
                && class.members.iter().all(|&member| !machine.alias(member, reg))
        })
    })?;
    let remat = Remat { inst: def.id, locations: smallvec![Location::Reg(foreign)] };
    m.allocation.edits.push((m.point_before(def.id), Edit::Remat(remat)));
    Some(())
}

pub fn unsaved_callee_saved(m: &mut Mutator) -> Applied {
    // The allocator may save more than it writes, and those would not be missed.
    m.allocation.save_what_is_written(m.machine, m.function);
    let index = m.pick(0..m.allocation.saves.len())?;
    m.allocation.saves.remove(index);
    Some(())
}

pub fn forbidden_commute(m: &mut Mutator) -> Applied {
    let id = m.pick_inst(|inst, form| {
        inst.commute.is_none() && inst.operands.len() > 2 && form == Form::AsWritten
    })?;
    m.allocation.forms[id] = Form::Commuted;
    Some(())
}

pub fn commuted_out_of_class(m: &mut Mutator) -> Applied {
    let (input, reg) = m.pick_operand(|m, input| {
        let other = match input.inst.commute? {
            (first, second) if first == input.index => &input.inst.operands[second],
            (first, second) if second == input.index => &input.inst.operands[first],
            _ => return None,
        };
        if input.form != Form::AsWritten
            || other.constraint != Constraint::Reg
            || other.part.is_some()
        {
            return None;
        }
        let admitted = m.registers_for(other);
        m.registers_for(input.operand).into_iter().find(|reg| !admitted.contains(reg))
    })?;
    let point = m.point_before(input.id);
    if input.location.reg().is_some_and(|from| m.machine.can_move(reg, from)) {
        m.allocation.push_move(point, Location::Reg(reg), input.location);
    }
    m.relocate(&input, Location::Reg(reg));
    m.allocation.forms[input.id] = Form::Commuted;
    Some(())
}

pub fn forbidden_fold(m: &mut Mutator) -> Applied {
    let input = m.pick_operand_where(|m, input| {
        input.is_free()
            && input.operand.role == Role::Use
            && !input.operand.fold
            && input.location.reg().is_some_and(|reg| m.machine.spill_of(reg).is_some())
    })?;
    let slot = Location::Slot(m.new_slot(input.location.reg()?));
    m.allocation.push_move(m.point_before(input.id), slot, input.location);
    m.relocate(&input, slot);
    m.allocation.forms[input.id] = Form::Folded;
    Some(())
}

pub fn deleted_side_effect(m: &mut Mutator) -> Applied {
    let id = m.pick_inst(|inst, _| inst.kind == InstKind::Opaque)?;
    m.allocation.forms[id] = Form::Deleted;
    Some(())
}

pub fn edit_inside_packet(m: &mut Mutator) -> Applied {
    let (edit, second) = m.pick_transfer(|m, transfer| {
        let second = transfer.next_inst()? + 1;
        if m.function.insts.get(second)?.joined { Some(second) } else { None }
    })?;
    m.allocation.edits[edit.id].0 = Point::Before(second);
    Some(())
}

pub fn memory_to_memory(m: &mut Mutator) -> Applied {
    let (old, reload) = m.pick_transfer(|_, transfer| transfer.as_reload())?;
    let second_slot = Location::Slot(m.new_slot(reload.reg));
    m.replace(&old, [Move::new(second_slot, old.from), Move::new(old.to, second_slot)]);
    Some(())
}

/// Nothing reads the new slot, so its alignment is all that is wrong.
pub fn misaligned_slot(m: &mut Mutator) -> Applied {
    let (old, spill) = m.pick_transfer(|m, transfer| {
        let spill = transfer.as_spill()?;
        let needs_alignment = m.machine.spill_of(spill.reg)?.align > 1;
        if transfer.is_plain && needs_alignment { Some(spill) } else { None }
    })?;
    let odd = Slot { offset: m.allocation.frame | 1, bytes: spill.slot.bytes };
    m.allocation.frame = odd.end() as u32;
    m.replace(&old, [Move::new(old.to, old.from), Move::new(Location::Slot(odd), old.from)]);
    Some(())
}

pub fn slot_outside_frame(m: &mut Mutator) -> Applied {
    let (_, spill) = m.pick_transfer(|_, transfer| transfer.as_spill())?;
    m.allocation.frame = spill.slot.end() as u32 - 1;
    Some(())
}
