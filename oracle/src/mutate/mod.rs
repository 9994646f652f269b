//! Mutants: right allocations with a fault put in, to test the oracles with.
//!
//! Whether a mutant is harmful is settled without the checker or Z3. One that breaks a rule
//! outright is harmful by the way that it is built ([`rules`]). One that only moves bits
//! differently ([`moves`], [`placement`]) is harmful if the interpreter sees it go wrong
//! ([`search`]). A rewrite ([`rewrites`]) is right by the way that it is built. [`boundary`] has
//! faults of the first two sorts.

mod boundary;
mod moves;
mod mutation;
mod mutator;
mod placement;
mod rewrites;
mod rules;
mod search;
#[cfg(test)]
mod tests;

use regproof_ir::{Allocation, Function, Machine};
use regproof_kernel::{Subject, Valid};

pub use mutation::Mutation;
use mutation::{Aim, recipe};
use mutator::Mutator;

/// What is known of a mutant before any oracle is asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    /// It is wrong.
    Harmful,
    /// It is right.
    Right,
    /// The interpreter ran it, through the change again and again, and saw nothing go wrong.
    NotSeenToFail,
}

/// A changed allocation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mutant {
    /// The allocation.
    pub allocation: Allocation,
    /// Whether it is wrong.
    pub truth: Truth,
}

impl Mutation {
    /// Whether it keeps an allocation right.
    pub fn is_rewrite(self) -> bool {
        recipe(self).aim == Aim::StayRight
    }

    /// Changes a right allocation of a function whose blocks can all be reached. Gives nothing if
    /// the allocation has no place for such a change.
    pub fn apply(
        self,
        machine: &Machine,
        function: &Function,
        allocation: &Allocation,
        seed: u64,
    ) -> Option<Mutant> {
        let recipe = recipe(self);
        // With one seed, each kind still picks a place of its own.
        let seed = seed ^ ((self as u64) << 48);
        let mut mutator = Mutator::new(machine, function, allocation, seed);
        (recipe.change)(&mut mutator)?;
        let Mutator { allocation: mut changed, site, .. } = mutator;

        // A change that writes a new register must not be caught merely for failing to save it.
        let changes_saves = matches!(
            self,
            Self::UnsavedCalleeSaved
                | Self::UnsavedLinkRegister
                | Self::RestoredOverOperand
                | Self::SaveEverything
        );
        if !changes_saves {
            changed.save_what_is_written(machine, function);
        }
        if changed == *allocation {
            return None;
        }
        let truth = match recipe.aim {
            Aim::BreakRule => Truth::Harmful,
            Aim::StayRight => Truth::Right,
            Aim::LoseValue => {
                // One that breaks a rule by accident is no test of what it was made for.
                let subject = Subject::new(Valid::new(machine, function).ok()?, &changed).ok()?;
                match search::visits_before_fault(&subject, site) {
                    // Nor is one that should last two trips, and does not.
                    Some(visits) if self == Self::ThirdTrip && visits < 3 => return None,
                    Some(_) => Truth::Harmful,
                    None => Truth::NotSeenToFail,
                }
            }
        };
        Some(Mutant { allocation: changed, truth })
    }
}
