//! Linear scan, after Wimmer and Mössenböck, "Optimized Interval Splitting in a Linear Scan
//! Register Allocator" (2005).
//!
//! Intervals are taken in order of their start. Each gets the register that stays free longest,
//! hints permitting, and is split where that runs out. Holes in an interval let others use its
//! register. When none is free, the interval whose next use is furthest away goes to the stack
//! until that use. Edges are resolved afterwards, by [`crate::rewrite`].

mod interval;
mod unhandled;

use regproof_ir::{AllocError, Allocation, Allocator, Features, Function, Machine, Reg};

use crate::assignment::Assignment;
use crate::piece::{Life, Segment, first_start};
use crate::problem::{Pinning, Point, Problem};
use crate::registers::{MAX_CLASS_SIZE, Mask, bits};
use interval::Interval;
use unhandled::Unhandled;

/// The linear scan allocator.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct LinearScan;

impl Allocator for LinearScan {
    fn name(&self) -> String {
        "linear-scan".into()
    }

    fn features(&self) -> Features {
        Features::all()
    }

    fn allocate(
        &mut self,
        machine: &Machine,
        function: &Function,
    ) -> Result<Allocation, AllocError> {
        let problem = Problem::new(machine, function, Pinning::Tight)?;
        let mut lives = problem.web_lives();
        lives.sort_by_start();
        let webs: Vec<Life> = lives.iter().collect();
        let mut scan = Scan {
            problem: &problem,
            unhandled: Unhandled::new(&webs),
            first_return: Point::END,
            last_register: vec![None; webs.len()],
            webs: &webs,
            active: Vec::with_capacity(16),
            inactive: Vec::new(),
            spare: Vec::new(),
            assignment: Assignment::new(&problem),
        };
        while let Some((from, web)) = scan.unhandled.pop() {
            scan.advance(from);
            let current = Interval::new(&webs[web], web, from);
            if !scan.try_free_register(&current) {
                scan.allocate_blocked_register(&current)?;
            }
        }
        crate::rewrite::rewrite(&problem, &scan.assignment)
    }
}

/// An interval that has a register.
struct Holder<'a> {
    interval: Interval<'a>,
    reg: Reg,
    /// The registers of its own class that it keeps from an interval with all lanes live.
    shadow: Mask,
    /// Nothing about it changes before this point.
    steady_until: Point,
}

/// For each register of a class, a point.
type Positions = [Point; MAX_CLASS_SIZE];

struct Scan<'a> {
    problem: &'a Problem<'a>,
    webs: &'a [Life<'a>],
    unhandled: Unhandled<'a>,
    /// The holders that are live at the present point, and those that are in a hole.
    active: Vec<Holder<'a>>,
    inactive: Vec<Holder<'a>>,
    /// An empty list, kept for its room.
    spare: Vec<Holder<'a>>,
    /// No hole of an inactive holder ends before this point.
    first_return: Point,
    last_register: Vec<Option<Reg>>,
    assignment: Assignment,
}

fn lower(positions: &mut Positions, mask: Mask, to: Point) {
    bits(mask).for_each(|index| positions[index] = positions[index].min(to));
}

fn furthest(positions: &Positions, among: Mask) -> Option<usize> {
    bits(among).reduce(|best, index| if positions[index] > positions[best] { index } else { best })
}

impl<'a> Scan<'a> {
    fn advance(&mut self, point: Point) {
        for index in (0..self.active.len()).rev() {
            if self.active[index].steady_until <= point {
                let holder = self.active.swap_remove(index);
                self.file(holder, point);
            }
        }
        if self.first_return <= point {
            for index in (0..self.inactive.len()).rev() {
                if self.inactive[index].steady_until <= point {
                    let holder = self.inactive.swap_remove(index);
                    self.file(holder, point);
                }
            }
            let returns = self.inactive.iter().map(|holder| holder.steady_until);
            self.first_return = returns.min().unwrap_or(Point::END);
        }
    }

    /// Puts a holder on the list that it belongs on at `point`, if it has not ended.
    fn file(&mut self, mut holder: Holder<'a>, point: Point) {
        match holder.interval.skip_to(point) {
            Some(segment) if segment.from <= point => {
                self.active.push(Holder { steady_until: segment.to, ..holder })
            }
            Some(segment) => {
                self.first_return = self.first_return.min(segment.from);
                self.inactive.push(Holder { steady_until: segment.from, ..holder });
            }
            None => {}
        }
    }

    #[inline]
    fn conflicts(&self, current: &Interval, holder: &Holder) -> Mask {
        let table = self.problem.table(current.web.class);
        if holder.interval.web.class == current.web.class && current.lanes == table.all_lanes {
            return holder.shadow;
        }
        table.conflicts(self.problem.machine, current.lanes, holder.reg, holder.interval.lanes)
    }

    /// Lowers each of `open` to where a blocker or one of the interval's own uses forbids it, and
    /// returns those that are never forbidden.
    fn forbidden_from(
        &self,
        current: &Interval,
        mut open: Mask,
        positions: &mut Positions,
    ) -> Mask {
        let mut usable = open;
        for found in current.uses.iter().filter(|found| found.allowed & open != open) {
            lower(positions, usable & !found.allowed, found.from);
            usable &= found.allowed;
        }
        let _ = current.segments().try_for_each(|segment| {
            self.problem.blockers.scan(
                current.web.class,
                &segment,
                &mut open,
                |at, blocked, open| {
                    lower(positions, blocked, at);
                    *open &= !blocked;
                },
            )
        });
        open & usable
    }

