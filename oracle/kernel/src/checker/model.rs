//! The checker's analysis as its module page states it, with a plain set of facts, and small random
//! programs on which tests hold the real one to it.

use std::collections::BTreeSet;
use std::ops::Range;

use index_vec::{IndexVec, index_vec};
use proptest::collection::vec;
use proptest::prelude::*;

use super::program::{Action, Cell, Fact, Link, Node, NodeId, Op, Program, START, Variable};

pub const CELLS: Range<u32> = 0..4;
pub const VARIABLES: Range<u32> = 4..8;
pub const CONSTANTS: Range<u32> = 8..10;

/// A state of the lattice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Naive {
    /// It has every fact about each undefined variable.
    facts: BTreeSet<(Cell, Variable)>,
    undefined: BTreeSet<Variable>,
}

impl Naive {
    pub fn at_start() -> Self {
        let facts = CONSTANTS.map(|lane| (Cell(lane), Variable(lane))).collect();
        let mut state = Self { facts, undefined: VARIABLES.map(Variable).collect() };
        state.add_facts_of_undefined();
        state
    }

    pub fn holds(&self, fact: Fact) -> bool {
        self.facts.contains(&(fact.cell, fact.variable))
    }

    pub fn apply(&mut self, op: &Op) -> Result<(), Fact> {
        for action in lanes_of(op) {
            let before = self.clone();
            match action {
                Action::Read { cell, variable } => {
                    if !self.holds(Fact { cell, variable }) {
                        return Err(Fact { cell, variable });
                    }
                }
                Action::Define { cell, variable } => {
                    self.forget_variable(variable);
                    self.forget_cell(cell);
                    self.facts.insert((cell, variable));
                }
                Action::DefineLost { variable } => self.forget_variable(variable),
                Action::Assign { to, from } => {
                    self.forget_variable(to);
                    let holders = before.facts.iter().filter(|fact| fact.1 == from);
                    self.facts.extend(holders.map(|fact| (fact.0, to)));
                    if before.undefined.contains(&from) {
                        self.undefined.insert(to);
                    }
                }
                Action::Undefine { variable } => {
                    self.undefined.insert(variable);
                }
                Action::Move { to, from } => {
                    self.forget_cell(to);
                    let held = before.facts.iter().filter(|fact| fact.0 == from);
                    self.facts.extend(held.map(|fact| (to, fact.1)));
                }
                Action::Clobber { cell } => self.forget_cell(cell),
            }
            self.add_facts_of_undefined();
        }
        Ok(())
    }

    /// Intersects, and says whether that changed anything.
    pub fn meet(&mut self, other: &Self) -> bool {
        let before = self.clone();
        self.facts = &self.facts & &other.facts;
        self.undefined = &self.undefined & &other.undefined;
        *self != before
    }

    /// Whether every read finds its fact, with a state for every node.
    pub fn accepts(program: &Program) -> bool {
        let mut states: IndexVec<NodeId, Option<Self>> = index_vec![None; program.nodes.len()];
        states[START] = Some(Self::at_start());
        let mut pending = vec![START];
        while let Some(node) = pending.pop() {
            let mut state = states[node].clone().unwrap();
            if program.ops_of(node).iter().any(|op| state.apply(op).is_err()) {
                return false;
            }
            for succ in &program.nodes[node].succs {
                let is_new = states[succ.node].is_none();
                if states[succ.node].get_or_insert(state.clone()).meet(&state) || is_new {
                    pending.push(succ.node);
                }
            }
        }
        true
    }

    fn forget_variable(&mut self, variable: Variable) {
        self.facts.retain(|fact| fact.1 != variable);
        self.undefined.remove(&variable);
    }

    fn forget_cell(&mut self, cell: Cell) {
        self.facts.retain(|fact| fact.0 != cell);
    }

    fn add_facts_of_undefined(&mut self) {
        for &variable in &self.undefined {
            self.facts.extend(CELLS.chain(CONSTANTS).map(|cell| (Cell(cell), variable)));
        }
    }
}

/// An op as an action for each of its lanes.
pub fn lanes_of(op: &Op) -> impl DoubleEndedIterator<Item = Action> {
    (0..op.len).map(|lane| match op.action {
        Action::Read { cell, variable } => {
            Action::Read { cell: cell + lane, variable: variable + lane }
        }
        Action::Define { cell, variable } => {
            Action::Define { cell: cell + lane, variable: variable + lane }
        }
        Action::DefineLost { variable } => Action::DefineLost { variable: variable + lane },
        Action::Assign { to, from } => Action::Assign { to: to + lane, from: from + lane },
        Action::Undefine { variable } => Action::Undefine { variable: variable + lane },
        Action::Move { to, from } => Action::Move { to: to + lane, from: from + lane },
        Action::Clobber { cell } => Action::Clobber { cell: cell + lane },
    })
}

pub fn all_facts() -> impl Iterator<Item = Fact> {
    CELLS.chain(CONSTANTS).flat_map(|cell| {
        let variables = VARIABLES.chain(CONSTANTS);
        variables.map(move |variable| Fact { cell: Cell(cell), variable: Variable(variable) })
    })
}

/// Any op but a read. One in four is on an aligned pair of lanes.
pub fn writes() -> impl Strategy<Value = Op> {
    (0..12u32, 0..4u32, 0..6u32, 0..4u32).prop_map(|(kind, first, second, width)| {
        let len = if width == 0 { 2 } else { 1 };
        let first = first - first % len;
        let second = second - second % len;
        let cell = Cell(CELLS.start + first);
        let variable = Variable(VARIABLES.start + second % 4);
        let source = |storage: Range<u32>| storage.chain(CONSTANTS).nth(second as usize).unwrap();
        let action = match kind {
            0..3 => Action::Define { cell, variable },
            3..6 => Action::Assign {
                to: Variable(VARIABLES.start + first),
                from: Variable(source(VARIABLES)),
            },
            6..9 => Action::Move { to: cell, from: Cell(source(CELLS)) },
            9 => Action::DefineLost { variable },
            10 => Action::Undefine { variable },
            _ => Action::Clobber { cell },
        };
        Op { action, len }
    })
}

/// Programs in which each node leads to the next and perhaps to others. They have few reads, so
/// that both verdicts are common.
pub fn programs() -> impl Strategy<Value = Program> {
    let read = (CELLS, VARIABLES).prop_map(|(cell, variable)| Op {
        action: Action::Read { cell: Cell(cell), variable: Variable(variable) },
        len: 1,
    });
    let ops = vec(prop_oneof![6 => writes(), 1 => read], 0..5);
    vec((ops, vec(0..60u32, 0..3)), 2..7).prop_map(program_of)
}

/// Each node is given as its ops, and numbers that pick its further successors.
pub fn program_of(nodes: Vec<(Vec<Op>, Vec<u32>)>) -> Program {
    let count = nodes.len() as u32;
    let mut program = Program { nodes: IndexVec::new(), ops: Vec::new(), constants: CONSTANTS };
    for (id, (ops, picks)) in (0..).zip(nodes) {
        let start = program.ops.len();
        program.ops.extend(ops);
        let next = (id + 1..count).take(1);
        let targets = next.chain(picks.iter().map(|pick| 1 + pick % (count - 1)));
        let link = |(choice, target)| Link { node: NodeId(target), choice: Some(choice) };
        let succs = (0..).zip(targets).map(link).collect();
        program.nodes.push(Node { ops: start..program.ops.len(), succs });
    }
    program
}
