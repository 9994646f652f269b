//! Faults in the moves, spills and reloads. Each may or may not lose a value.

use regproof_ir::Location::{self, Reg as In, Slot as At};
use regproof_ir::{Edit, Extend, Form, Inst, InstKind, Move, Point, Reg, Rest, Slot, UnitSet};

use super::mutator::{Mutator, Transfer};
use super::search::distances;

fn remove<T>(m: &mut Mutator, suits: impl Fn(&Mutator, &Transfer) -> Option<T>) -> Option<()> {
    let (gone, _) = m.transfer(suits)?;
    m.replace(&gone, &[]);
    Some(())
}

pub fn missing_reload(m: &mut Mutator) -> Option<()> {
    remove(m, |_, one| one.reload())
}

/// The reload is on the way into a block that has another way in.
pub fn reload_missing_on_one_path(m: &mut Mutator) -> Option<()> {
    remove(m, |m, one| {
        let block = &m.function.blocks[m.block_at(one.point)];
        let edge = match one.point {
            Point::Edge(_, index) => &block.succs[index as usize],
            point => block.succs.first().filter(|_| point == Point::Before(block.terminator()))?,
        };
        let ways_in = m.function.blocks.iter().flat_map(|block| &block.succs);
        one.reload().filter(|_| ways_in.filter(|way| way.target == edge.target).count() > 1)
    })
}

pub fn missing_spill(m: &mut Mutator) -> Option<()> {
    remove(m, |_, one| one.spill())
}

pub fn missing_move(m: &mut Mutator) -> Option<()> {
    remove(m, |_, one| one.to.reg().and(one.from.reg()))
}

/// The spill of a branch's def stands after the branch, and not on its edge.
pub fn spill_after_branch(m: &mut Mutator) -> Option<()> {
    let (spill, block) = m.transfer(|m, one| {
        let mut blocks =
            m.function.blocks.iter_enumerated().filter(|(id, block)| match one.point {
                Point::Edge(from, _) => from == *id,
                point => block
                    .succs
                    .iter()
                    .any(|edge| point == Point::Before(m.function.blocks[edge.target].insts.start)),
            });
        one.spill()?;
        blocks.find_map(|(id, block)| {
            let operands = m.operands_of(block.terminator());
            operands
                .iter()
                .any(|def| def.operand.writes() && def.location == one.from)
                .then_some(id)
        })
    })?;
    m.allocation.edits[spill.id].0 = Point::Past(block);
    Some(())
}

/// The widest low part of a register that can be spilled, and the start of a slot to match.
fn low_part(m: &Mutator, (reg, slot): (Reg, Slot)) -> Option<(Location, Location)> {
    let machine = m.machine;
    let low = machine.sub_registers().iter_enumerated().filter(|(_, part)| part.bytes.start == 0);
    let parts = low.filter_map(|(part, _)| machine.part(reg, part));
    let narrower = parts.filter(|&part| part != reg && machine.spill_of(part).is_some());
    let part = narrower.max_by_key(|&part| machine[part].bytes)?;
    Some((In(part), At(Slot { bytes: machine[part].bytes as u16, ..slot })))
}

pub fn narrow_reload(m: &mut Mutator) -> Option<()> {
    let (old, (reg, slot)) = m.transfer(|m, one| low_part(m, one.reload()?))?;
    m.replace(&old, &[(reg, slot)]);
    Some(())
}

pub fn narrow_spill(m: &mut Mutator) -> Option<()> {
    let (old, (reg, slot)) = m.transfer(|m, one| low_part(m, one.spill()?))?;
    m.replace(&old, &[(slot, reg)]);
    Some(())
}

