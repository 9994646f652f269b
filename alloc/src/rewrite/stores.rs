//! A value with one def never changes, so one store at that def can stand for all its stores. Its
//! web owns the slot for as long as the value lives.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{Form, InstId, Value};

use super::transfers::{Gap, Place, Transfer, View};

pub fn store_at_defs(view: &View, forms: &IndexVec<InstId, Form>, transfers: &mut Vec<Transfer>) {
    let problem = view.problem;
    let stored_value = |transfer: &Transfer| {
        let value = transfer.source?;
        let first_lane =
            &problem.table(problem.classes[value]).lanes[transfer.lanes?.trailing_zeros() as usize];
        matches!(transfer.to, Place::Home { web, offset, .. } if web == problem.webs.of[value] && u32::from(offset) == first_lane.start).then_some(value)
    };
    let mut costs: IndexVec<Value, f32> = index_vec![0.0; problem.classes.len()];
    let mut stored = Vec::new();
    for (value, gap) in transfers.iter().filter_map(|t| Some((stored_value(t)?, t.gap))) {
        stored.extend((costs[value] == 0.0).then_some(value));
        costs[value] += view.frequency(gap);
    }
    let mut eager = Vec::new();
    for value in stored {
        let cost = &mut costs[value];
        let home = view.place(value, None, crate::problem::Point::END);
        let defined = match problem.writes[value][..] {
            [write] if write.inst.is_none() => Some((write.at, write.at)),
            // A def that remats have replaced leaves nothing to store.
            [write]
                if write.inst.is_some_and(|inst| {
                    forms[inst] == Form::Deleted && problem.function.insts[inst].is_remat()
                }) =>
            {
                None
            }
            // Nothing can follow a terminator in its block.
            [write]
                if write.at.next_step()
                    < problem.layout.blocks[problem.layout.block_of(write.at)].end =>
            {
                Some((write.at.step().exit(), write.at.next_step()))
            }
            _ => None,
        };
        match defined.map(|(at, gap)| (view.place(value, None, at), at, Gap::Before(gap))) {
            Some((from, at, gap)) if from == home || view.frequency(gap) <= *cost => {
                view.carry(gap, (home, from), value, problem.live_lanes(value, at), &mut eager)
            }
            _ => *cost = 0.0,
        }
    }
    transfers.retain(|transfer| stored_value(transfer).is_none_or(|value| costs[value] == 0.0));
    transfers.append(&mut eager);
}
