//! Puts a gap's edits in an order that works, by a depth-first search.
//!
//! An order that it gives is right. If it gives none, the gap is only tightened, so it may give up.

use std::collections::BTreeSet;

use regproof_ir::Edit;
use rustc_hash::FxHashSet;

use crate::actions::{Action, Origin, Pick};
use crate::problem::Fact;
use crate::spans;

/// The states that it tries before it gives up.
const MAX_STATES: usize = 2_000;

pub type Facts = BTreeSet<Fact>;

/// Edits that make `goal` true, starting from `facts`, with none of the actions used twice.
pub fn find(actions: &[&Action], facts: Facts, goal: &Facts) -> Option<Vec<Edit>> {
    let mut search = Search { actions, goal, seen: FxHashSet::default() };
    let mut edits = search.finish(&Progress { unused: (0..actions.len()).collect(), facts })?;
    edits.reverse();
    Some(edits)
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Progress {
    /// The indices of the actions that have not run.
    unused: Vec<usize>,
    facts: Facts,
}

struct Search<'a> {
    actions: &'a [&'a Action],
    goal: &'a Facts,
    seen: FxHashSet<Progress>,
}

impl Search<'_> {
    /// The remaining edits, last first.
    fn finish(&mut self, progress: &Progress) -> Option<Vec<Edit>> {
        if self.goal.is_subset(&progress.facts) {
            return Some(Vec::new());
        }
        if self.is_hopeless(progress)
            || self.seen.len() == MAX_STATES
            || !self.seen.insert(progress.clone())
        {
            return None;
        }
        for &index in &progress.unused {
            let action = self.actions[index];
            for picks in ways_to_run(action, &progress.facts) {
                let next = Progress {
                    unused: progress
                        .unused
                        .iter()
                        .copied()
                        .filter(|&other| other != index)
                        .collect(),
                    facts: facts_after(action, &picks, &progress.facts),
                };
                if let Some(mut edits) = self.finish(&next) {
                    edits.push(action.edit(picks.iter().map(|pick| pick.location).collect()));
                    return Some(edits);
                }
            }
        }
        None
    }

    /// Whether the goal has a fact that does not hold, and that no unused action gives.
    fn is_hopeless(&self, progress: &Progress) -> bool {
        let gifts = || progress.unused.iter().flat_map(|&index| &self.actions[index].gives);
        let mut missing = self.goal.difference(&progress.facts);
        missing.any(|&fact| gifts().all(|gift| gift.fact != fact))
    }
}

/// Each way to take one pick from every list, such that their needs hold and no two destroy the
/// same byte.
fn ways_to_run<'a>(action: &'a Action, facts: &Facts) -> Vec<Vec<&'a Pick>> {
    let mut ways: Vec<Vec<&Pick>> = vec![Vec::new()];
    for options in &action.picks {
        let is_ready = |pick: &&Pick| pick.needs.iter().all(|fact| facts.contains(fact));
        let mut ready: Vec<&Pick> = options.iter().filter(is_ready).collect();
        // Picks that destroy nothing are all as good as the first.
        if options.iter().all(|pick| pick.destroys.is_empty()) {
            ready.truncate(1);
        }
        let mut longer = Vec::new();
        for way in &ways {
            for &pick in &ready {
                let clashes = |other: &&Pick| {
                    pick.destroys.iter().any(|&span| spans::meets(&other.destroys, span))
                };
                if !way.iter().any(clashes) {
                    longer.push([&way[..], &[pick]].concat());
                }
            }
        }
        ways = longer;
    }
    ways
}

fn facts_after(action: &Action, picks: &[&Pick], before: &Facts) -> Facts {
    let mut after = before.clone();
    after.retain(|fact| {
        !spans::meets(&action.destroys, fact.span())
            && !picks.iter().any(|pick| spans::meets(&pick.destroys, fact.span()))
    });
    for gift in &action.gives {
        let is_given = match gift.origin {
            Origin::Made | Origin::Carried => true,
            Origin::CarriedIf(source) => before.contains(&source),
        };
        if is_given {
            after.insert(gift.fact);
        }
    }
    after
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regproof_ir::{Location, Reg, Span};

    use super::*;
    use crate::actions::{Expense, Gift};
    use crate::brute_force::seeded;
    use crate::lanes::HolderId;
    use crate::numbering::ValueNumber;

    const REGISTERS: usize = 4;

    /// Register `reg` is byte `reg`, and starts with the bits that have its own number.
    fn holds(reg: usize, number: usize) -> Fact {
        Fact::new(Span { start: reg as u32, bytes: 1 }, ValueNumber::new(number))
    }

    fn facts(numbers: [usize; REGISTERS]) -> Facts {
        (0..REGISTERS).map(|reg| holds(reg, numbers[reg])).collect()
    }

    fn move_of(number: usize, to: usize, from: usize) -> Action {
        let location = |reg| Location::Reg(Reg::new(reg));
        let needs = vec![holds(from, number)];
        Action {
            expense: Expense::Move,
            holder: HolderId::new(0),
            to: location(to),
            repeat: None,
            picks: vec![vec![Pick { location: location(from), needs, destroys: Vec::new() }]],
            gives: vec![Gift { fact: holds(to, number), origin: Origin::Carried }],
            destroys: vec![holds(to, number).span()],
        }
    }

    #[test]
    fn a_swap_with_no_spare_register_has_no_order() {
        let swap = [&move_of(1, 0, 1), &move_of(0, 1, 0)];
        assert_eq!(find(&swap, facts([0, 1, 2, 3]), &facts([1, 0, 2, 3])), None);
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn the_moves_of_any_sequence_are_put_back_in_an_order_that_works(
            moves in prop::collection::vec((0..REGISTERS, 0..REGISTERS), 1..7),
        ) {
            let start = [0, 1, 2, 3];
            let mut goal = start;
            let mut actions = Vec::new();
            for (to, from) in moves {
                actions.push(move_of(goal[from], to, from));
                goal[to] = goal[from];
            }
            let backwards = Vec::from_iter(actions.iter().rev());
            let mut reached = start;
            for edit in find(&backwards, facts(start), &facts(goal)).unwrap() {
                let Edit::Move(edit) = edit else { unreachable!() };
                reached[edit.to.reg().unwrap().index()] = reached[edit.from.reg().unwrap().index()];
            }
            prop_assert_eq!(reached, goal);
        }
    }
}