pub fn sign_extending_reload(m: &mut Mutator) -> Option<()> {
    let (old, slot) = m.transfer(|m, one| {
        let ((reg, slot), mut loads) = (one.reload()?, m.machine.extending_loads().iter());
        let load = loads
            .find(|load| load.extend == Extend::Sext && m.machine.is_member(load.class, reg))?;
        Some(Slot { bytes: load.bytes as u16, ..slot })
    })?;
    let mut load = Move::new(old.to, At(slot));
    load.extend = Some(Extend::Sext);
    m.allocation.edits[old.id].1 = Edit::Move(load);
    Some(())
}

/// A value whose def zeroes its upper half is taken for the lower half alone.
pub fn lost_zeroing(m: &mut Mutator) -> Option<()> {
    wide_copy(m).or_else(|| half_spilled(m))
}

/// Only the half that is written is spilled, and the whole is reloaded.
fn half_spilled(m: &mut Mutator) -> Option<()> {
    let (def, (half, whole)) = m.operand(|m, one| {
        let half = one.location.reg().filter(|&reg| m.spillable().any(|other| other == reg))?;
        let goes_on = one.id != m.function.blocks[m.function.block_of(one.id)].terminator();
        let zeroes = one.operand.writes() && one.operand.rest == Rest::Zeroing;
        (zeroes && goes_on && !m.function.insts[one.id + 1].joined)
            .then_some((half, m.cover(half).filter(|&whole| whole != half)?))
    })?;
    let (point, Location::Slot(wide)) = (Point::Before(def.id + 1), m.new_slot(whole)) else {
        return None;
    };
    let narrow = Slot { bytes: m.machine[half].bytes as u16, ..wide };
    let moves = [(Location::Slot(narrow), In(half)), (In(whole), Location::Slot(wide))];
    m.allocation
        .edits
        .raw
        .splice(0..0, moves.map(|(to, from)| (point, Edit::Move(Move::new(to, from)))));
    Some(())
}

/// A copy that zeroes is done by a move of the whole register, which does not.
fn wide_copy(m: &mut Mutator) -> Option<()> {
    let (old, wide) = m.transfer(|m, one| {
        let ((to, from), copy) = (one.to.reg().zip(one.from.reg())?, copy_beside(m, one)?);
        let zeroes =
            copy.operands[0].rest == Rest::Zeroing && !m.machine[to].side_effects.is_empty();
        zeroes.then_some((In(m.cover(to)?), In(m.cover(from)?)))
    })?;
    m.replace(&old, &[wide]);
    Some(())
}

/// A copy is taken to be coalesced, though its two values are in different places.
pub fn deleted_copy(m: &mut Mutator) -> Option<()> {
    match m.inst(|inst, form| inst.kind == InstKind::Copy && form != Form::Deleted) {
        Some(id) => m.allocation.forms[id] = Form::Deleted,
        None => remove(m, |m, one| copy_beside(m, one).map(drop))?,
    }
    Some(())
}

/// A copy whose work this transfer may be doing.
fn copy_beside<'a>(m: &'a Mutator, one: &Transfer) -> Option<&'a Inst> {
    let Point::Before(next) = one.point else { return None };
    let around = &m.function.insts.raw[next.index().saturating_sub(1)..=next.index()];
    around.iter().find(|inst| inst.kind == InstKind::Copy)
}

/// Hoists a reload above a call, into a register of which the call destroys what `suits` says.
fn across_call(m: &mut Mutator, suits: impl Fn(&UnitSet, &UnitSet) -> bool) -> Option<()> {
    let machine = m.machine;
    let (reload, (call, keeper)) = m.transfer(|m, one| {
        let ((reg, _), Point::Before(next)) = (one.reload()?, one.point) else { return None };
        let earlier = m.function.blocks[m.block_at(one.point)].inst_ids().filter(|&id| id < next);
        let (call, mask) = earlier.rev().find_map(|id| Some((id, m.function.insts[id].call?)))?;
        let class = machine.classes().indices().find(|&class| machine.allocates(class, reg))?;
        let mut keepers = machine[class].registers.iter().rev();
        Some((
            call,
            *keepers.find(|&&keeper| suits(&machine[keeper].units, &machine.mask_units(mask)))?,
        ))
    })?;
    m.replace(&reload, &[(reload.to, In(keeper))]);
    m.allocation.push_move(m.before(call), In(keeper), reload.from);
    Some(())
}

