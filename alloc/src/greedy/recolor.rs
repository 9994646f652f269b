//! Last-chance recolouring: when minimal pieces hold every register that another minimal piece
//! could take, searches for a way to move them so that all fit.

use std::ops::ControlFlow;

use super::{PieceId, State};
use crate::registers::bits;

/// The search gives up after trying this many registers.
const BUDGET: u32 = 2_000;

impl State<'_> {
    pub(super) fn recolor(&mut self, id: PieceId) -> bool {
        let mut plan = Vec::new();
        if !self.plan(vec![id], &mut plan, &mut { BUDGET }) {
            return false;
        }
        plan.iter().for_each(|&(piece, _)| self.unassign(piece));
        for (piece, index) in plan {
            for victim in self.holders(piece, index) {
                self.unassign(victim);
                self.enqueue(victim);
            }
            self.assign(piece, index);
        }
        true
    }

    /// The pieces in the way of giving this one that register.
    fn holders(&self, id: PieceId, index: usize) -> Vec<PieceId> {
        let (piece, mut holders) = (&self.entries[id].piece, Vec::new());
        let _ = self.matrix.interference(self.problem.table(piece.class), index, piece, |held| {
            holders.extend((!holders.contains(&held.piece)).then_some(held.piece));
            ControlFlow::Continue(())
        });
        holders
    }

    /// Extends `plan` to the `homeless` pieces, and to each minimal piece that they displace.
    fn plan(
        &self,
        mut homeless: Vec<PieceId>,
        plan: &mut Vec<(PieceId, usize)>,
        budget: &mut u32,
    ) -> bool {
        let Some(id) = homeless.pop() else { return true };
        let piece = &self.entries[id].piece;
        let taken = plan.iter().fold(0, |taken, &(other, index)| {
            let other = &self.entries[other].piece;
            let reg = self.problem.table(other.class).regs[index];
            let meet = piece.from() < other.to() && other.from() < piece.to();
            taken
                | if meet {
                    self.problem.table(piece.class).conflicts(
                        self.problem.machine,
                        piece.lanes(),
                        reg,
                        other.lanes(),
                    )
                } else {
                    0
                }
        });
        for index in bits(self.entries[id].candidates & !taken) {
            let Some(left) = budget.checked_sub(1) else { break };
            *budget = left;
            plan.push((id, index));
            let mut displaced = self.holders(id, index);
            displaced.retain(|other| {
                self.entries[*other].weight.is_infinite()
                    && !homeless.contains(other)
                    && plan.iter().all(|(planned, _)| planned != other)
            });
            if self.plan([&homeless[..], &displaced].concat(), plan, budget) {
                return true;
            }
            plan.pop();
        }
        false
    }
}
