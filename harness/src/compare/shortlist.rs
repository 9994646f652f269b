//! The cases where one allocator is far worse than another, and their reduction.
//!
//! An allocator is known here by its index in the set-up.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use regproof_ir::Case;
use regproof_setup::{Error, Nature};

use super::missed::Missed;
use crate::fingerprint::Fingerprint;
use crate::output::Output;
use crate::setup::Setup;
use crate::worker::Worker;
use crate::{ordered, reduce};

/// A smaller difference in cost is no missed optimization, whatever the ratio.
const LEAST_GAP: u64 = 4;
/// The longest spent on reducing one case. Only a reduction that runs Z3 or a compiler gets near.
const REDUCTION_TIME: Duration = Duration::from_secs(20);

/// A case on which an allocator is far worse than a rival.
struct Entry {
    case: Case,
    allocator: usize,
    rival: Rival,
    /// How much more the allocator's allocation costs.
    gap: u64,
}

/// An allocator that does better. The least of these is the best one to show.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rival {
    /// What a real allocator does better is the more use to know, so the optimum comes last.
    is_optimum: bool,
    cost: u64,
    index: usize,
}

/// For each allocator, the cases where it is furthest behind.
pub struct Shortlist<'a> {
    setup: &'a Setup,
    /// How many times as high a far worse cost is.
    factor: f64,
    /// How many entries each allocator keeps.
    keep: usize,
    /// Each allocator's entries, the best to show first.
    entries: Vec<Vec<Entry>>,
}

impl<'a> Shortlist<'a> {
    pub fn new(setup: &'a Setup, factor: f64, keep: usize) -> Self {
        let entries = setup.allocators.iter().map(|_| Vec::new()).collect();
        Self { setup, factor, keep, entries }
    }

    fn is_far_worse(&self, cost: u64, rival_cost: u64) -> bool {
        cost >= rival_cost + LEAST_GAP && cost as f64 >= rival_cost as f64 * self.factor
    }

    /// Notes a case if an allocator is far worse on it than another, and says whether it is.
    /// `costs` has the cost of each allocator whose allocation is verified.
    pub fn consider(&mut self, case: &Case, allocator: usize, costs: &[Option<u64>]) -> bool {
        let Some(cost) = costs[allocator] else { return false };
        let Some(rival) = self.best_rival(allocator, cost, costs) else { return false };
        let entries = &mut self.entries[allocator];
        entries.push(Entry { case: case.clone(), allocator, rival, gap: cost - rival.cost });
        entries.sort_by_key(|entry| (entry.rival.is_optimum, Reverse(entry.gap)));
        entries.truncate(self.keep);
        true
    }

    fn best_rival(&self, allocator: usize, cost: u64, costs: &[Option<u64>]) -> Option<Rival> {
        let is_compiler = self.setup.allocators[allocator].nature() == Nature::Compiler;
        let mut rivals = Vec::new();
        for (index, other) in self.setup.allocators.iter().enumerate() {
            // A compiler has other registers, so only another compiler is a fair rival to it.
            let is_comparable = (other.nature() == Nature::Compiler) == is_compiler;
            if let Some(other_cost) = costs[index]
                && is_comparable
                && self.is_far_worse(cost, other_cost)
            {
                let is_optimum = other.nature() == Nature::Optimum;
                rivals.push(Rival { is_optimum, cost: other_cost, index });
            }
        }
        rivals.into_iter().min()
    }

