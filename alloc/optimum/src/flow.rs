//! The state of the original program at each point where edits may stand: which lanes are equal,
//! and which bits are worth keeping.

use std::ops::Range;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, Function, InstId};

use crate::effects::{self, Effects};
use crate::lanes::{Lane, LaneAt, Lanes, Layout};
use crate::liveness::{self, LaneSet, Liveness};
use crate::numbering::{self, Numbering, ValueNumber};

/// Some bytes of a register, a slot or an operand, and the bits that they should hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    pub number: ValueNumber,
    pub bytes: Range<u32>,
}

/// The state of the original program at one point.
pub struct Moment {
    numbering: Numbering,
    /// The lanes that may be read later, by an instruction or by a repeat of one.
    live: LaneSet,
    /// The numbers of those lanes.
    live_numbers: Vec<ValueNumber>,
}

impl Moment {
    /// Besides the lanes in `live`, it keeps the inputs of each rematerializable instruction whose
    /// result is live, as a repeat of it could be of use.
    fn new(lanes: &Lanes, effects: &Effects, numbering: &Numbering, mut live: LaneSet) -> Self {
        // A constant's own lane is nowhere. Its bits matter once some value has them.
        live.remove_range(lanes.count()..);
        let mut moment = Self { numbering: numbering.clone(), live, live_numbers: Vec::new() };
        // An input may be the result of another such instruction.
        loop {
            let count = moment.live.count_ones(..);
            moment.live_numbers = moment.live.ones().filter_map(|lane| numbering[lane]).collect();
            for (id, result) in effects.remat_results.iter_enumerated() {
                if result.as_ref().is_some_and(|result| !moment.contents(result).is_empty()) {
                    moment.keep_inputs_of(lanes, id);
                }
            }
            if moment.live.count_ones(..) == count {
                return moment;
            }
        }
    }

    fn keep_inputs_of(&mut self, lanes: &Lanes, remat: InstId) {
        for (index, operand) in lanes.function.insts[remat].operands.iter().enumerate() {
            if !operand.writes()
                && let Some(ghost) = lanes.of_ghost(remat, index)
            {
                liveness::insert_all(&mut self.live, ghost);
            }
        }
    }

    /// Whether any live lane has these bits.
    pub fn is_live(&self, number: ValueNumber) -> bool {
        self.live_numbers.contains(&number)
    }

    pub fn is_lane_live(&self, lane: Lane) -> bool {
        self.live[lane.index()]
    }

    pub fn is_any_live(&self, layout: &Layout) -> bool {
        liveness::any_in(&self.live, layout)
    }

    /// The bits in some lanes that are defined and live.
    pub fn contents(&self, layout: &Layout) -> Vec<Content> {
        let mut contents = Vec::new();
        for LaneAt { lane, bytes } in layout {
            if let Some(number) = self.numbering[*lane]
                && self.is_live(number)
            {
                contents.push(Content { number, bytes: bytes.clone() });
            }
        }
        contents
    }
}

pub struct EdgeFlow {
    /// Where its edits stand, before it passes its arguments.
    pub moment: Moment,
    /// The numbering after it has, still in the numbers of the block that it leaves.
    pub passed: Numbering,
}

pub struct BlockFlow {
    pub block: BlockId,
    /// Before each packet, and after the last.
    pub moments: Vec<Moment>,
    pub edges: Vec<EdgeFlow>,
}

pub struct Flow {
    /// The reachable blocks, in reverse postorder.
    pub blocks: Vec<BlockFlow>,
    /// The numbering as the function is entered.
    pub on_entry: Numbering,
    /// The instructions that it is never worth keeping: copies, and pure ones that nothing needs.
    pub needless: IndexVec<InstId, bool>,
}

impl Flow {
    pub fn new(lanes: &Lanes, effects: &Effects) -> Self {
        let function = lanes.function;
        let order = reverse_postorder(function);
        let mut starts = numbering::at_block_starts(lanes, effects, &order);
        let liveness = Liveness::new(lanes, effects, &order);

        let mut blocks = Vec::new();
        for block in order {
            let live = &liveness.blocks[block];
            let mut current = starts[block].take().expect("the block is reachable");
            let mut moments = vec![Moment::new(lanes, effects, &current, live[0].clone())];
            for (packet, live_after) in function.packets(block).zip(&live[1..]) {
                current = numbering::after(&current, &effects.packets[packet.start]);
                moments.push(Moment::new(lanes, effects, &current, live_after.clone()));
            }
            let mut edges = Vec::new();
            for edge in &function.blocks[block].succs {
                edges.push(EdgeFlow {
                    moment: Moment::new(lanes, effects, &current, liveness.on_edge(edge)),
                    passed: numbering::after(&current, &effects::of_edge(lanes, edge)),
                });
            }
            blocks.push(BlockFlow { block, moments, edges });
        }
        Self { blocks, on_entry: numbering::on_entry(lanes, effects), needless: liveness.needless }
    }
}

