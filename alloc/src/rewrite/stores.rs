//! Stores a value once, right after its def, in place of wherever it leaves a register.
//!
//! A value with one def never changes, and its coalesced set owns the slot for as long as the value
//! lives. So that one store can stand for all the others. It is chosen if it runs no more often
//! than they do together.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{Form, InstId, Value};

use super::gap::Gap;
use super::place::{Place, Places};
use super::transfers::{Carry, Transfer, add_carry};
use crate::problem::Problem;

/// What is known of the stores of one value.
#[derive(Clone, Copy, Default)]
struct Stores {
    /// How often they run. This is zero only if there is none.
    frequency: f32,
    are_replaced: bool,
}

pub fn store_at_defs(
    places: Places,
    forms: &IndexVec<InstId, Form>,
    transfers: &mut Vec<Transfer>,
) {
    let problem = places.problem;
    let mut stores: IndexVec<Value, Stores> = index_vec![Stores::default(); problem.classes.len()];
    let mut stored_values = Vec::new();
    for transfer in transfers.iter() {
        let Some(value) = stored_value(problem, transfer) else { continue };
        if stores[value].frequency == 0.0 {
            stored_values.push(value);
        }
        stores[value].frequency += transfer.gap.frequency(problem);
    }

    let mut at_defs = Vec::new();
    for value in stored_values {
        let Some(store) = store_at_def(places, forms, value) else { continue };
        // A def that writes straight to the slot needs no store at all.
        if store.from == store.to || store.gap.frequency(problem) <= stores[value].frequency {
            stores[value].are_replaced = true;
            add_carry(problem, store, &mut at_defs);
        }
    }
    transfers.retain(|transfer| {
        stored_value(problem, transfer).is_none_or(|value| !stores[value].are_replaced)
    });
    transfers.append(&mut at_defs);
}

/// The value that a transfer stores, if it puts lanes of a value at their own bytes of its own
/// slot.
#[inline]
fn stored_value(problem: &Problem, transfer: &Transfer) -> Option<Value> {
    let Place::SpillSlot { leader, offset, .. } = transfer.to else { return None };
    let value = transfer.source?;
    let first_lane = &problem.table_of(value).lanes[transfer.lanes?.trailing_zeros() as usize];
    let is_own = leader == problem.coalesced.leader(value) && u32::from(offset) == first_lane.start;
    is_own.then_some(value)
}

/// The store that would follow the only def of a value, if there can be one.
fn store_at_def(places: Places, forms: &IndexVec<InstId, Form>, value: Value) -> Option<Carry> {
    let problem = places.problem;
    let [write] = problem.writes[value][..] else { return None };
    // A block parameter is stored as its block starts.
    let mut defined_at = write.at;
    let mut gap = Gap::Before(write.at);
    if let Some(inst) = write.inst {
        let step = write.at.step();
        // A def that remats have replaced leaves nothing to store.
        let is_gone = write.is_remat && forms[inst] == Form::Deleted;
        // Nothing can follow a terminator in its block.
        if is_gone || step == problem.layout.terminator(problem.layout.block_of(write.at)) {
            return None;
        }
        defined_at = step.exit();
        gap = Gap::Before(step.end());
    }
    Some(Carry {
        gap,
        to: places.spill_slot(value, None),
        from: places.at(value, None, defined_at),
        value,
        lanes: problem.live_lanes(value, defined_at),
    })
}