    /// Reduces and saves the cases. Those that come to the same are listed once.
    pub fn reduce(&self, output: &Output) -> Result<Vec<Missed>, Error> {
        let entries: &[&Entry] = &self.entries.iter().flatten().collect::<Vec<_>>();
        let start_worker = || {
            let mut worker = Worker::start(self.setup)?;
            Ok(move |index: u64| {
                let entry = entries.get(index as usize)?;
                Some(self.reduce_entry(&mut worker, entry))
            })
        };
        let mut seen = Vec::new();
        let mut all = Vec::new();
        ordered::run(self.setup, start_worker, |reduced| {
            if let Some((id, mut missed)) = reduced
                && !seen.contains(&id)
            {
                if let Output::Findings(folder) | Output::Resumable(folder) = output {
                    missed.save(&id, folder, self.setup)?;
                }
                seen.push(id);
                all.push(missed);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(all)
    }

    /// Gives nothing if the allocators, run again on the reduced case, are not far apart.
    fn reduce_entry(&self, worker: &mut Worker, entry: &Entry) -> Option<(Fingerprint, Missed)> {
        let mut case = self.smallest_case(worker, entry);
        // The reduction asked only the quickest oracle. What is reported has passed them all.
        let (_, own) = worker.attempt(entry.allocator, &case);
        let (_, rivals) = worker.attempt(entry.rival.index, &case);
        let cost = own.usage(&case)?.cost;
        let rival_cost = rivals.usage(&case)?.cost;
        if !self.is_far_worse(cost, rival_cost) {
            return None;
        }

        let allocator = self.setup.allocators[entry.allocator].name();
        let rival = self.setup.allocators[entry.rival.index].name();
        case.function.name = "missed".into();
        case.allocation = None;
        case.expect.clear();
        let id = Fingerprint::of(&[allocator, rival, &case.to_text()]);
        case.allocation = own.allocation;
        let own_text = case.to_text();
        case.allocation = rivals.allocation;
        let rival_text = case.to_text();
        let missed = Missed {
            allocator: allocator.into(),
            cost,
            rival: rival.into(),
            rival_cost,
            target: case.machine.name().into(),
            instructions: case.function.insts.len(),
            origin: entry.case.function.name.to_string(),
            case: None,
            rival_case: None,
            texts: [own_text, rival_text],
        };
        Some((id, missed))
    }

    fn smallest_case(&self, worker: &mut Worker, entry: &Entry) -> Case {
        let judge = self.setup.judge.quick();
        let deadline = Instant::now() + REDUCTION_TIME;
        let out_of_time = || self.setup.is_stopped() || Instant::now() > deadline;
        reduce::reduce(&entry.case, &out_of_time, &mut |candidate, later| {
            let mut cost_of = |allocator| {
                let judgement = worker.probe(allocator, &judge, candidate, later);
                Some(judgement.usage(candidate)?.cost)
            };
            let Some(cost) = cost_of(entry.allocator) else { return false };
            // No rival can be far below so small a cost, and the rival may be slow to ask.
            if cost < LEAST_GAP {
                return false;
            }
            cost_of(entry.rival.index).is_some_and(|rival_cost| self.is_far_worse(cost, rival_cost))
        })
    }
}

#[cfg(test)]
mod tests {
    use regproof_ir::Features;
    use regproof_setup::Contender;

    use super::*;
    use crate::cases::Cases;

    #[test]
    fn the_widest_gaps_to_real_rivals_are_kept_before_any_to_the_optimum() {
        let mut allocators = Contender::defaults();
        allocators.truncate(2);
        allocators.push(Contender::optimal());
        let setup = Setup::new(allocators);
        let case = Cases::default().get(0, Features::NONE);
        let mut shortlist = Shortlist::new(&setup, 2.0, 3);
        let mut consider = |costs: [u64; 3]| shortlist.consider(&case, 0, &costs.map(Some));

        assert!(!consider([3, 0, 0]), "the gap is too small");
        assert!(!consider([19, 10, 10]), "the factor is too small");
        assert!(consider([50, 50, 0]));
        assert!(consider([8, 4, 0]));
        assert!(consider([90, 90, 0]));
        assert!(consider([20, 10, 0]));
        let kept = shortlist.entries[0].iter().map(|entry| (entry.rival.index, entry.gap));
        assert_eq!(kept.collect::<Vec<_>>(), [(1, 10), (1, 4), (2, 90)]);
    }
}
