//! Questions about how registers overlap.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Machine, Span, UnitSet};
use crate::{ConventionId, Reg, SubReg, Unit};

/// Some bytes of a register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisterRef {
    /// The register.
    pub reg: Reg,
    /// Its bytes, counted from its lowest.
    pub bytes: Range<u32>,
}

/// The spans that hold `bytes` of the concatenation of `spans`, with neighbours joined.
pub(super) fn slice(spans: &[Span], bytes: Range<u32>) -> SmallVec<[Span; 1]> {
    let mut sliced = SmallVec::<[Span; 1]>::new();
    let mut base = 0;
    for span in spans {
        let (from, to) = (bytes.start.max(base), bytes.end.min(base + span.bytes));
        if from < to {
            let start = span.start + from - base;
            match sliced.last_mut() {
                Some(last) if last.start + last.bytes == start => last.bytes += to - from,
                _ => sliced.push(Span { start, bytes: to - from }),
            }
        }
        base += span.bytes;
    }
    sliced
}

impl Machine {
    /// Whether two registers share a bit.
    pub fn alias(&self, a: Reg, b: Reg) -> bool {
        self[a].units.intersects(&self[b].units)
    }

    /// The other registers that share a bit with `reg`.
    pub fn alias_set(&self, reg: Reg) -> impl Iterator<Item = Reg> + '_ {
        self.registers.indices().filter(move |&other| other != reg && self.alias(reg, other))
    }

    /// The units that a call with this mask destroys.
    pub fn mask_units(&self, mask: ConventionId) -> UnitSet {
        self[mask].clobbered
    }

    /// The narrowest register that holds a unit.
    pub fn register_of_unit(&self, unit: Unit) -> Reg {
        let holders = self.registers.indices().filter(|&reg| self[reg].units.contains(unit));
        holders.min_by_key(|&reg| self[reg].bytes).expect("units are cut from registers")
    }

    /// The register that is this part of `reg`.
    #[inline]
    pub fn part(&self, reg: Reg, part: SubReg) -> Option<Reg> {
        self.parts[reg][part]
    }

    /// `reg` itself, or the register that is this part of it.
    #[inline]
    pub fn part_or_whole(&self, reg: Reg, part: Option<SubReg>) -> Option<Reg> {
        part.map_or(Some(reg), |part| self.part(reg, part))
    }

    /// The same bytes, counted in `target`, if they lie in it in the same order.
    pub fn map_ref(&self, reference: &RegisterRef, target: Reg) -> Option<RegisterRef> {
        let wanted = slice(&self[reference.reg].spans, reference.bytes.clone());
        let (first, length) = (wanted.first()?.start, reference.bytes.len() as u32);
        let mut base = 0;
        for span in &self[target].spans {
            if (span.start..span.start + span.bytes).contains(&first) {
                let start = base + first - span.start;
                let bytes = start..start + length;
                let same = slice(&self[target].spans, bytes.clone()) == wanted;
                return same.then_some(RegisterRef { reg: target, bytes });
            }
            base += span.bytes;
        }
        None
    }

    /// The same bytes, counted in the narrowest register that holds them all. Two references to the
    /// same bytes normalize to the same thing.
    pub fn normalize_ref(&self, reference: &RegisterRef) -> RegisterRef {
        let holders = self.registers.indices().filter_map(|reg| self.map_ref(reference, reg));
        holders.min_by_key(|found| self[found.reg].bytes).unwrap_or_else(|| reference.clone())
    }

    /// What a write to `part` of `reg` does to the other bytes of `reg`, if they all fare alike.
    pub fn rest_after_write(&self, reg: Reg, part: SubReg) -> Option<crate::Rest> {
        let written = &self[self.part(reg, part)?];
        let rest = self[reg].units - written.units;
        if !written.footprint.intersects(&rest) {
            return Some(crate::Rest::Preserving);
        }
        let effect = written.side_effects[0].1;
        let alike = written.side_effects.iter().all(|(_, other)| *other == effect);
        (alike && written.footprint.covers(&rest)).then_some(effect)
    }
}
