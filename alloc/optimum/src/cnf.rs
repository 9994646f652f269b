//! Boolean formulas as clauses. Each helper defines its literal in the one direction that it says.

use std::ops::Not;

/// A variable or its negation.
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

#[derive(Default)]
pub struct Cnf {
    variables: u32,
    /// The clauses that no solver has taken yet.
    clauses: Vec<Vec<Lit>>,
    /// The number of literals in all clauses so far.
    pub size: usize,
}

impl Cnf {
    pub fn fresh(&mut self) -> Lit {
        self.variables += 1;
        Lit(self.variables * 2)
    }

    pub fn variables(&self) -> usize {
        self.variables as usize + 1
    }

    pub fn take(&mut self) -> Vec<Vec<Lit>> {
        std::mem::take(&mut self.clauses)
    }

    pub fn add(&mut self, clause: impl IntoIterator<Item = Lit>) {
        let clause: Vec<Lit> = clause.into_iter().filter(|&lit| lit != Lit::FALSE).collect();
        if !clause.contains(&Lit::TRUE) {
            self.size += clause.len();
            self.clauses.push(clause);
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
                parts.into_iter().for_each(|part| self.implies(lit, [part]));
                lit
            }
        }
    }

    /// A literal that is true if any of these is.
    pub fn follows_any(&mut self, causes: impl IntoIterator<Item = Lit>) -> Lit {
        !self.needs_all(causes.into_iter().map(Not::not))
    }

    pub fn at_most_one(&mut self, lits: &[Lit]) {
        if lits.len() > PAIRWISE {
            let (first, rest) = lits.split_at(PAIRWISE - 2);
            let any = self.follows_any(first.iter().copied());
            self.at_most_one(first);
            return self.at_most_one(&[rest, &[any]].concat());
        }
        for (index, &a) in lits.iter().enumerate() {
            lits[..index].iter().for_each(|&b| self.add([!a, !b]));
        }
    }
}
