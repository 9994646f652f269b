//! The totalizer of Bailleux and Boufkhad: clauses that count true literals, in unary.
//!
//! It is a binary tree whose leaves are the inputs, and in which each node counts those below it.
//! A node's outputs are made only as far as they are asked for. An output is true if its count is
//! reached, and may be true anyway, which is all that a bound on cost needs.

use crate::cnf::{Cnf, Lit};

pub struct Totalizer {
    input_count: usize,
    /// A leaf has none, and its one output is its input.
    halves: Option<Box<[Totalizer; 2]>>,
    /// Entry `k` is true if more than `k` inputs are.
    outputs: Vec<Lit>,
}

impl Totalizer {
    pub fn new(inputs: &[Lit]) -> Self {
        debug_assert!(!inputs.is_empty());
        if inputs.len() <= 1 {
            return Self { input_count: inputs.len(), halves: None, outputs: inputs.to_vec() };
        }
        let (left, right) = inputs.split_at(inputs.len() / 2);
        let halves = Box::new([Self::new(left), Self::new(right)]);
        Self { input_count: inputs.len(), halves: Some(halves), outputs: Vec::new() }
    }

    pub fn input_count(&self) -> usize {
        self.input_count
    }

    /// A literal that is true if at least `count` inputs are.
    pub fn at_least(&mut self, count: usize, cnf: &mut Cnf) -> Lit {
        if count == 0 {
            return Lit::TRUE;
        }
        if count > self.input_count {
            return Lit::FALSE;
        }
        while self.outputs.len() < count {
            self.add_output(cnf);
        }
        self.outputs[count - 1]
    }

    /// The next count is reached if the two halves reach it between them, in any shares.
    fn add_output(&mut self, cnf: &mut Cnf) {
        let [left, right] = self.halves.as_deref_mut().expect("a leaf has its only output");
        let count = self.outputs.len() + 1;
        let output = cnf.fresh();
        for left_share in 0..=count {
            let left_reaches = left.at_least(left_share, cnf);
            let right_reaches = right.at_least(count - left_share, cnf);
            cnf.add([!left_reaches, !right_reaches, output]);
        }
        self.outputs.push(output);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::brute_force::{assignments, count_true, fresh_lits, satisfiable};

    #[test]
    fn an_output_can_be_false_exactly_when_its_count_is_not_reached() {
        for size in 1..=6 {
            let mut cnf = Cnf::default();
            let inputs = fresh_lits(&mut cnf, size);
            let mut totalizer = Totalizer::new(&inputs);
            let mut clauses = Vec::new();
            // Each output is checked before the next is made, and so can't lean on it.
            for count in 0..=size + 1 {
                let output = totalizer.at_least(count, &mut cnf);
                clauses.extend(cnf.take_pending());
                for mut assignment in assignments(&inputs) {
                    let is_reached = count_true(&assignment, &inputs) >= count;
                    assignment.push(!output);
                    assert_eq!(satisfiable(&clauses, &assignment), !is_reached);
                }
            }
        }
    }
}
