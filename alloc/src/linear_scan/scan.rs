//! The scan itself: the paper's `LinearScan`, `TryAllocateFreeReg` and `AllocateBlockedReg`.
//!
//! The scan stands at the start of the *current* interval. Every interval that has a register and
//! has not ended is *active*, if it is live there, or *inactive*, if it is in a hole. No two of
//! them overlap in a register.

use std::ops::Index;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{AllocError, Reg};

use super::interval::{Interval, RangeId};
use super::unhandled::{Start, Unhandled};
use crate::assignment::{Assignment, Neighbor};
use crate::live_range::{LiveRangeRef, first_start, segments_from};
use crate::point::Point;
use crate::problem::Problem;
use crate::reg_set::{RegIndex, RegSet};

/// Scans live ranges that are in order of their start.
pub fn assign_registers<'a>(
    problem: &'a Problem<'a>,
    ranges: &'a IndexVec<RangeId, LiveRangeRef<'a>>,
) -> Result<Assignment, AllocError> {
    let mut scan = Scan {
        problem,
        ranges,
        unhandled: Unhandled::new(ranges),
        active: Vec::with_capacity(16),
        inactive: Vec::new(),
        spare: Vec::new(),
        first_hole_end: Point::END,
        last_register: index_vec![None; ranges.len()],
        assignment: Assignment::new(problem),
    };
    while let Some(Start { from, id }) = scan.unhandled.pop() {
        scan.advance_to(from);
        let current = Interval::new(&ranges[id], id, from);
        if !scan.try_allocate_free_register(&current) {
            scan.allocate_blocked_register(&current)?;
        }
    }
    Ok(scan.assignment)
}

/// An interval that has a register.
struct Holder<'a> {
    interval: Interval<'a>,
    reg: Reg,
    /// The registers that it denies to an interval of its own class with all lanes live. That is
    /// the usual question, so the answer is kept.
    denies: RegSet,
    /// The end of its present segment or hole. Until then it stays on the list that it is on.
    steady_until: Point,
}

/// A point for each register of a class, like the paper's `freeUntilPos` and `nextUsePos`.
#[derive(Clone)]
struct Positions([Point; RegSet::CAPACITY]);

impl Positions {
    const NEVER: Positions = Positions([Point::END; RegSet::CAPACITY]);

    /// Makes the position of each of these registers no later than `limit`.
    fn limit(&mut self, registers: RegSet, limit: Point) {
        for index in registers.iter() {
            let position = &mut self.0[index.index()];
            *position = limit.min(*position);
        }
    }

    fn furthest(&self, among: RegSet) -> Option<RegIndex> {
        among.best_by(|index| self[index])
    }
}

impl Index<RegIndex> for Positions {
    type Output = Point;
    fn index(&self, index: RegIndex) -> &Point {
        &self.0[index.index()]
    }
}

/// The registers that stay free the longest, and until when.
struct LongestFree {
    registers: RegSet,
    until: Point,
}

struct Scan<'a> {
    problem: &'a Problem<'a>,
    ranges: &'a IndexVec<RangeId, LiveRangeRef<'a>>,
    unhandled: Unhandled<'a>,
    active: Vec<Holder<'a>>,
    inactive: Vec<Holder<'a>>,
    /// An empty list, kept for its room.
    spare: Vec<Holder<'a>>,
    /// No hole of an inactive interval ends before this point, so until then that list is skipped.
    first_hole_end: Point,
    /// The register that each range had last, which its next interval would like too.
    last_register: IndexVec<RangeId, Option<Reg>>,
    assignment: Assignment,
}

impl<'a> Scan<'a> {
    /// Brings the active and inactive lists up to date.
    fn advance_to(&mut self, point: Point) {
        // Going backwards, neither the removal nor the push disturbs what is yet to be looked at.
        for position in (0..self.active.len()).rev() {
            if self.active[position].steady_until <= point {
                let holder = self.active.swap_remove(position);
                self.enlist(holder, point);
            }
        }
        if point < self.first_hole_end {
            return;
        }
        for position in (0..self.inactive.len()).rev() {
            if self.inactive[position].steady_until <= point {
                let holder = self.inactive.swap_remove(position);
                self.enlist(holder, point);
            }
        }
        let hole_ends = self.inactive.iter().map(|holder| holder.steady_until);
        self.first_hole_end = hole_ends.min().unwrap_or(Point::END);
    }

