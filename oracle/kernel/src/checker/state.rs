//! What is known where paths join, and the meet.
//!
//! Tokens mean something only along one path, so a [`State`] lists facts. Many variables are often
//! copies of one another, and listing each in each cell would take `n * m` facts. So of variables
//! that are equal, one is the *leader* and has the facts, and the others are its *followers*. That
//! takes `n + m`.
//!
//! A state has the fact "`c` holds `v`" if it lists that fact, if `v` follows a leader for which it
//! has that fact, if `v` is undefined, or if `c` and `v` are the same constant.

use index_vec::{IndexVec, index_vec};

use super::program::{Cell, Fact, Program, Variable};
use super::tokens::{Token, Tokens};

/// "This variable is held by the same cells as its leader." A leader follows none.
#[derive(Clone, Copy, Debug)]
struct Follower {
    variable: Variable,
    leader: Variable,
}

/// The facts that are true on every path to a join that has been run so far.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// Those of one cell stand together. None is about a follower or an undefined variable, and
    /// none says that a constant's cell holds that constant.
    facts: Vec<Fact>,
    followers: Vec<Follower>,
    undefined: Vec<Variable>,
}

impl State {
    /// No cell holds anything, and these variables are undefined.
    pub fn at_start(undefined: Vec<Variable>) -> Self {
        Self { undefined, ..Self::default() }
    }

    /// The state of a join that one path has reached, with `here` at its end. It speaks only of the
    /// `live` variables and the constants.
    pub fn first(here: &Tokens, live: &[Variable], recorder: &mut Recorder) -> Self {
        // States are most of the checker's memory, and a clone takes no more room than it fills.
        recorder.record(here, live, Constants::Lead).clone()
    }

    /// Makes `tokens` have exactly the facts of this state. Each leader keeps its own token, and
    /// lends it to its followers.
    pub fn load_into(&self, tokens: &mut Tokens) {
        tokens.reset();
        for facts in self.facts.chunk_by(|a, b| a.cell == b.cell) {
            tokens.set_tokens_in(facts[0].cell, facts.iter().map(|fact| Token::own(fact.variable)));
        }
        for follower in &self.followers {
            tokens.set_token(follower.variable, Token::own(follower.leader));
        }
        for &variable in &self.undefined {
            tokens.set_token(variable, Token::UNDEFINED);
        }
    }

    /// Keeps only the facts that are true `here` too, and says whether the state changed.
    ///
    /// A change drops a fact, a follower or an undefined variable, and only dropping one of the
    /// latter kinds adds any of the former. So a state can't change for ever.
    pub fn meet(&mut self, here: &Tokens, recorder: &mut Recorder) -> bool {
        let is_defined = |variable: &mut Variable| here.token(*variable) != Token::UNDEFINED;
        let newly_defined: Vec<Variable> = self.undefined.extract_if(.., is_defined).collect();

        // This comes first because a follower may keep a fact that its old leader is about to lose.
        let has_split = self.split_followers(here);
        let count = self.facts.len();
        self.facts.retain(|&fact| here.holds(fact));
        if !has_split && newly_defined.is_empty() {
            return self.facts.len() < count;
        }

        if !newly_defined.is_empty() {
            // Of a variable that was undefined every fact was true, so all of those here survive.
            // It must not follow a constant, which has lost the facts that other paths lack.
            let recorded = recorder.record(here, &newly_defined, Constants::Omit);
            self.facts.extend(&recorded.facts);
            self.followers.extend(&recorded.followers);
        }
        self.facts.sort_by_key(|fact| fact.cell);
        self.facts.shrink_to_fit();
        true
    }

    /// Parts from their leaders the followers that differ from them here, and says whether there
    /// were any. Those that leave one leader and are still equal to each other stay together, and
    /// the first of them, the *heir*, leads the rest.
    fn split_followers(&mut self, here: &Tokens) -> bool {
        let differs =
            |follower: &mut Follower| here.token(follower.variable) != here.token(follower.leader);
        let mut leaving: Vec<Follower> = self.followers.extract_if(.., differs).collect();
        if leaving.is_empty() {
            return false;
        }
        let group = |follower: &Follower| (follower.leader, here.token(follower.variable));
        leaving.sort_unstable_by_key(group);
        let mut heirs = Vec::with_capacity(leaving.len());
        for equals in leaving.chunk_by(|a, b| group(a) == group(b)) {
            let heir = equals[0];
            heirs.push(heir);
            for other in &equals[1..] {
                self.followers.push(Follower { variable: other.variable, leader: heir.variable });
            }
        }
        self.inherit_facts(&heirs, here);
        true
    }

    /// Gives each heir those facts of its old leader that are true of it here. The heirs are sorted
    /// by old leader.
    fn inherit_facts(&mut self, heirs: &[Follower], here: &Tokens) {
        let mut inherited = Vec::new();
        let mut offer = |fact: Fact| {
            if here.holds(fact) {
                inherited.push(fact);
            }
        };
        for heir in heirs {
            // That a constant's cell holds it is never listed, but is inherited like any other fact.
            if here.constants().contains(&heir.leader.0) {
                offer(Fact { cell: Cell(heir.leader.0), variable: heir.variable });
            }
        }
        for fact in &self.facts {
            let first = heirs.partition_point(|heir| heir.leader < fact.variable);
            for heir in heirs[first..].iter().take_while(|heir| heir.leader == fact.variable) {
                offer(Fact { cell: fact.cell, variable: heir.variable });
            }
        }
        self.facts.extend(inherited);
    }
}

