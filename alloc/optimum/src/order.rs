//! Puts a gap's edits in an order that works, by trying them.

use std::collections::BTreeSet;

use regproof_ir::Edit;
use rustc_hash::FxHashSet;

use super::actions::{Action, Origin, Pick};
use super::problem::{Fact, meets};

/// The states tried before it gives up, which only has the gap tightened.
const STATES: usize = 2_000;

type Facts = BTreeSet<Fact>;

struct Search<'a> {
    actions: &'a [&'a Action],
    goal: &'a Facts,
    seen: FxHashSet<(Vec<usize>, Facts)>,
}

/// Edits that make `goal` true, with none of the actions used twice.
pub fn find(actions: &[&Action], facts: Facts, goal: &Facts) -> Option<Vec<Edit>> {
    let mut search = Search { actions, goal, seen: FxHashSet::default() };
    let mut edits = search.finish((0..actions.len()).collect(), facts)?;
    edits.reverse();
    Some(edits)
}

/// Each way to take one pick from every list.
fn combinations<'a>(action: &'a Action, facts: &Facts) -> Vec<Vec<&'a Pick>> {
    action.picks.iter().fold(vec![Vec::new()], |heads, options| {
        let ready =
            options.iter().filter(|pick| pick.needs.iter().all(|fact| facts.contains(fact)));
        // Picks that destroy nothing are all as good as the first.
        let count =
            if options.iter().all(|pick| pick.destroys.is_empty()) { 1 } else { usize::MAX };
        let extend = |head: Vec<&'a Pick>| {
            let taken: Vec<_> = head.iter().flat_map(|pick| pick.destroys.clone()).collect();
            let apart =
                ready.clone().filter(move |pick| !pick.destroys.iter().any(|&s| meets(&taken, s)));
            apart.take(count).map(move |pick| [&head[..], &[pick]].concat())
        };
        heads.into_iter().flat_map(extend).collect()
    })
}

impl Search<'_> {
    /// The remaining edits, last first.
    fn finish(&mut self, left: Vec<usize>, facts: Facts) -> Option<Vec<Edit>> {
        let can_come =
            |fact: &Fact| left.iter().flat_map(|&i| &self.actions[i].gives).any(|g| g.0 == *fact);
        if self.goal.is_subset(&facts) {
            return Some(Vec::new());
        } else if !self.goal.difference(&facts).all(can_come)
            || self.seen.len() == STATES
            || !self.seen.insert((left.clone(), facts.clone()))
        {
            return None;
        }
        for &index in &left {
            let action = self.actions[index];
            for picks in combinations(action, &facts) {
                let is_spared = |fact: &Fact| {
                    let mut destroyed =
                        picks.iter().map(|pick| &pick.destroys).chain([&action.destroys]);
                    !destroyed.any(|spans| meets(spans, fact.span()))
                };
                let given = action.gives.iter().filter(|(_, origin)| match origin {
                    Origin::CarriedIf(source) => facts.contains(source),
                    _ => true,
                });
                let next = facts.iter().copied().filter(is_spared).chain(given.map(|gift| gift.0));
                let rest = left.iter().copied().filter(|&other| other != index);
                if let Some(mut edits) = self.finish(rest.collect(), next.collect()) {
                    edits.push(action.edit(picks.iter().map(|pick| pick.location).collect()));
                    return Some(edits);
                }
            }
        }
        None
    }
}
