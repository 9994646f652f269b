//! A packet's choices, of a form for each instruction and a place for each operand.
//!
//! Which of them are allowed is asked of the rules that judge every allocation, a place or a pair
//! of places at a time.

use std::ops::Range;

use regproof_ir::{Allocation, Form, Inst, InstId, InstKind, Location};

use super::cnf::{Cnf, Lit};
use super::effects::{destroyed, ids};
use super::numbering::Moment;
use super::problem::{Problem, meets};
use super::sat::Assignment;
use super::state::{State, Step};
use regproof_kernel::rules::{Fit, Placed};

/// An instruction that may be kept.
pub struct Choices {
    pub id: InstId,
    kept: Lit,
    forms: Vec<(Form, Lit)>,
    pub places: Vec<Vec<(Location, Lit)>>,
}

/// The forms that differ. A folded form stands for the plain one too, as it need fold nothing.
fn forms(inst: &Inst) -> Vec<Form> {
    let trades = inst.commute.is_some_and(|(a, b)| {
        let role = |index: usize| {
            let (own, mut others) = (&inst.operands[index], inst.operands.iter());
            (own.constraint, own.timing, own.fold, others.position(|o| o.reused() == Some(index)))
        };
        role(a) != role(b)
    });
    let all = [
        (Form::Folded, true),
        (Form::CommutedFolded, trades),
        (Form::ThreeAddress, inst.three_address),
    ];
    all.into_iter().filter(|&(_, exists)| exists).map(|(form, _)| form).collect()
}

/// An operand in a place, in one form of its instruction.
#[derive(Clone, Copy)]
struct Placement {
    id: InstId,
    form: Form,
    index: usize,
    location: Location,
}

impl Choices {
    fn at(&self, index: usize, location: Location) -> Lit {
        self.places[index]
            .iter()
            .find(|place| place.0 == location)
            .map_or(Lit::FALSE, |place| place.1)
    }

    pub fn decode(&self, problem: &Problem, assignment: &Assignment, allocation: &mut Allocation) {
        let Some(&(form, _)) = self.forms.iter().find(|&&(_, lit)| assignment.holds(lit)) else {
            return;
        };
        let chosen =
            self.places.iter().filter_map(|places| places.iter().find(|p| assignment.holds(p.1)));
        allocation.locations[self.id] = chosen.map(|&(location, _)| location).collect();
        let folds = allocation.locations[self.id].iter().enumerate().any(|(index, &location)| {
            problem.fit(Placement { id: self.id, form, index, location }) == Some(Fit::Folded)
        });
        allocation.forms[self.id] = match form {
            Form::Folded if !folds => Form::AsWritten,
            Form::CommutedFolded if !folds => Form::Commuted,
            form => form,
        };
    }
}

