//! The facts at one point of a path, and what each op does to them.
//!
//! A list of facts would have to be searched at every op. Instead each variable has a *token*, which
//! stands for its bits as a value number does, and each cell has a set of tokens. **A cell holds a
//! variable exactly if it has the variable's token, or the variable is undefined.** An assignment or
//! a move then takes constant time, and a redefinition forgets every old fact about its variable by
//! taking a token that no cell has.
//!
//! A cell has more than one token only after a join. It may hold two variables on every path though
//! other cells hold only one of them, so the two can't share a token.
//!
//! Every change is logged, so that a branch can be undone and its sibling run from the same facts.

use std::ops::Range;

use index_vec::IndexVec;

use super::program::{Action, Cell, Fact, Op, Program, Variable};

/// A name for some bits. Two variables with the same token are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token(pub u32);

impl Token {
    /// The token of every undefined variable.
    pub const UNDEFINED: Self = Self(u32::MAX);

    /// The token that a variable has when nothing is known of it, and that a constant always has.
    pub fn own(variable: Variable) -> Self {
        Self(variable.0)
    }
}

/// A set of tokens: a run of [`Tokens::arena`]. Sets never change, so cells can share them.
#[derive(Clone, Copy)]
struct Set {
    start: u32,
    len: u32,
}

impl Set {
    const EMPTY: Self = Self { start: 0, len: 0 };
}

/// A point that ops can be undone to: the lengths of the two logs.
#[derive(Clone, Copy)]
pub struct Mark {
    variables: usize,
    cells: usize,
}

/// The facts at one point.
pub struct Tokens {
    constants: Range<u32>,
    of_variable: IndexVec<Variable, Token>,
    of_cell: IndexVec<Cell, Set>,
    /// The members of all sets. It starts with each constant's token.
    arena: Vec<Token>,
    /// The tokens that defs take are numbered after the lanes.
    next_fresh: u32,
    /// Each change since nothing was known, with what it replaced.
    variable_log: Vec<(Variable, Token)>,
    cell_log: Vec<(Cell, Set)>,
}

impl Tokens {
    /// Nothing is known, but that each constant's cell holds that constant.
    pub fn new(program: &Program) -> Self {
        let constants = program.constants.clone();
        let mut of_cell = Vec::with_capacity(program.lanes() as usize);
        of_cell.resize(constants.start as usize, Set::EMPTY);
        for start in 0..constants.len() as u32 {
            of_cell.push(Set { start, len: 1 });
        }
        Self {
            of_variable: (0..program.lanes()).map(Token).collect(),
            of_cell: of_cell.into(),
            arena: constants.clone().map(Token).collect(),
            next_fresh: program.lanes(),
            variable_log: Vec::new(),
            cell_log: Vec::new(),
            constants,
        }
    }

    /// Applies one op. If it is a read that fails, returns the fact that it lacks.
    #[inline]
    pub fn apply(&mut self, op: &Op) -> Result<(), Fact> {
        for lane in 0..op.len {
            match op.action {
                Action::Read { cell, variable } => {
                    let fact = Fact { cell: cell + lane, variable: variable + lane };
                    if !self.holds(fact) {
                        return Err(fact);
                    }
                }
                Action::Define { cell, variable } => {
                    let token = self.fresh_token();
                    self.set_token(variable + lane, token);
                    self.replace_set(cell + lane, Set { start: self.arena.len() as u32, len: 1 });
                    self.arena.push(token);
                }
                Action::DefineLost { variable } => {
                    let token = self.fresh_token();
                    self.set_token(variable + lane, token);
                }
                Action::Assign { to, from } => self.set_token(to + lane, self.token(from + lane)),
                Action::Undefine { variable } => self.set_token(variable + lane, Token::UNDEFINED),
                Action::Move { to, from } => self.replace_set(to + lane, self.of_cell[from + lane]),
                Action::Clobber { cell } => {
                    // A call clobbers many cells that hold nothing, which need not fill the log.
                    if self.of_cell[cell + lane].len > 0 {
                        self.replace_set(cell + lane, Set::EMPTY);
                    }
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub fn holds(&self, Fact { cell, variable }: Fact) -> bool {
        let token = self.token(variable);
        self.tokens_in(cell).contains(&token) || token == Token::UNDEFINED
    }

    #[inline]
    pub fn token(&self, variable: Variable) -> Token {
        self.of_variable[variable]
    }

    #[inline]
    pub fn tokens_in(&self, cell: Cell) -> &[Token] {
        let Set { start, len } = self.of_cell[cell];
        &self.arena[start as usize..(start + len) as usize]
    }

    /// The lanes that are constants. Their numbers are also those of their tokens.
    pub fn constants(&self) -> Range<u32> {
        self.constants.clone()
    }

    /// Every token in use is below this, but for [`Token::UNDEFINED`].
    pub fn token_limit(&self) -> usize {
        self.next_fresh as usize
    }

    /// The cells that have changed since nothing was known, some more than once. No other holds
    /// anything, unless it is a constant's and holds just that.
    pub fn changed_cells(&self) -> impl Iterator<Item = Cell> + '_ {
        self.cell_log.iter().map(|&(cell, _)| cell)
    }

    #[inline]
    pub fn set_token(&mut self, variable: Variable, token: Token) {
        debug_assert!(!self.constants.contains(&variable.0), "a constant never changes");
        let old = std::mem::replace(&mut self.of_variable[variable], token);
        self.variable_log.push((variable, old));
    }

    /// Gives a cell exactly these tokens, and its own as well if it is a constant's.
    #[inline]
    pub fn set_tokens_in(&mut self, cell: Cell, tokens: impl Iterator<Item = Token>) {
        let start = self.arena.len() as u32;
        for token in tokens {
            self.arena.push(token);
        }
        if cell.0 >= self.constants.start {
            self.arena.push(Token(cell.0));
        }
        self.replace_set(cell, Set { start, len: self.arena.len() as u32 - start });
    }

    #[inline]
    fn replace_set(&mut self, cell: Cell, set: Set) {
        let old = std::mem::replace(&mut self.of_cell[cell], set);
        self.cell_log.push((cell, old));
    }

    #[inline]
    fn fresh_token(&mut self) -> Token {
        let token = Token(self.next_fresh);
        self.next_fresh += 1;
        debug_assert_ne!(token, Token::UNDEFINED);
        token
    }

    pub fn mark(&self) -> Mark {
        Mark { variables: self.variable_log.len(), cells: self.cell_log.len() }
    }

    pub fn undo_to(&mut self, mark: Mark) {
        for (variable, token) in self.variable_log.drain(mark.variables..).rev() {
            self.of_variable[variable] = token;
        }
        for (cell, set) in self.cell_log.drain(mark.cells..).rev() {
            self.of_cell[cell] = set;
        }
    }

    /// Goes back to knowing nothing, in time that depends on the changes and not on the lanes.
    pub fn reset(&mut self) {
        self.undo_to(Mark { variables: 0, cells: 0 });
        // Nothing names a later set or a fresh token any more.
        self.arena.truncate(self.constants.len());
        self.next_fresh = self.constants.end;
    }
}
