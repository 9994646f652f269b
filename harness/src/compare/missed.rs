//! Missed optimizations: the cases where one allocator is far worse than another, reduced.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use regproof_ir::Case;
use serde::Serialize;

use super::{Compare, is_compiler, is_optimum};
use crate::finding::{Fingerprint, file_word, with_remarks};
use crate::worker::Worker;
use crate::{Error, Judgement, Output, Setup, ordered, reduce, write_whole};

/// A smaller difference in cost is no missed optimization, whatever the ratio.
const LEAST_GAP: u64 = 4;
/// The longest spent on reducing one case. Only a reduction that runs Z3 or a compiler gets near.
const REDUCTION_TIME: Duration = Duration::from_secs(20);

/// A small case on which an allocator is far worse than a rival.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Missed {
    /// The allocator.
    pub allocator: String,
    /// Its cost on the reduced case.
    pub cost: u64,
    /// The rival.
    pub rival: String,
    /// The rival's cost on the reduced case.
    pub rival_cost: u64,
    /// The target.
    pub target: String,
    /// The size of the reduced case.
    pub instructions: usize,
    /// The name of the function that it was reduced from.
    pub origin: String,
    /// The file that holds it with the allocator's allocation, if it is saved.
    pub case: Option<PathBuf>,
    /// The same with the rival's.
    pub rival_case: Option<PathBuf>,
    /// The text of those two.
    #[serde(skip)]
    pub texts: [String; 2],
}

struct Candidate {
    case: Case,
    /// The allocator and its rival.
    pair: [usize; 2],
    gap: u64,
}

/// For each allocator, the cases where it is furthest behind.
pub struct Shortlist<'a> {
    compare: &'a Compare,
    setup: &'a Setup,
    worst: Vec<Vec<Candidate>>,
}

impl<'a> Shortlist<'a> {
    pub fn new(compare: &'a Compare, setup: &'a Setup) -> Self {
        Self { compare, setup, worst: setup.allocators.iter().map(|_| Vec::new()).collect() }
    }

    fn is_far_worse(&self, cost: u64, rival: u64) -> bool {
        cost >= rival + LEAST_GAP && cost as f64 >= rival as f64 * self.compare.factor
    }

    /// Notes a case if allocator number `which` is far worse on it than another, and says if it is.
    pub fn consider(&mut self, case: &Case, which: usize, costs: &[Option<u64>]) -> bool {
        let (all, Some(cost)) = (&self.setup.allocators, costs[which]) else { return false };
        let rivals =
            (0..all.len()).filter(|&rival| is_compiler(&all[rival]) == is_compiler(&all[which]));
        let better =
            rivals.filter_map(|rival| Some((is_optimum(&all[rival]), costs[rival]?, rival)));
        // What a real allocator does better is the more use to know, so the optimum comes last.
        let best = better.filter(|&(_, rival, _)| self.is_far_worse(cost, rival)).min();
        let Some((_, rival_cost, rival)) = best else { return false };
        let worst = &mut self.worst[which];
        worst.push(Candidate { case: case.clone(), pair: [which, rival], gap: cost - rival_cost });
        worst.sort_by_key(|found| (is_optimum(&all[found.pair[1]]), std::cmp::Reverse(found.gap)));
        worst.truncate(self.compare.keep);
        true
    }

    /// Reduces and saves the cases. Those that come to the same are listed once.
    pub fn reduce(&self) -> Result<Vec<Missed>, Error> {
        let (candidates, mut all) = (Vec::from_iter(self.worst.iter().flatten()), Vec::new());
        let begin = || {
            let (mut worker, candidates) = (Worker::start(self.setup)?, &candidates);
            Ok(move |index: u64| Some(self.reduced(&mut worker, candidates.get(index as usize)?)))
        };
        let mut seen = Vec::new();
        ordered::run(self.setup, 0, 1, begin, |reduced| {
            if let Some((id, mut missed)) = reduced.filter(|(id, _)| !seen.contains(id)) {
                self.save(&id, &mut missed)?;
                seen.push(id);
                all.push(missed);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(all)
    }

    /// Nothing, if the allocators do not give the same costs again.
    fn reduced(&self, worker: &mut Worker, candidate: &Candidate) -> Option<(Fingerprint, Missed)> {
        let (quick, deadline) = (self.setup.judge.quick(), Instant::now() + REDUCTION_TIME);
        let out_of_time = || self.setup.is_stopped() || Instant::now() > deadline;
        let [own, rival] = candidate.pair;
        let mut case = reduce::reduce(&candidate.case, &out_of_time, &mut |case, later| {
            let mut cost = |which| Some(worker.probe(which, &quick, case, later).usage(case)?.cost);
            let own = cost(own).filter(|&own| own >= LEAST_GAP);
            own.is_some_and(|own| cost(rival).is_some_and(|rival| self.is_far_worse(own, rival)))
        });
        let judgements = candidate.pair.map(|which| worker.attempt(which, &case).1);
        let [Some(usage), Some(rival_usage)] = judgements.each_ref().map(|j| j.usage(&case)) else {
            return None;
        };
        let [allocator, rival] = candidate.pair.map(|which| self.setup.allocators[which].name());
        (case.function.name, case.allocation, case.expect) = ("missed".into(), None, Vec::new());
        let id = Fingerprint::of(&[allocator, rival, &case.to_text()]);
        let text = |Judgement { allocation, .. }| {
            case.allocation = allocation;
            case.to_text()
        };
        let missed = Missed {
            texts: judgements.map(text),
            allocator: allocator.into(),
            cost: usage.cost,
            rival: rival.into(),
            rival_cost: rival_usage.cost,
            target: case.machine.name().into(),
            instructions: case.function.insts.len(),
            origin: candidate.case.function.name.to_string(),
            case: None,
            rival_case: None,
        };
        self.is_far_worse(missed.cost, missed.rival_cost).then_some((id, missed))
    }

    fn save(&self, id: &Fingerprint, missed: &mut Missed) -> Result<(), Error> {
        let (Output::Findings(dir) | Output::Resumable(dir)) = &self.compare.output else {
            return Ok(());
        };
        let Missed { allocator, cost, rival, rival_cost, .. } = &*missed;
        let stem = format!("{}-vs-{}-{id}", file_word(allocator), file_word(rival));
        let paths = [".rp", ".rival.rp"].map(|end| dir.join("missed").join(format!("{stem}{end}")));
        for ((path, text), by) in paths.iter().zip(&missed.texts).zip([allocator, rival]) {
            let flags = [allocator, rival].map(|name| ["--allocator".into(), name.clone()]);
            let remarks = [
                format!("{allocator} costs {cost}, and {rival} {rival_cost}. This is from {by}."),
                format!("Replay: {}", self.setup.command("compare", path, flags.concat())),
            ];
            write_whole(path, with_remarks(text, remarks).as_bytes())?;
        }
        [missed.case, missed.rival_case] = paths.map(Some);
        Ok(())
    }
}
