//! A *gap*: the edits at one point.
//!
//! At first a gap is *loose*: it chooses a set of edits with no order, as if each could read
//! whatever any other writes or destroys. That admits every real sequence, so a bound for it is a
//! bound for them. Nearly always the set chosen can be put in order. Where one can't, as with a
//! swap that has no spare register, the gap is *tightened* to explicit rounds.

use std::collections::BTreeMap;

use regproof_ir::{Edit, Machine, Point};

use crate::actions::{Action, Origin};
use crate::cnf::{Cnf, Lit};
use crate::grounding::{Given, ground};
use crate::limits::MAX_ROUNDS;
use crate::order::{self, Facts};
use crate::problem::Fact;
use crate::sat::Assignment;
use crate::spans;
use crate::state::{State, Step, exclude_overlaps};

/// Whether an action is taken, and for each list of its picks, which of them will serve.
struct Taken {
    lit: Lit,
    picks: Vec<Vec<Lit>>,
}

pub struct Gap {
    pub point: Point,
    actions: Vec<Action>,
    /// For each action, whether it is taken at any time.
    taken: Vec<Taken>,
    before: State,
    pub after: State,
    /// For each round, the same for that round. A loose gap has none.
    rounds: Vec<Vec<Taken>>,
}

impl Gap {
    /// A loose gap.
    pub fn new(
        machine: &Machine,
        cnf: &mut Cnf,
        point: Point,
        actions: Vec<Action>,
        before: State,
    ) -> Self {
        let (mut taken, mut step) = offer(cnf, &actions);
        // Whether a fact that some action reads holds at any time in the gap.
        let mut ever = BTreeMap::<Fact, Lit>::new();
        let mut all_given = Vec::new();
        for (action, taken) in actions.iter().zip(&mut taken) {
            let can_read = |cnf: &mut Cnf, fact| *ever.entry(fact).or_insert_with(|| cnf.fresh());
            let lits = require_inputs(cnf, action, taken, can_read);
            for (&gift, lit) in action.gives.iter().zip(lits) {
                step.give(gift.fact, lit);
                all_given.push(Given { action, gift, lit });
            }
        }
        for (&fact, &lit) in &ever {
            cnf.implies(lit, step.givers_of(fact).iter().copied().chain([before.get(fact)]));
        }
        ground(machine, cnf, &before, &all_given);
        let after = step.apply(cnf, &before, |_| true);
        after.keep_apart(cnf);
        Self { point, actions, taken, before, after, rounds: Vec::new() }
    }

    /// Each action, and the literal that is true if it must be paid for.
    pub fn actions(&self) -> impl Iterator<Item = (&Action, Lit)> {
        self.actions.iter().zip(self.taken.iter().map(|taken| taken.lit))
    }

    pub fn is_tight(&self) -> bool {
        !self.rounds.is_empty()
    }

    /// Makes the edits run in rounds, each in just one.
    pub fn tighten(&mut self, cnf: &mut Cnf) {
        debug_assert!(!self.is_tight());
        let mut state = self.before.clone();
        let mut last_was_busy = Lit::TRUE;
        for _ in 0..MAX_ROUNDS {
            let (round, next) = self.round(cnf, &state);
            // Idle rounds come last, which spares the solver their permutations.
            for taken in &round {
                cnf.implies(taken.lit, [last_was_busy]);
            }
            last_was_busy = cnf.needs_one(round.iter().map(|taken| taken.lit));
            self.rounds.push(round);
            state = next;
        }
        for (index, paid) in self.taken.iter().enumerate() {
            let in_rounds: Vec<Lit> = self.rounds.iter().map(|round| round[index].lit).collect();
            for &lit in &in_rounds {
                cnf.implies(lit, [paid.lit]);
            }
            cnf.at_most_one(&in_rounds);
            cnf.implies(paid.lit, in_rounds);
        }
        for (&fact, &lit) in &self.after.facts {
            cnf.implies(lit, [state.get(fact)]);
        }
    }

