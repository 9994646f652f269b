//! A packet's choices: whether each instruction is kept, its form, and a place for each operand.
//!
//! Which of them are allowed is asked of the [`Contract`](crate::Contract), a place or a pair of
//! places at a time. That is enough because none of its rules involves more than two operands.

use std::ops::Range;

use regproof_ir::{Allocation, Form, Function, Inst, InstId, InstKind, Location, Rest, Span, abi};

use crate::cnf::{Cnf, Lit};
use crate::contract::{Fit, Placed};
use crate::effects::{destroyed_by, inst_ids};
use crate::flow::Moment;
use crate::problem::Problem;
use crate::sat::Assignment;
use crate::spans;
use crate::state::{State, Step};

#[derive(Clone, Copy)]
struct FormChoice {
    form: Form,
    lit: Lit,
}

#[derive(Clone, Copy)]
pub struct PlaceChoice {
    pub location: Location,
    pub lit: Lit,
}

/// The choices for an instruction. If it is kept, one form is true, and one place of each operand.
/// If not, none is.
pub struct Choices {
    pub id: InstId,
    kept: Lit,
    forms: Vec<FormChoice>,
    /// For each operand, the places that it may take.
    pub places: Vec<Vec<PlaceChoice>>,
}

impl Choices {
    /// The literal that says that an operand is in a location.
    fn is_at(&self, operand: usize, location: Location) -> Lit {
        match self.places[operand].iter().find(|place| place.location == location) {
            Some(place) => place.lit,
            None => Lit::FALSE,
        }
    }

    /// Sets the instruction's form and locations, if the assignment keeps it.
    pub fn decode(&self, problem: &Problem, assignment: &Assignment, allocation: &mut Allocation) {
        let chosen = self.forms.iter().find(|choice| assignment.holds(choice.lit));
        let Some(&FormChoice { form, .. }) = chosen else { return };
        let mut folds = false;
        for (index, places) in self.places.iter().enumerate() {
            let chosen = places.iter().find(|place| assignment.holds(place.lit));
            let location = chosen.expect("each operand of a kept instruction has a place").location;
            allocation.locations[self.id][index] = location;
            folds |= problem.contract.fit(self.id, form, index, location) == Some(Fit::Folded);
        }
        allocation.forms[self.id] = match form {
            Form::Folded if !folds => Form::AsWritten,
            Form::CommutedFolded if !folds => Form::Commuted,
            form => form,
        };
    }
}

/// The original program on either side of a packet, and the facts before it.
pub struct Surroundings<'a> {
    pub before: &'a Moment,
    pub after: &'a Moment,
    pub state: &'a State,
}

/// Encodes a packet, whose opaque instructions are kept if `required` is true. Gives the choices for
/// each instruction that is not needless, and what they do.
pub fn encode(
    problem: &Problem,
    cnf: &mut Cnf,
    packet: &Range<InstId>,
    required: Lit,
    around: &Surroundings,
) -> (Vec<Choices>, Step) {
    let mut all = Vec::new();
    for id in inst_ids(packet).filter(|&id| !problem.flow.needless[id]) {
        all.push(choose(problem, cnf, id, required));
    }
    forbid_conflicts(problem, cnf, &all);

    let zero_facts = problem.zero_facts(around.after);
    let mut step = Step::default();
    for choices in &all {
        let inst = &problem.function.insts[choices.id];
        step.write(choices.kept, destroyed_by(problem.machine, inst));
        for (index, operand) in inst.operands.iter().enumerate() {
            require_shared_registers(problem, cnf, &all, choices, index);
            let lanes = problem.lanes.of_operand(operand);
            let read = around.before.contents(&lanes);
            let written = around.after.contents(&lanes);
            for &PlaceChoice { location, lit } in &choices.places[index] {
                if operand.reads() && !operand.undef && !operand.new {
                    match problem.facts_at(location, &read) {
                        Some(facts) => {
                            for fact in facts {
                                cnf.implies(lit, [around.state.get(fact)]);
                            }
                        }
                        None => cnf.add([!lit]),
                    }
                }
                if operand.writes() {
                    step.write(lit, problem.places.footprint(location));
                    let own = problem.facts_at(location, &written).unwrap_or_default();
                    for fact in own {
                        step.give(fact, lit);
                    }
                    if abi::rest_after_def(inst, operand, Rest::Zeroing) == Rest::Zeroing {
                        for fact in problem.zeroed_by(location, &zero_facts) {
                            step.give(fact, lit);
                        }
                    }
                }
            }
        }
    }
    (all, step)
}

