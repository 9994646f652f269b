//! The edits that are worth considering at a point, each as what it needs, gives and destroys.

use regproof_ir::{Edit, Form, InstId, Location, Move, Remat, Span};

use super::effects::destroyed;
use super::lanes::HolderId;
use super::numbering::Moment;
use super::problem::{Cargo, Fact, Problem};
use regproof_ir::cost;
use regproof_kernel::rules::Placed;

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

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// The edit makes the bits.
    Made,
    /// They come from the source, which must have them.
    Carried,
    /// They come from the source, if this fact held.
    CarriedIf(Fact),
}

pub struct Action {
    pub expense: Expense,
    pub holder: HolderId,
    pub to: Location,
    /// The instruction repeated, and the index of its def.
    repeat: Option<(InstId, usize)>,
    /// One pick is taken from each list: the source and then the registers that a transfer goes
    /// through, or the inputs of a repeat.
    pub picks: Vec<Vec<Pick>>,
    pub gives: Vec<(Fact, Origin)>,
    pub destroys: Vec<Span>,
}

impl Action {
    pub fn edit(&self, mut picked: Vec<Location>) -> Edit {
        if let Some((inst, def)) = self.repeat {
            picked.insert(def, self.to);
            return Edit::Remat(Remat { inst, locations: picked.into() });
        }
        let mut edit = Move::new(self.to, picked[0]);
        edit.via.extend(picked[1..].iter().filter_map(|via| via.reg()));
        Edit::Move(edit)
    }
}

impl Problem<'_> {
    pub fn actions(&self, moment: &Moment) -> Vec<Action> {
        let (mut actions, zeros) = (Vec::new(), self.zeros(moment));
        for cargo in self.cargoes(moment) {
            let shelf = self.places.shelf(self.lanes.holders[cargo.holder].web, cargo.bytes);
            for (&to, sources) in &shelf.routes {
                // A cargo of one lane is the same from any source, so one action stands for all.
                let alike = |a: &Location, b: &Location| {
                    cargo.contents.len() == 1
                        && self.machine.is_memory(*a) == self.machine.is_memory(*b)
                        && self.places.vias(to, *a) == self.places.vias(to, *b)
                };
                let zeroed = self.zeroed(to, &zeros);
                let sources =
                    sources.iter().copied().filter(|&from| from != to || !zeroed.is_empty());
                for sources in sources.collect::<Vec<_>>().chunk_by(alike) {
                    actions.extend(self.transfer(&cargo, to, sources, &zeroed));
                }
            }
        }
        for id in self.function.insts.indices() {
            for action in self.repeats(id, moment, &zeros) {
                let is_same = |other: &Action| {
                    (&other.gives, &other.destroys, &other.picks)
                        == (&action.gives, &action.destroys, &action.picks)
                };
                if !actions.iter().any(is_same) {
                    actions.push(action);
                }
            }
        }
        actions
    }

    fn transfer(
        &self,
        cargo: &Cargo,
        to: Location,
        sources: &[Location],
        zeroed: &[Fact],
    ) -> Option<Action> {
        let source = |&location: &Location| {
            Some(Pick {
                location,
                needs: self.facts_at(location, &cargo.contents)?,
                destroys: Vec::new(),
            })
        };
        let mut picks: Vec<Vec<Pick>> = vec![sources.iter().filter_map(source).collect()];
        let first = picks[0].first_mut()?;
        let origins = match first.needs.len() {
            1 => vec![Origin::Carried],
            _ => first.needs.drain(..).map(Origin::CarriedIf).collect(),
        };
        for options in self.places.vias(to, sources[0]) {
            let via = |location| Pick {
                location,
                needs: Vec::new(),
                destroys: self.places.footprint(location),
            };
            picks.push(options.into_iter().map(Location::Reg).map(via).collect());
        }
        let expense = match [to, sources[0]].map(|end| self.machine.is_memory(end)) {
            [true, _] => Expense::Spill,
            [_, true] => Expense::Reload,
            _ => Expense::Move,
        };
        let carried = self.facts_at(to, &cargo.contents)?.into_iter().zip(origins);
        let gives = carried.chain(zeroed.iter().map(|&fact| (fact, Origin::Made))).collect();
        let destroys = self.places.footprint(to);
        Some(Action { expense, holder: cargo.holder, to, repeat: None, picks, gives, destroys })
    }

    /// A repeat of an instruction into each place that its def may take.
    fn repeats(&self, id: InstId, moment: &Moment, zeros: &[Fact]) -> Vec<Action> {
        let inst = &self.function.insts[id];
        let result = self.effects.repeats[id].as_ref().map(|lanes| moment.contents(lanes));
        let def = inst.operands.iter().position(|operand| operand.writes());
        let Some((result, def)) = result.zip(def) else { return Vec::new() };
        let fits = |placement: &[(usize, Location)]| {
            let mut locations = vec![Location::None; inst.operands.len()];
            placement.iter().for_each(|&(index, location)| locations[index] = location);
            let placed =
                Placed { id, inst, form: Form::AsWritten, locations: &locations, edit: None };
            let is_untied = |&(index, location): &(usize, Location)| {
                placed.tie(def) == Some(index) && location != locations[def]
            };
            placement.iter().all(|&(index, at)| self.rules.fit(&placed, index, at).is_some())
                && !placement.iter().any(is_untied)
                && self.rules.overlaps(&[placed]).is_ok()
        };
        let candidates = |index: usize| {
            self.places.candidates(&self.lanes, &self.rules, &inst.operands[index]).into_iter()
        };
        // A zeroing def may be wanted for its zeros alone.
        let holder = self.lanes.id(inst.operands[def].var);
        let is_live = self.lanes.holders[holder].lanes.iter().any(|l| moment.live[l.0.index()]);
        let repeat = |to: Location| {
            let made = [self.facts_at(to, &result)?, self.zeroed(to, zeros)].concat();
            if made.is_empty() || (result.is_empty() && !is_live) || !fits(&[(def, to)]) {
                return None;
            }
            let input = |index: usize| {
                let contents = self.lanes.ghost(id, index).map(|ghost| moment.contents(ghost));
                let pick = |location| {
                    Some(Pick {
                        location,
                        needs: self.facts_at(location, contents.as_ref()?)?,
                        destroys: Vec::new(),
                    })
                };
                candidates(index)
                    .filter(|&at| fits(&[(def, to), (index, at)]))
                    .filter_map(pick)
                    .collect()
            };
            Some(Action {
                expense: Expense::Remat,
                holder,
                to,
                repeat: Some((id, def)),
                picks: (0..inst.operands.len()).filter(|&index| index != def).map(input).collect(),
                gives: made.into_iter().map(|fact| (fact, Origin::Made)).collect(),
                destroys: [self.places.footprint(to), destroyed(&self.lanes, inst)].concat(),
            })
        };
        // The inputs are sure to be tracked only while the result is wanted.
        let is_tracked = !result.is_empty() || inst.operands.len() == 1;
        candidates(def).filter(|_| is_tracked).filter_map(repeat).collect()
    }
}
