//! The points at which registers are not to be had: clobbers, pinned operands, and physical
//! registers that are live.

use std::ops::ControlFlow;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{ClassId, Machine, Reg, SubReg, UnitSet, Value};
use rustc_hash::FxHashMap;

use super::{Layout, Point};
use crate::piece::Segment;
use crate::registers::{Mask, Registers, bits};

/// Blockers are skipped this many at a time where they block nothing of interest.
const CHUNK: usize = 32;

#[derive(Clone, Copy)]
pub enum Cause {
    /// An operand is pinned to this register. If it only reads a part of a value, that value may
    /// stay in the register of which this is the part.
    Pinned(Reg, Option<(Value, Option<SubReg>)>),
    /// An index into [`Blockers::sets`].
    Units(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Units {
    /// These are destroyed, which spares a register whose own bits are elsewhere.
    Clobbered(UnitSet),
    /// These must not be written, even as a side effect.
    Live(UnitSet),
}

struct Blocker {
    at: Point,
    mask: Mask,
    owner: Option<Value>,
    /// What it blocks for its owner.
    owner_mask: Mask,
}

#[derive(Default)]
struct ClassBlockers {
    blockers: Vec<Blocker>,
    chunks: Vec<Mask>,
    /// For each step up to the last blocker, the number of blockers before it.
    before: Vec<u32>,
}

#[derive(Default)]
pub struct Blockers {
    /// In order of their points, once indexed.
    pub events: Vec<(Point, Cause)>,
    /// Each set, and what it blocks of each class, as far as that has been asked.
    sets: Vec<(Units, Vec<(ClassId, Mask)>)>,
    set_ids: FxHashMap<Units, usize>,
    by_class: IndexVec<ClassId, ClassBlockers>,
}

impl Blockers {
    pub fn add_units(&mut self, at: Point, units: Units) {
        let id = *self.set_ids.entry(units).or_insert_with(|| {
            self.sets.push((units, Vec::new()));
            self.sets.len() - 1
        });
        self.events.push((at, Cause::Units(id)));
    }

    pub fn mask(
        &mut self,
        machine: &Machine,
        registers: &Registers,
        class: ClassId,
        cause: Cause,
    ) -> Mask {
        let table = &registers.classes[class];
        let (units, known) = match cause {
            Cause::Pinned(reg, _) => return table.aliases[reg],
            Cause::Units(id) => &mut self.sets[id],
        };
        known.iter().find(|(other, _)| *other == class).map(|&(_, mask)| mask).unwrap_or_else(
            || {
                let mask = table.matching(|reg| match units {
                    Units::Clobbered(units) => machine[reg].units.intersects(units),
                    Units::Live(units) => machine[reg].footprint.intersects(units),
                });
                known.push((class, mask));
                mask
            },
        )
    }

    /// Makes the lists that [`Blockers::scan`] reads, for the classes of these values.
    pub fn index(
        &mut self,
        machine: &Machine,
        registers: &Registers,
        classes: &IndexVec<Value, ClassId>,
        layout: &Layout,
    ) {
        self.events.sort_by_key(|&(at, _)| at);
        let mut used: IndexVec<ClassId, bool> = index_vec![false; machine.classes().len()];
        classes.iter().for_each(|&class| used[class] = true);
        for (class, used) in used.into_iter_enumerated() {
            let mut blockers = Vec::new();
            for index in (0..self.events.len()).filter(|_| used) {
                let (at, cause) = self.events[index];
                let mask = self.mask(machine, registers, class, cause);
                let mut blocker = Blocker { at, mask, owner: None, owner_mask: mask };
                if let Cause::Pinned(reg, Some((owner, part))) = cause {
                    let regs = &registers.classes[class].regs;
                    let holds = bits(mask)
                        .filter(|&index| machine.part_or_whole(regs[index], part) == Some(reg));
                    (blocker.owner, blocker.owner_mask) =
                        (Some(owner), holds.fold(mask, |mask, index| mask & !(1 << index)));
                }
                blockers.extend((mask != 0).then_some(blocker));
            }
            let chunks = blockers
                .chunks(CHUNK)
                .map(|chunk| chunk.iter().fold(0, |mask, blocker| mask | blocker.mask))
                .collect();
            let mut before = Vec::with_capacity(if used { layout.steps.len() + 1 } else { 0 });
            for (index, blocker) in (0..).zip(&blockers) {
                before.resize(blocker.at.step().index() + 1, index);
            }
            self.by_class.push(ClassBlockers { blockers, chunks, before });
        }
    }

    /// Calls `found`, in order, with each point of a segment that blocks some of `watched`, and
    /// with those that it blocks. `found` may narrow `watched`, and the scan ends when none is left.
    #[inline]
    pub fn scan(
        &self,
        class: ClassId,
        segment: &Segment,
        watched: &mut Mask,
        mut found: impl FnMut(Point, Mask, &mut Mask),
    ) -> ControlFlow<()> {
        let ClassBlockers { blockers, chunks, before } = &self.by_class[class];
        let mut index =
            before.get(segment.from.step().index()).map_or(blockers.len(), |&n| n as usize);
        while blockers.get(index).is_some_and(|blocker| blocker.at < segment.from) {
            index += 1;
        }
        while let Some(blocker) = blockers.get(index).filter(|blocker| blocker.at < segment.to) {
            if chunks[index / CHUNK] & *watched == 0 {
                index = (index / CHUNK + 1) * CHUNK;
                continue;
            }
            let mask = *watched
                & if blocker.owner == Some(segment.value) {
                    blocker.owner_mask
                } else {
                    blocker.mask
                };
            if mask != 0 {
                found(blocker.at, mask, watched);
            }
            if *watched == 0 {
                return ControlFlow::Break(());
            }
            index += 1;
        }
        ControlFlow::Continue(())
    }

    /// The registers that operands are pinned to at a point.
    pub fn pinned_at(&self, point: Point) -> impl Iterator<Item = Reg> + '_ {
        let events = self.events[self.events.partition_point(|&(at, _)| at < point)..].iter();
        events.take_while(move |&&(at, _)| at == point).filter_map(|&(_, cause)| match cause {
            Cause::Pinned(reg, _) => Some(reg),
            Cause::Units(_) => None,
        })
    }

    /// Those of `candidates` that nothing blocks anywhere in these segments.
    pub fn spared(&self, class: ClassId, segments: &[Segment], mut candidates: Mask) -> Mask {
        let _ = segments.iter().try_for_each(|segment| {
            self.scan(class, segment, &mut candidates, |_, blocked, left| *left &= !blocked)
        });
        candidates
    }
}