/// Makes the choices of one instruction, with the clauses that concern it alone.
fn choose(problem: &Problem, cnf: &mut Cnf, id: InstId, required: Lit) -> Choices {
    let inst = &problem.function.insts[id];
    let kept = if inst.kind == InstKind::Opaque { required } else { cnf.fresh() };
    let mut choices = Choices {
        id,
        kept,
        forms: choose_form(cnf, problem.function, inst, kept),
        places: Vec::new(),
    };
    for operand in 0..inst.operands.len() {
        let places = choose_place(problem, cnf, &choices, operand);
        choices.places.push(places);
    }
    for &form in &choices.forms {
        require_ties_and_one_fold(problem, cnf, &choices, form);
    }
    choices
}

/// The forms that differ. A folded form stands for the plain one too, as it need fold nothing.
fn distinct_forms(function: &Function, inst: &Inst) -> Vec<Form> {
    // All that an operand would hand over if the instruction were commuted.
    let demands = |index: usize| {
        let operand = &inst.operands[index];
        let reusing_def = inst.operands.iter().position(|def| def.reused() == Some(index));
        let class = operand.value().map(|value| function.values[value]);
        (class, operand.part, operand.constraint, operand.timing, operand.fold, reusing_def)
    };
    let mut forms = vec![Form::Folded];
    if inst.commute.is_some_and(|(a, b)| demands(a) != demands(b)) {
        forms.push(Form::CommutedFolded);
    }
    if inst.three_address {
        forms.push(Form::ThreeAddress);
    }
    forms
}

fn choose_form(cnf: &mut Cnf, function: &Function, inst: &Inst, kept: Lit) -> Vec<FormChoice> {
    let forms = distinct_forms(function, inst);
    if let [form] = forms[..] {
        return vec![FormChoice { form, lit: kept }];
    }
    let lits: Vec<Lit> = forms.iter().map(|_| cnf.fresh()).collect();
    cnf.implies(kept, lits.iter().copied());
    for &lit in &lits {
        cnf.implies(lit, [kept]);
    }
    cnf.at_most_one(&lits);
    forms.into_iter().zip(lits).map(|(form, lit)| FormChoice { form, lit }).collect()
}

/// The places that some form allows an operand. Each needs one of those forms.
fn choose_place(
    problem: &Problem,
    cnf: &mut Cnf,
    choices: &Choices,
    operand: usize,
) -> Vec<PlaceChoice> {
    let id = choices.id;
    let mut places = Vec::new();
    for location in problem.candidates(&problem.function.insts[id].operands[operand]) {
        let mut allowing = Vec::new();
        for &FormChoice { form, lit } in &choices.forms {
            if problem.contract.fit(id, form, operand, location).is_some()
                && can_coexist(problem, &[Placement { id, form, operand, location }], None)
            {
                allowing.push(lit);
            }
        }
        if !allowing.is_empty() {
            let lit = cnf.fresh();
            cnf.implies(lit, allowing);
            places.push(PlaceChoice { location, lit });
        }
    }
    let lits: Vec<Lit> = places.iter().map(|place| place.lit).collect();
    cnf.at_most_one(&lits);
    cnf.implies(choices.kept, lits);
    places
}

/// In one form, a tied def is where its use is, and at most one operand is folded.
fn require_ties_and_one_fold(
    problem: &Problem,
    cnf: &mut Cnf,
    choices: &Choices,
    FormChoice { form, lit: in_form }: FormChoice,
) {
    struct Fold {
        /// A tied pair is one memory operand, which is named here by its use.
        memory_operand: usize,
        lit: Lit,
    }

    let contract = problem.contract;
    let mut folds = Vec::new();
    for (index, places) in choices.places.iter().enumerate() {
        let tied = contract.tied_use(choices.id, form, index);
        let folded = places.iter().filter(|place| {
            contract.fit(choices.id, form, index, place.location) == Some(Fit::Folded)
        });
        let lit = cnf.follows_any(folded.map(|place| place.lit));
        folds.push(Fold { memory_operand: tied.unwrap_or(index), lit });
        if let Some(input) = tied {
            for place in places {
                cnf.add([!in_form, !place.lit, choices.is_at(input, place.location)]);
            }
        }
    }
    for (index, fold) in folds.iter().enumerate() {
        for earlier in &folds[..index] {
            if earlier.memory_operand != fold.memory_operand {
                cnf.add([!in_form, !fold.lit, !earlier.lit]);
            }
        }
    }
}

