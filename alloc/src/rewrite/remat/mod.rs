//! Rematerialization: repeats a value's def in place of a reload.
//!
//! Each spilled value that can be repeated gets a trial. Every reload is planned as a repeat of the
//! defs of the lanes that it loads ([`plan`]). If all reloads have a plan, the stores can go too,
//! which may pay for plans that cost more than their reloads. Otherwise only the plans that are
//! cheaper are kept. In the end, defs and repeats whose result nothing reads are deleted
//! ([`dead`]).

mod dead;
mod plan;
mod reads;

use index_vec::IndexVec;
use regproof_ir::{Form, InstId, Remat, Value};

use super::gap::Gap;
use super::occupancy::Occupancy;
use super::place::Places;
use super::transfers::Transfer;
use crate::point::Point;
use plan::{Plan, Planner};
use reads::Reads;

/// A store or a reload costs this many repeats.
const MEMORY_COST: f32 = 2.0;

pub struct PlacedRemat {
    pub gap: Gap,
    pub remat: Remat,
}

/// Replaces transfers by remats, deletes needless defs, and returns the remats in order of gap.
pub fn rematerialize(
    places: Places,
    occupancy: &Occupancy,
    transfers: &mut Vec<Transfer>,
    forms: &mut IndexVec<InstId, Form>,
) -> Vec<PlacedRemat> {
    let problem = places.problem;
    if !problem.has_remats {
        return Vec::new();
    }
    let mut reads = Reads::without_transfers(places);
    let mut trials = Trials {
        places,
        planner: Planner { places, occupancy },
        kept: Vec::with_capacity(transfers.len()),
        plans: Vec::new(),
    };
    transfers.sort_by_key(|transfer| transfer.source);
    for of_one_value in transfers.chunk_by(|a, b| a.source == b.source) {
        if let Some(value) = of_one_value[0].source
            && let Some(points) = reads.of(value)
        {
            trials.run(value, of_one_value, points);
        } else {
            trials.kept.extend_from_slice(of_one_value);
        }
    }
    let Trials { kept, mut plans, .. } = trials;
    *transfers = kept;

    // The transfers that are left read their values too, and so do the plans.
    for transfer in transfers.iter() {
        if let Some(value) = transfer.source {
            reads.add(value, transfer.gap.before(problem));
        }
    }
    for plan in &plans {
        for &input in &plan.inputs {
            reads.add(input, plan.gap.before(problem));
        }
    }
    dead::delete_unread(places, reads, &mut plans, forms);

    plans.sort_by_key(|plan| plan.gap);
    let mut remats = Vec::new();
    for Plan { gap, remats: of_plan, .. } in plans {
        remats.extend(of_plan.into_iter().map(|remat| PlacedRemat { gap, remat }));
    }
    remats
}

struct Trials<'a> {
    places: Places<'a>,
    planner: Planner<'a>,
    /// The transfers that stay, and the plans that replace the others.
    kept: Vec<Transfer>,
    plans: Vec<Plan>,
}

impl Trials<'_> {
    /// Decides the fate of all the transfers that read one value. `reads` are its other reads.
    fn run(&mut self, value: Value, transfers: &[Transfer], reads: &[Point]) {
        let places = self.places;
        let mut plans = Vec::with_capacity(transfers.len());
        let mut slot_is_read = false;
        // What is saved if every plan is taken and every store dropped.
        let mut total_saving = 0.0;
        for transfer in transfers {
            let is_reload = places.is_in_slot_of(transfer.from, value);
            let plan = if is_reload { self.planner.plan(value, transfer) } else { None };
            if let Some(plan) = &plan {
                total_saving += self.saving(plan);
            } else if is_reload {
                slot_is_read = true;
            } else if self.is_store(value, transfer) {
                total_saving += transfer.gap.frequency(places.problem) * MEMORY_COST;
            }
            plans.push(plan);
        }
        let drops_slot = !slot_is_read
            && total_saving > 0.0
            && reads.iter().all(|&at| places.assignment.register_at(value, at).is_some());

        for (transfer, plan) in transfers.iter().zip(plans) {
            if let Some(plan) = plan
                && (drops_slot || self.saving(&plan) > 0.0)
            {
                self.plans.push(plan);
            } else if !(drops_slot && self.is_store(value, transfer)) {
                self.kept.push(*transfer);
            }
        }
    }

    /// What a plan saves over its reload. It is negative for a long one.
    fn saving(&self, plan: &Plan) -> f32 {
        plan.gap.frequency(self.places.problem) * (MEMORY_COST - plan.remats.len() as f32)
    }

    /// Whether a transfer stores a value for its own later reloads. If the value is dead after it,
    /// the store hands the bits to another member of its coalesced set, and must stay.
    fn is_store(&self, value: Value, transfer: &Transfer) -> bool {
        let problem = self.places.problem;
        self.places.is_in_slot_of(transfer.to, value)
            && problem.live_lanes(value, transfer.gap.after(problem)) != 0
    }
}