pub fn upper_half_lost_across_call(m: &mut Mutator) -> Option<()> {
    across_call(m, |units, destroyed| destroyed.intersects(units) && !destroyed.covers(units))
}

pub fn kept_in_caller_saved(m: &mut Mutator) -> Option<()> {
    across_call(m, |units, destroyed| destroyed.covers(units))
}

/// A place is written before it is read.
pub fn misordered_parallel_move(m: &mut Mutator) -> Option<()> {
    let [first, second] = m.neighbours(|m, a, b| m.spoils(b.to, a.from))?;
    m.allocation.edits.swap(first, second);
    Some(())
}

/// A transfer goes through a register that the next instruction reads.
pub fn live_scratch_register(m: &mut Mutator) -> Option<()> {
    let (old, scratch) = m.transfer(|m, one| {
        let Point::Before(next) = one.point else { return None };
        let end = one.to.reg().or(one.from.reg()).filter(|_| one.bare)?;
        let inputs = m.operands_of(next).into_iter().filter(|input| input.operand.reads());
        inputs
            .filter_map(|input| input.location.reg())
            .find(|&reg| m.machine.can_move(end, reg) && ![one.to, one.from].contains(&In(reg)))
    })?;
    m.replace(&old, &[(In(scratch), old.from), (old.to, In(scratch))]);
    Some(())
}

pub fn edit_on_wrong_edge(m: &mut Mutator) -> Option<()> {
    let (old, point) = m.transfer(|m, one| {
        let Point::Edge(block, index) = one.point else { return None };
        Some(Point::Edge(block, (index + 1) % m.function.blocks[block].succs.len() as u32))
    })?;
    m.allocation.edits[old.id].0 = point;
    Some(())
}

pub fn edit_too_late(m: &mut Mutator) -> Option<()> {
    let (old, point) = m.transfer(|m, one| {
        let Point::Before(inst) = one.point else { return None };
        let mut packets = m.function.packets(m.block_at(one.point));
        Some(Point::Before(packets.find(|packet| packet.start > inst)?.start))
    })?;
    m.allocation.edits[old.id].0 = point;
    Some(())
}

pub fn wrong_slot(m: &mut Mutator) -> Option<()> {
    let (old, (_, slot)) = m.transfer(|_, one| one.reload().filter(|_| one.bare))?;
    let spilled = m.transfers().into_iter().filter_map(|one| Some(one.spill()?.1));
    let other = m.pick(spilled.filter(|other| other.bytes == slot.bytes && *other != slot))?;
    m.replace(&old, &[(old.to, At(other))]);
    Some(())
}

/// A reload in a loop takes its value from a queue of two copies, which rubbish then moves up.
pub fn third_trip(m: &mut Mutator) -> Option<()> {
    let (old, (reg, _)) = m.transfer(|m, one| {
        let reload = one.reload().filter(|_| one.bare)?;
        let block = m.block_at(one.point);
        let back = distances(m.function, block);
        m.function.blocks[block]
            .succs
            .iter()
            .any(|edge| back[edge.target].is_some())
            .then_some(reload)
    })?;
    let [taken, front, back, rubbish] = [(); 4].map(|()| m.new_slot(reg));
    let shifts = [(taken, front), (front, back), (back, rubbish)];
    let moves = shifts.into_iter().flat_map(|(to, from)| [(old.to, from), (to, old.to)]);
    m.replace(&old, &moves.chain([(old.to, taken)]).collect::<Vec<_>>());
    for spill in m.transfers().iter().rev().filter(|one| one.to == old.from) {
        m.replace(spill, &[spill.to, front, back].map(|to| (to, spill.from)));
    }
    Some(())
}
