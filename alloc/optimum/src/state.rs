//! Facts as literals, and how they change across one step.
//!
//! A fact's literal is true only if the fact is, but may be false anyway: to forget is free.

use std::collections::{BTreeMap, BTreeSet};

use regproof_ir::Span;
use rustc_hash::FxHashMap;

use crate::cnf::{Cnf, Lit};
use crate::problem::Fact;
use crate::spans;

/// The facts that may hold at a point. Any other does not.
#[derive(Clone, Default)]
pub struct State {
    pub facts: BTreeMap<Fact, Lit>,
}

impl State {
    pub fn get(&self, fact: Fact) -> Lit {
        self.facts.get(&fact).copied().unwrap_or(Lit::FALSE)
    }

    /// No byte holds two things.
    pub fn keep_apart(&self, cnf: &mut Cnf) {
        let claims = self.facts.iter().map(|(fact, &lit)| Claim { lit, spans: vec![fact.span()] });
        exclude_overlaps(cnf, &Vec::from_iter(claims));
    }
}

/// That some bytes are occupied, or written, if a literal is true.
pub struct Claim {
    pub lit: Lit,
    pub spans: Vec<Span>,
}

/// The claims to the very same bytes.
struct Rivals<'a> {
    spans: &'a [Span],
    lits: Vec<Lit>,
    /// A literal that is true if any of them is, once one has been needed.
    any: Option<Lit>,
}

/// Of the claims to any one byte, at most one is true.
pub fn exclude_overlaps(cnf: &mut Cnf, claims: &[Claim]) {
    let mut by_spans = BTreeMap::new();
    for Claim { lit, spans } in claims {
        let key = Vec::from_iter(spans.iter().map(|span| (span.start, span.bytes)));
        by_spans
            .entry(key)
            .or_insert(Rivals { spans, lits: Vec::new(), any: None })
            .lits
            .push(*lit);
    }
    let mut groups = Vec::from_iter(by_spans.into_values());
    for group in &groups {
        cnf.at_most_one(&group.lits);
    }

    // If two spans meet, one has the first byte of the other. So only first bytes need a look.
    let mut cliques = BTreeSet::new();
    for span in groups.iter().flat_map(|group| group.spans) {
        let has_byte = |&index: &usize| spans::contains(groups[index].spans, span.start);
        cliques.insert(Vec::from_iter((0..groups.len()).filter(has_byte)));
    }
    for clique in cliques.into_iter().filter(|clique| clique.len() > 1) {
        let mut lits = Vec::new();
        for index in clique {
            let group = &mut groups[index];
            lits.push(
                *group.any.get_or_insert_with(|| cnf.follows_any(group.lits.iter().copied())),
            );
        }
        cnf.at_most_one(&lits);
    }
}

/// All that may happen in one step: a packet, or some edits.
#[derive(Default)]
pub struct Step {
    writers: Vec<Claim>,
    /// For each fact, the literals of which any one makes it true.
    givers: BTreeMap<Fact, Vec<Lit>>,
    /// The answers of [`Step::is_written`] so far.
    written: FxHashMap<Span, Lit>,
}

impl Step {
    /// If `lit` is true, these bytes are written.
    pub fn write(&mut self, lit: Lit, spans: Vec<Span>) {
        debug_assert!(self.written.is_empty(), "`is_written` has answered without this writer");
        self.writers.push(Claim { lit, spans });
    }

    /// If `lit` is true, the fact holds afterwards.
    pub fn give(&mut self, fact: Fact, lit: Lit) {
        self.givers.entry(fact).or_default().push(lit);
    }

    pub fn writers(&self) -> &[Claim] {
        &self.writers
    }

    pub fn givers_of(&self, fact: Fact) -> &[Lit] {
        self.givers.get(&fact).map(Vec::as_slice).unwrap_or_default()
    }

