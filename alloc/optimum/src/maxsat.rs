//! Least cost by unsatisfiable cores: the OLL algorithm, with stratification.
//!
//! The objective is a set of *thresholds*, each of which says that a counter reaches a count, and
//! has a weight. The solver is asked to reach none. If it can't, it names a *core*: thresholds of
//! which one must be reached. The least weight among them is then certain to be paid. It moves from
//! each of them to the lower bound, and is charged again for all that go beyond the first.
//!
//! So between calls, the cost of any assignment is the lower bound plus the weights of the
//! thresholds that it reaches. The bound is proved at every moment, and an assignment that reaches
//! none is optimal. Clauses may be added between calls.

use std::collections::BTreeMap;

use index_vec::IndexVec;

use crate::cnf::{Cnf, Lit};
use crate::sat::{Answer, Budget, Exhausted, Sat};
use crate::totalizer::Totalizer;

index_vec::define_index_type! { struct CounterId = u32; }

/// The conflicts spent on showing that a core can do without one of its members.
const TRIM_CONFLICTS: u32 = 300;

/// Literals of which each costs the same if it is true. Cores speak of how many of a group are true
/// and not of which, so a group should hold literals that can stand for one another.
pub struct CostGroup<'a> {
    pub weight: u64,
    pub lits: &'a [Lit],
}

#[derive(Debug, PartialEq, Eq)]
pub enum Minimum {
    /// The solver holds an assignment whose cost is the lower bound.
    Found,
    /// The clauses have no assignment at all.
    Unsatisfiable,
}

/// That at least `count` inputs of a counter are true.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Threshold {
    counter: CounterId,
    count: usize,
}

/// A core whose weight is in the lower bound, and that has yet to be relaxed.
struct PaidCore {
    thresholds: Vec<Threshold>,
    /// For each threshold, the literal that is true if it is reached.
    reached: Vec<Lit>,
    weight: u64,
}

pub struct Objective {
    counters: IndexVec<CounterId, Totalizer>,
    /// No weight is zero.
    weights: BTreeMap<Threshold, u64>,
    /// Thresholds lighter than this are left free for now, as heavy cores raise the bound faster.
    stratum: u64,
    lower_bound: u64,
}

impl Objective {
    pub fn new<'a>(groups: impl IntoIterator<Item = CostGroup<'a>>) -> Self {
        let mut objective = Self {
            counters: IndexVec::new(),
            weights: BTreeMap::new(),
            stratum: 0,
            lower_bound: 0,
        };
        for group in groups {
            if group.weight > 0 {
                // The next count is charged when a core shows that this one can be reached.
                let counter = objective.counters.push(Totalizer::new(group.lits));
                objective.charge(Threshold { counter, count: 1 }, group.weight);
            }
        }
        if let Some(heaviest) = objective.weights.values().max() {
            objective.stratum = heaviest.div_ceil(2);
        }
        objective
    }

    /// No assignment costs less.
    pub fn lower_bound(&self) -> u64 {
        self.lower_bound
    }

    /// Raises the lower bound until an assignment meets it.
    pub fn minimize(
        &mut self,
        cnf: &mut Cnf,
        sat: &mut Sat,
        budget: &mut Budget,
    ) -> Result<Minimum, Exhausted> {
        // Cores are collected for as long as there are any, and only then made into counters.
        let mut unrelaxed = Vec::new();
        loop {
            let avoided = self.assumptions(cnf);
            match sat.decide(cnf, &Vec::from_iter(avoided.keys().copied()), budget)? {
                Answer::Core(core) => {
                    let core = trim(core, cnf, sat, budget)?;
                    if core.is_empty() {
                        return Ok(Minimum::Unsatisfiable);
                    }
                    unrelaxed.push(self.pay_for(&core, &avoided));
                }
                Answer::Sat if !unrelaxed.is_empty() => {
                    for core in unrelaxed.drain(..) {
                        self.relax(core, cnf);
                    }
                }
                Answer::Sat => {
                    let lighter = self.weights.values().filter(|&&weight| weight < self.stratum);
                    let Some(heaviest) = lighter.max() else { return Ok(Minimum::Found) };
                    self.stratum = heaviest.div_ceil(2);
                }
            }
        }
    }

    /// The thresholds of the stratum, each by the literal that says that it is not reached.
    fn assumptions(&mut self, cnf: &mut Cnf) -> BTreeMap<Lit, Threshold> {
        let mut avoided = BTreeMap::new();
        for (&threshold, &weight) in &self.weights {
            if weight >= self.stratum {
                let reached = self.counters[threshold.counter].at_least(threshold.count, cnf);
                avoided.insert(!reached, threshold);
            }
        }
        avoided
    }

    /// Moves the least weight of a core from each of its thresholds to the lower bound.
    fn pay_for(&mut self, core: &[Lit], avoided: &BTreeMap<Lit, Threshold>) -> PaidCore {
        let thresholds = Vec::from_iter(core.iter().map(|lit| avoided[lit]));
        let weights = thresholds.iter().map(|threshold| self.weights[threshold]);
        let weight = weights.min().expect("the core is not empty");
        self.lower_bound += weight;
        for &threshold in &thresholds {
            let left = self.weights[&threshold] - weight;
            if left == 0 {
                self.weights.remove(&threshold);
            } else {
                self.weights.insert(threshold, left);
            }
        }
        PaidCore { thresholds, reached: core.iter().map(|&lit| !lit).collect(), weight }
    }

    /// One threshold of the core has been paid for. Each further one, and each higher one, has not.
    fn relax(&mut self, core: PaidCore, cnf: &mut Cnf) {
        for Threshold { counter, count } in core.thresholds {
            self.charge(Threshold { counter, count: count + 1 }, core.weight);
        }
        let counter = self.counters.push(Totalizer::new(&core.reached));
        self.charge(Threshold { counter, count: 2 }, core.weight);
        // This follows from the other clauses, and spares the solver finding it again.
        cnf.add(core.reached);
    }

    fn charge(&mut self, threshold: Threshold, weight: u64) {
        debug_assert!(weight > 0);
        if threshold.count <= self.counters[threshold.counter].input_count() {
            *self.weights.entry(threshold).or_default() += weight;
        }
    }
}

