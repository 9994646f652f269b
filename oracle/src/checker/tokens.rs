//! The facts at one point, and what each op does to them.
//!
//! Facts are kept through *tokens*, which stand for bits. Each variable has one, and each cell has
//! a set: a cell holds a variable if it has the variable's token. A move or a copy then takes
//! constant time, and a redefinition forgets the old facts by taking a new token. When a state is
//! loaded, a variable's token is its own number.

use super::program::{Action, Op, Program};

const UNDEFINED: u32 = u32::MAX;
const END: u32 = u32::MAX;

/// "This cell holds this variable."
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    pub cell: u32,
    pub variable: u32,
}

/// What is known where paths join.
#[derive(Clone, Debug)]
pub struct State {
    /// Those of one cell stand together. None is about an undefined variable.
    pub facts: Vec<Fact>,
    /// The variables that are undefined on every path here.
    pub undefined: Vec<u32>,
}

/// A set of tokens: a run of [`Tokens::arena`].
#[derive(Clone, Copy, Default)]
struct Set {
    start: u32,
    len: u32,
}

/// A point that ops can be undone to.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    variables: usize,
    cells: usize,
}

pub struct Tokens {
    /// The lanes from here to `size` are constants. Tokens from `size` up are fresh.
    first_constant: u32,
    size: u32,
    next_fresh: u32,
    of_variable: Vec<u32>,
    of_cell: Vec<Set>,
    /// Starts with each constant's own token.
    arena: Vec<u32>,
    /// Each change since the state in which nothing is known, with what it replaced.
    variable_trail: Vec<(u32, u32)>,
    cell_trail: Vec<(u32, Set)>,
    /// For [`Tokens::facts`]: the cells that it has met, its facts, and lists of the variables with each token.
    is_met: Vec<bool>,
    found: Vec<Fact>,
    first_with_token: Vec<u32>,
    next_with_token: Vec<u32>,
}

impl Tokens {
    pub fn new(program: &Program) -> Self {
        let (first_constant, size) = (program.first_constant, program.size);
        // A constant's cell holds that constant, and any other cell holds nothing.
        let own = |cell: u32| cell.checked_sub(first_constant).map(|start| Set { start, len: 1 });
        Self {
            first_constant,
            size,
            next_fresh: size,
            of_variable: (0..size).collect(),
            of_cell: (0..size).map(|cell| own(cell).unwrap_or_default()).collect(),
            arena: (first_constant..size).collect(),
            variable_trail: Vec::new(),
            cell_trail: Vec::new(),
            is_met: vec![false; size as usize],
            found: Vec::new(),
            first_with_token: Vec::new(),
            next_with_token: Vec::new(),
        }
    }

    fn set(&self, cell: u32) -> &[u32] {
        let Set { start, len } = self.of_cell[cell as usize];
        &self.arena[start as usize..(start + len) as usize]
    }

    fn holds(&self, Fact { cell, variable }: Fact) -> bool {
        let token = self.of_variable[variable as usize];
        self.set(cell).contains(&token) || token == UNDEFINED
    }

    fn give_cell(&mut self, cell: u32, set: Set) {
        self.cell_trail.push((cell, std::mem::replace(&mut self.of_cell[cell as usize], set)));
    }

    fn give_variable(&mut self, variable: u32, token: u32) {
        let old = std::mem::replace(&mut self.of_variable[variable as usize], token);
        self.variable_trail.push((variable, old));
    }

    fn fresh(&mut self, variable: u32) -> u32 {
        self.give_variable(variable, self.next_fresh);
        self.next_fresh += 1;
        self.next_fresh - 1
    }

    pub fn mark(&self) -> Mark {
        Mark { variables: self.variable_trail.len(), cells: self.cell_trail.len() }
    }

    pub fn undo_to(&mut self, mark: Mark) {
        for (variable, token) in self.variable_trail.drain(mark.variables..).rev() {
            self.of_variable[variable as usize] = token;
        }
        for (cell, set) in self.cell_trail.drain(mark.cells..).rev() {
            self.of_cell[cell as usize] = set;
        }
    }

    pub fn load(&mut self, state: &State) {
        self.undo_to(Mark::default());
        self.arena.truncate((self.size - self.first_constant) as usize);
        self.next_fresh = self.size;
        for facts in state.facts.chunk_by(|a, b| a.cell == b.cell) {
            let (cell, start) = (facts[0].cell, self.arena.len() as u32);
            facts.iter().for_each(|fact| self.arena.push(fact.variable));
            if cell >= self.first_constant {
                self.arena.push(cell);
            }
            self.give_cell(cell, Set { start, len: self.arena.len() as u32 - start });
        }
        for &variable in &state.undefined {
            self.give_variable(variable, UNDEFINED);
        }
    }