    /// Puts a holder on the list that it belongs on at `point`, or on none if it has ended.
    fn enlist(&mut self, mut holder: Holder<'a>, point: Point) {
        let Some(segment) = holder.interval.skip_to(point) else { return };
        if segment.from <= point {
            self.active.push(Holder { steady_until: segment.to, ..holder });
        } else {
            self.first_hole_end = self.first_hole_end.min(segment.from);
            self.inactive.push(Holder { steady_until: segment.from, ..holder });
        }
    }

    /// The registers that `current` can't have where `holder` is live.
    #[inline]
    fn denied_by(&self, holder: &Holder, current: &Interval) -> RegSet {
        let table = self.problem.table(current.range.class);
        if holder.interval.range.class == current.range.class && current.lanes == table.all_lanes {
            return holder.denies;
        }
        table.conflicts(self.problem.machine, current.lanes, holder.reg, holder.interval.lanes)
    }

    /// Limits the position of each of `registers` to where fixed interference, or one of the
    /// interval's own uses, rules it out. Returns those that are never ruled out.
    fn limit_by_constraints(
        &self,
        current: &Interval,
        registers: RegSet,
        positions: &mut Positions,
    ) -> RegSet {
        let mut allowed = registers;
        for use_ in current.uses {
            let ruled_out = allowed - use_.allowed;
            if !ruled_out.is_empty() {
                positions.limit(ruled_out, use_.from);
                allowed -= ruled_out;
            }
        }
        let available = self.problem.fixed.first_conflicts(
            current.range.class,
            current.segments(),
            registers,
            |point, lost| positions.limit(lost, point),
        );
        allowed & available
    }

    /// Gives `current`, or a first part of it, a register that no other interval need give up.
    fn try_allocate_free_register(&mut self, current: &Interval<'a>) -> bool {
        let Some(free) = self.longest_free(current) else { return false };
        let end = current.end_before(&self.problem.layout, free.until);
        // A register that runs out before the first use would only cost a move.
        let serves_a_use = current.uses.first().is_some_and(|first| first.to <= end);
        if end != current.to && !serves_a_use {
            return false;
        }
        let previous = self.last_register[current.id]
            .map(|reg| Neighbor { reg, frequency: self.problem.layout.frequency(current.from) });
        let preferred = self.assignment.preferred_register(
            self.problem,
            current.range.class,
            current.uses,
            previous.as_slice(),
            free.registers,
        );
        let index = preferred.or(free.registers.first()).expect("some register is free");
        self.assign(&current.ending_at(end), index);
        true
    }

    /// `None` if active intervals hold every register.
    fn longest_free(&self, current: &Interval) -> Option<LongestFree> {
        let mut free_now = self.problem.table(current.range.class).all;
        for holder in &self.active {
            free_now -= self.denied_by(holder, current);
        }
        if free_now.is_empty() {
            return None;
        }
        let mut free_until = Positions::NEVER;
        let mut free_throughout = self.limit_by_constraints(current, free_now, &mut free_until);
        if self.first_hole_end < current.to {
            for holder in self.inactive.iter().filter(|holder| holder.steady_until < current.to) {
                let denied = self.denied_by(holder, current) & free_now;
                if !denied.is_empty()
                    && let Some(overlap) = current.first_overlap(&holder.interval)
                {
                    free_until.limit(denied, overlap);
                    free_throughout -= denied;
                }
            }
        }
        if !free_throughout.is_empty() {
            return Some(LongestFree { registers: free_throughout, until: Point::END });
        }
        let until = free_until[free_until.furthest(free_now)?];
        Some(LongestFree { registers: free_now.filter(|index| free_until[index] == until), until })
    }