impl Problem<'_> {
    fn placed(&self, id: InstId, form: Form) -> Placed<'_> {
        Placed { id, inst: &self.function.insts[id], form, locations: &[], edit: None }
    }

    fn fit(&self, Placement { id, form, index, location }: Placement) -> Option<Fit> {
        self.rules.fit(&self.placed(id, form), index, location)
    }

    /// Whether operands may be placed so, with the instructions in `kept` beside theirs.
    fn coexist(&self, placements: &[Placement], kept: Option<InstId>) -> bool {
        let mut insts = Vec::<(InstId, Form, Vec<Location>)>::new();
        let named = placements.iter().map(|placement| (placement.id, placement.form));
        for (id, form) in named.chain(kept.map(|id| (id, Form::AsWritten))) {
            if insts.iter().all(|inst| inst.0 != id) {
                let mut locations = vec![Location::None; self.function.insts[id].operands.len()];
                let own = placements.iter().filter(|placement| placement.id == id);
                own.for_each(|placement| locations[placement.index] = placement.location);
                insts.push((id, form, locations));
            }
        }
        let packet = insts
            .iter()
            .map(|(id, form, locations)| Placed { locations, ..self.placed(*id, *form) });
        self.rules.overlaps(&packet.collect::<Vec<_>>()).is_ok()
    }

    /// Encodes a packet, whose opaque instructions are kept if `required` is true.
    pub fn packet(
        &self,
        cnf: &mut Cnf,
        packet: &Range<InstId>,
        required: Lit,
        [before, after]: [&Moment; 2],
        state: &State,
    ) -> (Vec<Choices>, Step) {
        let worthwhile = ids(packet).filter(|&id| !self.flow.needless[id]);
        let all: Vec<Choices> = worthwhile.map(|id| self.choices(cnf, id, required)).collect();
        self.separate(cnf, &all);
        let (mut step, zeros) = (Step::default(), self.zeros(after));
        for choices in &all {
            let inst = &self.function.insts[choices.id];
            step.writers.push((choices.kept, destroyed(&self.lanes, inst)));
            for (index, operand) in inst.operands.iter().enumerate() {
                self.link(cnf, &all, choices, index);
                let lanes = self.lanes.of(operand);
                for &(location, lit) in &choices.places[index] {
                    if operand.reads() && !operand.undef && !operand.new {
                        match self.facts_at(location, &before.contents(&lanes)) {
                            Some(facts) => {
                                facts.iter().for_each(|&f| cnf.implies(lit, [state.get(f)]))
                            }
                            None => cnf.add([!lit]),
                        }
                    }
                    if operand.writes() {
                        step.writers.push((lit, self.places.footprint(location)));
                        let own = self.facts_at(location, &after.contents(&lanes));
                        let given = own.into_iter().flatten().chain(self.zeroed(location, &zeros));
                        given.for_each(|fact| step.give(fact, lit));
                    }
                }
            }
        }
        (all, step)
    }

    fn choices(&self, cnf: &mut Cnf, id: InstId, required: Lit) -> Choices {
        let inst = &self.function.insts[id];
        let kept = if inst.kind == InstKind::Opaque { required } else { cnf.fresh() };
        let forms: Vec<(Form, Lit)> = match forms(inst)[..] {
            [only] => vec![(only, kept)],
            ref forms => {
                let lits: Vec<Lit> = forms.iter().map(|_| cnf.fresh()).collect();
                cnf.implies(kept, lits.clone());
                lits.iter().for_each(|&lit| cnf.implies(lit, [kept]));
                cnf.at_most_one(&lits);
                forms.iter().copied().zip(lits).collect()
            }
        };
        let mut choices = Choices { id, kept, forms, places: Vec::new() };
        for (index, operand) in inst.operands.iter().enumerate() {
            let mut places = Vec::new();
            for location in self.places.candidates(&self.lanes, &self.rules, operand) {
                let allowing = choices.forms.iter().filter(|&&(form, _)| {
                    let placement = Placement { id, form, index, location };
                    self.fit(placement).is_some() && self.coexist(&[placement], None)
                });
                let allowing: Vec<Lit> = allowing.map(|&(_, lit)| lit).collect();
                if !allowing.is_empty() {
                    places.push((location, cnf.fresh()));
                    cnf.implies(places[places.len() - 1].1, allowing);
                }
            }
            let lits: Vec<Lit> = places.iter().map(|&(_, lit)| lit).collect();
            cnf.at_most_one(&lits);
            cnf.implies(kept, lits);
            choices.places.push(places);
        }
        for &(form, chosen) in &choices.forms {
            let mut folded = Vec::new();
            for (index, places) in choices.places.iter().enumerate() {
                let tie = self.placed(id, form).tie(index);
                let is_folded = |location| {
                    self.fit(Placement { id, form, index, location }) == Some(Fit::Folded)
                };
                let in_memory =
                    places.iter().filter(|place| is_folded(place.0)).map(|place| place.1);
                // A tied pair is one memory operand.
                folded.push((tie.unwrap_or(index), cnf.follows_any(in_memory)));
                for (input, &(location, lit)) in
                    tie.into_iter().flat_map(|input| places.iter().map(move |p| (input, p)))
                {
                    cnf.add([!chosen, !lit, choices.at(input, location)]);
                }
            }
            for (position, a) in folded.iter().enumerate() {
                let others = folded[..position].iter().filter(|b| b.0 != a.0);
                others.for_each(|b| cnf.add([!chosen, !a.1, !b.1]));
            }
        }
        choices
    }

    /// Forbids each pair of places that may not be taken together, and each place that another
    /// instruction of the packet clobbers.
    fn separate(&self, cnf: &mut Cnf, all: &[Choices]) {
        let mut options = Vec::new();
        for choices in all {
            for &(form, chosen) in &choices.forms {
                for (index, places) in choices.places.iter().enumerate() {
                    options.extend(places.iter().map(|&(location, lit)| {
                        let placement = Placement { id: choices.id, form, index, location };
                        (placement, self.places.footprint(location), [!chosen, !lit])
                    }));
                }
            }
        }
        for (position, (a, spans, not_a)) in options.iter().enumerate() {
            for other in all.iter().filter(|other| !self.coexist(&[*a], Some(other.id))) {
                cnf.implies(other.kept, *not_a);
            }
            for (b, other_spans, not_b) in &options[..position] {
                if (a.id != b.id || (a.form == b.form && a.index != b.index))
                    && spans.iter().any(|&span| meets(other_spans, span))
                    && [(a, b), (b, a)]
                        .iter()
                        .all(|(own, other)| self.coexist(&[**own], Some(other.id)))
                    && !self.coexist(&[*a, *b], None)
                {
                    cnf.add([*not_a, *not_b].concat());
                }
            }
        }
    }

    /// A `new` use is in its producer's register, and two predicated writes share theirs.
    fn link(&self, cnf: &mut Cnf, all: &[Choices], own: &Choices, index: usize) {
        let inst = &self.function.insts[own.id];
        let operand = &inst.operands[index];
        let producer = self.function.producer(own.id, operand).filter(|_| operand.new);
        for other in all {
            let other_inst = &self.function.insts[other.id];
            for (other_index, partner) in other_inst.operands.iter().enumerate() {
                let alternates = operand.writes() && partner.writes() && operand.var == partner.var;
                if producer == Some((other.id, other_index))
                    || (alternates && inst.excludes(other_inst))
                {
                    for &(location, lit) in &own.places[index] {
                        let same = other.at(other_index, location);
                        cnf.implies(lit, (!self.machine.is_memory(location)).then_some(same));
                    }
                }
            }
        }
    }
}
