//! Runs the ops of each node over its state, until no state changes.
//!
//! Inside a node, facts are kept through *tokens*, which stand for bits. Each variable has one, and
//! each cell has a set: a cell holds a variable if it has the variable's token. A move or a copy
//! then takes constant time, and a redefinition forgets the old facts by taking a new token. At the
//! start of a node a variable's token is its own number.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use index_vec::{IndexVec, index_vec};

use super::liveness;
use super::program::{Action, NodeId, Op, Program};
use super::state::{Fact, State};

const UNDEFINED: u32 = u32::MAX;
const END: u32 = u32::MAX;

/// A read that is not known to be right.
pub struct Failure {
    pub node: NodeId,
    /// The index of the op within its node.
    pub op: usize,
    pub fact: Fact,
}

pub fn run(program: &Program) -> Result<(), Failure> {
    let live = liveness::live_in(program);
    let mut states: IndexVec<NodeId, Option<State>> = index_vec![None; program.nodes.len()];
    states[0] = Some(State { facts: Vec::new(), undefined: live[0].clone() });
    let mut queued: IndexVec<NodeId, bool> = index_vec![false; program.nodes.len()];
    let mut queue = BinaryHeap::from([Reverse(NodeId::new(0))]);
    let (mut tokens, mut out) = (Tokens::new(program), State::default());
    while let Some(Reverse(node)) = queue.pop() {
        queued[node] = false;
        tokens.load(states[node].as_ref().expect("a node is queued once it has a state"));
        for (index, op) in program.ops_of(node).iter().enumerate() {
            tokens.apply(op).map_err(|fact| Failure { node, op: index, fact })?;
        }
        for &(succ, _) in &program.nodes[node].succs {
            tokens.store(&live[succ], &mut out);
            let changed = match &mut states[succ] {
                Some(state) => state.meet(&out),
                unvisited => unvisited.replace(out.clone()).is_none(),
            };
            if changed && !std::mem::replace(&mut queued[succ], true) {
                queue.push(Reverse(succ));
            }
        }
    }
    Ok(())
}

/// A set of tokens: a run of [`Tokens::arena`].
#[derive(Clone, Copy, Default)]
struct Set {
    start: u32,
    len: u32,
}

struct Tokens {
    /// The lanes from here to `size` are constants. Tokens from `size` up are fresh.
    first_constant: u32,
    size: u32,
    next_fresh: u32,
    of_variable: Vec<u32>,
    of_cell: Vec<Set>,
    /// Starts with each constant's own token.
    arena: Vec<u32>,
    /// What differs from the empty state, so that neither a reset nor a store scans everything.
    changed_variables: Vec<u32>,
    changed_cells: Vec<u32>,
    is_changed_cell: Vec<bool>,
    /// For `store`: lists of the live variables that have each token.
    first_with_token: Vec<u32>,
    next_with_token: Vec<u32>,
}

impl Tokens {
    fn new(program: &Program) -> Self {
        let (first_constant, size) = (program.first_constant, program.size);
        let mut tokens = Self {
            first_constant,
            size,
            next_fresh: size,
            of_variable: (0..size).collect(),
            of_cell: Vec::new(),
            arena: (first_constant..size).collect(),
            changed_variables: Vec::new(),
            changed_cells: Vec::new(),
            is_changed_cell: vec![false; size as usize],
            first_with_token: Vec::new(),
            next_with_token: Vec::new(),
        };
        tokens.of_cell = (0..size).map(|cell| tokens.initial_set(cell)).collect();
        tokens
    }

    /// A constant's cell holds that constant, and any other cell holds nothing.
    fn initial_set(&self, cell: u32) -> Set {
        cell.checked_sub(self.first_constant).map_or(Set::default(), |start| Set { start, len: 1 })
    }

    fn set(&self, cell: u32) -> &[u32] {
        let Set { start, len } = self.of_cell[cell as usize];
        &self.arena[start as usize..(start + len) as usize]
    }

    fn give_cell(&mut self, cell: u32, set: Set) {
        self.of_cell[cell as usize] = set;
        if !std::mem::replace(&mut self.is_changed_cell[cell as usize], true) {
            self.changed_cells.push(cell);
        }
    }

