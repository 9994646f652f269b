//! Faults in the moves, spills and reloads. Each may or may not lose a value.

use regproof_ir::{
    BlockId, ConventionId, Edge, Edit, Extend, Form, Inst, InstId, InstKind, Location, Move, Point,
    Reg, Rest, Slot, UnitSet,
};

use super::mutator::{Applied, Ends, Mutator, Transfer};
use super::search::distances_to;

fn remove_one(m: &mut Mutator, suits: impl Fn(&Mutator, &Transfer) -> bool) -> Applied {
    let transfer = m.pick_transfer_where(suits)?;
    m.remove(&transfer);
    Some(())
}

pub fn missing_reload(m: &mut Mutator) -> Applied {
    remove_one(m, |_, transfer| transfer.as_reload().is_some())
}

pub fn reload_missing_on_one_path(m: &mut Mutator) -> Applied {
    remove_one(m, |m, transfer| {
        let Some(edge) = edge_after(m, transfer.point) else { return false };
        let edges = m.function.blocks.iter().flat_map(|block| &block.succs);
        let ways_in = edges.filter(|other| other.target == edge.target);
        transfer.as_reload().is_some() && ways_in.count() > 1
    })
}

/// The edge that a point is on or, for the point before a terminator, the first that it may take.
fn edge_after<'a>(m: &Mutator<'a>, point: Point) -> Option<&'a Edge> {
    let block = &m.function.blocks[m.block_at(point)];
    match point {
        Point::Edge(_, index) => Some(&block.succs[index as usize]),
        Point::Before(inst) if inst == block.terminator() => block.succs.first(),
        Point::Before(_) | Point::Past(_) => None,
    }
}

pub fn missing_spill(m: &mut Mutator) -> Applied {
    remove_one(m, |_, transfer| transfer.as_spill().is_some())
}

pub fn missing_move(m: &mut Mutator) -> Applied {
    remove_one(m, |_, transfer| transfer.to.reg().is_some() && transfer.from.reg().is_some())
}

pub fn spill_after_branch(m: &mut Mutator) -> Applied {
    let (spill, block) = m.pick_transfer(block_whose_branch_is_spilled)?;
    m.allocation.edits[spill.id].0 = Point::Past(block);
    Some(())
}

/// The block whose terminator has just written the register that this transfer spills.
fn block_whose_branch_is_spilled(m: &Mutator, transfer: &Transfer) -> Option<BlockId> {
    transfer.as_spill()?;
    for (id, block) in m.function.blocks.iter_enumerated() {
        let starts_at = |edge: &Edge, inst| m.function.blocks[edge.target].insts.start == inst;
        let follows_terminator = match transfer.point {
            Point::Edge(from, _) => from == id,
            Point::Before(inst) => block.succs.iter().any(|edge| starts_at(edge, inst)),
            Point::Past(_) => false,
        };
        if follows_terminator {
            let operands = m.operands_of(block.terminator());
            if operands.iter().any(|def| def.operand.writes() && def.location == transfer.from) {
                return Some(id);
            }
        }
    }
    None
}

/// The widest low part of the register that can be spilled, and the start of the slot to match.
fn low_part(m: &Mutator, whole: Ends) -> Option<Ends> {
    let machine = m.machine;
    let low = machine.sub_registers().indices().filter(|&part| machine[part].bytes.start == 0);
    let parts = low.filter_map(|part| machine.part(whole.reg, part));
    let narrower = parts.filter(|&part| part != whole.reg && machine.spill_of(part).is_some());
    let reg = narrower.max_by_key(|&part| machine[part].bytes)?;
    Some(Ends { reg, slot: m.slot_for(reg, whole.slot.offset) })
}

pub fn narrow_reload(m: &mut Mutator) -> Applied {
    let (old, low) = m.pick_transfer(|m, transfer| low_part(m, transfer.as_reload()?))?;
    m.replace(&old, [Move::new(Location::Reg(low.reg), Location::Slot(low.slot))]);
    Some(())
}

pub fn narrow_spill(m: &mut Mutator) -> Applied {
    let (old, low) = m.pick_transfer(|m, transfer| low_part(m, transfer.as_spill()?))?;
    m.replace(&old, [Move::new(Location::Slot(low.slot), Location::Reg(low.reg))]);
    Some(())
}