/// Drops the members that a core is soon seen not to need. A smaller core makes a smaller counter.
fn trim(
    mut core: Vec<Lit>,
    cnf: &mut Cnf,
    sat: &mut Sat,
    budget: &mut Budget,
) -> Result<Vec<Lit>, Exhausted> {
    for member in core.clone() {
        if !core.contains(&member) {
            continue;
        }
        let others: Vec<Lit> = core.iter().copied().filter(|&lit| lit != member).collect();
        if let Some(Answer::Core(smaller)) =
            sat.try_to_decide(cnf, &others, TRIM_CONFLICTS, budget)?
        {
            core = smaller;
        }
    }
    Ok(core)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::brute_force::{assignments, count_true, fresh_lits, satisfiable, seeded};

    const VARIABLES: usize = 8;

    /// Each literal is a variable's index, and whether it is positive. Most are, so that some
    /// variables must be paid for.
    type Clauses = Vec<Vec<(usize, bool)>>;

    fn clauses() -> impl Strategy<Value = Clauses> {
        let lit = (0..VARIABLES, prop::bool::weighted(0.8));
        prop::collection::vec(prop::collection::vec(lit, 1..4), 1..10)
    }

    struct Instance {
        cnf: Cnf,
        variables: Vec<Lit>,
        clauses: Vec<Vec<Lit>>,
        weights: [u64; 3],
    }

    impl Instance {
        fn new(weights: [u64; 3]) -> Self {
            let mut cnf = Cnf::default();
            let variables = fresh_lits(&mut cnf, VARIABLES);
            Self { cnf, variables, clauses: Vec::new(), weights }
        }

        fn add(&mut self, clauses: &Clauses) {
            for clause in clauses {
                let lit = |&(index, positive): &(usize, bool)| {
                    if positive { self.variables[index] } else { !self.variables[index] }
                };
                let lits = Vec::from_iter(clause.iter().map(lit));
                self.cnf.add(lits.clone());
                self.clauses.push(lits);
            }
        }

        fn groups(&self) -> impl Iterator<Item = CostGroup<'_>> {
            let groups = [&self.variables[..4], &self.variables[4..7], &self.variables[7..]];
            groups.into_iter().zip(self.weights).map(|(lits, weight)| CostGroup { weight, lits })
        }

        fn cost(&self, assignment: &[Lit]) -> u64 {
            self.groups()
                .map(|group| group.weight * count_true(assignment, group.lits) as u64)
                .sum()
        }

        fn least_cost(&self) -> Option<u64> {
            let models = assignments(&self.variables).filter(|all| satisfiable(&self.clauses, all));
            models.map(|model| self.cost(&model)).min()
        }
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn the_minimum_is_that_of_brute_force_and_stays_so_as_clauses_are_added(
            weights in [0..4u64, 1..4u64, 1..20u64],
            rounds in [clauses(), clauses()],
        ) {
            let mut instance = Instance::new(weights);
            let mut objective = Objective::new(instance.groups());
            let mut sat = Sat::new();
            let mut budget = Budget { left: u64::MAX, is_stopped: &|| false };
            for clauses in &rounds {
                instance.add(clauses);
                let minimum = objective.minimize(&mut instance.cnf, &mut sat, &mut budget).unwrap();
                let Some(least) = instance.least_cost() else {
                    prop_assert_eq!(minimum, Minimum::Unsatisfiable);
                    break;
                };
                prop_assert_eq!(minimum, Minimum::Found);
                prop_assert_eq!(objective.lower_bound(), least);
                let found = sat.assignment().unwrap();
                let signed = |&lit: &Lit| if found.holds(lit) { lit } else { !lit };
                let model = Vec::from_iter(instance.variables.iter().map(signed));
                prop_assert!(satisfiable(&instance.clauses, &model));
                prop_assert_eq!(instance.cost(&model), least);
            }
        }
    }

    #[test]
    fn a_search_that_is_cut_short_claims_no_minimum_and_leaves_a_true_bound() {
        let mut bounds = Vec::new();
        for questions in 0.. {
            let mut instance = Instance::new([1, 2, 9]);
            instance
                .add(&(0..VARIABLES).map(|at| vec![(at, true), ((at + 1) % 8, true)]).collect());
            let least = instance.least_cost().unwrap();
            let mut objective = Objective::new(instance.groups());
            let asked = std::sync::atomic::AtomicUsize::new(0);
            let is_stopped =
                || asked.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= questions;
            let mut budget = Budget { left: u64::MAX, is_stopped: &is_stopped };
            let result = objective.minimize(&mut instance.cnf, &mut Sat::new(), &mut budget);
            assert!(objective.lower_bound() <= least);
            bounds.push(objective.lower_bound());
            if result.is_ok() {
                assert_eq!(objective.lower_bound(), least);
                break;
            }
        }
        bounds.dedup();
        assert!(bounds.is_sorted() && bounds.len() > 2, "{bounds:?}");
    }
}
