//! Eviction: taking a register from pieces that are cheaper to spill.
//!
//! It ends because of cascades. A piece gets a new, highest cascade number when it first evicts,
//! and passes it to its victims. It can only evict pieces with a lower number, so no victim can
//! evict it in turn. A minimal piece ignores cascades, but is never evicted itself.

use std::ops::ControlFlow;

use smallvec::SmallVec;

use super::{PieceId, State};
use crate::registers::bits;

/// A piece that can be split does not evict more pieces than this at once.
const MAX_VICTIMS: usize = 10;

type Victims = SmallVec<[PieceId; MAX_VICTIMS]>;

impl State<'_> {
    pub(super) fn try_evict(&mut self, id: PieceId) -> bool {
        let entry = &self.entries[id];
        let table = self.problem.table(entry.piece.class);
        let cascade = if entry.cascade == 0 { self.last_cascade + 1 } else { entry.cascade };
        let (mut best, mut limit) = (None, entry.weight);
        for index in bits(entry.candidates) {
            let (mut victims, mut heaviest) = (Victims::new(), 0f32);
            let flow = self.matrix.interference(table, index, &entry.piece, |held| {
                let victim = &self.entries[held.piece];
                let barred = entry.weight.is_finite()
                    && (victim.cascade >= cascade || victims.len() == MAX_VICTIMS);
                if victim.weight >= limit || barred {
                    return ControlFlow::Break(());
                }
                heaviest = heaviest.max(victim.weight);
                victims.extend((!victims.contains(&held.piece)).then_some(held.piece));
                ControlFlow::Continue(())
            });
            if flow.is_continue() {
                (best, limit) = (Some((index, victims)), heaviest);
            }
        }
        let Some((index, victims)) = best else { return false };
        self.last_cascade = self.last_cascade.max(cascade);
        self.entries[id].cascade = cascade;
        for victim in victims {
            self.entries[victim].cascade = self.entries[victim].cascade.max(cascade);
            self.unassign(victim);
            self.enqueue(victim);
        }
        self.assign(id, index);
        true
    }
}
