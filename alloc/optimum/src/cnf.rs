//! Boolean formulas as clauses.
//!
//! Each helper defines its literal in the one direction that it says (the encoding of Plaisted and
//! Greenbaum), and never restricts the literals that it is given.

use std::ops::Not;

/// A variable or its negation: twice the variable's number, plus one if it is negated. Variable 0
/// is always true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Lit(u32);

impl Lit {
    pub const TRUE: Self = Self(0);
    pub const FALSE: Self = Self(1);

    pub fn variable(self) -> usize {
        self.0 as usize / 2
    }

    pub fn is_negated(self) -> bool {
        self.0 % 2 == 1
    }
}

impl Not for Lit {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// Up to this many literals exclude one another pair by pair.
const PAIRWISE: usize = 5;
/// Of more than that, this many at a time are put under one new literal.
const GROUP: usize = 3;

#[derive(Default)]
pub struct Cnf {
    last_variable: u32,
    /// The clauses that no solver has taken yet. None mentions variable 0.
    pending: Vec<Vec<Lit>>,
    literal_count: usize,
}

impl Cnf {
    pub fn fresh(&mut self) -> Lit {
        self.last_variable += 1;
        Lit(self.last_variable * 2)
    }

    /// The number of variables, with variable 0.
    pub fn variable_count(&self) -> usize {
        self.last_variable as usize + 1
    }

    /// The number of literals in all clauses so far, taken or not.
    pub fn literal_count(&self) -> usize {
        self.literal_count
    }

    /// Hands over the clauses that were added since the last call.
    pub fn take_pending(&mut self) -> Vec<Vec<Lit>> {
        std::mem::take(&mut self.pending)
    }

    /// One of these is true.
    pub fn add(&mut self, clause: impl IntoIterator<Item = Lit>) {
        let clause: Vec<Lit> = clause.into_iter().filter(|&lit| lit != Lit::FALSE).collect();
        if !clause.contains(&Lit::TRUE) {
            self.literal_count += clause.len();
            self.pending.push(clause);
        }
    }

    /// If `premise` is true, so is one of `options`.
    pub fn implies(&mut self, premise: Lit, options: impl IntoIterator<Item = Lit>) {
        self.add(options.into_iter().chain([!premise]));
    }

    /// A literal that is true only if one of these is.
    pub fn needs_one(&mut self, options: impl IntoIterator<Item = Lit>) -> Lit {
        let options: Vec<Lit> = options.into_iter().filter(|&lit| lit != Lit::FALSE).collect();
        match options[..] {
            [] => Lit::FALSE,
            [only] => only,
            _ if options.contains(&Lit::TRUE) => Lit::TRUE,
            _ => {
                let lit = self.fresh();
                self.implies(lit, options);
                lit
            }
        }
    }

    /// A literal that is true only if all of these are.
    pub fn needs_all(&mut self, parts: impl IntoIterator<Item = Lit>) -> Lit {
        let parts: Vec<Lit> = parts.into_iter().filter(|&lit| lit != Lit::TRUE).collect();
        match parts[..] {
            [] => Lit::TRUE,
            [only] => only,
            _ if parts.contains(&Lit::FALSE) => Lit::FALSE,
            _ => {
                let lit = self.fresh();
                for part in parts {
                    self.implies(lit, [part]);
                }
                lit
            }
        }
    }

    /// A literal that is true if any of these is.
    pub fn follows_any(&mut self, causes: impl IntoIterator<Item = Lit>) -> Lit {
        !self.needs_all(causes.into_iter().map(Not::not))
    }

    /// At most one of these is true. The number of clauses is linear in theirs.
    pub fn at_most_one(&mut self, lits: &[Lit]) {
        if lits.len() <= PAIRWISE {
            self.exclude_pairwise(lits);
            return;
        }
        // The literal that stands for a group joins the end of the queue.
        let mut queue = lits.to_vec();
        let mut next = 0;
        while queue.len() - next > PAIRWISE {
            let group = &queue[next..next + GROUP];
            let any = self.follows_any(group.iter().copied());
            self.exclude_pairwise(group);
            queue.push(any);
            next += GROUP;
        }
        self.exclude_pairwise(&queue[next..]);
    }

    fn exclude_pairwise(&mut self, lits: &[Lit]) {
        for (index, &lit) in lits.iter().enumerate() {
            for &earlier in &lits[..index] {
                self.add([!lit, !earlier]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::brute_force::{assignments, count_true, fresh_lits, satisfiable, seeded};

    #[test]
    fn at_most_one_admits_exactly_the_assignments_that_it_should() {
        for count in 0..=10 {
            let mut cnf = Cnf::default();
            let lits = fresh_lits(&mut cnf, count);
            cnf.at_most_one(&lits);
            let clauses = cnf.take_pending();
            for assignment in assignments(&lits) {
                assert_eq!(satisfiable(&clauses, &assignment), count_true(&assignment, &lits) <= 1);
            }
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn each_helper_binds_its_literal_one_way_and_restricts_nothing(
            // The inputs are drawn from the constants, three variables and their negations.
            inputs in prop::collection::vec((0..8u32).prop_map(Lit), 0..5),
        ) {
            let mut cnf = Cnf::default();
            let variables = fresh_lits(&mut cnf, 3);
            let one = cnf.needs_one(inputs.clone());
            let all = cnf.needs_all(inputs.clone());
            let any = cnf.follows_any(inputs.clone());
            let clauses = cnf.take_pending();
            for assignment in assignments(&variables) {
                let count = count_true(&assignment, &inputs);
                let can_hold = |lit| satisfiable(&clauses, &[&assignment[..], &[lit]].concat());
                prop_assert!(can_hold(Lit::TRUE));
                prop_assert_eq!(can_hold(one), count > 0);
                prop_assert_eq!(can_hold(all), count == inputs.len());
                prop_assert_eq!(can_hold(!any), count == 0);
            }
        }
    }
}