pub fn sign_extending_reload(m: &mut Mutator) -> Applied {
    let (old, narrow_slot) = m.pick_transfer(|m, transfer| {
        let Ends { reg, slot } = transfer.as_reload()?;
        let mut loads = m.machine.extending_loads().iter();
        let load = loads
            .find(|load| load.extend == Extend::Sext && m.machine.is_member(load.class, reg))?;
        Some(Slot { offset: slot.offset, bytes: load.bytes as u16 })
    })?;
    let mut load = Move::new(old.to, Location::Slot(narrow_slot));
    load.extend = Some(Extend::Sext);
    m.replace(&old, [load]);
    Some(())
}

pub fn lost_zeroing(m: &mut Mutator) -> Applied {
    widen_zeroing_copy(m).or_else(|| spill_written_half(m))
}

/// A copy that zeroes is done by a move of the whole register, which does not.
fn widen_zeroing_copy(m: &mut Mutator) -> Applied {
    let (old, wide) = m.pick_transfer(|m, transfer| {
        let to = transfer.to.reg()?;
        let from = transfer.from.reg()?;
        let copy = copy_beside(m, transfer)?;
        if copy.operands[0].rest != Rest::Zeroing || m.machine[to].side_effects.is_empty() {
            return None;
        }
        let whole_to = Location::Reg(m.covering_register(to)?);
        let whole_from = Location::Reg(m.covering_register(from)?);
        Some(Move::new(whole_to, whole_from))
    })?;
    m.replace(&old, [wide]);
    Some(())
}

/// After a def that zeroes, only the half that it writes is spilled, and the whole is reloaded.
fn spill_written_half(m: &mut Mutator) -> Applied {
    let (def, whole) = m.pick_operand(|m, def| {
        let half = def.location.reg()?;
        let zeroes = def.operand.writes() && def.operand.rest == Rest::Zeroing;
        if !zeroes || !m.is_spillable(half) {
            return None;
        }
        let ends_packet = m.point_after(def.id)? == Point::Before(def.id + 1);
        let whole = m.covering_register(half)?;
        if ends_packet && whole != half { Some(whole) } else { None }
    })?;
    let wide_slot = m.new_slot(whole);
    let narrow_slot = m.slot_for(def.location.reg()?, wide_slot.offset);
    let spill = Move::new(Location::Slot(narrow_slot), def.location);
    let reload = Move::new(Location::Reg(whole), Location::Slot(wide_slot));
    m.insert_first(Point::Before(def.id + 1), [spill, reload].map(Edit::Move));
    Some(())
}

pub fn deleted_copy(m: &mut Mutator) -> Applied {
    let kept = m.pick_inst(|inst, form| inst.kind == InstKind::Copy && form != Form::Deleted);
    if let Some(copy) = kept {
        m.allocation.forms[copy] = Form::Deleted;
        return Some(());
    }
    // This allocator deletes every copy, and does their work by edits.
    remove_one(m, |m, transfer| copy_beside(m, transfer).is_some())
}

/// A copy, just before a transfer or just after it, whose work the transfer may be doing.
fn copy_beside<'a>(m: &Mutator<'a>, transfer: &Transfer) -> Option<&'a Inst> {
    let next = transfer.next_inst()?.index();
    let neighbours = &m.function.insts.raw[next.saturating_sub(1)..=next];
    neighbours.iter().find(|inst| inst.kind == InstKind::Copy)
}

pub fn upper_half_lost_across_call(m: &mut Mutator) -> Applied {
    hoist_above_call(m, |units, destroyed| destroyed.intersects(units) && !destroyed.covers(units))
}

pub fn kept_in_caller_saved(m: &mut Mutator) -> Applied {
    hoist_above_call(m, |units, destroyed| destroyed.covers(units))
}

/// Hoists a reload above a call, into a register that `suits`, given its units and those that the
/// call destroys. A move from that register takes the reload's place.
fn hoist_above_call(m: &mut Mutator, suits: impl Fn(&UnitSet, &UnitSet) -> bool) -> Applied {
    struct Hoist {
        call: InstId,
        keeper: Reg,
    }

    let machine = m.machine;
    let (reload, Hoist { call, keeper }) = m.pick_transfer(|m, transfer| {
        let reg = transfer.as_reload()?.reg;
        let (call, convention) = last_call_before(m, transfer.next_inst()?)?;
        let destroyed = machine.mask_units(convention);
        let class = machine.classes().indices().find(|&class| machine.allocates(class, reg))?;
        // The last in the order of allocation is the least likely to hold something else.
        let mut candidates = machine[class].registers.iter().copied();
        let keeper = candidates.rfind(|&keeper| suits(&machine[keeper].units, &destroyed))?;
        Some(Hoist { call, keeper })
    })?;
    m.replace(&reload, [Move::new(reload.to, Location::Reg(keeper))]);
    m.allocation.push_move(m.point_before(call), Location::Reg(keeper), reload.from);
    Some(())
}

