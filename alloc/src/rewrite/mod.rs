//! The back end of our allocators: turns an [`Assignment`] into an allocation.
//!
//! 1. [`transfers`] lists what must be carried from one [`place`] to another in each [`gap`]
//!    between instructions.
//! 2. [`remat`] replaces reloads by repeats of defs, where that pays.
//! 3. [`stores`] stores a value once, at its def, where that pays.
//! 4. [`slots`] gives a stack slot to whatever still needs one.
//! 5. [`operands`] fills in the location of each operand.
//! 6. [`parallel`] orders the transfers of each gap into moves that the machine has.
//!
//! The first step alone keeps every live value where the assignment says that it is. The second and
//! third leave out only what nothing reads, or what is in its slot already.

mod gap;
mod occupancy;
mod operands;
mod parallel;
mod place;
mod remat;
mod slots;
mod stores;
mod transfers;

use regproof_ir::{AllocError, Allocation, Edit};

use crate::assignment::Assignment;
use crate::frame::Frame;
use crate::problem::Problem;
use occupancy::Occupancy;
use parallel::{ParallelMove, Resolver};
use place::Places;
use remat::PlacedRemat;
use slots::Slots;
use transfers::Transfer;

pub fn rewrite(problem: &Problem, assignment: &Assignment) -> Result<Allocation, AllocError> {
    let places = Places { problem, assignment };
    let occupancy = Occupancy::new(places);
    let mut allocation = Allocation::new(problem.function);
    allocation.forms.clone_from(&problem.forms);

    let mut transfers = transfers::list(places);
    let remats = remat::rematerialize(places, &occupancy, &mut transfers, &mut allocation.forms);
    stores::store_at_defs(places, &allocation.forms, &mut transfers);
    transfers.sort_by_cached_key(|transfer| transfer.gap.sort_key());

    let in_memory = operands::locate_in_registers(places, &mut allocation);
    let transfer_ends = transfers.iter().flat_map(|transfer| [transfer.to, transfer.from]);
    let slots = Slots::new(problem, transfer_ends.chain(in_memory.iter().map(|it| it.place)));
    slots.frame.check_size()?;
    operands::locate_in_memory(problem.function, &slots, &in_memory, &mut allocation);

    add_edits(problem, &occupancy, &slots, &transfers, remats, &mut allocation)?;
    Frame { end: allocation.frame }.check_size()?;
    allocation.save_what_is_written(problem.machine, problem.function);
    Ok(allocation)
}

/// Makes the edits of each gap, and sizes the frame. Both lists are in order of gap.
fn add_edits(
    problem: &Problem,
    occupancy: &Occupancy,
    slots: &Slots,
    transfers: &[Transfer],
    remats: Vec<PlacedRemat>,
    allocation: &mut Allocation,
) -> Result<(), AllocError> {
    allocation.edits.reserve(transfers.len());
    let mut resolver = Resolver::new(problem.machine, slots.frame);
    let mut groups = transfers.chunk_by(|a, b| a.gap == b.gap).peekable();
    let mut remats = remats.into_iter().peekable();
    loop {
        let gap = match (groups.peek(), remats.peek()) {
            (Some(group), Some(remat)) => group[0].gap.min(remat.gap),
            (Some(group), None) => group[0].gap,
            (None, Some(remat)) => remat.gap,
            (None, None) => break,
        };
        let group = groups.next_if(|group| group[0].gap == gap).unwrap_or_default();
        // A transfer that zeroes has work to do even from a register to itself.
        let moves = group.iter().filter_map(|transfer| {
            let to = slots.locate(transfer.to);
            let from = slots.locate(transfer.from);
            (to != from || transfer.zeroes).then_some(ParallelMove {
                to,
                from,
                like: transfer.like,
            })
        });
        let edits = resolver.resolve(moves, &|| occupancy.busy_at(gap.after(problem)))?;
        // Remats go last, when the moves have read whatever was in their registers.
        while let Some(placed) = remats.next_if(|remat| remat.gap == gap) {
            edits.push(Edit::Remat(placed.remat));
        }

        let points = gap.edit_points(problem);
        if let [only] = points[..] {
            allocation.edits.extend(edits.drain(..).map(|edit| (only, edit)));
            continue;
        }
        for point in points {
            allocation.edits.extend(edits.iter().map(|edit| (point, edit.clone())));
        }
    }
    allocation.frame = resolver.frame_bytes();
    Ok(())
}
