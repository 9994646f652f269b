//! Strong liveness of lanes: which may still be read by an instruction that is itself needed.
//!
//! A copy reads its input only if its result is live, and so does a pure instruction. One that
//! nothing needs is *needless*: to keep it never makes an allocation cheaper, so the search deletes
//! it. Every copy is needless too, since edits can do whatever it does.

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Edge, Inst, InstId, InstKind, Var};

use crate::effects::{self, Effect, Effects, Source, Write, inst_ids};
use crate::lanes::{Lanes, Layout};

/// A set of lanes, by index.
pub type LaneSet = FixedBitSet;

pub fn any_in(set: &LaneSet, layout: &Layout) -> bool {
    layout.iter().any(|at| set[at.lane.index()])
}

pub fn insert_all(set: &mut LaneSet, layout: &Layout) {
    set.extend(layout.iter().map(|at| at.lane.index()));
}

pub struct Liveness<'a> {
    lanes: &'a Lanes<'a>,
    effects: &'a Effects,
    /// For each block, the lanes that are live before each packet, and after the last.
    pub blocks: IndexVec<BlockId, Vec<LaneSet>>,
    pub needless: IndexVec<InstId, bool>,
}

impl<'a> Liveness<'a> {
    /// `order` has the reachable blocks, in reverse postorder.
    pub fn new(lanes: &'a Lanes<'a>, effects: &'a Effects, order: &[BlockId]) -> Self {
        let function = lanes.function;
        // It starts from nothing live and nothing needed, and only ever adds.
        let nothing = LaneSet::with_capacity(effects.lane_count());
        let mut liveness = Self {
            lanes,
            effects,
            blocks: index_vec![vec![nothing]; function.blocks.len()],
            needless: index_vec![true; function.insts.len()],
        };
        let mut changed = true;
        while changed {
            changed = false;
            for &block in order.iter().rev() {
                let sets = liveness.walk_back_through(block);
                changed |= sets[0] != liveness.blocks[block][0];
                liveness.blocks[block] = sets;
            }
        }
        liveness
    }

    /// The lanes that are live on an edge, before it passes its arguments.
    pub fn on_edge(&self, edge: &Edge) -> LaneSet {
        live_before(&effects::of_edge(self.lanes, edge), &self.blocks[edge.target][0])
    }

    fn walk_back_through(&mut self, block: BlockId) -> Vec<LaneSet> {
        let function = self.lanes.function;
        let mut after = LaneSet::with_capacity(self.effects.lane_count());
        for edge in &function.blocks[block].succs {
            after |= self.on_edge(edge);
        }
        let mut sets = Vec::new();
        for packet in Vec::from_iter(function.packets(block)).into_iter().rev() {
            let mut before = live_before(&self.effects.packets[packet.start], &after);
            // Backwards, so that a `new` use makes its producer needed before that is looked at.
            for id in inst_ids(&packet).rev() {
                if self.is_needed(&function.insts[id], &after) {
                    self.needless[id] = false;
                }
                if !self.needless[id] {
                    self.add_reads(id, &mut before);
                }
            }
            sets.push(after);
            after = before;
        }
        sets.push(after);
        sets.reverse();
        sets
    }

    fn is_needed(&self, inst: &Inst, live_after: &LaneSet) -> bool {
        match inst.kind {
            InstKind::Copy => false,
            InstKind::Opaque => true,
            _ => inst.operands.iter().filter(|operand| operand.writes()).any(|def| match def.var {
                Var::Physical(_) => true,
                // All of the value counts: a def of a part may be wanted for the zeros around it.
                Var::Value(_) => any_in(live_after, &self.lanes.holder(def.var).lanes),
            }),
        }
    }

    fn add_reads(&mut self, id: InstId, live: &mut LaneSet) {
        let function = self.lanes.function;
        for input in function.insts[id].operands.iter().filter(|operand| operand.reads()) {
            if input.new
                && let Some((producer, _)) = function.producer(id, input)
            {
                self.needless[producer] = false;
            } else if !input.undef {
                insert_all(live, &self.lanes.of_operand(input));
            }
        }
    }
}

/// What an effect writes is dead before it, and what it copies to a live lane is live.
fn live_before(effect: &Effect, after: &LaneSet) -> LaneSet {
    let mut live = after.clone();
    let mut copied = Vec::new();
    // Backwards, as only the last write to a lane counts.
    for &Write { lane, source } in effect.iter().rev() {
        if let Source::Lane(from) = source
            && live[lane.index()]
        {
            copied.push(from.index());
        }
        live.remove(lane.index());
    }
    live.extend(copied);
    live
}
