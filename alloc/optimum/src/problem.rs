//! A function as the search sees it: facts about where bits are, at each point.
//!
//! Only facts about live bits, in the places of their own web, are ever made.

use std::collections::BTreeSet;
use std::ops::Range;

use regproof_ir::{Function, Location, Machine, Operand, Rest, Span};

use crate::contract::Contract;
use crate::effects::Effects;
use crate::flow::{Content, Flow, Moment};
use crate::lanes::{Holder, HolderId, LaneAt, Lanes, Layout, Web};
use crate::numbering::ValueNumber;
use crate::places::{Places, Pool};
use crate::spans;

/// That some bytes of a register or a slot hold the bits that have a value number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fact {
    start: u32,
    bytes: u32,
    pub number: ValueNumber,
}

impl Fact {
    pub fn new(span: Span, number: ValueNumber) -> Self {
        Self { start: span.start, bytes: span.bytes, number }
    }

    pub fn span(self) -> Span {
        Span { start: self.start, bytes: self.bytes }
    }
}

/// What one edit can carry: a piece of a holder, with the live bits in it.
pub struct Cargo {
    /// The first holder that has such a piece.
    pub holder: HolderId,
    web: Web,
    bytes: u32,
    pub contents: Vec<Content>,
}

pub struct Problem<'a> {
    pub machine: &'a Machine,
    pub function: &'a Function,
    pub contract: &'a dyn Contract,
    pub lanes: Lanes<'a>,
    pub effects: Effects,
    pub flow: Flow,
    pub places: Places<'a>,
}

impl<'a> Problem<'a> {
    pub fn new(machine: &'a Machine, function: &'a Function, contract: &'a dyn Contract) -> Self {
        let lanes = Lanes::new(machine, function);
        let effects = Effects::new(&lanes);
        let flow = Flow::new(&lanes, &effects);
        let places = Places::new(&lanes, &flow, contract);
        Self { machine, function, contract, lanes, effects, flow, places }
    }

    /// The cargoes that are worth carrying, each once.
    pub fn cargoes(&self, moment: &Moment) -> Vec<Cargo> {
        let mut cargoes = Vec::<Cargo>::new();
        for (id, holder) in self.lanes.holders.iter_enumerated() {
            for piece in &holder.pieces {
                let layout = lanes_in_piece(holder, piece);
                if !moment.is_any_live(&layout) {
                    continue;
                }
                let bytes = piece.len() as u32;
                let contents = moment.contents(&layout);
                let is_known = cargoes.iter().any(|known| {
                    known.web == holder.web && known.bytes == bytes && known.contents == contents
                });
                if !contents.is_empty() && !is_known {
                    cargoes.push(Cargo { holder: id, web: holder.web, bytes, contents });
                }
            }
        }
        cargoes
    }

    pub fn pool_for(&self, cargo: &Cargo) -> &Pool {
        self.places.pool(cargo.web, cargo.bytes)
    }

    /// The places that are as wide as an operand, and aligned for it.
    pub fn candidates(&self, operand: &Operand) -> Vec<Location> {
        let bytes = self.function.operand_bytes(self.machine, operand).len() as u32;
        let align = self.contract.slot_alignment(operand);
        let mut locations =
            self.places.pool(self.lanes.holder(operand.var).web, bytes).locations.clone();
        locations.retain(|location| match location {
            Location::Slot(slot) => slot.offset.is_multiple_of(align),
            Location::Reg(_) | Location::None => true,
        });
        locations
    }

    /// Every fact that could be of use.
    pub fn facts(&self, moment: &Moment) -> BTreeSet<Fact> {
        let mut facts = BTreeSet::new();
        for cargo in self.cargoes(moment) {
            for &location in &self.pool_for(&cargo).locations {
                facts.extend(self.facts_at(location, &cargo.contents).unwrap_or_default());
            }
        }
        facts
    }

    /// The facts that say that a location has these contents. It can't have them if a lane would lie
    /// in two of its spans.
    pub fn facts_at(&self, location: Location, contents: &[Content]) -> Option<Vec<Fact>> {
        let mut facts = Vec::with_capacity(contents.len());
        for content in contents {
            facts.push(Fact::new(self.places.span(location, &content.bytes)?, content.number));
        }
        Some(facts)
    }

    /// The facts about zeros that could be of use.
    pub fn zero_facts(&self, moment: &Moment) -> Vec<Fact> {
        let facts = self.facts(moment).into_iter();
        facts.filter(|fact| self.effects.is_zero(fact.number.lane_on_entry())).collect()
    }

    /// Those of `zero_facts` that a write to `location` makes true beside itself.
    pub fn zeroed_by(&self, location: Location, zero_facts: &[Fact]) -> Vec<Fact> {
        let Location::Reg(reg) = location else { return Vec::new() };
        let mut zeroed = Vec::new();
        for &(span, rest) in &self.machine[reg].side_effects {
            if rest == Rest::Zeroing {
                zeroed.push(span);
            }
        }
        zero_facts.iter().copied().filter(|fact| spans::covers(&zeroed, fact.span())).collect()
    }
}

/// The lanes of a piece, counted from its own first byte.
fn lanes_in_piece(holder: &Holder, piece: &Range<u32>) -> Layout {
    let mut layout = Layout::new();
    for LaneAt { lane, bytes } in &holder.lanes {
        if piece.contains(&bytes.start) {
            let bytes = bytes.start - piece.start..bytes.end - piece.start;
            layout.push(LaneAt { lane: *lane, bytes });
        }
    }
    layout
}