    /// Sends to the stack whichever can wait longest for a register: `current`, or the holders of
    /// one register.
    fn allocate_blocked_register(&mut self, current: &Interval<'a>) -> Result<(), AllocError> {
        let layout = &self.problem.layout;
        // With no use that needs a register, all the rest of the range stays on the stack.
        let Some(first_use) = current.next_register_use(current.from) else { return Ok(()) };

        let all = self.problem.table(current.range.class).all;
        // Where each register is lost to something that can't be evicted.
        let mut blocked_at = Positions::NEVER;
        self.limit_by_constraints(current, all, &mut blocked_at);
        let mut next_use = blocked_at.clone();
        for holder in self.active.iter().chain(&self.inactive) {
            let denied = self.denied_by(holder, current);
            if !denied.is_empty()
                && current.first_overlap(&holder.interval).is_some()
                && let Some(use_) = holder.interval.next_register_use(current.from)
            {
                next_use.limit(denied, use_.from);
            }
        }

        if let Some(index) = next_use.furthest(all)
            && next_use[index] >= first_use.to
        {
            let end = current.end_before(layout, blocked_at[index]).max(first_use.to);
            let head = current.ending_at(end);
            self.evict_for(&head, index);
            self.assign(&head, index);
        } else if first_use.from > current.from {
            // Every register is needed sooner by another, so this interval waits on the stack.
            self.requeue(current.id, current.reload_point(layout, current.from, first_use.from));
        } else {
            return Err(self.problem.no_register(first_use.from.step()));
        }
        Ok(())
    }

    /// Splits every holder that is in the way of giving `current` this register.
    fn evict_for(&mut self, current: &Interval<'a>, index: RegIndex) {
        // A split may end a holder or leave it in a hole, so both lists are made anew.
        let mut holders = std::mem::replace(&mut self.active, std::mem::take(&mut self.spare));
        holders.append(&mut self.inactive);
        for mut holder in holders.drain(..) {
            if self.denied_by(&holder, current).contains(index)
                && let Some(overlap) = current.first_overlap(&holder.interval)
            {
                self.split_holder(&mut holder, overlap, current.from);
            }
            self.enlist(holder, current.from);
        }
        self.spare = holders;
    }

    /// Takes a holder out of its register by `overlap`, and queues the rest of its range. The scan
    /// stands at `position`.
    fn split_holder(&mut self, holder: &mut Holder<'a>, overlap: Point, position: Point) {
        let layout = &self.problem.layout;
        let old = holder.interval.rewound();
        let end = old.end_for_eviction(layout, overlap);
        holder.interval.to = end;
        for segment in old.segments() {
            self.assignment.remove(&segment);
        }
        for segment in old.ending_at(end).segments() {
            self.assignment.insert(segment, holder.reg);
        }

        // An earlier split may have queued a remainder, which the new one takes in.
        self.unhandled.withdraw(old.id);
        if end > position {
            self.requeue(old.id, end);
            return;
        }
        // The scan can't go back, so the rest waits on the stack until it needs a register.
        let rest = Interval::new(old.range, old.id, end);
        if let Some(use_) = rest.next_register_use(end) {
            self.requeue(old.id, rest.reload_point(layout, overlap, use_.from));
        }
    }

    /// Gives an interval a register, and queues what follows it in its range.
    fn assign(&mut self, interval: &Interval<'a>, index: RegIndex) {
        let table = self.problem.table(interval.range.class);
        let reg = table.regs[index];
        for segment in interval.segments() {
            self.assignment.insert(segment, reg);
        }
        self.last_register[interval.id] = Some(reg);
        let denies = table.conflicts(self.problem.machine, table.all_lanes, reg, interval.lanes);
        let holder = Holder { interval: *interval, reg, denies, steady_until: interval.to };
        self.enlist(holder, interval.from);
        self.requeue(interval.id, interval.to);
    }

    /// Queues a range from the first point, `from` or later, at which it is live and can be given a
    /// register.
    fn requeue(&mut self, id: RangeId, from: Point) {
        let range = &self.ranges[id];
        if from >= range.end() {
            return;
        }
        let from = first_start(range.uses, from);
        if let Some(next) = segments_from(range.segments, from).first() {
            self.unhandled.push(Start { from: next.from.max(from), id });
        }
    }
}
