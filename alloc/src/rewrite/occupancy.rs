//! Which registers are in use at a point, for code that needs a temporary one. Few functions ask,
//! so the table is built on demand.

use std::cell::OnceCell;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{Reg, UnitSet};

use super::place::Places;
use crate::live_range::{Segment, segment_at};
use crate::point::Point;
use crate::reg_set::bits;
use crate::registers::lane_registers;

/// The segments that have a live lane in one register. They are in order, and don't overlap.
struct Timeline {
    reg: Reg,
    segments: Vec<Segment>,
}

pub struct Occupancy<'a> {
    places: Places<'a>,
    timelines: OnceCell<Vec<Timeline>>,
}

impl<'a> Occupancy<'a> {
    pub fn new(places: Places<'a>) -> Self {
        Self { places, timelines: OnceCell::new() }
    }

    /// The units of every value, precoloured operand and physical register that is live at `point`.
    pub fn busy_at(&self, point: Point) -> UnitSet {
        let problem = self.places.problem;
        let mut busy = problem.physical.live_at(point);
        for timeline in self.timelines.get_or_init(|| self.build_timelines()) {
            if segment_at(&timeline.segments, point).is_some() {
                busy |= problem.machine[timeline.reg].footprint;
            }
        }
        for reg in problem.fixed.precolored_at(point) {
            busy |= problem.machine[reg].footprint;
        }
        busy
    }

    fn build_timelines(&self) -> Vec<Timeline> {
        let machine = self.places.problem.machine;
        let mut by_register: IndexVec<Reg, Vec<Segment>> =
            index_vec![Vec::new(); machine.registers().len()];
        for assigned in self.places.assignment.all().flatten() {
            let lanes = lane_registers(machine, assigned.reg);
            for lane in bits(assigned.segment.lanes) {
                by_register[lanes[lane]].push(assigned.segment);
            }
        }
        let mut timelines = Vec::new();
        for (reg, mut segments) in by_register.into_iter_enumerated() {
            if !segments.is_empty() {
                segments.sort_unstable_by_key(|segment| segment.from);
                timelines.push(Timeline { reg, segments });
            }
        }
        timelines
    }
}
