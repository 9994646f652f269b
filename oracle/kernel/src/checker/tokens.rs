//! The facts at one point, and what each op does to them.
//!
//! Facts are kept through *tokens*, which stand for bits. Each variable has one, and each cell has
//! a set: a cell holds a variable if it has the variable's token. A move or a copy then takes
//! constant time, and a redefinition forgets the old facts by taking a new token. When a state is
//! loaded, a variable's token is its own number, or that of the variable that it follows.

use std::ops::Range;

use super::program::{Action, Op, Program};

const UNDEFINED: u32 = u32::MAX;
const NO_LEADER: u32 = u32::MAX;

/// "This cell holds this variable."
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    pub cell: u32,
    pub variable: u32,
}

/// "This variable is held by the same cells as its leader", which is a constant or follows none.
#[derive(Clone, Copy, Debug)]
struct Follower {
    variable: u32,
    leader: u32,
}

/// What is known where paths join. Equal variables share one leader's facts, so `n` copies of a
/// value in `m` cells take `n + m` entries.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// Those of one cell stand together. None is about a follower or an undefined variable, and
    /// none says that a constant's cell holds that constant.
    facts: Vec<Fact>,
    followers: Vec<Follower>,
    /// The variables that are undefined on every path here.
    undefined: Vec<u32>,
}

impl State {
    /// No cell holds anything, and these variables are undefined.
    pub fn entry(undefined: Vec<u32>) -> Self {
        Self { undefined, ..Self::default() }
    }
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
    /// For [`Tokens::describe`]: the cells that it has met, each token's leader, and its result.
    is_met: Vec<bool>,
    leaders: Vec<u32>,
    found: State,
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
            leaders: Vec::new(),
            found: State::default(),
        }
    }

    fn set(&self, cell: u32) -> &[u32] {
        let Set { start, len } = self.of_cell[cell as usize];
        &self.arena[start as usize..(start + len) as usize]
    }

    #[inline]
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
        for &Follower { variable, leader } in &state.followers {
            self.give_variable(variable, leader);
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
                Action::Assign => self.give_variable(to, self.of_variable[from as usize]),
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
        // States are most of the checker's memory, and a clone takes no more room than it fills.
        self.describe(live, self.first_constant..self.size).clone()
    }

    /// Keeps of `state` what is true here too, and says whether that changed anything.
    pub fn meet(&mut self, state: &mut State) -> bool {
        let token = |variable: u32| self.of_variable[variable as usize];
        let defined: Vec<u32> =
            state.undefined.extract_if(.., |variable| token(*variable) != UNDEFINED).collect();
        let has_split = self.split(state);
        let before = state.facts.len();
        state.facts.retain(|&fact| self.holds(fact));
        if !has_split && defined.is_empty() {
            return state.facts.len() < before;
        }
        if !defined.is_empty() {
            // Of a variable that was undefined every fact was true, so all of those here survive.
            let here = self.describe(&defined, 0..0);
            state.facts.extend(&here.facts);
            state.followers.extend(&here.followers);
        }
        state.facts.sort_by_key(|fact| fact.cell);
        state.facts.shrink_to_fit();
        true
    }

    /// Gives new leaders to the followers that differ from theirs here, and says whether there were
    /// any. A new leader inherits those facts of the old one that are true of it here.
    fn split(&self, state: &mut State) -> bool {
        let token = |variable: u32| self.of_variable[variable as usize];
        let differs = |follower: &mut Follower| token(follower.variable) != token(follower.leader);
        let mut leaving: Vec<Follower> = state.followers.extract_if(.., differs).collect();
        if leaving.is_empty() {
            return false;
        }
        let group = |follower: &Follower| (follower.leader, token(follower.variable));
        leaving.sort_unstable_by_key(group);
        leaving.dedup_by(|next, heir| {
            let is_equal = group(next) == group(heir);
            state.followers.extend(is_equal.then_some(Follower { leader: heir.variable, ..*next }));
            is_equal
        });
        let heirs = leaving;

        let constants = heirs.iter().filter(|heir| heir.leader >= self.first_constant);
        let mut inherited: Vec<Fact> =
            constants.map(|heir| Fact { cell: heir.leader, variable: heir.variable }).collect();
        for &Fact { cell, variable } in &state.facts {
            let first = heirs.partition_point(|heir| heir.leader < variable);
            let own = heirs[first..].iter().take_while(|heir| heir.leader == variable);
            let facts = own.map(|heir| Fact { cell, variable: heir.variable });
            inherited.extend(facts.filter(|&fact| self.holds(fact)));
        }
        state.facts.extend(inherited);
        true
    }

    /// What is known of these constants and variables. The first with each token leads the others.
    fn describe(&mut self, variables: &[u32], constants: Range<u32>) -> &State {
        if self.leaders.len() < self.next_fresh as usize {
            self.leaders.resize(self.next_fresh as usize, NO_LEADER);
        }
        let mut found = std::mem::take(&mut self.found);
        found.facts.clear();
        found.followers.clear();
        found.undefined.clear();
        let leader_of = |leaders: &[u32], token: u32| match constants.contains(&token) {
            true => token,
            false => leaders[token as usize],
        };
        for &variable in variables {
            let token = self.of_variable[variable as usize];
            if token == UNDEFINED {
                found.undefined.push(variable);
                continue;
            }
            match leader_of(&self.leaders, token) {
                NO_LEADER => {
                    self.leaders[token as usize] = variable;
                    let is_constant = (self.first_constant..self.size).contains(&token);
                    found.facts.extend(is_constant.then_some(Fact { cell: token, variable }));
                }
                leader => found.followers.push(Follower { variable, leader }),
            }
        }
        for &(cell, _) in &self.cell_trail {
            if std::mem::replace(&mut self.is_met[cell as usize], true) {
                continue;
            }
            for &token in self.set(cell) {
                let variable = leader_of(&self.leaders, token);
                if variable != NO_LEADER && token != cell {
                    found.facts.push(Fact { cell, variable });
                }
            }
        }
        self.cell_trail.iter().for_each(|&(cell, _)| self.is_met[cell as usize] = false);
        for &variable in variables {
            if let Some(leader) = self.leaders.get_mut(self.of_variable[variable as usize] as usize)
            {
                *leader = NO_LEADER;
            }
        }
        self.found = found;
        &self.found
    }
}
