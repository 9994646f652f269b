//! Faults in where operands are, and in which instructions run. Each may or may not lose a value.

use regproof_ir::{Edit, Form, Inst, InstKind, Location, Move, Operand, Reg, Remat, Role, Var};
use smallvec::smallvec;

use super::mutator::{Applied, Mutator, Placed};

pub fn tuple_copy_overwrites_source(m: &mut Mutator) -> Applied {
    let machine = m.machine;
    let (input, shifted) = m.pick_operand(|m, input| {
        if !input.is_free() || input.operand.writes() {
            return None;
        }
        // The copy of the first member overwrites the second.
        let second = machine[input.location.reg()?].members.get(1)?;
        let mut others = m.other_registers(input).into_iter();
        others.find(|&other| machine[other].members.first() == Some(second))
    })?;
    let point = m.point_before(input.id);
    let sources = &machine[input.location.reg()?].members;
    for (&to, &from) in machine[shifted].members.iter().zip(sources) {
        m.allocation.push_move(point, Location::Reg(to), Location::Reg(from));
    }
    m.relocate(&input, Location::Reg(shifted));
    Some(())
}

/// The register that the constant goes to is put back afterwards, so only the flags are lost.
pub fn remat_over_live_flags(m: &mut Mutator) -> Applied {
    let id = m.pick_inst(|inst, _| {
        inst.is_remat() && inst.operands.len() == 1 && !inst.clobbers.is_empty()
    })?;
    let constant = &m.function.insts[id];
    let reader = m.pick_operand_where(|_, placed| match placed.operand.var {
        Var::Physical(flags) => placed.operand.reads() && constant.clobbers.contains(&flags),
        Var::Value(_) => false,
    })?;
    let reg = m.pick(m.registers_for(&constant.operands[0]))?;
    let whole = m.covering_register(reg)?;
    let aside = Location::Slot(m.new_slot(whole));
    let point = m.point_before(reader.id);
    let remat = Remat { inst: id, locations: smallvec![Location::Reg(reg)] };
    m.allocation.push_move(point, aside, Location::Reg(whole));
    m.allocation.edits.push((point, Edit::Remat(remat)));
    m.allocation.push_move(point, Location::Reg(whole), aside);
    Some(())
}

pub fn remat_from_stale_dependency(m: &mut Mutator) -> Applied {
    let is_dependent_remat = |inst: &Inst| {
        let mut operands = inst.operands.iter();
        inst.is_remat() && operands.any(|input| input.reads() && input.value().is_some())
    };
    let defs = m.operands().filter(|def| def.operand.writes() && is_dependent_remat(def.inst));
    let defs = Vec::from_iter(defs);
    let (input, def) = m.pick_operand(|_, input| {
        if !input.is_free() || !input.operand.reads() {
            return None;
        }
        let Operand { var, part, .. } = *input.operand;
        defs.iter().find(|def| def.operand.var == var && def.operand.part == part)
    })?;
    let locations = m.allocation.locations[def.id].iter().copied().collect();
    let mut remat = Remat { inst: def.id, locations };
    remat.locations[def.index] = input.location;
    m.allocation.edits.push((m.point_before(input.id), Edit::Remat(remat)));
    Some(())
}

pub fn remat_of_wrong_instruction(m: &mut Mutator) -> Applied {
    let function = m.function;
    let mut remats = Vec::new();
    for (id, (_, edit)) in m.allocation.edits.iter_enumerated() {
        if let Edit::Remat(remat) = edit {
            remats.push((id, remat.clone()));
        }
    }
    let (id, mut remat) = m.pick(remats)?;

    // With the same classes and parts, the old locations suit the new instruction.
    let shape =
        |operand: &Operand| (operand.value().map(|value| function.values[value]), operand.part);
    let original = &function.insts[remat.inst];
    remat.inst = m.pick_inst(|other, _| {
        other.is_remat()
            && other != original
            && other.operands.iter().map(shape).eq(original.operands.iter().map(shape))
    })?;
    let (point, _) = m.allocation.edits[id];
    m.allocation.edits[id] = (point, Edit::Remat(remat));
    // The change is at the edit, and not at the instruction that was picked last.
    m.site = m.block_at(point);
    Some(())
}

pub fn overlapping_slots(m: &mut Mutator) -> Applied {
    let (_, spill) = m.pick_transfer(|_, transfer| transfer.as_spill())?;
    let moved = spill.slot;
    let other =
        m.pick_spill_slot(|other| other.bytes >= moved.bytes && other.offset != moved.offset)?;
    m.change_slots(|slot| {
        if *slot == moved {
            slot.offset = other.offset + u32::from(other.bytes - moved.bytes);
        }
    });
    Some(())
}

/// Moves a free operand to any other register of its class. Gives it as it was, and that register.
fn move_at_random<'a>(
    m: &mut Mutator<'a>,
    suits: impl Fn(&Placed) -> bool,
) -> Option<(Placed<'a>, Reg)> {
    let placed = m.pick_operand_where(|_, placed| placed.is_free() && suits(placed))?;
    let reg = m.pick(m.other_registers(&placed))?;
    m.relocate(&placed, Location::Reg(reg));
    Some((placed, reg))
}

pub fn wrong_use_register(m: &mut Mutator) -> Applied {
    move_at_random(m, |placed| placed.operand.role == Role::Use)?;
    Some(())
}

pub fn wrong_def_register(m: &mut Mutator) -> Applied {
    move_at_random(m, |placed| placed.operand.role == Role::Def)?;
    Some(())
}

/// The result is moved back afterwards, so only the value that a skipped def keeps is lost.
pub fn predicated_def_loses_old_value(m: &mut Mutator) -> Applied {
    let (def, reg) =
        move_at_random(m, |def| def.operand.role == Role::Mod && def.inst.guard.is_some())?;
    let move_back = Move::new(def.location, Location::Reg(reg));
    m.insert_first(m.point_after(def.id)?, [Edit::Move(move_back)]);
    Some(())
}

pub fn wrong_commute(m: &mut Mutator) -> Applied {
    let function = m.function;
    let is_free_use = |input: &Placed| input.is_free() && input.operand.role == Role::Use;
    let class = |input: &Placed| input.operand.value().map(|value| function.values[value]);
    let (first, second) = m.pick_operand(|m, first| {
        if !is_free_use(first) || first.inst.commute.is_some() {
            return None;
        }
        m.operands_of(first.id).into_iter().find(|second| {
            is_free_use(second)
                && class(second) == class(first)
                && second.operand.part == first.operand.part
                && second.location != first.location
        })
    })?;
    m.relocate(&first, second.location);
    m.relocate(&second, first.location);
    Some(())
}

pub fn wrong_fold(m: &mut Mutator) -> Applied {
    let input = m.pick_operand_where(|_, input| {
        input.is_free() && input.operand.fold && input.operand.role == Role::Use
    })?;
    let bytes = m.machine.location_bytes(input.location);
    let slot = m.pick_spill_slot(|slot| u32::from(slot.bytes) == bytes)?;
    m.relocate(&input, Location::Slot(slot));
    m.allocation.forms[input.id] = Form::Folded;
    Some(())
}

pub fn deleted_live_def(m: &mut Mutator) -> Applied {
    let id = m.pick_inst(|inst, form| {
        (inst.kind == InstKind::Pure || inst.is_remat()) && form != Form::Deleted
    })?;
    m.allocation.forms[id] = Form::Deleted;
    Some(())
}
