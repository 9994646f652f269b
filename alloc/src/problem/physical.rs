//! Where the physical registers that the function names are live, unit by unit.

use regproof_ir::{Function, Machine, Timing, Unit, UnitSet, Value, Var};

use super::liveness::{self, Access};
use super::{Layout, Point};
use crate::piece::Segment;

#[derive(Default)]
pub struct Physical {
    /// The units that operands name, but for reserved ones.
    pub named: UnitSet,
    /// Whether the function writes a reserved register.
    pub writes_reserved: bool,
    live: Vec<(Unit, Vec<Segment>)>,
}

impl Physical {
    pub fn new(machine: &Machine, function: &Function, layout: &Layout) -> Self {
        let mut physical = Self::default();
        for operand in function.insts.iter().flat_map(|inst| &inst.operands) {
            match operand.var {
                Var::Physical(reg) if machine.is_reserved(reg) => {
                    physical.writes_reserved |= operand.writes()
                }
                Var::Physical(reg) => physical.named |= machine[reg].units,
                Var::Value(_) => {}
            }
        }
        if physical.named.is_empty() {
            return physical;
        }
        let units: Vec<Unit> = physical.named.iter().collect();
        let mut accesses = Vec::new();
        let mut note = |set: UnitSet, at: Point, needs: bool, kills: bool| {
            let values = (set & physical.named)
                .iter()
                .map(|unit| Value::new(units.partition_point(|&other| other < unit)));
            accesses.extend(
                values
                    .map(|value| (value, Access { at, needs: needs.into(), kills: kills.into() })),
            );
        };
        for (step, insts) in layout.steps.iter_enumerated() {
            for inst in &function.insts[insts.clone()] {
                note(machine.clobbered_by(inst), step.late(), false, true);
                for operand in &inst.operands {
                    let Var::Physical(reg) = operand.var else { continue };
                    if operand.reads() && !operand.undef && !operand.new {
                        let late = operand.timing == Timing::Late && !operand.writes();
                        note(
                            machine[reg].units,
                            if late { step.late() } else { step.early() },
                            true,
                            false,
                        );
                    }
                    if operand.writes() {
                        note(machine[reg].footprint, step.late(), true, true);
                    }
                }
            }
        }
        let segments = liveness::segments(layout, units.len(), &accesses);
        let lives = (0..units.len()).map(|index| segments[Value::new(index)].to_vec());
        physical.live = units.iter().copied().zip(lives).collect();
        physical
    }

    pub fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    pub fn live_at(&self, point: Point) -> UnitSet {
        let covers = |segments: &[Segment]| {
            segments
                .get(segments.partition_point(|segment| segment.to <= point))
                .is_some_and(|segment| segment.from <= point)
        };
        self.live.iter().filter(|(_, segments)| covers(segments)).map(|&(unit, _)| unit).collect()
    }
}
