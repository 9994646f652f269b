//! The transfers that an assignment implies. A *transfer* is a move that has not yet been ordered
//! or fitted to the machine. There is one wherever a live value changes its place inside a block,
//! wherever its place differs across an edge (which Wimmer calls resolution), and for each block
//! argument and required copy whose two ends differ.
//!
//! Only live lanes are carried, since a dead lane's register may belong to another value.

use regproof_ir::{Location, Reg, SubReg, Value};

use super::gap::Gap;
use super::place::{Place, Places};
use crate::assignment::Assigned;
use crate::layout::EdgeId;
use crate::live_range::Segment;
use crate::point::Point;
use crate::problem::{Binding, Problem, RequiredCopy};
use crate::reg_set::bits;
use crate::registers::{Lanes, lane_registers};

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub gap: Gap,
    pub to: Place,
    pub from: Place,
    /// The value read, unless the source is a precoloured operand or a physical register.
    pub source: Option<Value>,
    /// The lanes of `source` that it carries, if it carries whole lanes.
    pub lanes: Option<Lanes>,
    /// A register that could hold what it carries, for when neither end is one.
    pub like: Option<Reg>,
    /// It zeroes the bits around its destination.
    pub zeroes: bool,
}

/// Some lanes of a value that must get from one place of the whole value to another.
pub struct Carry {
    pub gap: Gap,
    pub to: Place,
    pub from: Place,
    pub value: Value,
    pub lanes: Lanes,
}

pub fn list(places: Places) -> Vec<Transfer> {
    let problem = places.problem;
    let mut transfers = Vec::with_capacity(problem.layout.steps.len() / 2);
    let mut stays = Vec::new();
    // A value that never has a register never moves.
    for assigned in places.assignment.all() {
        let value = assigned[0].segment.value;
        find_stays(&problem.segments[value], assigned, &mut stays);
        if stays.len() > 1 {
            add_splits(places, value, &stays, &mut transfers);
            add_edges(places, value, &stays, &mut transfers);
        }
    }
    add_block_arguments(places, &mut transfers);
    add_required_copies(places, &mut transfers);
    transfers
}

/// Adds one transfer if all lanes are to be carried, and otherwise one for each lane.
pub fn add_carry(problem: &Problem, carry: Carry, transfers: &mut Vec<Transfer>) {
    let Carry { gap, to, from, value, lanes } = carry;
    if to == from || lanes == 0 {
        return;
    }
    let like = register_like(problem, value, None);
    let whole =
        Transfer { gap, to, from, source: Some(value), lanes: Some(lanes), like, zeroes: false };
    if lanes == problem.table_of(value).all_lanes {
        transfers.push(whole);
        return;
    }
    for lane in bits(lanes) {
        transfers.push(Transfer {
            to: lane_of(problem, value, to, lane),
            from: lane_of(problem, value, from, lane),
            lanes: Some(1 << lane),
            like: like.map(|reg| lane_registers(problem.machine, reg)[lane]),
            ..whole
        });
    }
}

/// The place of one lane of a value, given the place of the whole.
fn lane_of(problem: &Problem, value: Value, whole: Place, lane: usize) -> Place {
    match whole {
        Place::At(Location::Reg(reg)) => {
            Place::At(Location::Reg(lane_registers(problem.machine, reg)[lane]))
        }
        Place::At(_) => whole,
        Place::SpillSlot { leader, .. } => {
            let bytes = &problem.table_of(value).lanes[lane];
            Place::SpillSlot { leader, offset: bytes.start as u16, bytes: bytes.len() as u16 }
        }
    }
}

/// Some register that could hold a part of a value.
fn register_like(problem: &Problem, value: Value, part: Option<SubReg>) -> Option<Reg> {
    let machine = problem.machine;
    machine[problem.classes[value]].members.iter().find_map(|&reg| machine.part_or_whole(reg, part))
}

/// From `from` until its next stay, a value is in `reg` wherever it is live, or with `None` on the
/// stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stay {
    from: Point,
    reg: Option<Reg>,
}

/// Replaces `stays` by those of one value. No two in a row have the same place.
fn find_stays(segments: &[Segment], mut assigned: &[Assigned], stays: &mut Vec<Stay>) {
    stays.clear();
    let mut begin = |from: Point, reg: Option<Reg>| {
        if stays.last().is_none_or(|last| last.reg != reg) {
            stays.push(Stay { from, reg });
        }
    };
    for segment in segments {
        let mut position = segment.from;
        while let [next, later @ ..] = assigned
            && next.segment.from < segment.to
        {
            if position < next.segment.from {
                begin(position, None);
            }
            begin(next.segment.from, Some(next.reg));
            position = next.segment.to;
            assigned = later;
        }
        if position < segment.to {
            begin(position, None);
        }
    }
}

/// The transfers where a value changes its place inside a block.
fn add_splits(places: Places, value: Value, stays: &[Stay], transfers: &mut Vec<Transfer>) {
    let problem = places.problem;
    for &Stay { from: point, .. } in &stays[1..] {
        if problem.layout.is_block_entry(point) {
            continue;
        }
        let to = places.at(value, None, point);
        let from = places.at(value, None, point.previous());
        let lanes = problem.live_lanes(value, point) & problem.live_lanes(value, point.previous());
        if point.is_between_instructions() {
            add_carry(
                problem,
                Carry { gap: Gap::Before(point), to, from, value, lanes },
                transfers,
            );
        } else if from != to {
            // It loses its register in the middle of a step, so it is stored before the step, from
            // wherever it is then.
            let step = point.step();
            let from = places.at(value, None, step.entry());
            let lanes = lanes & problem.live_lanes(value, step.entry());
            let gap = Gap::Before(step.early());
            add_carry(problem, Carry { gap, to, from, value, lanes }, transfers);
        }
    }
}

