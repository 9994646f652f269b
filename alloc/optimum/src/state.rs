//! Facts as literals, and how they change across one step.
//!
//! A fact's literal is true only if the fact is, but may be false anyway: to forget is free.

use std::collections::{BTreeMap, BTreeSet};

use regproof_ir::Span;
use rustc_hash::FxHashMap;

use super::cnf::{Cnf, Lit};
use super::problem::{Fact, meets};

#[derive(Clone, Default)]
pub struct State(pub BTreeMap<Fact, Lit>);

impl State {
    pub fn get(&self, fact: Fact) -> Lit {
        self.0.get(&fact).copied().unwrap_or(Lit::FALSE)
    }

    /// No byte holds two things.
    pub fn keep_apart(&self, cnf: &mut Cnf) {
        exclude(
            cnf,
            &self.0.iter().map(|(fact, &lit)| (lit, vec![fact.span()])).collect::<Vec<_>>(),
        );
    }
}

/// Of the literals that claim any one byte, at most one is true.
pub fn exclude(cnf: &mut Cnf, claims: &[(Lit, Vec<Span>)]) {
    // Claims to the very same bytes are first gathered under one literal.
    let mut alike = BTreeMap::<Vec<(u32, u32)>, (Vec<Lit>, &[Span])>::new();
    for (lit, spans) in claims {
        let key = spans.iter().map(|span| (span.start, span.bytes)).collect();
        alike.entry(key).or_insert((Vec::new(), spans)).0.push(*lit);
    }
    let groups: Vec<_> = alike.into_values().collect();
    groups.iter().for_each(|(lits, _)| cnf.at_most_one(lits));
    let sharers = |span: &Span| {
        let byte = Span { start: span.start, bytes: 1 };
        (0..groups.len()).filter(|&group| meets(groups[group].1, byte)).collect::<Vec<_>>()
    };
    let cliques: BTreeSet<_> = groups.iter().flat_map(|(_, spans)| *spans).map(sharers).collect();
    let mut taken = vec![None; groups.len()];
    for clique in cliques.iter().filter(|clique| clique.len() > 1) {
        let mut any = |group: usize| {
            *taken[group].get_or_insert_with(|| cnf.follows_any(groups[group].0.iter().copied()))
        };
        let lits: Vec<Lit> = clique.iter().map(|&group| any(group)).collect();
        cnf.at_most_one(&lits);
    }
}

/// All that may happen in one step.
#[derive(Default)]
pub struct Step {
    pub writers: Vec<(Lit, Vec<Span>)>,
    pub givers: BTreeMap<Fact, Vec<Lit>>,
    written: FxHashMap<Span, Lit>,
}

impl Step {
    pub fn give(&mut self, fact: Fact, lit: Lit) {
        self.givers.entry(fact).or_default().push(lit);
    }

    /// A literal that is true if any of `span` is written. All writers must be known by now.
    pub fn written(&mut self, cnf: &mut Cnf, span: Span) -> Lit {
        let writers = self.writers.iter().filter(|(_, spans)| meets(spans, span));
        *self.written.entry(span).or_insert_with(|| cnf.follows_any(writers.map(|&(lit, _)| lit)))
    }

    /// A fact holds afterwards if it is given, or if it held and its bytes are left alone.
    pub fn after(
        &mut self,
        cnf: &mut Cnf,
        before: &State,
        matters: impl Fn(Fact) -> bool,
    ) -> State {
        let facts: BTreeSet<Fact> = before.0.keys().chain(self.givers.keys()).copied().collect();
        let mut after = State::default();
        for fact in facts.into_iter().filter(|&fact| matters(fact)) {
            let (held, written) = (before.get(fact), self.written(cnf, fact.span()));
            let lit = match self.givers.get(&fact) {
                None if written == Lit::FALSE => held,
                None if written == Lit::TRUE => continue,
                givers => {
                    let lit = cnf.fresh();
                    let given = cnf.needs_one(givers.into_iter().flatten().copied());
                    cnf.implies(lit, [given, held]);
                    if held != Lit::FALSE {
                        cnf.implies(lit, [given, !written]);
                    }
                    lit
                }
            };
            after.0.insert(fact, lit);
        }
        after
    }
}
