//! The edits at one point.
//!
//! At first a gap is encoded loosely: it chooses a set of edits with no order, as if each could
//! read whatever any other writes or destroys. That admits every real sequence, so a bound for it
//! is a bound for them. Nearly always the set chosen can be put in order. Where one can't, as with
//! a swap that has no spare register, the gap is tightened to explicit rounds.

use std::collections::{BTreeMap, BTreeSet};

use regproof_ir::{Edit, Point, Span};

use super::actions::{Action, Expense, Origin};
use super::cnf::{Cnf, Lit};
use super::numbering::Token;
use super::order;
use super::problem::{Fact, Problem, meets};
use super::sat::Assignment;
use super::state::{State, Step, exclude};

/// The longest chain of edits, each of which must wait for the one before, in a tightened gap.
/// [`super::MODEL`] states it.
const ROUNDS: usize = 8;

/// Whether an action is taken, and whether each of its picks is.
pub struct Taken {
    pub lit: Lit,
    picks: Vec<Vec<Lit>>,
}

pub struct Gap {
    pub point: Point,
    pub actions: Vec<Action>,
    pub taken: Vec<Taken>,
    before: State,
    pub after: State,
    rounds: Vec<Vec<Taken>>,
}

/// Makes the literals of a step in which any of the actions may be taken.
fn offer(cnf: &mut Cnf, actions: &[Action]) -> (Vec<Taken>, Step) {
    let (mut all, mut step) = (Vec::new(), Step::default());
    for action in actions {
        let lit = cnf.fresh();
        step.writers.push((lit, action.destroys.clone()));
        let mut picks = Vec::new();
        for options in &action.picks {
            let own = options.iter().map(|pick| match pick.destroys.is_empty() {
                true => Lit::TRUE,
                false => {
                    step.writers.push((cnf.fresh(), pick.destroys.clone()));
                    step.writers[step.writers.len() - 1].0
                }
            });
            picks.push(own.collect());
        }
        all.push(Taken { lit, picks });
    }
    (all, step)
}

/// Makes an action need its inputs, where `has` says if a fact is there to be read. Gives a literal
/// for each of its gifts.
fn demand(
    cnf: &mut Cnf,
    action: &Action,
    taken: &mut Taken,
    mut has: impl FnMut(&mut Cnf, Fact) -> Lit,
) -> Vec<Lit> {
    for (options, lits) in action.picks.iter().zip(&mut taken.picks) {
        for (pick, lit) in options.iter().zip(lits.iter_mut()) {
            let needs: Vec<Lit> = pick.needs.iter().map(|&fact| has(cnf, fact)).collect();
            *lit = cnf.needs_all(needs.into_iter().chain([*lit]));
        }
        cnf.implies(taken.lit, lits.iter().copied());
    }
    let gift = |&(_, origin): &(Fact, Origin)| match origin {
        Origin::CarriedIf(fact) => {
            let source = has(cnf, fact);
            cnf.needs_all([taken.lit, source])
        }
        _ => taken.lit,
    };
    action.gives.iter().map(gift).collect()
}

impl Gap {
    pub fn new(
        problem: &Problem,
        cnf: &mut Cnf,
        point: Point,
        actions: Vec<Action>,
        before: State,
    ) -> Self {
        let (mut taken, mut step) = offer(cnf, &actions);
        // Whether a fact holds at some time in the gap.
        let mut ever = BTreeMap::<Fact, Lit>::new();
        let mut gifts = Vec::new();
        for (action, taken) in actions.iter().zip(&mut taken) {
            let lits = demand(cnf, action, taken, |cnf, fact| {
                *ever.entry(fact).or_insert_with(|| cnf.fresh())
            });
            for (&(fact, origin), lit) in action.gives.iter().zip(lits) {
                step.give(fact, lit);
                gifts.push((fact.token, origin, action, lit));
            }
        }
        for (&fact, &lit) in &ever {
            let givers = step.givers.get(&fact).into_iter().flatten().copied();
            cnf.implies(lit, givers.chain([before.get(fact)]));
        }
        ground(problem, cnf, &before, &gifts);
        let after = step.after(cnf, &before, |_| true);
        after.keep_apart(cnf);
        Self { point, actions, taken, before, after, rounds: Vec::new() }
    }