    /// Applies one op. If it is a read that fails, returns the fact that it lacks.
    #[inline]
    pub fn apply(&mut self, op: &Op) -> Result<(), Fact> {
        for lane in 0..op.len {
            let (to, from) = (op.to + lane, op.from + lane);
            match op.action {
                Action::Read if self.holds(Fact { cell: to, variable: from }) => {}
                Action::Read => return Err(Fact { cell: to, variable: from }),
                Action::Define => {
                    let token = self.fresh(to);
                    self.give_cell(from, Set { start: self.arena.len() as u32, len: 1 });
                    self.arena.push(token);
                }
                Action::DefineLost => _ = self.fresh(to),
                Action::Assign => {
                    // A variable that is a constant must be found with the constant's cell by `facts`.
                    if from >= self.first_constant {
                        self.give_cell(from, self.of_cell[from as usize]);
                    }
                    self.give_variable(to, self.of_variable[from as usize]);
                }
                Action::Undefine => self.give_variable(to, UNDEFINED),
                Action::Move => self.give_cell(to, self.of_cell[from as usize]),
                Action::Clobber if self.of_cell[to as usize].len == 0 => {}
                Action::Clobber => self.give_cell(to, Set::default()),
                Action::AssignConstant | Action::MoveConstant => {
                    unreachable!("cutting replaces these")
                }
            }
        }
        Ok(())
    }

    /// What is known of the `live` variables and the constants.
    pub fn state(&mut self, live: &[u32]) -> State {
        let is_undefined = |&variable: &u32| self.of_variable[variable as usize] == UNDEFINED;
        let undefined = live.iter().copied().filter(is_undefined).collect();
        State { facts: self.facts(live), undefined }
    }

    /// Keeps of `state` what is true here too, and says whether that changed anything.
    pub fn meet(&mut self, state: &mut State) -> bool {
        let before = state.facts.len();
        state.facts.retain(|&fact| self.holds(fact));
        state.facts.shrink_to_fit();
        let is_defined = |variable: &mut u32| self.of_variable[*variable as usize] != UNDEFINED;
        let defined: Vec<u32> = state.undefined.extract_if(.., is_defined).collect();
        if defined.is_empty() {
            return state.facts.len() < before;
        }
        // Of a variable that was undefined every fact was true, so all of those here survive.
        let first_constant = self.first_constant;
        state
            .facts
            .extend(self.facts(&defined).iter().filter(|fact| fact.variable < first_constant));
        state.facts.sort_by_key(|fact| fact.cell);
        true
    }

    /// The facts about these variables, where they are defined, and about the constants.
    fn facts(&mut self, variables: &[u32]) -> Vec<Fact> {
        if self.first_with_token.len() < self.next_fresh as usize {
            self.first_with_token.resize(self.next_fresh as usize, END);
        }
        self.next_with_token.resize(variables.len(), END);
        for (index, &variable) in (0..).zip(variables) {
            let token = self.of_variable[variable as usize];
            if let Some(first) = self.first_with_token.get_mut(token as usize) {
                self.next_with_token[index as usize] = std::mem::replace(first, index);
            }
        }
        let mut facts = std::mem::take(&mut self.found);
        for &(cell, _) in &self.cell_trail {
            if std::mem::replace(&mut self.is_met[cell as usize], true) {
                continue;
            }
            for &token in self.set(cell) {
                let mut index = self.first_with_token[token as usize];
                while index != END {
                    facts.push(Fact { cell, variable: variables[index as usize] });
                    index = self.next_with_token[index as usize];
                }
                if (self.first_constant..self.size).contains(&token) && token != cell {
                    facts.push(Fact { cell, variable: token });
                }
            }
        }
        self.cell_trail.iter().for_each(|&(cell, _)| self.is_met[cell as usize] = false);
        for &variable in variables {
            let token = self.of_variable[variable as usize];
            if let Some(first) = self.first_with_token.get_mut(token as usize) {
                *first = END;
            }
        }
        // States are most of the checker's memory, so each gets no more room than it fills.
        let exact = facts.clone();
        facts.clear();
        self.found = facts;
        exact
    }
}
