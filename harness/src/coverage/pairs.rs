//! The count of cases for each pair of ingredients.
//!
//! A pair is kept once, in the row of its lesser ingredient. An ingredient paired with itself counts
//! the cases that had it at all, so every ingredient that was met has a row.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ingredient::Ingredient;

/// For each pair of ingredients, the number of cases that had both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage(BTreeMap<Ingredient, BTreeMap<Ingredient, u64>>);

impl Coverage {
    /// Counts a case. Its ingredients are in order.
    pub(crate) fn record(&mut self, ingredients: &[Ingredient]) {
        debug_assert!(ingredients.is_sorted());
        for (index, &first) in ingredients.iter().enumerate() {
            let row = self.0.entry(first).or_default();
            for &second in &ingredients[index..] {
                *row.entry(second).or_default() += 1;
            }
        }
    }

    /// Adds the counts of another run. They come from a file, so they may be of any size.
    pub(crate) fn merge(&mut self, other: &Self) {
        for (&first, row) in &other.0 {
            let own = self.0.entry(first).or_default();
            for (&second, &count) in row {
                let sum = own.entry(second).or_default();
                *sum = sum.saturating_add(count);
            }
        }
    }

    /// The number of cases that had both. For one ingredient alone, give it twice.
    pub fn count(&self, a: Ingredient, b: Ingredient) -> u64 {
        let Some(row) = self.0.get(&a.min(b)) else { return 0 };
        row.get(&a.max(b)).copied().unwrap_or(0)
    }

    /// The ingredients that some case had, and that no case had together with this one.
    pub fn never_with(&self, one: Ingredient) -> impl Iterator<Item = Ingredient> + '_ {
        self.0.keys().copied().filter(move |&other| self.count(one, other) == 0)
    }
}

#[cfg(test)]
mod tests {
    use regproof_gen::{Generator, Target};
    use regproof_ir::Features;

    use super::*;

    /// The ingredients of each of some generated cases.
    fn cases() -> Vec<Vec<Ingredient>> {
        let mut generator = Generator::new(Target::Synthetic(None));
        generator.features = Features::all();
        generator.insts = Some(10);
        (0..40).map(|index| Ingredient::of(&generator.case(11, index))).collect()
    }

    fn coverage(cases: &[Vec<Ingredient>]) -> Coverage {
        let mut coverage = Coverage::default();
        for case in cases {
            coverage.record(case);
        }
        coverage
    }

    #[test]
    fn a_count_is_the_number_of_cases_with_both_in_either_order() {
        let cases = cases();
        let coverage = coverage(&cases);
        for a in Ingredient::all() {
            let never: Vec<Ingredient> = coverage.never_with(a).collect();
            for b in Ingredient::all() {
                let both = cases.iter().filter(|case| case.contains(&a) && case.contains(&b));
                let both = both.count() as u64;
                assert_eq!(coverage.count(a, b), both, "{a} with {b}");
                let was_met = cases.iter().any(|case| case.contains(&b));
                assert_eq!(never.contains(&b), was_met && both == 0, "{a} with {b}");
            }
        }
    }

    #[test]
    fn stored_parts_merge_into_the_whole() {
        let cases = cases();
        for cut in 0..=cases.len() {
            let stored = serde_json::to_string(&coverage(&cases[cut..])).unwrap();
            let mut merged = coverage(&cases[..cut]);
            merged.merge(&serde_json::from_str(&stored).unwrap());
            assert_eq!(merged, coverage(&cases));
        }
    }
}