/// The last call in an instruction's block that comes before it.
fn last_call_before(m: &Mutator, inst: InstId) -> Option<(InstId, ConventionId)> {
    let block = &m.function.blocks[m.function.block_of(inst)];
    let earlier = block.inst_ids().filter(|&id| id < inst);
    earlier.rev().find_map(|id| Some((id, m.function.insts[id].call?)))
}

pub fn misordered_parallel_move(m: &mut Mutator) -> Applied {
    let [first, second] = m.pick_neighbours(|m, first, second| m.spoils(second.to, first.from))?;
    m.allocation.edits.swap(first.id, second.id);
    Some(())
}

pub fn live_scratch_register(m: &mut Mutator) -> Applied {
    let (old, scratch) = m.pick_transfer(|m, transfer| {
        if !transfer.is_plain {
            return None;
        }
        let end = transfer.to.reg().or(transfer.from.reg())?;
        let can_carry = |location: Location| {
            location.reg().is_some_and(|reg| m.machine.can_move(end, reg))
                && location != transfer.to
                && location != transfer.from
        };
        let mut operands = m.operands_of(transfer.next_inst()?).into_iter();
        Some(operands.find(|input| input.operand.reads() && can_carry(input.location))?.location)
    })?;
    m.replace(&old, [Move::new(scratch, old.from), Move::new(old.to, scratch)]);
    Some(())
}

pub fn edit_on_wrong_edge(m: &mut Mutator) -> Applied {
    let (old, next_edge) = m.pick_transfer(|m, transfer| {
        let Point::Edge(block, index) = transfer.point else { return None };
        Some(Point::Edge(block, (index + 1) % m.function.blocks[block].succs.len() as u32))
    })?;
    m.allocation.edits[old.id].0 = next_edge;
    Some(())
}

pub fn edit_too_late(m: &mut Mutator) -> Applied {
    let (old, later) = m.pick_transfer(|m, transfer| m.point_after(transfer.next_inst()?))?;
    m.allocation.edits[old.id].0 = later;
    Some(())
}

pub fn wrong_slot(m: &mut Mutator) -> Applied {
    let (old, Ends { slot, .. }) = m.pick_transfer(|_, transfer| transfer.as_plain_reload())?;
    let other = m.pick_spill_slot(|other| other.bytes == slot.bytes && other != slot)?;
    m.replace(&old, [Move::new(old.to, Location::Slot(other))]);
    Some(())
}

/// A reload in a loop takes its value from a queue of two copies, which rubbish then moves up. An
/// oracle that follows a loop only twice misses it.
pub fn third_trip(m: &mut Mutator) -> Applied {
    let old = m.pick_transfer_where(|m, transfer| {
        transfer.as_plain_reload().is_some() && is_in_loop(m, m.block_at(transfer.point))
    })?;
    let reg = old.to.reg()?;
    let taken = Location::Slot(m.new_slot(reg));
    let front = Location::Slot(m.new_slot(reg));
    let back = Location::Slot(m.new_slot(reg));
    let rubbish = Location::Slot(m.new_slot(reg));

    // No move goes from slot to slot, so each goes through the register that is being reloaded.
    let mut moves = Vec::new();
    for (to, from) in [(taken, front), (front, back), (back, rubbish)] {
        moves.push(Move::new(old.to, from));
        moves.push(Move::new(to, old.to));
    }
    moves.push(Move::new(old.to, taken));
    m.replace(&old, moves);

    // Each spill of the value fills the queue too. The last goes first, to keep the others' ids.
    for spill in m.transfers().iter().rev().filter(|transfer| transfer.to == old.from) {
        m.replace(spill, [spill.to, front, back].map(|to| Move::new(to, spill.from)));
    }
    Some(())
}

fn is_in_loop(m: &Mutator, block: BlockId) -> bool {
    let distances = distances_to(m.function, block);
    m.function.blocks[block].succs.iter().any(|edge| distances[edge.target].is_some())
}