/// The blocks that can be reached, the entry first, and each before its successors except round a
/// loop.
pub fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let entry = BlockId::new(0);
    let mut seen: IndexVec<BlockId, bool> = index_vec![false; function.blocks.len()];
    seen[entry] = true;
    let mut order = Vec::new();
    // Each block on the way from the entry, with the edges that it has yet to follow.
    let mut stack = vec![(entry, function.blocks[entry].succs.iter())];
    while let Some((block, edges)) = stack.last_mut() {
        if let Some(edge) = edges.find(|edge| !seen[edge.target]) {
            seen[edge.target] = true;
            stack.push((edge.target, function.blocks[edge.target].succs.iter()));
        } else {
            order.push(*block);
            stack.pop();
        }
    }
    order.reverse();
    order
}

#[cfg(test)]
mod tests {
    use regproof_ir::{Case, Value, Var};

    use super::*;

    fn analyse(blocks: &str, test: impl FnOnce(&Lanes, &Flow)) {
        let text = format!("regproof 1\nmachine x86-64\nfunction f\n{blocks}");
        let (case, _) = Case::from_text("f.rp", &text).unwrap_or_else(|error| panic!("{error}"));
        let lanes = Lanes::new(&case.machine, &case.function);
        test(&lanes, &Flow::new(&lanes, &Effects::new(&lanes)));
    }

    fn value<'a>(lanes: &'a Lanes, index: usize) -> &'a crate::lanes::Holder {
        lanes.holder(Var::Value(Value::new(index)))
    }

    #[test]
    fn a_cut_spreads_along_copies_and_edges_which_also_make_the_webs() {
        let blocks = "b0:
            op def v0:gr64, def v1:gr64
            copy def v2:gr64, use v0
            jump -> b1(v2)
        b1(v3:gr64):
            ret use v3.sub_32bit, use v1";
        analyse(blocks, |lanes, _| {
            for joined in [0, 2, 3] {
                assert_eq!(value(lanes, joined).pieces, [0..4, 0..8]);
                assert_eq!(value(lanes, joined).web, value(lanes, 0).web);
            }
            assert_eq!(value(lanes, 1).lanes.len(), 1);
            assert_ne!(value(lanes, 1).web, value(lanes, 0).web);
        });
    }

    #[test]
    fn pure_instructions_that_feed_only_one_another_are_needless() {
        let blocks = "b0:
            op def v0:gr64, def v1:gr64
            jump -> b1
        b1:
            inc mod v0 [pure]
            inc mod v1 [pure]
            branch -> b1, b2
        b2:
            ret use v1";
        analyse(blocks, |lanes, flow| {
            assert_eq!(flow.needless.raw, [false, false, true, false, false, false]);
            let in_loop = &flow.blocks[1].moments[0];
            assert!(!in_loop.is_any_live(&value(lanes, 0).lanes));
            assert!(in_loop.is_any_live(&value(lanes, 1).lanes));
        });
    }

    #[test]
    fn the_inputs_of_a_chain_of_remats_are_kept_while_its_result_is_live() {
        let blocks = "b0:
            op def v0:gr64
            lea def v1:gr64, use v0 [remat]
            lea def v2:gr64, use v1 [remat]
            op use v2
            ret";
        analyse(blocks, |lanes, flow| {
            let first = &value(lanes, 0).lanes;
            assert_eq!(flow.blocks[0].moments[3].contents(first).len(), 1);
            assert_eq!(flow.blocks[0].moments[4].contents(first), []);
        });
    }

    #[test]
    fn the_zeros_of_a_zeroing_def_equal_those_of_a_constant() {
        let blocks = "b0:
            op def v0:gr64.sub_32bit zeroing
            zero def v1:gr32, 0 [constant]
            ret use v0, use v1";
        analyse(blocks, |lanes, flow| {
            let contents = |index| flow.blocks[0].moments[2].contents(&value(lanes, index).lanes);
            assert_ne!(contents(0)[0].number, contents(1)[0].number);
            assert_eq!(contents(0)[1].number, contents(1)[0].number);
        });
    }
}