    /// A literal that is true if any of `span` is written. All writers must be known by now.
    pub fn is_written(&mut self, cnf: &mut Cnf, span: Span) -> Lit {
        *self.written.entry(span).or_insert_with(|| {
            let writers = self.writers.iter().filter(|writer| spans::meets(&writer.spans, span));
            cnf.follows_any(writers.map(|writer| writer.lit))
        })
    }

    /// The state after the step, with the facts that matter. One holds if it is given, or if it
    /// held and its bytes are left alone.
    pub fn apply(
        &mut self,
        cnf: &mut Cnf,
        before: &State,
        matters: impl Fn(Fact) -> bool,
    ) -> State {
        let facts: BTreeSet<Fact> =
            before.facts.keys().chain(self.givers.keys()).copied().collect();
        let mut after = State::default();
        for fact in facts.into_iter().filter(|&fact| matters(fact)) {
            let held = before.get(fact);
            let written = self.is_written(cnf, fact.span());
            let givers = self.givers_of(fact);
            if givers.is_empty() && written == Lit::TRUE {
                continue;
            }
            if givers.is_empty() && written == Lit::FALSE {
                after.facts.insert(fact, held);
                continue;
            }
            let holds = cnf.fresh();
            let given = cnf.needs_one(givers.iter().copied());
            cnf.implies(holds, [given, held]);
            if held != Lit::FALSE {
                cnf.implies(holds, [given, !written]);
            }
            after.facts.insert(fact, holds);
        }
        after
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::brute_force::{assignments, fresh_lits, satisfiable, seeded};
    use crate::numbering::ValueNumber;

    fn span() -> impl Strategy<Value = Span> {
        (0..8u32, 1..4u32).prop_map(|(start, bytes)| Span { start, bytes })
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn claims_can_hold_together_exactly_if_no_two_share_a_byte(
            claimed in prop::collection::vec(prop::collection::vec(span(), 1..3), 2..7),
        ) {
            let mut cnf = Cnf::default();
            let lits = fresh_lits(&mut cnf, claimed.len());
            let claims = lits.iter().zip(claimed).map(|(&lit, spans)| Claim { lit, spans });
            let claims = Vec::from_iter(claims);
            exclude_overlaps(&mut cnf, &claims);
            let clauses = cnf.take_pending();
            for assignment in assignments(&lits) {
                let made = Vec::from_iter(claims.iter().filter(|own| assignment.contains(&own.lit)));
                let is_contested = |byte| {
                    made.iter().filter(|claim| spans::contains(&claim.spans, byte)).count() > 1
                };
                prop_assert_eq!(satisfiable(&clauses, &assignment), !(0..12).any(is_contested));
            }
        }

        #[test]
        fn a_fact_can_hold_after_a_step_exactly_if_it_is_given_or_survives(
            own in span(),
            writes in [span(), span()],
            can_be_given in any::<bool>(),
        ) {
            let fact = Fact::new(own, ValueNumber::new(0));
            let mut cnf = Cnf::default();
            let lits = fresh_lits(&mut cnf, 4);
            let [held, given, writers @ ..] = &lits[..] else { unreachable!() };
            let mut step = Step::default();
            for (&lit, span) in writers.iter().zip(writes) {
                step.write(lit, vec![span]);
            }
            if can_be_given {
                step.give(fact, *given);
            }
            let before = State { facts: BTreeMap::from([(fact, *held)]) };
            let holds = step.apply(&mut cnf, &before, |_| true).get(fact);
            let clauses = cnf.take_pending();
            for mut assignment in assignments(&lits) {
                let mut writes = writers.iter().zip(writes);
                let is_lost =
                    writes.any(|(lit, span)| assignment.contains(lit) && spans::meets(&[span], own));
                let is_given = can_be_given && assignment.contains(given);
                let survives = assignment.contains(held) && !is_lost;
                prop_assert!(satisfiable(&clauses, &assignment));
                assignment.push(holds);
                prop_assert_eq!(satisfiable(&clauses, &assignment), is_given || survives);
            }
        }
    }
}