/// An operand in a place, in one form of its instruction.
#[derive(Clone, Copy)]
struct Placement {
    id: InstId,
    form: Form,
    operand: usize,
    location: Location,
}

/// Whether operands may be placed so, beside the clobbers of their own instructions and of `other`.
/// Placements in one instruction are in one form.
fn can_coexist(problem: &Problem, placements: &[Placement], other: Option<InstId>) -> bool {
    let named = placements.iter().map(|placement| (placement.id, placement.form));
    let mut insts = Vec::<(InstId, Form, Vec<Location>)>::new();
    for (id, form) in named.chain(other.map(|id| (id, Form::AsWritten))) {
        if insts.iter().any(|&(known, ..)| known == id) {
            continue;
        }
        let mut locations = vec![Location::None; problem.function.insts[id].operands.len()];
        for placement in placements.iter().filter(|placement| placement.id == id) {
            locations[placement.operand] = placement.location;
        }
        insts.push((id, form, locations));
    }
    let packet = insts.iter().map(|&(id, form, ref locations)| Placed { id, form, locations });
    problem.contract.can_coexist(&Vec::from_iter(packet))
}

/// A placement that the solver may choose.
struct Candidate {
    placement: Placement,
    footprint: Vec<Span>,
    /// One of these is true if it is not chosen.
    not_chosen: [Lit; 2],
    /// The instructions of the packet that may not be kept beside it, for what they clobber.
    clobbered_by: Vec<InstId>,
}

/// Forbids each place that another instruction of the packet clobbers, and each pair of places that
/// may not be taken together.
fn forbid_conflicts(problem: &Problem, cnf: &mut Cnf, all: &[Choices]) {
    let candidates = candidates(problem, all);
    for (index, candidate) in candidates.iter().enumerate() {
        for other in all.iter().filter(|other| candidate.clobbered_by.contains(&other.id)) {
            cnf.implies(other.kept, candidate.not_chosen);
        }
        for earlier in &candidates[..index] {
            if needs_own_clause(problem, candidate, earlier) {
                cnf.add(candidate.not_chosen.into_iter().chain(earlier.not_chosen));
            }
        }
    }
}

fn candidates(problem: &Problem, all: &[Choices]) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for choices in all {
        for &FormChoice { form, lit: in_form } in &choices.forms {
            for (operand, places) in choices.places.iter().enumerate() {
                for &PlaceChoice { location, lit } in places {
                    let placement = Placement { id: choices.id, form, operand, location };
                    let clobbers = |&id: &InstId| !can_coexist(problem, &[placement], Some(id));
                    candidates.push(Candidate {
                        placement,
                        footprint: problem.places.footprint(location),
                        not_chosen: [!in_form, !lit],
                        clobbered_by: all.iter().map(|other| other.id).filter(clobbers).collect(),
                    });
                }
            }
        }
    }
    candidates
}

/// Whether two placements may not be taken together, and no other clause says so.
fn needs_own_clause(problem: &Problem, a: &Candidate, b: &Candidate) -> bool {
    let are_alternatives = a.placement.id == b.placement.id
        && (a.placement.form != b.placement.form || a.placement.operand == b.placement.operand);
    !are_alternatives
        && a.footprint.iter().any(|&span| spans::meets(&b.footprint, span))
        && !a.clobbered_by.contains(&b.placement.id)
        && !b.clobbered_by.contains(&a.placement.id)
        && !can_coexist(problem, &[a.placement, b.placement], None)
}

/// A `new` use is in its producer's register, and two predicated writes of one value share theirs.
fn require_shared_registers(
    problem: &Problem,
    cnf: &mut Cnf,
    all: &[Choices],
    own: &Choices,
    index: usize,
) {
    let function = problem.function;
    let inst = &function.insts[own.id];
    let operand = &inst.operands[index];
    let producer = if operand.new { function.producer(own.id, operand) } else { None };
    for other in all {
        let other_inst = &function.insts[other.id];
        for (other_index, partner) in other_inst.operands.iter().enumerate() {
            let is_producer = producer == Some((other.id, other_index));
            let is_other_write = operand.writes()
                && partner.writes()
                && operand.var == partner.var
                && operand.part == partner.part
                && inst.excludes(other_inst);
            if !is_producer && !is_other_write {
                continue;
            }
            for &PlaceChoice { location, lit } in &own.places[index] {
                if problem.machine.is_memory(location) {
                    cnf.add([!lit]);
                } else {
                    cnf.implies(lit, [other.is_at(other_index, location)]);
                }
            }
        }
    }
}
