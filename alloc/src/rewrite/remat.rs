//! Rematerialization: repeats a value's def in place of a reload.
//!
//! Each spilled value gets a trial. Every reload is planned as a repeat of the defs of the lanes
//! that it loads. An input comes from the register that it is still in, or is repeated in turn.
//! If all reloads have a plan, the stores go too. A trial that costs more than it saves is rolled
//! back. In the end, defs and repeats whose result nothing reads are deleted.

use index_vec::IndexVec;
use regproof_ir::{Form, InstId, Location, Operand, Reg, Remat, Rest, UnitSet, Value, Var};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::occupancy::Occupancy;
use super::transfers::{Gap, Place, Transfer, View};
use crate::problem::{Binding, Point, Problem};
use crate::registers::{admits, bits};

/// A memory access costs this many repeats.
const MEMORY_COST: f32 = 2.0;
/// The longest chain of inputs that is repeated.
const MAX_DEPTH: usize = 3;

/// The repeats that stand for one reload.
struct Plan {
    gap: Gap,
    value: Value,
    target: Reg,
    remats: Vec<Remat>,
    /// The values that it reads from their registers.
    inputs: Vec<Value>,
    /// The registers that it writes.
    written: UnitSet,
}

struct Planner<'a> {
    view: &'a View<'a>,
    occupancy: &'a Occupancy<'a>,
}

/// Replaces transfers by remats, deletes needless defs, and returns the remats in order of gap.
pub fn rematerialize(
    view: &View,
    occupancy: &Occupancy,
    transfers: &mut Vec<Transfer>,
    forms: &mut IndexVec<InstId, Form>,
) -> Vec<(Gap, Remat)> {
    let problem = view.problem;
    if !problem.has_remats {
        return Vec::new();
    }
    let planner = Planner { view, occupancy };
    // For each value that can be repeated, the points at which a kept instruction reads it.
    let mut reads = FxHashMap::<Value, Vec<Point>>::default();
    reads.extend(
        problem
            .classes
            .indices()
            .filter(|&value| planner.is_repeatable(value))
            .map(|value| (value, Vec::new())),
    );
    let operands = problem.function.insts.iter().flat_map(|inst| &inst.operands);
    for (operand, binding) in operands.zip(&problem.bindings) {
        if let (Binding::Value { value, at, .. }, true) =
            (*binding, operand.reads() && !operand.undef)
        {
            reads.entry(value).and_modify(|points| points.push(at));
        }
    }
    // An edge or a copy that moves nothing still hands the value on, in its register or its slot.
    for copy in &problem.copies {
        if let (Binding::Value { value, at, .. }, true) =
            (copy.from, view.bound(copy.to) == view.bound(copy.from))
        {
            reads.entry(value).and_modify(|points| points.push(at));
        }
    }
    for (id, block) in problem.function.blocks.iter_enumerated() {
        for &arg in block.succs.iter().flat_map(|edge| &edge.args) {
            reads.entry(arg).and_modify(|points| points.push(problem.layout.exit(id)));
        }
    }

    transfers.sort_by_key(|transfer| transfer.source);
    let (mut kept, mut plans) = (Vec::with_capacity(transfers.len()), Vec::new());
    for own in transfers.chunk_by(|a, b| a.source == b.source) {
        match own[0].source.and_then(|value| Some((value, reads.get(&value)?))) {
            Some((value, reads)) => planner.trial(value, own, reads, &mut kept, &mut plans),
            None => kept.extend_from_slice(own),
        }
    }
    *transfers = kept;
    let moved = transfers.iter().filter_map(|transfer| Some((transfer.source?, transfer.gap)));
    for (value, gap) in moved
        .chain(plans.iter().flat_map(|plan| plan.inputs.iter().map(|&input| (input, plan.gap))))
    {
        reads.entry(value).and_modify(|points| points.push(view.around(gap).0));
    }
    planner.delete_unread(reads, &mut plans, forms);
    plans.sort_by_key(|plan| plan.gap);
    plans
        .into_iter()
        .flat_map(|plan| plan.remats.into_iter().map(move |remat| (plan.gap, remat)))
        .collect()
}

