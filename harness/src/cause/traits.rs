//! What reduced cases have in common, and when that of one cause explains another.

use std::collections::BTreeSet;

use regproof_ir::{Case, Constraint, Inst};
use serde::{Deserialize, Serialize};

use super::needs::{PARTICULAR, most_telling};
use crate::coverage::{Ingredient, Shape};

/// Something that a reduced case has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Trait {
    /// An instruction fixes one value twice. Allocators have code for just that.
    FixedTwice,
    #[serde(untagged)]
    Ingredient(Ingredient),
}

impl Trait {
    /// Whether a failure may need it only to take registers away, or to steer a choice.
    fn may_be_incidental(self) -> bool {
        matches!(self, Self::Ingredient(ingredient) if !PARTICULAR.contains(&ingredient))
    }
}

/// The traits that all of some reduced cases have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traits(BTreeSet<Trait>);

impl Traits {
    pub fn of(case: &Case) -> Self {
        let mut traits: BTreeSet<Trait> =
            Ingredient::of(case).into_iter().map(Trait::Ingredient).collect();
        // The reducer makes these itself, when it joins instructions.
        traits.remove(&Trait::Ingredient(Ingredient::Shape(Shape::SeveralDefs)));
        if case.function.insts.iter().any(fixes_a_value_twice) {
            traits.insert(Trait::FixedTwice);
        }
        Self(traits)
    }

    /// Keeps only those that the other cases have too.
    pub fn intersect(&mut self, other: &Self) {
        self.0.retain(|one| other.0.contains(one));
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Whether the other cases have all of these, and beyond them only what may be incidental.
    pub fn explains(&self, other: &Self) -> bool {
        // The reducer can't make a constant of a remat that has inputs, so those may stay for no reason.
        let shape = |shape| Trait::Ingredient(Ingredient::Shape(shape));
        let is_incidental = |one: &Trait| {
            one.may_be_incidental()
                || *one == shape(Shape::RematInputs) && self.0.contains(&shape(Shape::Remat))
        };
        self.0.is_subset(&other.0) && other.0.difference(&self.0).all(is_incidental)
    }

    /// The ingredient by which a crash is told from others at its place.
    pub fn telling(&self) -> Option<Ingredient> {
        let has = |ingredient| self.0.contains(&Trait::Ingredient(ingredient));
        let repeated = Ingredient::Shape(Shape::RepeatedOperand);
        if has(repeated) { Some(repeated) } else { most_telling(has) }
    }
}

fn fixes_a_value_twice(inst: &Inst) -> bool {
    let mut fixed = BTreeSet::new();
    for operand in &inst.operands {
        if let (Some(value), Constraint::Fixed(_)) = (operand.value(), operand.constraint)
            && !fixed.insert(value)
        {
            return true;
        }
    }
    false
}
