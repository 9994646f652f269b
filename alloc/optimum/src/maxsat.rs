//! Least cost by unsatisfiable cores: the OLL algorithm, with stratification.
//!
//! The cost is always `lower` plus the weights of the counts that are reached. So `lower` is a
//! proved bound at every moment, and an assignment that reaches no count with a weight is optimal.
//! Clauses may be added between calls.

use std::collections::BTreeMap;

use index_vec::IndexVec;

use super::cnf::{Cnf, Lit};
use super::sat::{Answer, Budget, Exhausted, Sat};

index_vec::define_index_type! { struct CounterId = u32; }

/// The conflicts spent on showing that a core can do without one of its members.
const TRIM_EFFORT: u32 = 300;

/// A totalizer, built only as far as it is asked.
struct Counter {
    inputs: usize,
    halves: Option<Box<[Counter; 2]>>,
    /// Entry `k` is true if more than `k` inputs are.
    outputs: Vec<Lit>,
}

impl Counter {
    fn new(inputs: &[Lit]) -> Self {
        let (left, right) = inputs.split_at(inputs.len() / 2);
        match left {
            [] => Self { inputs: 1, halves: None, outputs: right.to_vec() },
            _ => {
                let halves = Some(Box::new([left, right].map(Self::new)));
                Self { inputs: inputs.len(), halves, outputs: Vec::new() }
            }
        }
    }

    /// A literal that is true if at least `count` inputs are.
    fn reaches(&mut self, count: usize, cnf: &mut Cnf) -> Lit {
        if count == 0 || count > self.inputs {
            return if count == 0 { Lit::TRUE } else { Lit::FALSE };
        }
        while let Some([left, right]) =
            self.halves.as_deref_mut().filter(|_| self.outputs.len() < count)
        {
            let (output, sum) = (cnf.fresh(), self.outputs.len() + 1);
            for share in 0..=sum {
                let parts = [left.reaches(share, cnf), right.reaches(sum - share, cnf)];
                cnf.add([!parts[0], !parts[1], output]);
            }
            self.outputs.push(output);
        }
        self.outputs[count - 1]
    }
}

/// That a counter reaches a count.
type Count = (CounterId, usize);

pub struct Objective {
    counters: IndexVec<CounterId, Counter>,
    weights: BTreeMap<Count, u64>,
    /// Lighter counts are left free for now.
    stratum: u64,
    pub lower: u64,
}

impl Objective {
    /// Each true literal of a group costs the group's weight. Cores speak of how many of a group
    /// are true and not of which, so a group should hold literals that can stand for one another.
    pub fn new<'a>(groups: impl IntoIterator<Item = (u64, &'a [Lit])>) -> Self {
        let mut objective =
            Self { counters: IndexVec::new(), weights: BTreeMap::new(), stratum: 0, lower: 0 };
        for (weight, lits) in groups.into_iter().filter(|&(weight, _)| weight > 0) {
            let counter = objective.counters.push(Counter::new(lits));
            objective.charge((counter, 1), weight);
        }
        objective.stratum = objective.weights.values().max().map_or(0, |most| most.div_ceil(2));
        objective
    }

    fn charge(&mut self, count: Count, weight: u64) {
        if count.1 <= self.counters[count.0].inputs {
            *self.weights.entry(count).or_default() += weight;
        }
    }

    /// Leaves `sat` with an assignment of cost `lower`. False if the clauses have none at all.
    pub fn minimize(
        &mut self,
        cnf: &mut Cnf,
        sat: &mut Sat,
        budget: &mut Budget,
    ) -> Result<bool, Exhausted> {
        // Cores are collected for as long as there are any, and only then made into counters.
        let mut cores: Vec<(Vec<(Lit, Count)>, u64)> = Vec::new();
        loop {
            let heavy = self.weights.iter().filter(|&(_, &weight)| weight >= self.stratum);
            let assumed: BTreeMap<Lit, Count> = heavy
                .map(|(&(id, count), _)| (!self.counters[id].reaches(count, cnf), (id, count)))
                .collect();
            match sat.decide(cnf, &assumed.keys().copied().collect::<Vec<_>>(), budget)? {
                Answer::Core(core) => {
                    let core = trim(core, cnf, sat, budget)?;
                    let core: Vec<_> = core.iter().map(|lit| (!*lit, assumed[lit])).collect();
                    let Some(least) = core.iter().map(|(_, count)| self.weights[count]).min()
                    else {
                        return Ok(false);
                    };
                    self.lower += least;
                    for (_, count) in &core {
                        self.weights.entry(*count).and_modify(|weight| *weight -= least);
                    }
                    self.weights.retain(|_, weight| *weight > 0);
                    cores.push((core, least));
                }
                Answer::Sat if !cores.is_empty() => {
                    cores.drain(..).for_each(|(core, weight)| self.relax(&core, weight, cnf));
                }
                Answer::Sat => match self.weights.values().filter(|&&w| w < self.stratum).max() {
                    Some(next) => self.stratum = next.div_ceil(2),
                    None => return Ok(true),
                },
            }
        }
    }

    /// One count of the core has been paid for. Each further one, and each higher one, is not.
    fn relax(&mut self, core: &[(Lit, Count)], weight: u64, cnf: &mut Cnf) {
        core.iter().for_each(|&(_, (id, count))| self.charge((id, count + 1), weight));
        let reached: Vec<Lit> = core.iter().map(|&(lit, _)| lit).collect();
        let counter = self.counters.push(Counter::new(&reached));
        self.charge((counter, 2), weight);
        cnf.add(reached);
    }
}

/// Drops the members that a core is soon seen not to need.
fn trim(
    mut core: Vec<Lit>,
    cnf: &mut Cnf,
    sat: &mut Sat,
    budget: &mut Budget,
) -> Result<Vec<Lit>, Exhausted> {
    for member in core.clone() {
        let others: Vec<Lit> = core.iter().copied().filter(|&lit| lit != member).collect();
        if others.len() < core.len()
            && let Some(Answer::Core(smaller)) =
                sat.solve(cnf, &others, Some(TRIM_EFFORT), budget)?
        {
            core = smaller;
        }
    }
    Ok(core)
}
