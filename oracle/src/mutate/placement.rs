//! Faults in where operands are, and in which instructions run. Each may or may not lose a value.

use regproof_ir::Location::{self, Reg as In};
use regproof_ir::{Edit, Form, InstId, InstKind, Operand, Point, Reg, Remat, Role, Var};

use super::mutator::{Mutator, Placed};

/// A tuple is copied, member by member, to one that overlaps it, starting at the wrong end.
pub fn tuple_copy_overwrites_source(m: &mut Mutator) -> Option<()> {
    let machine = m.machine;
    let (input, (from, to)) = m.operand(|m, one| {
        let from = one.location.reg().filter(|_| one.is_free() && !one.operand.writes())?;
        let second = machine[from].members.get(1)?;
        let mut others = m.other_registers(one).into_iter();
        Some((from, others.find(|&to| machine[to].members.first() == Some(second))?))
    })?;
    for (&to, &from) in machine[to].members.iter().zip(&machine[from].members) {
        m.allocation.push_move(m.before(input.id), In(to), In(from));
    }
    m.place(&input, In(to));
    Some(())
}

/// A constant that destroys the flags is repeated just before they are read. Its register is put
/// back afterwards, so nothing else is lost.
pub fn remat_over_live_flags(m: &mut Mutator) -> Option<()> {
    let inst =
        m.inst(|inst, _| inst.is_remat() && inst.operands.len() == 1 && !inst.clobbers.is_empty())?;
    let (machine, constant) = (m.machine, &m.function.insts[inst]);
    let (reader, ()) = m.operand(|_, one| {
        let Var::Physical(flags) = one.operand.var else { return None };
        (one.operand.reads() && constant.clobbers.contains(&flags)).then_some(())
    })?;
    let def = &constant.operands[0];
    let wholes = machine[m.function.values[def.value()?]].registers.iter();
    let reg = m.pick(wholes.filter_map(|&whole| machine.part_or_whole(whole, def.part)))?;
    let (point, whole) = (m.before(reader.id), m.cover(reg)?);
    let aside = m.new_slot(whole);
    m.allocation.push_move(point, aside, In(whole));
    m.allocation
        .edits
        .push((point, Edit::Remat(Remat { inst, locations: [In(reg)].into_iter().collect() })));
    m.allocation.push_move(point, In(whole), aside);
    Some(())
}

/// A value is made again from the registers that its inputs were in when it was first made.
pub fn remat_from_stale_dependency(m: &mut Mutator) -> Option<()> {
    let has_inputs = |id: &InstId| {
        let inst = &m.function.insts[*id];
        inst.is_remat()
            && inst.operands.iter().any(|input| input.reads() && input.value().is_some())
    };
    let operands = m.function.insts.indices().filter(has_inputs).flat_map(|id| m.operands_of(id));
    let defs: Vec<Placed> = operands.filter(|def| def.operand.writes()).collect();
    let (input, def) = m.operand(|_, one| {
        let same = |def: &&Placed| {
            (def.operand.var, def.operand.part) == (one.operand.var, one.operand.part)
        };
        defs.iter().find(same).filter(|_| one.is_free() && one.operand.reads())
    })?;
    let mut locations: smallvec::SmallVec<_> =
        m.allocation.locations[def.id].iter().copied().collect();
    locations[def.index] = input.location;
    m.allocation.edits.push((m.before(input.id), Edit::Remat(Remat { inst: def.id, locations })));
    Some(())
}

pub fn remat_of_wrong_instruction(m: &mut Mutator) -> Option<()> {
    let function = m.function;
    let remats =
        m.allocation.edits.iter_enumerated().filter_map(|(id, (point, edit))| match edit {
            Edit::Remat(remat) => Some((id, *point, remat.clone())),
            _ => None,
        });
    let (id, point, remat) = m.pick(remats.collect::<Vec<_>>())?;
    let shape =
        |operand: &Operand| (operand.value().map(|value| function.values[value]), operand.part);
    let original = &function.insts[remat.inst];
    let inst = m.inst(|other, _| {
        other.is_remat()
            && other != original
            && other.operands.iter().map(shape).eq(original.operands.iter().map(shape))
    })?;
    m.allocation.edits[id].1 = Edit::Remat(Remat { inst, ..remat });
    m.site = m.block_at(point);
    Some(())
}

