//! Faults that break a rule whatever the path, and so are always harmful.

use regproof_ir::Location::{self, Reg as In};
use regproof_ir::{Constraint, Edit, Form, InstKind, Point, Reg, Remat, Role, Slot, Timing};

use super::mutator::{Mutator, Placed};

/// Moves a free def into the register of another operand of its instruction.
fn def_over(m: &mut Mutator, suit: impl Fn(&Placed, &Placed) -> bool) -> Option<()> {
    let (def, reg) = m.operand(|m, def| {
        let free =
            (def.is_free() && def.operand.role == Role::Def).then(|| m.other_registers(def))?;
        let others = m.operands_of(def.id).into_iter().filter(|other| suit(def, other));
        others.filter_map(|other| other.location.reg()).find(|reg| free.contains(reg))
    })?;
    m.place(&def, In(reg));
    Some(())
}

pub fn early_clobber_over_input(m: &mut Mutator) -> Option<()> {
    def_over(m, |def, input| {
        def.operand.timing == Timing::Early && input.operand.reads() && !input.operand.new
    })
}

pub fn defs_share_register(m: &mut Mutator) -> Option<()> {
    def_over(m, |_, other| other.operand.writes())
}

/// Moves an operand to another register of its class, for which `is_forbidden` holds.
fn misplace(m: &mut Mutator, is_forbidden: impl Fn(&Placed, Reg) -> bool) -> Option<()> {
    let (placed, reg) = m.operand(|m, one| {
        let others = (one.form == Form::AsWritten).then(|| m.other_registers(one))?;
        others.into_iter().find(|&reg| is_forbidden(one, reg))
    })?;
    m.place(&placed, In(reg));
    Some(())
}

pub fn def_in_clobber(m: &mut Mutator) -> Option<()> {
    let machine = m.machine;
    misplace(m, |def, reg| {
        def.is_free()
            && def.operand.writes()
            && machine.clobbered_by(def.inst).intersects(&machine[reg].units)
    })
}

pub fn ignored_reuse(m: &mut Mutator) -> Option<()> {
    misplace(m, |def, _| def.operand.reused().is_some())
}

pub fn ignored_fixed(m: &mut Mutator) -> Option<()> {
    misplace(m, |one, _| matches!(one.operand.constraint, Constraint::Fixed(_)))
}

pub fn ignored_limit(m: &mut Mutator) -> Option<()> {
    let machine = m.machine;
    misplace(
        m,
        |one, reg| matches!(one.operand.constraint, Constraint::Limit(limit) if machine[reg].number >= limit.into()),
    )
}

pub fn broken_new_link(m: &mut Mutator) -> Option<()> {
    misplace(m, |one, _| one.operand.new)
}

/// A constant is repeated into a register of its width that belongs to another register file.
pub fn remat_into_wrong_class(m: &mut Mutator) -> Option<()> {
    let machine = m.machine;
    let (def, reg) = m.operand(|m, def| {
        let own =
            def.location.reg().filter(|_| def.inst.is_remat() && def.inst.operands.len() == 1)?;
        let class = &machine[m.function.values[def.operand.value()?]];
        let foreign = |reg: Reg| class.members.iter().all(|&member| !machine.alias(member, reg));
        m.spillable()
            .find(|&reg| def.is_free() && machine[reg].bytes == machine[own].bytes && foreign(reg))
    })?;
    let remat = Remat { inst: def.id, locations: [In(reg)].into_iter().collect() };
    m.allocation.edits.push((m.before(def.id), Edit::Remat(remat)));
    Some(())
}

pub fn unsaved_callee_saved(m: &mut Mutator) -> Option<()> {
    m.allocation.save_what_is_written(m.machine, m.function);
    let index = m.pick(0..m.allocation.saves.len())?;
    m.allocation.saves.remove(index);
    Some(())
}

pub fn forbidden_commute(m: &mut Mutator) -> Option<()> {
    let id = m.inst(|inst, form| {
        inst.commute.is_none() && inst.operands.len() > 2 && form == Form::AsWritten
    })?;
    m.allocation.forms[id] = Form::Commuted;
    Some(())
}

/// An input that has no memory form is read from a slot that does hold it.
pub fn forbidden_fold(m: &mut Mutator) -> Option<()> {
    let (input, reg) = m.operand(|m, one| {
        let reg = one.location.reg().filter(|&reg| m.machine.spill_of(reg).is_some())?;
        (one.is_free() && !one.operand.fold && one.operand.role == Role::Use).then_some(reg)
    })?;
    let slot = m.new_slot(reg);
    m.allocation.push_move(m.before(input.id), slot, input.location);
    m.place(&input, slot);
    m.allocation.forms[input.id] = Form::Folded;
    Some(())
}

pub fn deleted_side_effect(m: &mut Mutator) -> Option<()> {
    let id = m.inst(|inst, _| inst.kind == InstKind::Opaque)?;
    m.allocation.forms[id] = Form::Deleted;
    Some(())
}

pub fn edit_inside_packet(m: &mut Mutator) -> Option<()> {
    let (edit, inside) = m.transfer(|m, one| {
        let Point::Before(first) = one.point else { return None };
        m.function.insts.get(first + 1)?.joined.then_some(Point::Before(first + 1))
    })?;
    m.allocation.edits[edit.id].0 = inside;
    Some(())
}

pub fn memory_to_memory(m: &mut Mutator) -> Option<()> {
    let (reload, (reg, _)) = m.transfer(|_, one| one.reload())?;
    let aside = m.new_slot(reg);
    m.replace(&reload, &[(aside, reload.from), (reload.to, aside)]);
    Some(())
}

pub fn misaligned_slot(m: &mut Mutator) -> Option<()> {
    let (spill, (_, slot)) = m.transfer(|m, one| {
        one.spill().filter(|&(reg, _)| {
            one.bare && m.machine.spill_of(reg).is_some_and(|spill| spill.align > 1)
        })
    })?;
    let odd = Slot { offset: m.allocation.frame | 1, ..slot };
    m.allocation.frame = odd.end() as u32;
    m.replace(&spill, &[(spill.to, spill.from), (Location::Slot(odd), spill.from)]);
    Some(())
}

pub fn slot_outside_frame(m: &mut Mutator) -> Option<()> {
    let (_, (_, slot)) = m.transfer(|_, one| one.spill())?;
    m.allocation.frame = slot.end() as u32 - 1;
    Some(())
}
