//! Finds a place for every operand of one step at once, by backtracking.
//!
//! All other values can wait on the stack, so the step can be allocated as written exactly if this
//! search succeeds.

use regproof_ir::{Constraint, Reg, Rest, Timing, UnitSet};
use smallvec::SmallVec;

use super::lower::Mention;
use super::{Problem, Step};
use crate::registers::admits;

/// The search gives up after trying this many registers.
const BUDGET: u32 = 200_000;

/// Operands that must share a place.
struct Group {
    members: SmallVec<[usize; 2]>,
    candidates: Vec<Reg>,
    may_spill: bool,
    chosen: Option<Reg>,
}

struct Search<'a> {
    problem: &'a Problem<'a>,
    mentions: &'a [Mention<'a>],
    groups: Vec<Group>,
    budget: u32,
}

/// For each mention, a register, or `None` for a stack slot of its own.
pub fn solve(
    problem: &Problem,
    step: Step,
    mentions: &[Mention],
    clobbered: UnitSet,
) -> Option<Vec<Option<Reg>>> {
    let mut leader: Vec<usize> = (0..mentions.len()).collect();
    for (index, mention) in mentions.iter().enumerate() {
        let alternate = |other: &Mention| {
            mention.operand.writes()
                && other.operand.writes()
                && other.operand.var == mention.operand.var
                && other.inst.excludes(mention.inst)
        };
        for partner in [mention.tie, mention.producer, mentions.iter().position(alternate)]
            .into_iter()
            .flatten()
        {
            let (old, new) = (leader[index], leader[partner]);
            leader.iter_mut().filter(|found| **found == old).for_each(|found| *found = new);
        }
    }
    let live = [step.early(), step.late()].map(|point| problem.physical.live_at(point));
    let groups = (0..mentions.len()).filter(|&index| leader[index] == index).map(|index| {
        let members: SmallVec<[usize; 2]> =
            (0..mentions.len()).filter(|&other| leader[other] == index).collect();
        let mut candidates = mentions[index].candidates(problem);
        candidates.retain(|&reg| {
            members.iter().all(|&member| mentions[member].accepts(problem, reg, &live, &clobbered))
        });
        let mention = &mentions[index];
        let may_spill = members.len() == 1
            && matches!(mention.constraint, Constraint::Any | Constraint::Stack)
            && mention.operand.rest != Rest::Zeroing;
        Group { members, candidates, may_spill, chosen: None }
    });
    let mut search = Search { problem, mentions, groups: groups.collect(), budget: BUDGET };
    let tied_apart = |group: &Group| {
        group
            .members
            .iter()
            .all(|&a| group.members.iter().all(|&b| a == b || search.can_share(a, b)))
    };
    if !search.groups.iter().all(tied_apart) || !search.place_the_rest() {
        return None;
    }
    let mut places = vec![None; mentions.len()];
    for index in 0..search.groups.len() {
        if search.groups[index].may_spill {
            search.groups[index].chosen = search.options(index).first().copied();
        }
        search.groups[index]
            .members
            .iter()
            .for_each(|&member| places[member] = search.groups[index].chosen);
    }
    Some(places)
}

impl Mention<'_> {
    fn candidates(&self, problem: &Problem) -> Vec<Reg> {
        let machine = problem.machine;
        match (self.constraint, self.operand.value()) {
            (Constraint::Fixed(reg), _) => vec![reg],
            (Constraint::Class(class), _) => machine[class].registers.clone(),
            (_, value) => {
                let wholes =
                    value.iter().flat_map(|&value| &machine[problem.classes[value]].registers);
                wholes
                    .filter_map(|&whole| machine.part_or_whole(whole, self.operand.part))
                    .collect()
            }
        }
    }

    /// Whether the operand may be in `reg`, whatever the other operands do. `live` holds the live
    /// physical units at the early and the late point.
    pub fn accepts(
        &self,
        problem: &Problem,
        reg: Reg,
        live: &[UnitSet; 2],
        clobbered: &UnitSet,
    ) -> bool {
        let machine = problem.machine;
        let Some(value) = self.operand.value() else {
            return self.constraint == Constraint::Fixed(reg);
        };
        let fixed_def = self.operand.writes() && matches!(self.constraint, Constraint::Fixed(_));
        admits(machine, (problem.classes[value], self.operand.part, self.constraint), reg)
            && !(self.at_early() && machine[reg].footprint.intersects(&live[0]))
            && !(self.at_late() && machine[reg].footprint.intersects(&live[1]))
            && !(self.at_late() && !fixed_def && machine[reg].units.intersects(clobbered))
            && (self.operand.rest != Rest::Zeroing || self.zeroed_whole(problem, reg).is_some())
    }

    /// For a zeroing def in `reg`, the register that then holds the whole value.
    pub fn zeroed_whole(&self, problem: &Problem, reg: Reg) -> Option<Reg> {
        let (machine, part) = (problem.machine, self.operand.part?);
        let mut wholes = machine[problem.classes[self.operand.value()?]].members.iter().copied();
        wholes.find(|&whole| {
            machine.part(whole, part) == Some(reg)
                && machine.rest_after_write(whole, part) == Some(Rest::Zeroing)
        })
    }
}

