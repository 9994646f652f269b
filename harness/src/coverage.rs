//! What cases contain, counted alone and in pairs, so that a hole in the generator shows.

use std::collections::BTreeMap;
use std::fmt;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{
    BlockId, Case, Constraint, Feature, Features, Function, Inst, InstKind, Operand, Rest, Role,
};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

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
#[serde(untagged)]
pub enum Ingredient {
    /// One that an allocator must declare.
    Feature(Feature),
    /// Any other.
    Shape(Shape),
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
        let function = &case.function;
        let any_inst = |test: fn(&Inst) -> bool| function.insts.iter().any(test);
        let any_operand = |test: &dyn Fn(&Operand) -> bool| {
            function.insts.iter().any(|inst| inst.operands.iter().any(test))
        };
        let mut edges = function.blocks.iter().flat_map(|block| &block.succs);
        let (loops, irreducible) = find_loops(function);
        let shapes = Shape::iter().filter(|shape| match shape {
            Shape::Loops => loops,
            Shape::IrreducibleLoops => irreducible,
            Shape::Switches => function.blocks.iter().any(|block| block.succs.len() > 2),
            Shape::SeveralReturns => {
                function.blocks.iter().filter(|block| block.succs.is_empty()).count() > 1
            }
            Shape::RepeatedArgument => edges.any(|edge| repeats(edge.args.iter())),
            Shape::Calls => any_inst(|inst| inst.call.is_some()),
            Shape::Any => any_operand(&|operand| operand.constraint == Constraint::Any),
            Shape::RepeatedOperand => {
                any_inst(|inst| repeats(inst.operands.iter().filter_map(Operand::value)))
            }
            Shape::SeveralDefs => {
                any_inst(|inst| inst.operands.iter().filter(|o| o.writes()).count() > 1)
            }
            Shape::Mods => any_operand(&|operand| operand.role == Role::Mod),
            Shape::Parts => any_operand(&|operand| operand.part.is_some()),
            Shape::Zeroing => any_operand(&|operand| operand.rest == Rest::Zeroing),
            Shape::Tuples => any_operand(&|operand| {
                let class = operand.value().map(|value| &case.machine[function.values[value]]);
                class
                    .and_then(|class| class.members.first())
                    .is_some_and(|&reg| !case.machine[reg].members.is_empty())
            }),
            Shape::Remat => any_inst(Inst::is_remat),
            Shape::RematInputs => {
                any_inst(|inst| inst.kind == InstKind::Remat && inst.operands.len() > 1)
            }
            Shape::Commute => any_inst(|inst| inst.commute.is_some()),
            Shape::ThreeAddress => any_inst(|inst| inst.three_address),
            Shape::Fold => any_operand(&|operand| operand.fold),
            Shape::NewValues => any_operand(&|operand| operand.new),
        });
        let features = Features::of(&case.machine, function).iter();
        features.map(Self::Feature).chain(shapes.map(Self::Shape)).collect()
    }
}

fn repeats<T: PartialEq>(mut items: impl Iterator<Item = T> + Clone) -> bool {
    while let Some(item) = items.next() {
        if items.clone().any(|other| other == item) {
            return true;
        }
    }
    false
}

/// Whether there is a loop, and whether one has a second entry. That is so when a search from a
/// backward edge, against the flow, gets past the loop's header to a block outside its subtree.
fn find_loops(function: &Function) -> (bool, bool) {
    let count = function.blocks.len();
    // The times at which a depth-first search enters and leaves each block.
    let mut times: IndexVec<BlockId, Option<(u32, u32)>> = index_vec![None; count];
    let mut preds: IndexVec<BlockId, Vec<BlockId>> = index_vec![Vec::new(); count];
    let (mut stack, mut backward, mut now) = (vec![(BlockId::new(0), 0)], Vec::new(), 0);
    times[0] = Some((0, u32::MAX));
    while let Some((block, next)) = stack.pop() {
        now += 1;
        let Some(edge) = function.blocks[block].succs.get(next) else {
            times[block] = times[block].map(|(entered, _)| (entered, now));
            continue;
        };
        stack.push((block, next + 1));
        preds[edge.target].push(block);
        match times[edge.target] {
            Some((_, u32::MAX)) => backward.push((edge.target, block)),
            Some(_) => {}
            None => {
                times[edge.target] = Some((now, u32::MAX));
                stack.push((edge.target, 0));
            }
        }
    }
    backward.sort_unstable();
    let mut seen: IndexVec<BlockId, Option<BlockId>> = index_vec![None; count];
    let irreducible = backward.iter().any(|&(header, latch)| {
        let (mut stack, (entered, left)) = (vec![latch], times[header].unwrap_or_default());
        while let Some(block) = stack.pop() {
            if times[block].is_some_and(|(time, _)| time < entered || time > left) {
                return true;
            } else if block != header && seen[block].replace(header) != Some(header) {
                stack.extend(&preds[block]);
            }
        }
        false
    });
    (!backward.is_empty(), irreducible)
}

/// For each pair of ingredients, the number of cases that had both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage(BTreeMap<Ingredient, BTreeMap<Ingredient, u64>>);

impl Coverage {
    /// Counts a case. Its ingredients are in order.
    pub(crate) fn record(&mut self, ingredients: &[Ingredient]) {
        for (index, &first) in ingredients.iter().enumerate() {
            let row = self.0.entry(first).or_default();
            ingredients[index..].iter().for_each(|&second| *row.entry(second).or_default() += 1);
        }
    }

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
        self.0.get(&a.min(b)).and_then(|row| row.get(&a.max(b))).copied().unwrap_or(0)
    }

    /// The ingredients that some case had, and that no case had together with this one.
    pub fn never_with(&self, one: Ingredient) -> impl Iterator<Item = Ingredient> + '_ {
        self.0.keys().copied().filter(move |&other| self.count(one, other) == 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_loops_with_two_entries_from_natural_ones() {
        let loops = |succs: &[&str]| {
            let blocks =
                succs.iter().enumerate().map(|(id, succs)| format!("b{id}:\n op {succs}\n"));
            let text =
                format!("regproof 1\nmachine x86-64\nfunction f\n{}", blocks.collect::<String>());
            find_loops(&Case::from_text("f", &text).unwrap().0.function)
        };
        assert_eq!(loops(&["-> b1, b2", "-> b2", ""]), (false, false));
        assert_eq!(loops(&["-> b1", "-> b2, b3", "-> b2, b1", ""]), (true, false));
        assert_eq!(loops(&["-> b1, b2", "-> b2", "-> b1, b3", ""]), (true, true));
    }
}