/// The transfers on the edges into each block that a value is live into.
fn add_edges(places: Places, value: Value, stays: &[Stay], transfers: &mut Vec<Transfer>) {
    let problem = places.problem;
    let layout = &problem.layout;
    let end_of = |stay: usize| stays.get(stay + 1).map_or(Point::END, |next| next.from);
    let mut current = 0;
    for segment in &problem.segments[value] {
        for block in layout.blocks_in(segment.span()) {
            let entry = layout.entry(block);
            if entry < segment.from {
                continue;
            }
            while end_of(current) <= entry {
                current += 1;
            }
            // Only an edge from another stay can need a transfer.
            let exits = layout.predecessor_exits[block];
            if stays[current].from <= exits.from && exits.to <= end_of(current) {
                continue;
            }
            // A parameter of the block gets its bits from the arguments.
            if problem.writes[value].iter().any(|write| write.at == entry) {
                continue;
            }
            for &edge in &layout.incoming[block] {
                let exit = layout.exit(edge.source);
                let at_exit = stays[stays.partition_point(|stay| stay.from <= exit) - 1];
                if at_exit.reg != stays[current].reg {
                    let carry = Carry {
                        gap: Gap::Edge(edge),
                        to: places.given_register(value, None, stays[current].reg),
                        from: places.given_register(value, None, at_exit.reg),
                        value,
                        lanes: segment.lanes,
                    };
                    add_carry(problem, carry, transfers);
                }
            }
        }
    }
}

fn add_block_arguments(places: Places, transfers: &mut Vec<Transfer>) {
    let problem = places.problem;
    for (id, block) in problem.function.blocks.iter_enumerated() {
        for (successor, edge) in (0..).zip(&block.succs) {
            let gap = Gap::Edge(EdgeId { source: id, successor });
            let entry = problem.layout.entry(edge.target);
            for (&arg, &param) in edge.args.iter().zip(&problem.function.blocks[edge.target].params)
            {
                let to = places.at(param, None, entry);
                let from = places.at(arg, None, problem.layout.exit(id));
                if to == from {
                    continue;
                }
                let lanes = problem.live_lanes(param, entry);
                if problem.table_of(arg).lanes == problem.table_of(param).lanes {
                    add_carry(problem, Carry { gap, to, from, value: arg, lanes }, transfers);
                } else if lanes != 0 {
                    // Lowering has kept all lanes of such a parameter live, so it can move whole.
                    let like = register_like(problem, arg, None);
                    let source = Some(arg);
                    transfers.push(Transfer {
                        gap,
                        to,
                        from,
                        source,
                        lanes: None,
                        like,
                        zeroes: false,
                    });
                }
            }
        }
    }
}

fn add_required_copies(places: Places, transfers: &mut Vec<Transfer>) {
    for at_one_point in places.problem.copies.chunk_by(|a, b| a.at == b.at) {
        let first = transfers.len();
        for copy in at_one_point {
            let to = places.of_binding(copy.to);
            let from = places.of_binding(copy.from);
            if (to == from && !copy.zeroes) || arrives_anyway(places, copy, to) {
                continue;
            }
            // Operands that share a register read the same bits, so one copy serves them all.
            if transfers[first..].iter().all(|other| other.to != to) {
                transfers.push(transfer_of_copy(places.problem, copy, to, from));
            }
        }
    }
}

/// Whether a copy into a precoloured operand is needless, because a split moves the value into that
/// very place in the same gap.
fn arrives_anyway(places: Places, copy: &RequiredCopy, to: Place) -> bool {
    let problem = places.problem;
    let (Binding::Fixed(_), Binding::Value { value, part, at }) = (copy.to, copy.from) else {
        return false;
    };
    if at != copy.at.step().entry() || places.at(value, part, copy.at) != to {
        return false;
    }
    let wanted = problem.table_of(value).lanes_of(problem.machine, part).touched;
    problem.live_lanes(value, copy.at) & wanted == wanted
}

fn transfer_of_copy(problem: &Problem, copy: &RequiredCopy, to: Place, from: Place) -> Transfer {
    let gap = Gap::Before(copy.at);
    let mut transfer =
        Transfer { gap, to, from, source: None, lanes: None, like: None, zeroes: copy.zeroes };
    if let Binding::Value { value, part, .. } = copy.from {
        let lanes = problem.table_of(value).lanes_of(problem.machine, part);
        transfer.source = Some(value);
        transfer.lanes = (lanes.touched == lanes.covered).then_some(lanes.covered);
        transfer.like = register_like(problem, value, part);
    } else if let Binding::Value { value, part, .. } = copy.to {
        transfer.like = register_like(problem, value, part);
    }
    transfer
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live_range::tests::segment;

    #[test]
    fn a_stay_goes_on_over_a_hole_but_not_over_a_stretch_on_the_stack() {
        let reg = Reg::new(0);
        let assigned = [segment(0, 4), segment(8, 10), segment(12, 14)]
            .map(|segment| Assigned { segment, reg });
        let mut stays = Vec::new();
        find_stays(&[segment(0, 4), segment(8, 16)], &assigned, &mut stays);
        let expected = [(0, Some(reg)), (10, None), (12, Some(reg)), (14, None)];
        assert_eq!(stays, expected.map(|(from, reg)| Stay { from: Point::new(from), reg }));
    }
}
