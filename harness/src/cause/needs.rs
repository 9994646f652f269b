//! From a symptom and a reduced case to a cause.

use std::fmt;

use regproof_ir::{Case, Feature};

use super::symptom::Symptom;
use crate::coverage::{Ingredient, Shape};

/// What a reduced case may need, the most particular first. An allocator has code for each of these,
/// or the reducer would have put something commoner in its place.
pub(super) const PARTICULAR: [Ingredient; 21] = {
    use Ingredient::{Feature as F, Shape as S};
    [
        S(Shape::NewValues),
        F(Feature::Packets),
        F(Feature::Predication),
        S(Shape::RematInputs),
        S(Shape::Remat),
        S(Shape::Fold),
        S(Shape::Commute),
        S(Shape::ThreeAddress),
        F(Feature::Undef),
        S(Shape::Zeroing),
        S(Shape::Tuples),
        S(Shape::Parts),
        F(Feature::Copies),
        F(Feature::Physical),
        S(Shape::Mods),
        F(Feature::CriticalEdges),
        F(Feature::BranchDefs),
        F(Feature::SeveralReuses),
        F(Feature::Limit),
        F(Feature::FixedStack),
        F(Feature::Stack),
    ]
};

/// The commoner things, which are often there only to raise the pressure or to steer a choice.
const COMMON: [Ingredient; 9] = {
    use Ingredient::{Feature as F, Shape as S};
    [
        S(Shape::Any),
        F(Feature::Reuse),
        F(Feature::EarlyDefs),
        F(Feature::LateUses),
        F(Feature::BranchOperands),
        F(Feature::Fixed),
        F(Feature::Clobbers),
        F(Feature::BlockParams),
        F(Feature::ControlFlow),
    ]
};

/// The first of those that a case has. A cause names just that one.
pub(super) fn most_telling(has: impl Fn(Ingredient) -> bool) -> Option<Ingredient> {
    PARTICULAR.into_iter().chain(COMMON).find(|&one| has(one))
}

/// What the results of one finding have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The symptom tells the bug by itself.
    Evident(Symptom),
    /// A vague symptom, and the most particular thing that its reduced case needs, if any.
    Needs(Symptom, Option<Ingredient>),
    /// The case alone does not always show the symptom, so what the case has tells nothing.
    Unsteady(Symptom),
}

impl Cause {
    /// For a vague symptom, `case` must be reduced.
    pub fn of(symptom: &Symptom, case: &Case) -> Self {
        if !symptom.is_vague() {
            return Self::Evident(symptom.clone());
        }
        let needs = Ingredient::of(case);
        // To give up is to miscount registers, and one value counted twice explains any such.
        let repeated = Ingredient::Shape(Shape::RepeatedOperand);
        if *symptom == Symptom::GaveUp && needs.contains(&repeated) {
            return Self::Needs(Symptom::GaveUp, Some(repeated));
        }
        Self::Needs(symptom.clone(), most_telling(|one| needs.contains(&one)))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Evident(symptom) | Self::Unsteady(symptom) => write!(f, "{symptom}"),
            Self::Needs(symptom, Some(ingredient)) => write!(f, "{symptom}, with {ingredient}"),
            Self::Needs(symptom, None) => write!(f, "{symptom}, in plain code"),
        }
    }
}