    /// Encodes a round, and gives the state after it. In a round no edit writes what another reads
    /// or writes, so they can run in any order.
    fn round(&self, cnf: &mut Cnf, before: &State) -> (Vec<Taken>, State) {
        let (mut round, mut step) = offer(cnf, &self.actions);
        exclude_overlaps(cnf, step.writers());
        // Whether a fact holds all through the round.
        let mut steady = BTreeMap::<Fact, Lit>::new();
        for (action, taken) in self.actions.iter().zip(&mut round) {
            let can_read = |cnf: &mut Cnf, fact: Fact| {
                // What it overwrites itself, it has read by then, and nothing else may write.
                if spans::covers(&action.destroys, fact.span()) {
                    return before.get(fact);
                }
                *steady.entry(fact).or_insert_with(|| {
                    let written = step.is_written(cnf, fact.span());
                    cnf.needs_all([before.get(fact), !written])
                })
            };
            let lits = require_inputs(cnf, action, taken, can_read);
            for (gift, lit) in action.gives.iter().zip(lits) {
                step.give(gift.fact, lit);
            }
        }
        (round, step.apply(cnf, before, |_| true))
    }

    /// The edits that an assignment chooses, in order. Those of a loose gap may have none.
    pub fn decode(&self, assignment: &Assignment) -> Option<Vec<Edit>> {
        if self.is_tight() {
            return Some(self.decode_rounds(assignment));
        }
        let chosen = self.actions().filter(|&(_, lit)| assignment.holds(lit));
        let chosen: Vec<&Action> = chosen.map(|(action, _)| action).collect();
        if chosen.is_empty() {
            return Some(Vec::new());
        }
        let true_facts = |state: &State| -> Facts {
            let facts = state.facts.iter().filter(|&(_, &lit)| assignment.holds(lit));
            facts.map(|(&fact, _)| fact).collect()
        };
        order::find(&chosen, true_facts(&self.before), &true_facts(&self.after))
    }

    fn decode_rounds(&self, assignment: &Assignment) -> Vec<Edit> {
        let mut edits = Vec::new();
        for round in &self.rounds {
            for (action, taken) in self.actions.iter().zip(round) {
                if !assignment.holds(taken.lit) {
                    continue;
                }
                let mut picked = Vec::new();
                for (options, lits) in action.picks.iter().zip(&taken.picks) {
                    let serving = lits.iter().position(|&lit| assignment.holds(lit));
                    picked.push(options[serving.expect("a taken action has its picks")].location);
                }
                edits.push(action.edit(picked));
            }
        }
        edits
    }
}

/// Makes the literals of a step in which any of the actions may be taken, and says what they write.
fn offer(cnf: &mut Cnf, actions: &[Action]) -> (Vec<Taken>, Step) {
    let mut all = Vec::new();
    let mut step = Step::default();
    for action in actions {
        let lit = cnf.fresh();
        step.write(lit, action.destroys.clone());
        let mut picks = Vec::new();
        for options in &action.picks {
            let mut lits = Vec::new();
            for pick in options {
                // Only a pick that destroys something has to be chosen. Any other is just there.
                if pick.destroys.is_empty() {
                    lits.push(Lit::TRUE);
                } else {
                    let chosen = cnf.fresh();
                    step.write(chosen, pick.destroys.clone());
                    lits.push(chosen);
                }
            }
            picks.push(lits);
        }
        all.push(Taken { lit, picks });
    }
    (all, step)
}

/// Makes an action need a pick from each list whose facts it `can_read`. Gives a literal for each
/// of its gifts, which is true only if that is given.
fn require_inputs(
    cnf: &mut Cnf,
    action: &Action,
    taken: &mut Taken,
    mut can_read: impl FnMut(&mut Cnf, Fact) -> Lit,
) -> Vec<Lit> {
    for (options, lits) in action.picks.iter().zip(&mut taken.picks) {
        for (pick, serves) in options.iter().zip(lits.iter_mut()) {
            let mut conditions: Vec<Lit> =
                pick.needs.iter().map(|&fact| can_read(cnf, fact)).collect();
            conditions.push(*serves);
            *serves = cnf.needs_all(conditions);
        }
        cnf.implies(taken.lit, lits.iter().copied());
    }
    let mut given = Vec::new();
    for gift in &action.gives {
        match gift.origin {
            Origin::Made | Origin::Carried => given.push(taken.lit),
            Origin::CarriedIf(fact) => {
                let at_source = can_read(cnf, fact);
                given.push(cnf.needs_all([taken.lit, at_source]));
            }
        }
    }
    given
}
