//! Kildall's value numbering, and liveness: at each point, which lanes are equal and which matter.
//!
//! Lanes that are equal on every path have one token, and a place that holds the token serves them
//! all. So a copy needs no treatment of its own. Tokens are numbered afresh in each block.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use index_vec::{IndexVec, index_vec};
use regproof_ir::{BlockId, InstId, InstKind};
use rustc_hash::FxHashMap;

use super::effects::{self, Effect, Effects, Source, ids};
use super::lanes::{Lane, Lanes, Layout};
use regproof_kernel::reverse_postorder;

index_vec::define_index_type! {
    /// As a block starts, and for a constant, the number of the last lane that has the bits.
    pub struct Token = u32;
}

/// The token of each lane, or none if it is undefined.
pub type Tokens = IndexVec<Lane, Option<Token>>;

/// The state of the original program at a point.
pub struct Moment {
    pub tokens: Tokens,
    /// The lanes that may be read later, by an instruction or by a repeat of one.
    pub live: FixedBitSet,
    live_tokens: Vec<Token>,
}

impl Moment {
    pub fn is_live(&self, token: Token) -> bool {
        self.live_tokens.contains(&token)
    }

    /// The live tokens in some lanes, each with its bytes.
    pub fn contents(&self, layout: &Layout) -> Vec<(Token, Range<u32>)> {
        let tokens =
            layout.iter().filter_map(|(lane, bytes)| Some((self.tokens[*lane]?, bytes.clone())));
        tokens.filter(|&(token, _)| self.is_live(token)).collect()
    }
}

pub struct BlockFlow {
    pub block: BlockId,
    /// Before each packet, and after the last.
    pub moments: Vec<Moment>,
    /// For each edge: the moment of its edits, and the tokens once its arguments are passed.
    pub exits: Vec<(Moment, Tokens)>,
}

pub struct Flow {
    /// The reachable blocks, in reverse postorder.
    pub blocks: Vec<BlockFlow>,
    /// The tokens as the function is entered.
    pub start: Tokens,
    /// The instructions that it is never worth keeping: copies, and pure ones that nothing needs.
    pub needless: IndexVec<InstId, bool>,
}

struct Analysis<'a> {
    lanes: &'a Lanes<'a>,
    effects: &'a Effects,
    order: Vec<BlockId>,
    needless: IndexVec<InstId, bool>,
}

impl Flow {
    pub fn new(lanes: &Lanes, effects: &Effects) -> Self {
        let function = lanes.function;
        let needless = index_vec![true; function.insts.len()];
        let mut analysis =
            Analysis { lanes, effects, order: reverse_postorder(function), needless };
        let is_given = |lane: Lane| {
            effects.is_constant(lane) || lanes.span(lane).start < lanes.machine.register_bytes()
        };
        let all = (0..effects.lanes()).map(Lane::new);
        let start: Tokens =
            all.map(|lane| is_given(lane).then(|| Token::new(lane.index()))).collect();
        let (mut entries, live_in) = (analysis.number(&start), analysis.liveness());
        let mut blocks = Vec::new();
        for block in analysis.order.clone() {
            let mut tokens = entries[block].take().expect("the block is reachable");
            let (mut moments, lives) = (Vec::new(), analysis.live_through(block, &live_in));
            let mut packets = function.packets(block);
            for live in lives {
                moments.push(analysis.moment(&tokens, live));
                if let Some(packet) = packets.next() {
                    tokens = analysis.apply(&tokens, &effects.packets[packet.start]);
                }
            }
            let exits = function.blocks[block].succs.iter().map(|edge| {
                let effect = effects::of_edge(lanes, edge);
                let live = live_before(&effect, &live_in[edge.target]);
                (analysis.moment(&tokens, live), analysis.apply(&tokens, &effect))
            });
            blocks.push(BlockFlow { block, moments, exits: exits.collect() });
        }
        Self { blocks, start, needless: analysis.needless }
    }
}

/// Lanes stay equal only if they are on both sides.
fn meet(a: &Tokens, b: &Tokens) -> Tokens {
    let pairs = || a.iter().copied().zip(b.iter().copied());
    let last: FxHashMap<_, Token> = pairs().zip((0..).map(Token::new)).collect();
    pairs().map(|pair| (pair != (None, None)).then(|| last[&pair])).collect()
}

fn live_before(effect: &Effect, after: &FixedBitSet) -> FixedBitSet {
    let (mut live, mut read) = (after.clone(), Vec::new());
    for &(lane, source) in effect.iter().rev() {
        if let (true, Source::Lane(from)) = (live[lane.index()], source) {
            read.push(from.index());
        }
        live.remove(lane.index());
    }
    live.extend(read);
    live
}

