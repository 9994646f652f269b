//! Where the physical registers that the function names, such as the flags, are live.
//!
//! They are followed unit by unit, so that a write to one register ends the life of just that part
//! of any other that it overlaps. Reserved registers are never allocated, and are not followed.

use regproof_ir::{Function, Inst, Machine, Timing, Unit, UnitSet, Value, Var};

use super::liveness::{self, Access};
use crate::layout::Layout;
use crate::live_range::{Segment, segment_at};
use crate::point::{Point, Step};

#[derive(Default)]
pub struct Physical {
    /// The units that operands name, but for reserved ones.
    pub named: UnitSet,
    /// Whether an operand writes a reserved register.
    pub writes_reserved: bool,
    /// The segments of each named unit.
    live: Vec<(Unit, Vec<Segment>)>,
}

impl Physical {
    pub fn new(machine: &Machine, function: &Function, layout: &Layout) -> Self {
        let mut physical = Self::default();
        for operand in function.insts.iter().flat_map(|inst| &inst.operands) {
            let Var::Physical(reg) = operand.var else { continue };
            if machine.is_reserved(reg) {
                physical.writes_reserved |= operand.writes();
            } else {
                physical.named |= machine[reg].units;
            }
        }
        if physical.named.is_empty() {
            return physical;
        }
        let units: Vec<Unit> = physical.named.iter().collect();
        let mut accesses = UnitAccesses { named: physical.named, units: &units, list: Vec::new() };
        for (step, insts) in layout.steps.iter_enumerated() {
            for inst in &function.insts[insts.clone()] {
                accesses.add_inst(machine, step, inst);
            }
        }
        let segments = liveness::segments(layout, units.len(), &accesses.list);
        for (position, &unit) in units.iter().enumerate() {
            physical.live.push((unit, segments[Value::new(position)].to_vec()));
        }
        physical
    }

    /// Whether the function names no physical register but reserved ones.
    pub fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    pub fn live_at(&self, point: Point) -> UnitSet {
        let mut live = UnitSet::default();
        for (unit, segments) in &self.live {
            if segment_at(segments, point).is_some() {
                live.insert(*unit);
            }
        }
        live
    }
}

/// The input of the liveness analysis, to which each named unit is a value of one lane.
struct UnitAccesses<'a> {
    named: UnitSet,
    /// The same units in order. The position of each is its number as a value.
    units: &'a [Unit],
    list: Vec<(Value, Access)>,
}

impl UnitAccesses<'_> {
    fn add_inst(&mut self, machine: &Machine, step: Step, inst: &Inst) {
        self.add(machine.clobbered_by(inst), Access { at: step.late(), needs: 0, kills: 1 });
        for operand in &inst.operands {
            let Var::Physical(reg) = operand.var else { continue };
            if operand.reads() && !operand.undef && !operand.new {
                // The timing of a `mod` is that of its write. It reads early.
                let is_late = operand.timing == Timing::Late && !operand.writes();
                let at = if is_late { step.late() } else { step.early() };
                self.add(machine[reg].units, Access { at, needs: 1, kills: 0 });
            }
            if operand.writes() {
                self.add(machine[reg].footprint, Access { at: step.late(), needs: 1, kills: 1 });
            }
        }
    }

    fn add(&mut self, units: UnitSet, access: Access) {
        for unit in (units & self.named).iter() {
            let position = self.units.partition_point(|&other| other < unit);
            self.list.push((Value::new(position), access));
        }
    }
}
