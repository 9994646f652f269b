//! What the unit tests compare with: clauses decided by trying, with no solver.

use proptest::test_runner::{Config, RngSeed};

use crate::cnf::{Cnf, Lit};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

pub fn fresh_lits(cnf: &mut Cnf, count: usize) -> Vec<Lit> {
    (0..count).map(|_| cnf.fresh()).collect()
}

/// Each way to give values to these literals, as the literals that are then true.
pub fn assignments(lits: &[Lit]) -> impl Iterator<Item = Vec<Lit>> {
    (0..1u32 << lits.len()).map(move |mask| {
        let signed = |(index, &lit): (usize, &Lit)| if mask >> index & 1 == 1 { lit } else { !lit };
        lits.iter().enumerate().map(signed).collect()
    })
}

/// How many of `lits` an assignment makes true.
pub fn count_true(assignment: &[Lit], lits: &[Lit]) -> usize {
    lits.iter().filter(|&lit| *lit == Lit::TRUE || assignment.contains(lit)).count()
}

/// Whether the clauses can hold with all of `given` true.
pub fn satisfiable(clauses: &[Vec<Lit>], given: &[Lit]) -> bool {
    if given.iter().any(|&lit| lit == Lit::FALSE || given.contains(&!lit)) {
        return false;
    }
    let open = clauses.iter().filter(|clause| count_true(given, clause) == 0);
    let choices = |clause: &&Vec<Lit>| clause.iter().filter(|&&lit| !given.contains(&!lit)).count();
    let Some(tightest) = open.min_by_key(choices) else { return true };
    tightest.iter().any(|&lit| satisfiable(clauses, &[given, &[lit]].concat()))
}