/// What a recording does with the constants.
#[derive(Clone, Copy)]
enum Constants {
    /// It has their facts, and each leads the variables that are equal to it.
    Lead,
    /// It has no facts about them, and no variable follows one.
    Omit,
}

/// Turns tokens into a state. It keeps its tables from one use to the next, and leaves them clear,
/// so that a use takes time for what is known and not for every lane.
pub struct Recorder {
    /// For each token, the variable that leads those that have it, or [`NO_LEADER`].
    leaders: Vec<Variable>,
    is_recorded: IndexVec<Cell, bool>,
    state: State,
}

/// An `Option` would double the size of the table.
const NO_LEADER: Variable = Variable(u32::MAX);

impl Recorder {
    pub fn new(program: &Program) -> Self {
        Self {
            leaders: Vec::new(),
            is_recorded: index_vec![false; program.lanes() as usize],
            state: State::default(),
        }
    }

    /// What is known `here` of these variables.
    fn record(&mut self, here: &Tokens, variables: &[Variable], constants: Constants) -> &State {
        if self.leaders.len() < here.token_limit() {
            self.leaders.resize(here.token_limit(), NO_LEADER);
        }
        let leading_constants = match constants {
            Constants::Lead => here.constants(),
            Constants::Omit => 0..0,
        };
        let leader_of = |leaders: &[Variable], Token(token): Token| {
            if leading_constants.contains(&token) {
                Variable(token)
            } else {
                leaders[token as usize]
            }
        };
        let state = &mut self.state;
        state.facts.clear();
        state.followers.clear();
        state.undefined.clear();

        // The first variable with each token leads the others.
        for &variable in variables {
            let token = here.token(variable);
            if token == Token::UNDEFINED {
                state.undefined.push(variable);
                continue;
            }
            let leader = leader_of(&self.leaders, token);
            if leader != NO_LEADER {
                state.followers.push(Follower { variable, leader });
                continue;
            }
            self.leaders[token.0 as usize] = variable;
            // The constant's own cell holds it, and may not be among the cells that have changed.
            if here.constants().contains(&token.0) {
                state.facts.push(Fact { cell: Cell(token.0), variable });
            }
        }

        for cell in here.changed_cells() {
            if self.is_recorded[cell] {
                continue;
            }
            self.is_recorded[cell] = true;
            for &token in here.tokens_in(cell) {
                // A token with no leader is of bits that none of the variables has any more.
                let leader = leader_of(&self.leaders, token);
                let is_own_constant = token.0 == cell.0;
                if leader != NO_LEADER && !is_own_constant {
                    state.facts.push(Fact { cell, variable: leader });
                }
            }
        }

        for cell in here.changed_cells() {
            self.is_recorded[cell] = false;
        }
        for &variable in variables {
            // The token of an undefined variable is past the end of the table.
            if let Some(leader) = self.leaders.get_mut(here.token(variable).0 as usize) {
                *leader = NO_LEADER;
            }
        }
        &self.state
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::super::model::{self, Naive, all_facts, program_of, writes};
    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        /// Each path starts from the state so far, as a trip round a loop does, or from the start.
        #[test]
        fn tokens_and_the_meet_have_exactly_the_facts_of_the_naive_model(
            paths in vec((any::<bool>(), vec(writes(), 0..12)), 1..6),
        ) {
            let program = program_of(Vec::new());
            let mut tokens = Tokens::new(&program);
            let mut recorder = Recorder::new(&program);
            let variables = Vec::from_iter(model::VARIABLES.map(Variable));
            let start = (State::at_start(variables.clone()), Naive::at_start());
            let mut join: Option<(State, Naive)> = None;
            for (is_trip, ops) in paths {
                let (from, mut naive) = join.clone().filter(|_| is_trip).unwrap_or(start.clone());
                from.load_into(&mut tokens);
                for op in &ops {
                    tokens.apply(op).unwrap();
                    naive.apply(op).unwrap();
                }
                for fact in all_facts() {
                    prop_assert_eq!(tokens.holds(fact), naive.holds(fact), "{:?}", fact);
                }

                match &mut join {
                    None => join = Some((State::first(&tokens, &variables, &mut recorder), naive)),
                    Some((state, expected)) => {
                        let has_changed = state.meet(&tokens, &mut recorder);
                        let must_change = expected.meet(&naive);
                        prop_assert!(has_changed || !must_change);
                        prop_assert!(!state.meet(&tokens, &mut recorder));
                    }
                }
                let (state, expected) = join.as_ref().unwrap();
                state.load_into(&mut tokens);
                for fact in all_facts() {
                    prop_assert_eq!(tokens.holds(fact), expected.holds(fact), "{:?}", fact);
                }
            }
        }
    }
}