    fn try_free_register(&mut self, current: &Interval<'a>) -> bool {
        let class = current.web.class;
        let free = self.active.iter().fold(self.problem.table(class).all, |free, holder| {
            free & !self.conflicts(current, holder)
        });
        if free == 0 {
            return false;
        }
        let mut free_until = [Point::END; MAX_CLASS_SIZE];
        let mut always = self.forbidden_from(current, free, &mut free_until);
        let returning = if self.first_return < current.to { &self.inactive[..] } else { &[] };
        for holder in returning.iter().filter(|holder| holder.steady_until < current.to) {
            let conflicts = self.conflicts(current, holder) & free;
            if let Some(at) =
                (conflicts != 0).then(|| current.first_overlap(&holder.interval)).flatten()
            {
                lower(&mut free_until, conflicts, at);
                always &= !conflicts;
            }
        }
        let best = match always {
            0 => furthest(&free_until, free).map_or(Point::START, |index| free_until[index]),
            _ => Point::END,
        };
        let candidates = if always != 0 {
            always
        } else {
            bits(free)
                .filter(|&index| free_until[index] == best)
                .fold(0, |mask, index| mask | 1 << index)
        };
        let sibling = self.last_register[current.index]
            .map(|reg| (reg, self.problem.layout.frequency(current.from)));
        let favourite = self.assignment.favourite(
            self.problem,
            class,
            current.uses,
            candidates,
            sibling.as_slice(),
        );
        let end = current.end_before(&self.problem.layout, best);
        // A register that runs out before the first use would only cost a move.
        let useful = end == current.to || current.uses.first().is_some_and(|first| first.to <= end);
        if useful {
            self.assign(current, favourite.unwrap_or(candidates.trailing_zeros() as usize), end);
        }
        useful
    }

    fn allocate_blocked_register(&mut self, current: &Interval<'a>) -> Result<(), AllocError> {
        let Some(need) = current.next_need(current.from) else { return Ok(()) };
        let all = self.problem.table(current.web.class).all;
        let mut block_position = [Point::END; MAX_CLASS_SIZE];
        self.forbidden_from(current, all, &mut block_position);
        let mut next_use = block_position;
        for holder in self.active.iter().chain(&self.inactive) {
            let conflicts = self.conflicts(current, holder);
            if conflicts != 0 && current.first_overlap(&holder.interval).is_some() {
                lower(
                    &mut next_use,
                    conflicts,
                    holder.interval.next_need(current.from).map_or(Point::END, |found| found.from),
                );
            }
        }
        match furthest(&next_use, all).filter(|&index| next_use[index] >= need.to) {
            Some(index) => {
                let end =
                    current.end_before(&self.problem.layout, block_position[index]).max(need.to);
                self.evict(&Interval { to: end, ..*current }, index);
                self.assign(current, index, end);
            }
            // Every other interval is needed sooner, so this one waits on the stack.
            None if need.from > current.from => self.requeue(
                current.index,
                current.reload_point(&self.problem.layout, current.from, need.from),
            ),
            None => return Err(self.problem.no_register(need.from)),
        }
        Ok(())
    }

    /// Splits every holder that is in the way of giving `current` this register.
    fn evict(&mut self, current: &Interval<'a>, index: usize) {
        let mut holders = std::mem::replace(&mut self.active, std::mem::take(&mut self.spare));
        holders.append(&mut self.inactive);
        for mut holder in holders.drain(..) {
            let in_the_way = self.conflicts(current, &holder) >> index & 1 == 1;
            if let Some(overlap) =
                in_the_way.then(|| current.first_overlap(&holder.interval)).flatten()
            {
                let old = holder.interval;
                holder.interval.to = old.end_for_eviction(&self.problem.layout, overlap);
                self.unhandled.withdraw(old.index);
                Interval::new(old.web, old.index, old.from)
                    .clipped(old.to)
                    .for_each(|segment| self.assignment.unplace(&segment));
                Interval::new(old.web, old.index, old.from)
                    .clipped(holder.interval.to)
                    .for_each(|segment| self.assignment.place(segment, holder.reg));
                let rest = Interval::new(old.web, old.index, holder.interval.to);
                match rest.next_need(holder.interval.to) {
                    _ if holder.interval.to > current.from => {
                        self.requeue(old.index, holder.interval.to)
                    }
                    Some(need) => self.requeue(
                        old.index,
                        rest.reload_point(&self.problem.layout, overlap, need.from),
                    ),
                    None => {}
                }
            }
            self.file(holder, current.from);
        }
        self.spare = holders;
    }

    /// Gives `current` a register up to `end`, and queues what is left of it.
    fn assign(&mut self, current: &Interval<'a>, index: usize, end: Point) {
        let table = self.problem.table(current.web.class);
        let reg = table.regs[index];
        let shadow = table.conflicts(self.problem.machine, table.all_lanes, reg, current.lanes);
        current.clipped(end).for_each(|segment: Segment| self.assignment.place(segment, reg));
        self.last_register[current.index] = Some(reg);
        self.file(
            Holder { interval: Interval { to: end, ..*current }, reg, shadow, steady_until: end },
            current.from,
        );
        self.requeue(current.index, end);
    }

    fn requeue(&mut self, index: usize, from: Point) {
        let web = &self.webs[index];
        if from < web.to() {
            let from = first_start(web.uses, from);
            let next = web.segments.get(web.segments.partition_point(|segment| segment.to <= from));
            next.inspect(|segment| self.unhandled.push(segment.from.max(from), index));
        }
    }
}
