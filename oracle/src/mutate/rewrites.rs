//! Changes that keep an allocation right. An oracle that objects to one raises a false alarm.

use regproof_ir::Location::{Reg as In, Slot as At};
use regproof_ir::{Edit, Form, InstKind, Point, Reg, Remat, Slot};

use super::mutator::{ALIGN, Mutator};

/// Far enough that the oracles model only the stretches of the frame that are used.
pub fn shift_frame(m: &mut Mutator) -> Option<()> {
    let shift = m.pick([ALIGN, ALIGN << 10])?;
    m.change_slots(|slot| slot.offset += shift);
    m.allocation.frame += shift;
    Some(())
}

/// A point, and a register that is put aside there, to be reloaded at the end of its edits.
fn set_aside(
    m: &mut Mutator,
    meanwhile: impl FnOnce(&mut Mutator, Point, Reg) -> Option<()>,
) -> Option<()> {
    let point = Point::Before(m.inst(|inst, _| !inst.joined)?);
    let reg = m.pick(m.spillable())?;
    let reg = m.cover(reg)?;
    let aside = m.new_slot(reg);
    m.allocation.push_move(point, aside, In(reg));
    meanwhile(m, point, reg)?;
    m.allocation.push_move(point, In(reg), aside);
    Some(())
}

pub fn spill_and_reload(m: &mut Mutator) -> Option<()> {
    set_aside(m, |_, _, _| Some(()))
}

/// A register is saved, overwritten and restored.
pub fn borrow_register(m: &mut Mutator) -> Option<()> {
    set_aside(m, |m, point, reg| {
        let machine = m.machine;
        let other = m.pick(m.spillable().filter(|&other| machine.can_move(reg, other)))?;
        m.allocation.push_move(point, In(reg), In(other));
        Some(())
    })
}

pub fn move_through_slot(m: &mut Mutator) -> Option<()> {
    let (old, to) = m.transfer(|m, one| {
        let ends = [one.to.reg()?, one.from.reg()?];
        ends.iter().all(|&end| m.spillable().any(|reg| reg == end)).then_some(ends[0])
    })?;
    let aside = m.new_slot(to);
    m.replace(&old, &[(aside, old.from), (old.to, aside)]);
    Some(())
}

pub fn repeat_edit(m: &mut Mutator) -> Option<()> {
    let (old, ()) = m.transfer(|m, one| (one.bare && !m.spoils(one.to, one.from)).then_some(()))?;
    m.replace(&old, &[(old.to, old.from); 2]);
    Some(())
}

pub fn reorder_independent_edits(m: &mut Mutator) -> Option<()> {
    let [first, second] = m.neighbours(|m, a, b| {
        let apart =
            [(a, b), (b, a)].iter().all(|(x, y)| !m.spoils(x.to, y.from) && !m.spoils(x.to, y.to));
        let footprint = |end: regproof_ir::Location| {
            end.reg().map(|reg| m.machine[reg].footprint).unwrap_or_default()
        };
        a.bare && b.bare && apart && !footprint(a.to).intersects(&footprint(b.to))
    })?;
    m.allocation.edits.swap(first, second);
    Some(())
}

/// A pair is spilled member by member, and still reloaded whole.
pub fn spill_by_halves(m: &mut Mutator) -> Option<()> {
    let machine = m.machine;
    let (old, (members, slot)) = m.transfer(|m, one| {
        let (reg, slot) = one.spill()?;
        let members = &machine[reg].members;
        let direct = members.iter().all(|&member| m.spillable().any(|reg| reg == member));
        (direct && !members.is_empty()).then_some((members, slot))
    })?;
    let mut offset = slot.offset;
    let piece = |&member: &Reg| {
        let piece = Slot { offset, bytes: machine[member].bytes as u16 };
        offset += machine[member].bytes;
        (At(piece), In(member))
    };
    m.replace(&old, &members.iter().map(piece).collect::<Vec<_>>());
    Some(())
}

/// An instruction that spoils none of its inputs is run a second time.
pub fn remat_after_original(m: &mut Mutator) -> Option<()> {
    let (def, ()) = m.operand(|m, def| {
        let mut inputs = m.operands_of(def.id).into_iter().filter(|input| input.operand.reads());
        let repeatable = matches!(def.inst.kind, InstKind::Remat | InstKind::Constant)
            && def.operand.writes()
            && def.form == Form::AsWritten
            && def.inst.clobbers.is_empty()
            && m.machine.scratch().is_empty();
        let alone = !def.inst.joined && !m.function.insts.get(def.id + 1)?.joined;
        (repeatable && alone && !inputs.any(|input| m.spoils(def.location, input.location)))
            .then_some(())
    })?;
    let locations = m.allocation.locations[def.id].iter().copied().collect();
    let remat = Edit::Remat(Remat { inst: def.id, locations });
    m.allocation.edits.raw.insert(0, (Point::Before(def.id + 1), remat));
    Some(())
}

pub fn save_everything(m: &mut Mutator) -> Option<()> {
    m.allocation.saves = m.machine[m.function.convention?].preserved.clone();
    Some(())
}
