//! Changes that keep an allocation right. An oracle that objects to one raises a false alarm.

use regproof_ir::{Edit, Form, Location, Move, Point, Reg, Remat, abi};

use super::mutator::{Applied, Mutator, Placed, Transfer};

/// A shift that keeps the alignment of every class.
const NEAR: u32 = 1 << 10;
/// One so far that the oracles model only the stretches of the frame that are used.
const FAR: u32 = 1 << 20;

pub fn shift_frame(m: &mut Mutator) -> Applied {
    let shift = m.pick([NEAR, FAR])?;
    m.change_slots(|slot| slot.offset += shift);
    m.allocation.frame += shift;
    Some(())
}

/// A register that has been spilled, after the other edits at a point.
struct SetAside {
    point: Point,
    reg: Reg,
    slot: Location,
}

impl SetAside {
    fn spill(m: &mut Mutator) -> Option<Self> {
        let point = Point::Before(m.pick_inst(|inst, _| !inst.joined)?);
        let any = m.pick(Vec::from_iter(m.spillable_registers()))?;
        let reg = m.covering_register(any)?;
        let slot = Location::Slot(m.new_slot(reg));
        m.allocation.push_move(point, slot, Location::Reg(reg));
        Some(Self { point, reg, slot })
    }

    fn reload(self, m: &mut Mutator) {
        m.allocation.push_move(self.point, Location::Reg(self.reg), self.slot);
    }
}

pub fn spill_and_reload(m: &mut Mutator) -> Applied {
    SetAside::spill(m)?.reload(m);
    Some(())
}

pub fn borrow_register(m: &mut Mutator) -> Applied {
    let aside = SetAside::spill(m)?;
    let sources = m.spillable_registers().filter(|&other| m.machine.can_move(aside.reg, other));
    let source = m.pick(Vec::from_iter(sources))?;
    m.allocation.push_move(aside.point, Location::Reg(aside.reg), Location::Reg(source));
    aside.reload(m);
    Some(())
}

pub fn move_through_slot(m: &mut Mutator) -> Applied {
    let old = m.pick_transfer_where(|m, transfer| {
        let is_spillable = |end: Location| end.reg().is_some_and(|reg| m.is_spillable(reg));
        is_spillable(transfer.to) && is_spillable(transfer.from)
    })?;
    let slot = Location::Slot(m.new_slot(old.to.reg()?));
    m.replace(&old, [Move::new(slot, old.from), Move::new(old.to, slot)]);
    Some(())
}

pub fn repeat_edit(m: &mut Mutator) -> Applied {
    let old = m.pick_transfer_where(|m, transfer| {
        transfer.is_plain && !m.spoils(transfer.to, transfer.from)
    })?;
    m.replace(&old, [Move::new(old.to, old.from), Move::new(old.to, old.from)]);
    Some(())
}

pub fn reorder_independent_edits(m: &mut Mutator) -> Applied {
    let [first, second] = m.pick_neighbours(are_independent)?;
    m.allocation.edits.swap(first.id, second.id);
    Some(())
}

fn are_independent(m: &Mutator, a: &Transfer, b: &Transfer) -> bool {
    let disturbs = |writer: &Transfer, other: &Transfer| {
        m.spoils(writer.to, other.from) || m.spoils(writer.to, other.to)
    };
    // Two writes may also meet beside their registers, where one zeroes and the other undefines.
    let footprints_meet = match (a.to.reg(), b.to.reg()) {
        (Some(a), Some(b)) => m.machine[a].footprint.intersects(&m.machine[b].footprint),
        _ => false,
    };
    a.is_plain && b.is_plain && !disturbs(a, b) && !disturbs(b, a) && !footprints_meet
}

pub fn spill_by_halves(m: &mut Mutator) -> Applied {
    let (old, spill) = m.pick_transfer(|m, transfer| {
        let spill = transfer.as_spill()?;
        let members = &m.machine[spill.reg].members;
        let can_split = !members.is_empty() && members.iter().all(|&member| m.is_spillable(member));
        if can_split { Some(spill) } else { None }
    })?;
    let mut spills = Vec::new();
    let mut offset = spill.slot.offset;
    for &member in &m.machine[spill.reg].members {
        spills.push(Move::new(Location::Slot(m.slot_for(member, offset)), Location::Reg(member)));
        offset += m.machine[member].bytes;
    }
    m.replace(&old, spills);
    Some(())
}

pub fn remat_after_original(m: &mut Mutator) -> Applied {
    let def = m.pick_operand_where(can_run_twice)?;
    let locations = m.allocation.locations[def.id].iter().copied().collect();
    m.insert_first(Point::Before(def.id + 1), [Edit::Remat(Remat { inst: def.id, locations })]);
    Some(())
}

/// Whether this is the def of an instruction that changes nothing if it is at once repeated.
fn can_run_twice(m: &Mutator, def: &Placed) -> bool {
    if !def.inst.is_remat() || !def.operand.writes() || def.form != Form::AsWritten {
        return false;
    }
    let destroys_others = !def.inst.clobbers.is_empty() || !m.machine.scratch().is_empty();
    let next = m.function.insts.get(def.id + 1);
    let stands_alone = !def.inst.joined && next.is_some_and(|next| !next.joined);
    let mut inputs = m.operands_of(def.id).into_iter().filter(|input| input.operand.reads());
    stands_alone && !destroys_others && !inputs.any(|input| m.spoils(def.location, input.location))
}

pub fn save_everything(m: &mut Mutator) -> Applied {
    // An argument may stay in a callee-saved register until an exit reads it, if that is not saved.
    let restorable = abi::restorable_units(m.machine, m.function);
    for block in m.function.blocks.indices() {
        let Some(exit) = abi::exit_packet(m.machine, m.function, block) else { continue };
        let locations = m.allocation.locations[exit].iter().flatten();
        let mut regs = locations.filter_map(|location| location.reg());
        if regs
            .any(|reg| !m.machine.is_reserved(reg) && m.machine[reg].units.intersects(&restorable))
        {
            return None;
        }
    }
    m.function.convention?;
    let owed = abi::callee_saved(m.machine, m.function);
    m.allocation.saves = owed.filter(|&reg| !m.machine.is_reserved(reg)).collect();
    Some(())
}