    fn give_variable(&mut self, variable: u32, token: u32) {
        self.of_variable[variable as usize] = token;
        self.changed_variables.push(variable);
    }

    fn fresh(&mut self, variable: u32) -> u32 {
        self.give_variable(variable, self.next_fresh);
        self.next_fresh += 1;
        self.next_fresh - 1
    }

    fn load(&mut self, state: &State) {
        for variable in self.changed_variables.drain(..) {
            self.of_variable[variable as usize] = variable;
        }
        while let Some(cell) = self.changed_cells.pop() {
            self.of_cell[cell as usize] = self.initial_set(cell);
            self.is_changed_cell[cell as usize] = false;
        }
        self.arena.truncate((self.size - self.first_constant) as usize);
        self.next_fresh = self.size;
        for facts in state.facts.chunk_by(|a, b| a.cell == b.cell) {
            let (cell, start) = (facts[0].cell, self.arena.len() as u32);
            self.arena.extend(facts.iter().map(|fact| fact.variable));
            self.arena.extend((cell >= self.first_constant).then_some(cell));
            self.give_cell(cell, Set { start, len: self.arena.len() as u32 - start });
        }
        for &variable in &state.undefined {
            self.give_variable(variable, UNDEFINED);
        }
    }

    /// Applies one op. If it is a read that fails, returns the fact that it lacks.
    fn apply(&mut self, op: &Op) -> Result<(), Fact> {
        for lane in 0..op.len {
            let (to, from) = (op.to + lane, op.from + lane);
            match op.action {
                Action::Read => {
                    let token = self.of_variable[from as usize];
                    if token != UNDEFINED && !self.set(to).contains(&token) {
                        return Err(Fact { cell: to, variable: from });
                    }
                }
                Action::Define => {
                    let token = self.fresh(to);
                    self.give_cell(from, Set { start: self.arena.len() as u32, len: 1 });
                    self.arena.push(token);
                }
                Action::DefineLost => _ = self.fresh(to),
                Action::Assign => {
                    // A variable that is a constant must be found with the constant's cell by `store`.
                    if from >= self.first_constant {
                        self.give_cell(from, self.of_cell[from as usize]);
                    }
                    self.give_variable(to, self.of_variable[from as usize]);
                }
                Action::Undefine => self.give_variable(to, UNDEFINED),
                Action::Move => self.give_cell(to, self.of_cell[from as usize]),
                Action::Clobber => self.of_cell[to as usize].len = 0,
                Action::AssignConstant | Action::MoveConstant => {
                    unreachable!("cutting replaces these")
                }
            }
        }
        Ok(())
    }

    /// Writes to `state` the facts about the `live` variables and the constants.
    fn store(&mut self, live: &[u32], state: &mut State) {
        state.facts.clear();
        state.undefined.clear();
        if self.first_with_token.len() < self.next_fresh as usize {
            self.first_with_token.resize(self.next_fresh as usize, END);
        }
        self.next_with_token.resize(live.len(), END);
        for (index, &variable) in live.iter().enumerate() {
            match self.of_variable[variable as usize] {
                UNDEFINED => state.undefined.push(variable),
                token => {
                    self.next_with_token[index] =
                        std::mem::replace(&mut self.first_with_token[token as usize], index as u32)
                }
            }
        }
        // They are nearly in order already, which this sort is quick on.
        self.changed_cells.sort();
        for &cell in &self.changed_cells {
            let first = state.facts.len();
            for &token in self.set(cell) {
                let mut index = self.first_with_token[token as usize];
                while index != END {
                    state.facts.push(Fact { cell, variable: live[index as usize] });
                    index = self.next_with_token[index as usize];
                }
                if (self.first_constant..self.size).contains(&token) && token != cell {
                    state.facts.push(Fact { cell, variable: token });
                }
            }
            if state.facts.len() > first + 1 {
                state.facts[first..].sort_unstable();
            }
        }
        for &variable in live {
            if let Some(first) =
                self.first_with_token.get_mut(self.of_variable[variable as usize] as usize)
            {
                *first = END;
            }
        }
    }
}