impl Search<'_> {
    /// Whether two members of a group agree on what their register holds before the step.
    fn can_share(&self, a: usize, b: usize) -> bool {
        let (x, y) = (self.mentions[a].operand, self.mentions[b].operand);
        let loaded =
            |operand: &regproof_ir::Operand| operand.reads() && !operand.undef && !operand.new;
        !(loaded(x) && loaded(y)) || (x.var, x.part) == (y.var, y.part)
    }

    fn conflict(&self, (a, a_reg): (&Mention, Reg), (b, b_reg): (&Mention, Reg)) -> bool {
        let machine = self.problem.machine;
        let physical = a.operand.value().is_none() && b.operand.value().is_none();
        if physical
            || a.operand.new
            || b.operand.new
            || !machine[a_reg].footprint.intersects(&machine[b_reg].footprint)
        {
            return false;
        }
        let overwrites = |def: &Mention, other: &Mention| {
            def.operand.writes() && (other.at_late() || def.timing == Timing::Early)
        };
        let both_loaded =
            [a, b].iter().all(|mention| mention.operand.reads() && !mention.operand.undef);
        let within = |outer: (&Mention, Reg), inner: (&Mention, Reg)| {
            (outer.0.operand.part == inner.0.operand.part && outer.1 == inner.1)
                || (outer.0.operand.part.is_none()
                    && machine.part_or_whole(outer.1, inner.0.operand.part) == Some(inner.1))
        };
        let same_bits = a.operand.var == b.operand.var
            && (within((a, a_reg), (b, b_reg)) || within((b, b_reg), (a, a_reg)));
        overwrites(a, b) || overwrites(b, a) || (both_loaded && !same_bits)
    }

    /// The registers that a group can still take, those that it would share first.
    fn options(&self, group: usize) -> Vec<Reg> {
        let placed = || self.groups.iter().filter_map(|other| Some((other, other.chosen?)));
        let fits = |&reg: &Reg| {
            placed().all(|(other, other_reg)| {
                let mut pairs = self.groups[group]
                    .members
                    .iter()
                    .flat_map(|&a| other.members.iter().map(move |&b| (a, b)));
                !pairs.any(|(a, b)| {
                    self.conflict((&self.mentions[a], reg), (&self.mentions[b], other_reg))
                })
            })
        };
        let mut options: Vec<Reg> =
            self.groups[group].candidates.iter().copied().filter(fits).collect();
        options.sort_by_key(|&reg| !placed().any(|(_, other)| other == reg));
        options
    }

    /// Places the groups that need a register, the most constrained first.
    fn place_the_rest(&mut self) -> bool {
        let open = (0..self.groups.len())
            .filter(|&group| self.groups[group].chosen.is_none() && !self.groups[group].may_spill);
        let Some((group, options)) =
            open.map(|group| (group, self.options(group))).min_by_key(|(_, options)| options.len())
        else {
            return true;
        };
        for reg in options {
            let Some(budget) = self.budget.checked_sub(1) else { break };
            (self.budget, self.groups[group].chosen) = (budget, Some(reg));
            if self.place_the_rest() {
                return true;
            }
        }
        self.groups[group].chosen = None;
        false
    }
}
