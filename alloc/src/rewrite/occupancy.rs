//! Which registers are in use at a point. Few functions ask, so the table is built on demand.

use std::cell::OnceCell;

use regproof_ir::{Reg, UnitSet};

use super::transfers::View;
use crate::problem::Point;
use crate::registers::{bits, lane_registers};

/// Stretches that don't overlap, in order.
type Timeline = Vec<(Point, Point)>;

pub struct Occupancy<'a> {
    view: &'a View<'a>,
    timelines: OnceCell<Vec<(Reg, Timeline)>>,
}

impl<'a> Occupancy<'a> {
    pub fn new(view: &'a View<'a>) -> Self {
        Self { view, timelines: OnceCell::new() }
    }

    /// The units of every value, pinned operand and physical register that is live at `point`.
    pub fn busy(&self, point: Point) -> UnitSet {
        let problem = self.view.problem;
        let mut busy = problem.physical.live_at(point);
        for (reg, timeline) in self.timelines.get_or_init(|| self.build()) {
            if timeline
                .get(timeline.partition_point(|&(_, to)| to <= point))
                .is_some_and(|&(from, _)| from <= point)
            {
                busy |= problem.machine[*reg].footprint;
            }
        }
        problem.blockers.pinned_at(point).for_each(|reg| busy |= problem.machine[reg].footprint);
        busy
    }

    fn build(&self) -> Vec<(Reg, Timeline)> {
        let machine = self.view.problem.machine;
        let mut timelines = index_vec::index_vec![Timeline::new(); machine.registers().len()];
        for (segment, reg) in self.view.assignment.all().flatten() {
            let lanes = lane_registers(machine, *reg);
            bits(segment.lanes)
                .for_each(|lane| timelines[lanes[lane]].push((segment.from, segment.to)));
        }
        timelines.iter_mut().for_each(|timeline| timeline.sort_unstable());
        timelines.into_iter_enumerated().filter(|(_, timeline)| !timeline.is_empty()).collect()
    }
}