impl Analysis<'_> {
    fn apply(&self, before: &Tokens, effect: &Effect) -> Tokens {
        let mut after = before.clone();
        for &(lane, source) in effect {
            after[lane] = match source {
                Source::Undefined => None,
                Source::Lane(from) => before[from],
                Source::Result(number) => Some(Token::new(before.len() + number as usize)),
            };
        }
        after
    }

    /// The tokens as each block starts.
    fn number(&self, start: &Tokens) -> IndexVec<BlockId, Option<Tokens>> {
        let function = self.lanes.function;
        let mut entries = index_vec![None; function.blocks.len()];
        entries[0] = Some(start.clone());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order {
                let Some(entry) = entries[block].clone() else { continue };
                let exit = function.packets(block).fold(entry, |tokens, packet| {
                    self.apply(&tokens, &self.effects.packets[packet.start])
                });
                for edge in &function.blocks[block].succs {
                    let passed = self.apply(&exit, &effects::of_edge(self.lanes, edge));
                    let met = Some(meet(entries[edge.target].as_ref().unwrap_or(&passed), &passed));
                    changed |= entries[edge.target] != met;
                    entries[edge.target] = met;
                }
            }
        }
        entries
    }

    /// The lanes that are live as each block starts.
    fn liveness(&mut self) -> IndexVec<BlockId, FixedBitSet> {
        let none = FixedBitSet::with_capacity(self.effects.lanes());
        let mut live_in = index_vec![none; self.lanes.function.blocks.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in self.order.clone().into_iter().rev() {
                let live = self.live_through(block, &live_in).swap_remove(0);
                changed |= live_in[block] != live;
                live_in[block] = live;
            }
        }
        live_in
    }

    /// The lanes that are live before each packet of a block, and after the last.
    fn live_through(
        &mut self,
        block: BlockId,
        live_in: &IndexVec<BlockId, FixedBitSet>,
    ) -> Vec<FixedBitSet> {
        let (lanes, function) = (self.lanes, self.lanes.function);
        let mut after = FixedBitSet::with_capacity(self.effects.lanes());
        for edge in &function.blocks[block].succs {
            after |= live_before(&effects::of_edge(lanes, edge), &live_in[edge.target]);
        }
        let mut lives = Vec::new();
        for packet in function.packets(block).collect::<Vec<_>>().into_iter().rev() {
            let mut before = live_before(&self.effects.packets[packet.start], &after);
            for id in ids(&packet).rev() {
                let inst = &function.insts[id];
                // A def of a part may be wanted for the zeros that it writes around itself.
                let mut written = inst.operands.iter().filter(|operand| operand.writes());
                let is_wanted = written.any(|def| {
                    def.value().is_none()
                        || lanes.holder(def.var).lanes.iter().any(|(lane, _)| after[lane.index()])
                });
                self.needless[id] &=
                    inst.kind == InstKind::Copy || (inst.kind != InstKind::Opaque && !is_wanted);
                if self.needless[id] {
                    continue;
                }
                for operand in inst.operands.iter().filter(|operand| operand.reads()) {
                    match function.producer(id, operand).filter(|_| operand.new) {
                        Some((producer, _)) => self.needless[producer] = false,
                        None if operand.undef => {}
                        None => {
                            before.extend(lanes.of(operand).iter().map(|(lane, _)| lane.index()))
                        }
                    }
                }
            }
            lives.push(std::mem::replace(&mut after, before));
        }
        lives.push(after);
        lives.reverse();
        lives
    }

    /// The inputs of an instruction stay live for as long as a repeat of it could be of use.
    fn moment(&self, tokens: &Tokens, mut live: FixedBitSet) -> Moment {
        live.remove_range(self.lanes.count()..);
        let mut moment = Moment { tokens: tokens.clone(), live, live_tokens: Vec::new() };
        loop {
            let count = moment.live.count_ones(..);
            moment.live_tokens = moment.live.ones().filter_map(|lane| tokens[lane]).collect();
            for (id, repeat) in self.effects.repeats.iter_enumerated() {
                if repeat.as_ref().is_some_and(|result| !moment.contents(result).is_empty()) {
                    let operands = self.lanes.function.insts[id].operands.iter().enumerate();
                    let inputs = operands.filter(|(_, operand)| !operand.writes());
                    let ghosts = inputs.filter_map(|(index, _)| self.lanes.ghost(id, index));
                    moment.live.extend(ghosts.flatten().map(|(lane, _)| lane.index()));
                }
            }
            if moment.live.count_ones(..) == count {
                return moment;
            }
        }
    }
}
