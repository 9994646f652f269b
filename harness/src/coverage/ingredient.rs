//! The things that a function may contain, and how each is recognized.

use std::fmt;

use regproof_ir::{Case, Constraint, Feature, Features, InstKind, Operand, Rest, Role};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::loops::Loops;

/// Something that a function may contain, and that no allocator needs to declare.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum Shape {
    Loops,
    IrreducibleLoops,
    Switches,
    SeveralReturns,
    RepeatedArgument,
    Calls,
    Any,
    RepeatedOperand,
    SeveralDefs,
    Mods,
    Parts,
    Zeroing,
    Tuples,
    Remat,
    RematInputs,
    Commute,
    ThreeAddress,
    Fold,
    NewValues,
}

/// A row of the coverage table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged, from = "Stored")]
pub enum Ingredient {
    /// One that an allocator must declare.
    Feature(Feature),
    /// Any other.
    Shape(Shape),
}

/// An ingredient as it is read. `parts` and `tuples` name both a shape and a kind of overlap. The
/// table counts overlap as one feature, so they are the shapes, which are therefore tried first.
#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    Shape(Shape),
    Feature(Feature),
}

impl From<Stored> for Ingredient {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Shape(shape) => Self::Shape(shape),
            Stored::Feature(feature) => Self::Feature(feature),
        }
    }
}

impl fmt::Display for Ingredient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ingredient::Feature(feature) => feature.fmt(f),
            Ingredient::Shape(shape) => shape.fmt(f),
        }
    }
}

impl Ingredient {
    /// All of them, in the order of the table.
    pub fn all() -> impl Iterator<Item = Self> {
        Feature::iter().map(Self::Feature).chain(Shape::iter().map(Self::Shape))
    }

    /// Those that a case contains, in the order of the table.
    pub fn of(case: &Case) -> Vec<Self> {
        let features = Features::of(&case.machine, &case.function);
        let mut found: Vec<Self> = features.iter().map(Self::Feature).collect();
        let loops = Loops::of(&case.function);
        for shape in Shape::iter() {
            if has_shape(case, loops, shape) {
                found.push(Self::Shape(shape));
            }
        }
        found
    }
}

fn has_shape(case: &Case, loops: Loops, shape: Shape) -> bool {
    let mut blocks = case.function.blocks.iter();
    let mut insts = case.function.insts.iter();
    let mut operands = case.function.insts.iter().flat_map(|inst| &inst.operands);
    match shape {
        Shape::Loops => loops != Loops::None,
        Shape::IrreducibleLoops => loops == Loops::Irreducible,
        Shape::Switches => blocks.any(|block| block.succs.len() > 2),
        Shape::SeveralReturns => blocks.filter(|block| block.succs.is_empty()).count() > 1,
        Shape::RepeatedArgument => {
            blocks.flat_map(|block| &block.succs).any(|edge| repeats(edge.args.iter()))
        }
        Shape::Calls => insts.any(|inst| inst.call.is_some()),
        Shape::Any => operands.any(|operand| operand.constraint == Constraint::Any),
        Shape::RepeatedOperand => {
            insts.any(|inst| repeats(inst.operands.iter().filter_map(Operand::value)))
        }
        Shape::SeveralDefs => {
            insts.any(|inst| inst.operands.iter().filter(|operand| operand.writes()).count() > 1)
        }
        Shape::Mods => operands.any(|operand| operand.role == Role::Mod),
        Shape::Parts => operands.any(|operand| operand.part.is_some()),
        Shape::Zeroing => operands.any(|operand| operand.rest == Rest::Zeroing),
        Shape::Tuples => operands.any(|operand| is_tuple(case, operand)),
        Shape::Remat => insts.any(|inst| inst.is_remat()),
        Shape::RematInputs => {
            insts.any(|inst| inst.kind == InstKind::Remat && inst.operands.len() > 1)
        }
        Shape::Commute => insts.any(|inst| inst.commute.is_some()),
        Shape::ThreeAddress => insts.any(|inst| inst.three_address),
        Shape::Fold => operands.any(|operand| operand.fold),
        Shape::NewValues => operands.any(|operand| operand.new),
    }
}

/// Whether an operand names a value whose registers are made of other registers.
fn is_tuple(case: &Case, operand: &Operand) -> bool {
    let Some(value) = operand.value() else { return false };
    let class = &case.machine[case.function.values[value]];
    class.members.first().is_some_and(|&reg| !case.machine[reg].members.is_empty())
}

/// Whether two items are equal. The lists are short, so comparing each pair beats building a set.
fn repeats<T: PartialEq>(mut items: impl Iterator<Item = T> + Clone) -> bool {
    while let Some(item) = items.next() {
        if items.clone().any(|other| other == item) {
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shapes(body: &str) -> Vec<Shape> {
        let text = format!("regproof 1\nmachine x86-64\nfunction f\n{body}");
        let found = Ingredient::of(&Case::from_text("f", &text).unwrap().0);
        assert!(found.is_sorted());
        Shape::iter().filter(|&shape| found.contains(&Ingredient::Shape(shape))).collect()
    }

    #[test]
    fn a_case_has_the_shapes_that_are_written_in_it_and_no_others() {
        assert_eq!(shapes("b0:\n op def v0:gr64\n op use v0"), []);
        assert_eq!(
            shapes("b0:\n op def v0:gr64\n op use v0 any, use v0"),
            [Shape::Any, Shape::RepeatedOperand]
        );
        assert_eq!(
            shapes("b0:\n op def v0:gr64, def v1:gr64\n op mod v0\n op"),
            [Shape::SeveralDefs, Shape::Mods]
        );
        assert_eq!(
            shapes("b0:\n op -> b1, b2, b3\nb1:\n op -> b1\nb2:\n op\nb3:\n op"),
            [Shape::Loops, Shape::Switches, Shape::SeveralReturns]
        );
    }
}
