//! The edits that are worth considering at a point, as the *actions* of a planning problem: each
//! has facts that it needs, facts that it gives, and bytes that it destroys.
//!
//! An action is an edit with its destination fixed. Its other places are left as choices, so that
//! there are few actions to count.

use regproof_ir::{Edit, Form, InstId, Location, Move, Remat, Span, cost};

use crate::contract::Placed;
use crate::effects::destroyed_by;
use crate::flow::Moment;
use crate::lanes::HolderId;
use crate::problem::{Cargo, Fact, Problem};

/// Something that costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Expense {
    Move,
    Spill,
    Reload,
    Remat,
    MemoryOperand,
}

impl Expense {
    pub fn price(self) -> u64 {
        match self {
            Self::Move => cost::MOVE,
            Self::Spill | Self::Reload => cost::SPILL,
            Self::Remat => cost::REMAT,
            Self::MemoryOperand => cost::MEMORY_OPERAND,
        }
    }
}

/// One choice for a source, an input, or a register to go through.
#[derive(Clone, PartialEq)]
pub struct Pick {
    pub location: Location,
    pub needs: Vec<Fact>,
    pub destroys: Vec<Span>,
}

/// Where the bits come from that an action gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// The edit makes them.
    Made,
    /// From the source, which must have them.
    Carried,
    /// From the source, if this fact held. A move of several lanes is of use for any one of them.
    CarriedIf(Fact),
}

/// A fact that holds after an action.
#[derive(Clone, Copy, PartialEq)]
pub struct Gift {
    pub fact: Fact,
    pub origin: Origin,
}

impl Gift {
    fn made(fact: Fact) -> Self {
        Self { fact, origin: Origin::Made }
    }
}

/// A rematerializable instruction, and the index of its def.
#[derive(Clone, Copy)]
pub struct Repeat {
    inst: InstId,
    def: usize,
}

pub struct Action {
    pub expense: Expense,
    /// The holder that it serves, which only groups its cost with others.
    pub holder: HolderId,
    pub to: Location,
    /// A move, a spill or a reload has none.
    pub repeat: Option<Repeat>,
    /// One pick is taken from each list: the source and then the registers that a transfer goes
    /// through, or the inputs of a repeat.
    pub picks: Vec<Vec<Pick>>,
    pub gives: Vec<Gift>,
    pub destroys: Vec<Span>,
}

impl Action {
    /// The edit, given the location that was picked from each list.
    pub fn edit(&self, mut picked: Vec<Location>) -> Edit {
        debug_assert_eq!(picked.len(), self.picks.len());
        if let Some(Repeat { inst, def }) = self.repeat {
            picked.insert(def, self.to);
            return Edit::Remat(Remat { inst, locations: picked.into() });
        }
        let mut edit = Move::new(self.to, picked[0]);
        edit.via.extend(picked[1..].iter().filter_map(|via| via.reg()));
        Edit::Move(edit)
    }

    fn does_the_same_as(&self, other: &Self) -> bool {
        self.gives == other.gives && self.destroys == other.destroys && self.picks == other.picks
    }
}

/// All the actions that could be of use at a moment.
pub fn actions_at(problem: &Problem, moment: &Moment) -> Vec<Action> {
    let zero_facts = problem.zero_facts(moment);
    let mut actions = Vec::new();
    for cargo in problem.cargoes(moment) {
        add_transfers(problem, &cargo, &zero_facts, &mut actions);
    }
    for inst in problem.function.insts.indices() {
        // Several instructions may define one constant.
        for action in repeats(problem, inst, moment, &zero_facts) {
            if !actions.iter().any(|known| action.does_the_same_as(known)) {
                actions.push(action);
            }
        }
    }
    actions
}

/// Adds the moves, spills and reloads of a cargo.
fn add_transfers(problem: &Problem, cargo: &Cargo, zero_facts: &[Fact], actions: &mut Vec<Action>) {
    let Problem { machine, places, .. } = problem;
    for (&to, sources) in &problem.pool_for(cargo).sources {
        let zeroed = problem.zeroed_by(to, zero_facts);
        let mut sources = sources.clone();
        // A move to itself is of use only for the zeros that it writes.
        if zeroed.is_empty() {
            sources.retain(|&from| from != to);
        }
        // A cargo of one lane is the same from any source, so one action stands for all that cost
        // the same and go through the same registers.
        let are_interchangeable = |&a: &Location, &b: &Location| {
            cargo.contents.len() == 1
                && machine.is_memory(a) == machine.is_memory(b)
                && places.via_options(to, a) == places.via_options(to, b)
        };
        for group in sources.chunk_by(are_interchangeable) {
            actions.extend(transfer(problem, cargo, to, group, &zeroed));
        }
    }
}

