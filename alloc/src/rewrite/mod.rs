//! The back end of our allocators: turns an [`Assignment`] into an allocation.
//!
//! It lists the transfers that the assignment implies ([`transfers`]), replaces reloads by remats
//! where that pays ([`remat`]), stores values once at their def where that pays ([`stores`]), shares
//! out stack slots ([`slots`]), places the operands ([`operands`]), and orders the transfers of each gap into moves ([`parallel`]).

mod occupancy;
mod operands;
mod parallel;
mod remat;
mod slots;
mod stores;
mod transfers;

use regproof_ir::{AllocError, Allocation, Edit, Machine, Point as EditPoint};

use crate::assignment::Assignment;
use crate::problem::Problem;
use occupancy::Occupancy;
use parallel::Resolver;
use slots::Slots;
use transfers::{Gap, View};

/// An alignment that suits any register of this width.
pub fn alignment(machine: &Machine, bytes: u32) -> u32 {
    let spills = machine
        .classes()
        .iter()
        .filter(|class| class.bytes <= bytes)
        .filter_map(|class| class.spill.as_ref());
    spills.map(|spill| spill.align).max().unwrap_or(1)
}

pub fn rewrite(problem: &Problem, assignment: &Assignment) -> Result<Allocation, AllocError> {
    let (machine, function) = (problem.machine, problem.function);
    let view = View { problem, assignment };
    let occupancy = Occupancy::new(&view);
    let mut allocation = Allocation::new(function);
    allocation.forms.clone_from(&problem.forms);
    let mut transfers = view.transfers();
    let mut remats = remat::rematerialize(&view, &occupancy, &mut transfers, &mut allocation.forms)
        .into_iter()
        .peekable();
    stores::store_at_defs(&view, &allocation.forms, &mut transfers);
    transfers.sort_by_cached_key(|transfer| transfer.gap.rank());

    let in_memory = operands::place_registers(&view, &mut allocation);
    let ends = transfers.iter().flat_map(|transfer| [transfer.to, transfer.from]);
    let slots = Slots::new(problem, ends.chain(in_memory.iter().map(|operand| operand.place)));
    operands::place_slots(function, &slots, &in_memory, &mut allocation);

    allocation.edits.reserve(transfers.len());
    let mut resolver = Resolver::new(machine, slots.end);
    let mut groups = transfers.chunk_by(|a, b| a.gap == b.gap).peekable();
    while let Some(gap) =
        [groups.peek().map(|group| group[0].gap), remats.peek().map(|(gap, _)| *gap)]
            .into_iter()
            .flatten()
            .min()
    {
        let group = groups.next_if(|group| group[0].gap == gap).unwrap_or_default();
        let moves = group.iter().map(|transfer| {
            (
                slots.locate(transfer.to),
                slots.locate(transfer.from),
                transfer.shape,
                transfer.zeroes,
            )
        });
        let edits = resolver.resolve(moves, &|| occupancy.busy(view.around(gap).1))?;
        while let Some((_, remat)) = remats.next_if(|(other, _)| *other == gap) {
            edits.push(Edit::Remat(remat));
        }
        match edit_points(problem, gap)[..] {
            [point] => allocation.edits.extend(edits.drain(..).map(|edit| (point, edit))),
            ref points => {
                let copies = |&point| edits.iter().map(move |edit| (point, edit.clone()));
                allocation.edits.extend(points.iter().flat_map(copies));
            }
        }
    }
    allocation.frame = resolver.frame;
    allocation.save_what_is_written(machine, function);
    Ok(allocation)
}

/// Where the edits of a gap go. Those after a terminator go on each of its edges.
fn edit_points(problem: &Problem, gap: Gap) -> smallvec::SmallVec<[EditPoint; 2]> {
    let layout = &problem.layout;
    match gap {
        Gap::Edge(block, index) => smallvec::smallvec![EditPoint::Edge(block, index)],
        Gap::Before(point) if point == layout.exit(layout.block_of(point)) => {
            let block = layout.block_of(point);
            (0..problem.function.blocks[block].succs.len() as u32)
                .map(|index| EditPoint::Edge(block, index))
                .collect()
        }
        Gap::Before(point) if point == point.step().exit() => {
            smallvec::smallvec![EditPoint::Before(layout.steps[point.step()].end)]
        }
        Gap::Before(point) => {
            smallvec::smallvec![EditPoint::Before(layout.steps[point.step()].start)]
        }
    }
}
