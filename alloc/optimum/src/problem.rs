//! A function as the search sees it: facts about where bits are, at each point.

use std::collections::BTreeSet;
use std::ops::Range;

use regproof_ir::{Function, Location, Machine, Rest, Span};

use super::effects::Effects;
use super::lanes::{HolderId, Lane, Lanes, Layout, end};
use super::numbering::{Flow, Moment, Token};
use super::places::Places;
use regproof_kernel::rules::Rules;

/// That some bytes of a register or a slot hold a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Fact {
    start: u32,
    bytes: u32,
    pub token: Token,
}

impl Fact {
    pub fn new(span: Span, token: Token) -> Self {
        Self { start: span.start, bytes: span.bytes, token }
    }

    pub fn span(self) -> Span {
        Span { start: self.start, bytes: self.bytes }
    }
}

pub fn meets(spans: &[Span], span: Span) -> bool {
    spans.iter().any(|&other| other.start < end(span) && span.start < end(other))
}

/// What one edit can carry: a piece of a holder, as its live tokens.
pub struct Cargo {
    pub holder: HolderId,
    pub bytes: u32,
    pub contents: Vec<(Token, Range<u32>)>,
}

pub struct Problem<'a> {
    pub machine: &'a Machine,
    pub function: &'a Function,
    pub rules: Rules<'a>,
    pub lanes: Lanes<'a>,
    pub effects: Effects,
    pub flow: Flow,
    pub places: Places<'a>,
}

impl<'a> Problem<'a> {
    pub fn new(machine: &'a Machine, function: &'a Function) -> Self {
        let (rules, lanes) = (Rules::new(machine, function), Lanes::new(machine, function));
        let effects = Effects::new(&lanes);
        let flow = Flow::new(&lanes, &effects);
        let places = Places::new(&lanes, &flow, &rules);
        Self { machine, function, rules, lanes, effects, flow, places }
    }

    /// The cargoes that are worth carrying, each once.
    pub fn cargoes(&self, moment: &Moment) -> Vec<Cargo> {
        let mut cargoes = Vec::<Cargo>::new();
        for (id, holder) in self.lanes.holders.iter_enumerated() {
            for piece in &holder.pieces {
                let inside = holder.lanes.iter().filter(|(_, bytes)| piece.contains(&bytes.start));
                let layout: Layout = inside
                    .map(|(lane, bytes)| {
                        (*lane, bytes.start - piece.start..bytes.end - piece.start)
                    })
                    .collect();
                let (bytes, contents) = (piece.len() as u32, moment.contents(&layout));
                let is_known = |other: &Cargo| {
                    self.lanes.holders[other.holder].web == holder.web
                        && (other.bytes, &other.contents) == (bytes, &contents)
                };
                if layout.iter().any(|(lane, _)| moment.live[lane.index()])
                    && !contents.is_empty()
                    && !cargoes.iter().any(is_known)
                {
                    cargoes.push(Cargo { holder: id, bytes, contents });
                }
            }
        }
        cargoes
    }

    /// Every fact that could be of use.
    pub fn facts(&self, moment: &Moment) -> BTreeSet<Fact> {
        let mut facts = BTreeSet::new();
        for Cargo { holder, bytes, contents } in self.cargoes(moment) {
            for &location in &self.places.shelf(self.lanes.holders[holder].web, bytes).locations {
                facts.extend(self.facts_at(location, &contents).into_iter().flatten());
            }
        }
        facts
    }

    /// The facts that say that a location has these contents, if it can have them.
    pub fn facts_at(
        &self,
        location: Location,
        contents: &[(Token, Range<u32>)],
    ) -> Option<Vec<Fact>> {
        let fact = |(token, bytes): &(Token, Range<u32>)| {
            Some(Fact::new(self.places.span(location, bytes)?, *token))
        };
        contents.iter().map(fact).collect()
    }

    /// The facts about zeros that could be of use.
    pub fn zeros(&self, moment: &Moment) -> Vec<Fact> {
        let is_zero = |token: Token| self.effects.is_zero(Lane::new(token.index()));
        self.facts(moment).into_iter().filter(|fact| is_zero(fact.token)).collect()
    }

    /// Those of `zeros` that a write to `location` makes true beside itself.
    pub fn zeroed(&self, location: Location, zeros: &[Fact]) -> Vec<Fact> {
        let around = location.reg().into_iter().flat_map(|reg| &self.machine[reg].side_effects);
        let zeroed: Vec<Span> =
            around.filter(|(_, rest)| *rest == Rest::Zeroing).map(|&(span, _)| span).collect();
        let is_zeroed = |byte: u32| meets(&zeroed, Span { start: byte, bytes: 1 });
        zeros.iter().copied().filter(|fact| (fact.start..end(fact.span())).all(is_zeroed)).collect()
    }
}