/// The transfer from any of `sources`, if both ends can hold the cargo.
fn transfer(
    problem: &Problem,
    cargo: &Cargo,
    to: Location,
    sources: &[Location],
    zeroed: &[Fact],
) -> Option<Action> {
    let arrived = problem.facts_at(to, &cargo.contents)?;
    let mut source_picks = Vec::new();
    let mut gives = Vec::new();
    if let [fact] = arrived[..] {
        for &location in sources {
            if let Some(needs) = problem.facts_at(location, &cargo.contents) {
                source_picks.push(Pick { location, needs, destroys: Vec::new() });
            }
        }
        if source_picks.is_empty() {
            return None;
        }
        gives.push(Gift { fact, origin: Origin::Carried });
    } else {
        debug_assert_eq!(sources.len(), 1);
        let at_source = problem.facts_at(sources[0], &cargo.contents)?;
        source_picks.push(Pick { location: sources[0], needs: Vec::new(), destroys: Vec::new() });
        for (fact, condition) in arrived.into_iter().zip(at_source) {
            gives.push(Gift { fact, origin: Origin::CarriedIf(condition) });
        }
    }
    gives.extend(zeroed.iter().copied().map(Gift::made));

    let mut picks = vec![source_picks];
    for options in problem.places.via_options(to, sources[0]) {
        let through = |location| Pick {
            location,
            needs: Vec::new(),
            destroys: problem.places.footprint(location),
        };
        picks.push(options.into_iter().map(Location::Reg).map(through).collect());
    }
    let expense = if problem.machine.is_memory(to) {
        Expense::Spill
    } else if problem.machine.is_memory(sources[0]) {
        Expense::Reload
    } else {
        Expense::Move
    };
    let destroys = problem.places.footprint(to);
    Some(Action { expense, holder: cargo.holder, to, repeat: None, picks, gives, destroys })
}

/// A repeat of an instruction into each place that its def may take, if one could be of use.
fn repeats(problem: &Problem, id: InstId, moment: &Moment, zero_facts: &[Fact]) -> Vec<Action> {
    let Some(result_lanes) = &problem.effects.remat_results[id] else { return Vec::new() };
    let inst = &problem.function.insts[id];
    let def = inst.operands.iter().position(|operand| operand.writes()).expect("it has a result");
    let repeat = Repeat { inst: id, def };
    let holder = problem.lanes.holder_id(inst.operands[def].var);
    let result = moment.contents(result_lanes);
    if result.is_empty() {
        // A zeroing def may be wanted for its zeros alone. But inputs are sure to be tracked only
        // while the result itself is wanted.
        let has_inputs = inst.operands.len() > 1;
        if has_inputs || !moment.is_any_live(&problem.lanes.holders[holder].lanes) {
            return Vec::new();
        }
    }

    let mut actions = Vec::new();
    for to in problem.candidates(&inst.operands[def]) {
        let Some(mut made) = problem.facts_at(to, &result) else { continue };
        made.extend(problem.zeroed_by(to, zero_facts));
        if made.is_empty() || !repeat.allows(problem, &[(def, to)]) {
            continue;
        }
        let inputs = (0..inst.operands.len()).filter(|&index| index != def);
        let mut destroys = problem.places.footprint(to);
        destroys.extend(destroyed_by(problem.machine, inst));
        actions.push(Action {
            expense: Expense::Remat,
            holder,
            to,
            repeat: Some(repeat),
            picks: inputs.map(|input| repeat.input_picks(problem, moment, to, input)).collect(),
            gives: made.into_iter().map(Gift::made).collect(),
            destroys,
        });
    }
    actions
}

impl Repeat {
    /// The places that an input may be read from, when the def goes to `to`.
    fn input_picks(
        self,
        problem: &Problem,
        moment: &Moment,
        to: Location,
        input: usize,
    ) -> Vec<Pick> {
        let ghost = problem.lanes.of_ghost(self.inst, input).expect("each input has a ghost");
        let contents = moment.contents(ghost);
        let mut picks = Vec::new();
        for location in problem.candidates(&problem.function.insts[self.inst].operands[input]) {
            if self.allows(problem, &[(self.def, to), (input, location)])
                && let Some(needs) = problem.facts_at(location, &contents)
            {
                picks.push(Pick { location, needs, destroys: Vec::new() });
            }
        }
        picks
    }

    /// Whether the contract lets the operands with these indices be in these places. The def is
    /// among them.
    fn allows(self, problem: &Problem, placement: &[(usize, Location)]) -> bool {
        let contract = problem.contract;
        let form = Form::AsWritten;
        let mut locations = vec![Location::None; problem.function.insts[self.inst].operands.len()];
        for &(index, location) in placement {
            locations[index] = location;
        }
        let tied = contract.tied_use(self.inst, form, self.def);
        for &(index, location) in placement {
            let breaks_tie = tied == Some(index) && location != locations[self.def];
            if breaks_tie || contract.fit(self.inst, form, index, location).is_none() {
                return false;
            }
        }
        contract.can_coexist(&[Placed { id: self.inst, form, locations: &locations }])
    }
}
