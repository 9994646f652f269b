//! The points at which each value that can be repeated is read. A point is listed once for each
//! read, so that one read can be taken back.

use regproof_ir::Value;
use rustc_hash::FxHashMap;

use super::plan::is_repeatable;
use crate::point::Point;
use crate::problem::Binding;
use crate::rewrite::place::Places;

pub struct Reads {
    points: FxHashMap<Value, Vec<Point>>,
}

impl Reads {
    /// The reads that no transfer stands for, and that remats therefore can't replace.
    pub fn without_transfers(places: Places) -> Self {
        let problem = places.problem;
        let repeatable = problem.classes.indices().filter(|&value| is_repeatable(problem, value));
        let mut reads = Self { points: repeatable.map(|value| (value, Vec::new())).collect() };

        let operands = problem.function.insts.iter().flat_map(|inst| &inst.operands);
        for (operand, &binding) in operands.zip(&problem.bindings) {
            if let Binding::Value { value, at, .. } = binding
                && operand.reads()
                && !operand.undef
            {
                reads.add(value, at);
            }
        }
        // A copy or an edge that moves nothing still hands the value on, in its register or its
        // slot.
        for copy in &problem.copies {
            if let Binding::Value { value, at, .. } = copy.from
                && places.of_binding(copy.to) == places.of_binding(copy.from)
            {
                reads.add(value, at);
            }
        }
        for (id, block) in problem.function.blocks.iter_enumerated() {
            for &arg in block.succs.iter().flat_map(|edge| &edge.args) {
                reads.add(arg, problem.layout.exit(id));
            }
        }
        reads
    }

    /// The values that can be repeated, in no particular order.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.points.keys().copied()
    }

    /// `None` if the value can't be repeated.
    pub fn of(&self, value: Value) -> Option<&[Point]> {
        self.points.get(&value).map(Vec::as_slice)
    }

    #[inline]
    pub fn add(&mut self, value: Value, at: Point) {
        if let Some(points) = self.points.get_mut(&value) {
            points.push(at);
        }
    }

    pub fn remove(&mut self, value: Value, at: Point) {
        if let Some(points) = self.points.get_mut(&value)
            && let Some(position) = points.iter().position(|&other| other == at)
        {
            points.swap_remove(position);
        }
    }
}