/// Every use of one slot moves onto the end of another.
pub fn overlapping_slots(m: &mut Mutator) -> Option<()> {
    let (_, (_, moved)) = m.transfer(|_, one| one.spill())?;
    let spilled = m.transfers().into_iter().filter_map(|one| Some(one.spill()?.1));
    let other =
        m.pick(spilled.filter(|other| other.bytes >= moved.bytes && other.offset != moved.offset))?;
    let offset = other.offset + u32::from(other.bytes - moved.bytes);
    m.change_slots(|slot| slot.offset = if *slot == moved { offset } else { slot.offset });
    Some(())
}

fn another_register<'a>(
    m: &mut Mutator<'a>,
    suits: impl Fn(&Placed) -> bool,
) -> Option<(Placed<'a>, Reg)> {
    let (placed, ()) = m.operand(|_, one| (one.is_free() && suits(one)).then_some(()))?;
    let reg = m.pick(m.other_registers(&placed))?;
    m.place(&placed, In(reg));
    Some((placed, reg))
}

pub fn wrong_use_register(m: &mut Mutator) -> Option<()> {
    another_register(m, |one| one.operand.role == Role::Use).map(drop)
}

pub fn wrong_def_register(m: &mut Mutator) -> Option<()> {
    another_register(m, |one| one.operand.role == Role::Def).map(drop)
}

/// A predicated def goes to a new register and is moved back, as if it always wrote.
pub fn predicated_def_loses_old_value(m: &mut Mutator) -> Option<()> {
    let (def, reg) =
        another_register(m, |one| one.operand.role == Role::Mod && one.inst.guard.is_some())?;
    let next = m.function.packets(m.site).find(|packet| packet.start > def.id)?.start;
    let back = Edit::Move(regproof_ir::Move::new(def.location, In(reg)));
    m.allocation.edits.raw.insert(0, (Point::Before(next), back));
    Some(())
}

/// Two inputs that do not commute trade places.
pub fn wrong_commute(m: &mut Mutator) -> Option<()> {
    let (first, second) = m.operand(|m, one| {
        let class =
            |input: &Placed| Some((m.function.values[input.operand.value()?], input.operand.part));
        let movable = |input: &Placed| input.is_free() && input.operand.role == Role::Use;
        let mut others = m
            .operands_of(one.id)
            .into_iter()
            .filter(|_| movable(one) && one.inst.commute.is_none());
        others.find(|other| {
            movable(other) && class(other) == class(one) && other.location != one.location
        })
    })?;
    m.place(&first, second.location);
    m.place(&second, first.location);
    Some(())
}

/// An input is folded to a slot of the right width, whatever that holds.
pub fn wrong_fold(m: &mut Mutator) -> Option<()> {
    let (input, reg) = m.operand(|_, one| {
        one.location
            .reg()
            .filter(|_| one.is_free() && one.operand.fold && one.operand.role == Role::Use)
    })?;
    let (spilled, bytes) =
        (m.transfers().into_iter().filter_map(|one| Some(one.spill()?.1)), m.machine[reg].bytes);
    let slot = m.pick(spilled.filter(|slot| u32::from(slot.bytes) == bytes))?;
    m.place(&input, Location::Slot(slot));
    m.allocation.forms[input.id] = Form::Folded;
    Some(())
}

pub fn deleted_live_def(m: &mut Mutator) -> Option<()> {
    let id = m.inst(|inst, form| {
        (inst.kind == InstKind::Pure || inst.is_remat()) && form != Form::Deleted
    })?;
    m.allocation.forms[id] = Form::Deleted;
    Some(())
}