impl Planner<'_> {
    /// Whether each lane has one def at most, which can be repeated and needs nothing of the old bits.
    fn is_repeatable(&self, value: Value) -> bool {
        let Problem { writes, function, .. } = self.view.problem;
        let mut lanes = 0;
        !writes[value].is_empty()
            && value < function.values.len()
            && writes[value].iter().all(|write| {
                let alone = lanes & write.lanes == 0;
                lanes |= write.lanes;
                alone
                    && write.replaces
                    && write.inst.is_some_and(|inst| function.insts[inst].is_remat())
            })
    }

    fn trial(
        &self,
        value: Value,
        own: &[Transfer],
        reads: &[Point],
        kept: &mut Vec<Transfer>,
        plans: &mut Vec<Plan>,
    ) {
        let view = self.view;
        let web = view.problem.webs.of[value];
        let is_home =
            |place: Place| matches!(place, Place::Home { web: other, .. } if other == web);
        let tried: Vec<Option<Plan>> = own
            .iter()
            .map(|transfer| is_home(transfer.from).then(|| self.plan(value, transfer)).flatten())
            .collect();
        let saving = |transfer: &Transfer, plan: &Plan| {
            view.frequency(transfer.gap) * (MEMORY_COST - plan.remats.len() as f32)
        };
        // A store that hands the value to another member of its web is read by that member.
        let is_store = |transfer: &Transfer| {
            is_home(transfer.to) && view.problem.live_lanes(value, view.around(transfer.gap).1) != 0
        };
        let slot_is_needless = own
            .iter()
            .zip(&tried)
            .all(|(transfer, plan)| plan.is_some() || !is_home(transfer.from))
            && reads.iter().all(|&at| view.assignment.register_at(value, at).is_some());
        let total: f32 = own
            .iter()
            .zip(&tried)
            .map(|(transfer, plan)| match plan {
                Some(plan) => saving(transfer, plan),
                None if is_store(transfer) => view.frequency(transfer.gap) * MEMORY_COST,
                None => 0.0,
            })
            .sum();
        let commit = slot_is_needless && total > 0.0;
        for (transfer, plan) in own.iter().zip(tried) {
            match plan {
                Some(plan) if commit || saving(transfer, &plan) > 0.0 => plans.push(plan),
                _ if commit && is_store(transfer) => {}
                _ => kept.push(*transfer),
            }
        }
    }

    fn plan(&self, value: Value, transfer: &Transfer) -> Option<Plan> {
        let Problem { machine, writes, function, .. } = self.view.problem;
        let (Place::At(Location::Reg(target)), Some(lanes), false) =
            (transfer.to, transfer.lanes, transfer.zeroes)
        else {
            return None;
        };
        let table = self.view.problem.table(self.view.problem.classes[value]);
        let mut plan = Plan {
            gap: transfer.gap,
            value,
            target,
            remats: Vec::new(),
            inputs: Vec::new(),
            written: machine[target].footprint,
        };
        for write in writes[value].iter().filter(|write| write.lanes & lanes != 0) {
            let def =
                function.insts[write.inst?].operands.iter().find(|operand| operand.writes())?;
            let reg = match def.part {
                Some(part) if lanes == table.all_lanes => {
                    let as_written = def.rest != Rest::Zeroing
                        || machine.rest_after_write(target, part) == Some(Rest::Zeroing);
                    machine.part(target, part).filter(|_| as_written)?
                }
                _ if write.lanes == lanes => target,
                _ => return None,
            };
            self.repeat(&mut plan, write.inst?, reg, &mut vec![value])?;
        }
        Some(plan)
    }

    /// Adds a repeat of `id` into `reg`, after those of its inputs. `chain` holds the values that
    /// are being repeated, the last of which `id` defines.
    fn repeat(&self, plan: &mut Plan, id: InstId, reg: Reg, chain: &mut Vec<Value>) -> Option<()> {
        let problem = self.view.problem;
        let (machine, inst) = (problem.machine, &problem.function.insts[id]);
        let after = self.view.around(plan.gap).1;
        if !inst.clobbers.is_empty()
            && machine.clobbered_by(inst).intersects(&self.unavailable(plan, after))
        {
            return None;
        }
        let (mut locations, mut spare) = (SmallVec::new(), Some(reg));
        for operand in &inst.operands {
            let plain = operand.timing == operand.role.default_timing()
                && operand.reused().is_none()
                && !operand.undef;
            let found = match operand.var {
                _ if !plain => None,
                Var::Physical(reg) => {
                    (machine.is_reserved(reg) && !problem.physical.writes_reserved).then_some(reg)
                }
                Var::Value(_) if operand.writes() => {
                    Some(reg).filter(|&reg| self.admits(operand, reg))
                }
                Var::Value(input) => self.input(plan, (operand, input), &mut spare, chain),
            };
            locations.push(Location::Reg(found?));
        }
        plan.remats.push(Remat { inst: id, locations });
        Some(())
    }

    fn unavailable(&self, plan: &Plan, after: Point) -> UnitSet {
        let mut units = self.occupancy.busy(after);
        units |= plan.written;
        units
    }

    fn admits(&self, operand: &Operand, reg: Reg) -> bool {
        let problem = self.view.problem;
        operand.value().is_some_and(|value| {
            admits(problem.machine, (problem.classes[value], operand.part, operand.constraint), reg)
        })
    }

    /// A register that holds an input of a repeat. `spare` is the repeat's own destination, which
    /// one input may be made in.
    fn input(
        &self,
        plan: &mut Plan,
        (operand, input): (&Operand, Value),
        spare: &mut Option<Reg>,
        chain: &mut Vec<Value>,
    ) -> Option<Reg> {
        let (problem, (before, after)) = (self.view.problem, self.view.around(plan.gap));
        let (machine, table, writes) =
            (problem.machine, problem.table(problem.classes[input]), &problem.writes[input]);
        // If the input is never written while the chain's values live, it is still what they read.
        if writes.iter().any(|write| {
            write.at == after || chain.iter().any(|&value| problem.live_lanes(value, write.at) != 0)
        }) {
            return None;
        }
        let (lanes, _) = table.lanes_of(machine, operand.part);
        let held = |point| {
            self.view
                .assignment
                .register_at(input, point)
                .filter(|_| problem.live_lanes(input, point) & lanes == lanes)
        };
        let steady = held(before)
            .filter(|&reg| held(after) == Some(reg))
            .and_then(|reg| machine.part_or_whole(reg, operand.part));
        if let Some(reg) = steady.filter(|&reg| self.admits(operand, reg)) {
            plan.inputs.push(input);
            return Some(reg);
        }
        let [write] = writes[..] else { return None };
        let whole = problem.function.insts[write.inst?]
            .operands
            .iter()
            .all(|other| !other.writes() || other.part.is_none());
        if !whole
            || operand.part.is_some()
            || chain.len() >= MAX_DEPTH
            || !self.is_repeatable(input)
        {
            return None;
        }
        let reg = spare.take_if(|reg| self.admits(operand, *reg)).or_else(|| {
            let taken = self.unavailable(plan, after);
            bits(table.all).map(|index| table.regs[index]).find(|&reg| {
                !machine[reg].footprint.intersects(&taken) && self.admits(operand, reg)
            })
        })?;
        plan.written |= machine[reg].footprint;
        chain.push(input);
        self.repeat(plan, write.inst?, reg, chain)?;
        chain.pop();
        Some(reg)
    }

    /// Deletes the defs and the plans whose result is not read before it leaves its place. Later ones
    /// go first, as deleting one may leave its inputs unread.
    fn delete_unread(
        &self,
        mut reads: FxHashMap<Value, Vec<Point>>,
        plans: &mut [Plan],
        forms: &mut IndexVec<InstId, Form>,
    ) {
        let (view, problem) = (self.view, self.view.problem);
        enum Source {
            Def(InstId),
            Plan(usize),
        }
        let defs = reads.keys().flat_map(|&value| {
            problem.writes[value]
                .iter()
                .filter_map(move |write| Some((write.at, value, Source::Def(write.inst?))))
        });
        let mut sources: Vec<_> = defs
            .filter(|(at, ..)| {
                *at == at.step().late()
                    && problem.layout.steps[at.step()].end
                        == problem.layout.steps[at.step()].start + 1
            })
            .collect();
        for (index, plan) in plans.iter().enumerate() {
            let after = view.around(plan.gap).1;
            let own = matches!(plan.gap, Gap::Before(_))
                && view.assignment.register_at(plan.value, after) == Some(plan.target);
            sources.extend(
                (own && problem.blockers.pinned_at(after).next().is_none()).then_some((
                    after,
                    plan.value,
                    Source::Plan(index),
                )),
            );
        }
        sources.sort_by_key(|&(at, value, _)| std::cmp::Reverse((at, value)));
        for (at, value, source) in sources {
            if self.may_be_read(value, at, &reads[&value]) {
                continue;
            }
            let unread: Vec<(Value, Point)> = match source {
                Source::Def(inst) => {
                    forms[inst] = Form::Deleted;
                    let inputs = problem.function.insts[inst]
                        .operands
                        .iter()
                        .filter(|operand| operand.reads() && !operand.undef);
                    inputs
                        .filter_map(|operand| Some((operand.value()?, at.step().early())))
                        .collect()
                }
                Source::Plan(index) => {
                    plans[index].remats.clear();
                    plans[index]
                        .inputs
                        .iter()
                        .map(|&input| (input, view.around(plans[index].gap).0))
                        .collect()
                }
            };
            for (input, point) in unread {
                if let Some(points) = reads.get_mut(&input) {
                    points
                        .iter()
                        .position(|&other| other == point)
                        .map(|index| points.swap_remove(index));
                }
            }
        }
    }

    /// Whether what is written to a value's register at `at` may be read from there.
    fn may_be_read(&self, value: Value, at: Point, reads: &[Point]) -> bool {
        let placed = self.view.assignment.of(value);
        let run = &placed[placed.partition_point(|(segment, _)| segment.to <= at)..];
        let Some((first, reg)) = run.first().filter(|(segment, _)| segment.from <= at) else {
            return !reads.is_empty();
        };
        let end = run[1..].iter().try_fold(first.to, |end, (segment, other)| {
            if segment.from == end && other == reg { Ok(segment.to) } else { Err(end) }
        });
        let (Ok(end) | Err(end)) = end;
        let layout = &self.view.problem.layout;
        let leaves_block = end >= layout.blocks[layout.block_of(at)].end;
        reads.iter().any(|read| leaves_block || (at..end).contains(read))
    }
}