    /// Makes the edits run in rounds. In a round, no edit writes what another reads or writes.
    pub fn tighten(&mut self, cnf: &mut Cnf) {
        let (mut state, mut busy) = (self.before.clone(), Lit::TRUE);
        for _ in 0..ROUNDS {
            let (mut round, mut step) = offer(cnf, &self.actions);
            exclude(cnf, &step.writers);
            let mut safe = BTreeMap::<Fact, Lit>::new();
            for (action, taken) in self.actions.iter().zip(&mut round) {
                let lits = demand(cnf, action, taken, |cnf, fact| {
                    // What it overwrites itself, it has read by then, and nothing else may write.
                    let bytes = (0..fact.span().bytes)
                        .map(|byte| Span { start: fact.span().start + byte, bytes: 1 });
                    if bytes.clone().all(|byte| meets(&action.destroys, byte)) {
                        return state.get(fact);
                    }
                    *safe.entry(fact).or_insert_with(|| {
                        let written = step.written(cnf, fact.span());
                        cnf.needs_all([state.get(fact), !written])
                    })
                });
                action.gives.iter().zip(lits).for_each(|(&(fact, _), lit)| step.give(fact, lit));
            }
            state = step.after(cnf, &state, |_| true);
            // Idle rounds come last.
            round.iter().for_each(|taken| cnf.implies(taken.lit, [busy]));
            busy = cnf.needs_one(round.iter().map(|taken| taken.lit));
            self.rounds.push(round);
        }
        for (index, paid) in self.taken.iter().enumerate() {
            let times: Vec<Lit> = self.rounds.iter().map(|round| round[index].lit).collect();
            times.iter().for_each(|&lit| cnf.implies(lit, [paid.lit]));
            cnf.at_most_one(&times);
            cnf.implies(paid.lit, times);
        }
        self.after.0.iter().for_each(|(&fact, &lit)| cnf.implies(lit, [state.get(fact)]));
    }

    pub fn is_tight(&self) -> bool {
        !self.rounds.is_empty()
    }

    /// The edits that an assignment chooses, in order, if they have one.
    pub fn decode(&self, assignment: &Assignment) -> Option<Vec<Edit>> {
        let chosen = |all: &'_ [Taken]| -> Vec<usize> {
            (0..all.len()).filter(|&index| assignment.holds(all[index].lit)).collect()
        };
        let actions: Vec<&Action> =
            chosen(&self.taken).iter().map(|&index| &self.actions[index]).collect();
        if actions.is_empty() {
            return Some(Vec::new());
        } else if !self.is_tight() {
            let facts = |state: &State| -> BTreeSet<Fact> {
                state
                    .0
                    .iter()
                    .filter(|&(_, &lit)| assignment.holds(lit))
                    .map(|(&fact, _)| fact)
                    .collect()
            };
            return order::find(&actions, facts(&self.before), &facts(&self.after));
        }
        let mut edits = Vec::new();
        for round in &self.rounds {
            for (action, taken) in
                chosen(round).into_iter().map(|index| (&self.actions[index], &round[index]))
            {
                let picked = action.picks.iter().zip(&taken.picks).map(|(options, lits)| {
                    Some(options[lits.iter().position(|&lit| assignment.holds(lit))?].location)
                });
                edits.push(action.edit(picked.collect::<Option<_>>()?));
            }
        }
        Some(edits)
    }
}

/// Keeps edits from making a token out of nothing by copying it from one another.
fn ground(
    problem: &Problem,
    cnf: &mut Cnf,
    before: &State,
    gifts: &[(Token, Origin, &Action, Lit)],
) {
    let machine = problem.machine;
    let memory = machine.registers().iter().filter(|register| register.memory.is_some());
    let fixed_slots: Vec<Span> = memory.flat_map(|register| register.spans.clone()).collect();
    let is_memory =
        |span: Span| span.start >= machine.register_bytes() || meets(&fixed_slots, span);
    for token in gifts.iter().map(|gift| gift.0).collect::<BTreeSet<_>>() {
        let (mut seeds, mut arrivals) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
        for (fact, &lit) in before.0.iter().filter(|(fact, _)| fact.token == token) {
            seeds[usize::from(is_memory(fact.span()))].push(lit);
        }
        let mut carriers = Vec::new();
        for &(_, origin, action, lit) in gifts.iter().filter(|gift| gift.0 == token) {
            let side = usize::from(machine.is_memory(action.to));
            match (origin, action.expense) {
                (Origin::Made, _) => seeds[side].push(lit),
                (_, Expense::Move) => carriers.push((lit, 0)),
                _ => arrivals[side].push(lit),
            }
        }
        let seeds = seeds.map(|lits| cnf.needs_one(lits));
        // It crosses between registers and memory first from a side where it is from the start.
        let reached = [0, 1].map(|side| {
            let arrives = cnf.needs_one(arrivals[side].iter().copied());
            let crosses = cnf.needs_all([arrives, seeds[1 - side]]);
            cnf.needs_one([seeds[side], crosses])
        });
        carriers.extend(
            [0, 1].iter().flat_map(|&side| arrivals[side].iter().map(move |&lit| (lit, 1 - side))),
        );
        carriers.into_iter().for_each(|(lit, from)| cnf.implies(lit, [reached[from]]));
    }
}
