//! Tells, by counting, whether the uses of a step that has just been lowered will find registers.
//! The count errs on the safe side: it may call a step tight that is not.

use super::state::Lowering;
use crate::problem::fixed::Reservation;

/// How sure of a register each use that needs one must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Room {
    /// It has one that no reservation denies. The step may be tight.
    ForEachAlone,
    /// It has more of those than the step's other uses can take between them.
    WhateverOthersTake,
}

/// The step's reservations are those from `first_reservation` on.
pub fn has_room(lowering: &mut Lowering, first_reservation: usize, wanted: Room) -> bool {
    let problem = &mut *lowering.problem;
    let uses = &lowering.out.uses[lowering.first_use..];
    for (value, use_) in uses {
        if !use_.needs_register {
            continue;
        }
        let class = problem.classes[*value];
        let mut available = use_.allowed;
        for position in first_reservation..problem.fixed.reservations.len() {
            let Reservation { at, cause } = problem.fixed.reservations[position];
            if use_.span().contains(at) {
                available -=
                    problem.fixed.denied(problem.machine, &problem.registers, class, cause);
            }
        }
        let mut most_taken = 0;
        if wanted == Room::WhateverOthersTake {
            for (other, rival) in uses {
                if rival.needs_register && other != value && rival.span().overlaps(use_.span()) {
                    most_taken += problem.table(class).most_denied_by[problem.classes[*other]];
                }
            }
        }
        if available.len() <= most_taken {
            return false;
        }
    }
    true
}
