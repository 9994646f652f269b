//! Which value is in which place, step by step, up to a fault. Only pictures depend on it.

use std::collections::VecDeque;

use regproof_ir::view::{EditView, SiteView, View};
use regproof_ir::{
    Allocation, Edit, Fault, Function, InstId, Location, Machine, Point, Site, operand_name,
};

use super::bytes::Origin;
use super::run::Run;
use super::walks::SEEDS_PER_PATH;
use crate::subject::Subject;

const MOST_PLACES: usize = 16;
const MOST_STEPS: usize = 32;

/// A table of steps by places.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timeline {
    /// The columns.
    pub places: Vec<Location>,
    /// The rows. The last is the faulty one.
    pub steps: Vec<Step>,
    /// The cells are what the places held in a run, and not just where the operands are.
    pub ran: bool,
}

/// A row of a [`Timeline`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    /// The instruction or edit.
    pub site: Site,
    /// What each place holds afterwards or, at the faulty step, beforehand.
    pub contents: Vec<String>,
    /// The column in which the fault shows.
    pub faulty: Option<usize>,
}

impl Timeline {
    /// The last steps of the run that shows a wrong value.
    pub fn of_run(subject: &Subject, fault: &Fault) -> Self {
        let (machine, function, allocation) = subject.parts();
        let path = fault.path.clone().unwrap_or_default();

        // There is room for few columns, so those nearest to the fault come first.
        let faulty_place = place_at(allocation, fault.site());
        let mut mentioned = Vec::from_iter(faulty_place);
        for &block in path.blocks(function).iter().rev() {
            for inst in function.blocks[block].inst_ids().rev() {
                mentioned.extend(&allocation.locations[inst]);
            }
        }
        for (_, edit) in &allocation.edits {
            mentioned.extend(places_of(edit));
        }
        // The rules have not looked at the slots of what never runs, and those may be anywhere.
        mentioned.retain(|place| match place {
            Location::Slot(slot) => slot.end() <= u64::from(allocation.frame),
            Location::Reg(_) | Location::None => true,
        });
        let places = columns(machine, mentioned);

        let mut steps = VecDeque::new();
        for seed in 0..SEEDS_PER_PATH {
            steps.clear();
            let mut watch = |run: &Run, site: Site| {
                let contents = places.iter().map(|&place| describe(subject, run, place)).collect();
                steps.push_back(Step { site, contents, faulty: None });
                if steps.len() > MOST_STEPS {
                    steps.pop_front();
                }
            };
            let mut choices = path.0.iter().copied();
            if Run::new(subject, seed.into()).follow(|_| choices.next(), &mut watch).is_err() {
                let contents = match steps.back() {
                    Some(step) => step.contents.clone(),
                    None => vec![String::new(); places.len()],
                };
                let faulty = faulty_place.and_then(|place| column(machine, &places, place));
                steps.push_back(Step { site: step_of(fault.site()), contents, faulty });
                break;
            }
        }
        Self { places, steps: steps.into(), ran: true }
    }

    /// For an allocation that breaks a rule, and so can't be run: where the operands are, in the
    /// block that holds the fault. A fault that is at no instruction or edit has no timeline.
    pub fn of_operands(
        machine: &Machine,
        function: &Function,
        allocation: &Allocation,
        fault: &Fault,
    ) -> Option<Self> {
        let last = match fault.site().view() {
            SiteView::Inst(inst) | SiteView::Operand(inst, _) => inst,
            SiteView::Edit(edit) => match allocation.edits[edit].0 {
                Point::Before(inst) => inst,
                Point::Edge(block, _) | Point::Past(block) => function.blocks[block].terminator(),
            },
            SiteView::Function | SiteView::Block(_) | SiteView::Edge(..) => return None,
        };
        let block_start = function.blocks[function.block_of(last)].insts.start;
        let first = block_start.index().max(last.index().saturating_sub(MOST_STEPS));
        let insts = (first..=last.index()).map(InstId::new);
        let mentioned = insts.clone().rev().flat_map(|inst| &allocation.locations[inst]);
        let places = columns(machine, mentioned.copied());

        let mut steps = Vec::new();
        for inst in insts {
            let mut names = vec![Vec::new(); places.len()];
            let operands = &function.insts[inst].operands;
            for (operand, &place) in operands.iter().zip(&allocation.locations[inst]) {
                if let Some(column) = column(machine, &places, place) {
                    let name = operand_name(machine, operand);
                    names[column].push(format!("{} {name}", operand.role));
                }
            }
            let mut faulty = None;
            if inst == last
                && let Some(place) = place_at(allocation, fault.site())
            {
                faulty = column(machine, &places, place);
            }
            let contents = names.iter().map(|names| names.join(", ")).collect();
            steps.push(Step { site: Site::Inst(inst), contents, faulty });
        }
        Some(Self { places, steps, ran: false })
    }
}

/// What a location holds, in a few words: the values that it starts with, or else its origin.
fn describe(subject: &Subject, run: &Run, location: Location) -> String {
    let held = run.allocated.load(location);
    let mut values = Vec::new();
    for (value, bytes) in run.original.values() {
        let is_held = bytes.len() <= held.len()
            && bytes.iter().zip(&held).all(|(&byte, stored)| byte == Some(stored.byte));
        if is_held {
            values.push(value);
        }
    }
    if !values.is_empty() {
        values.sort_unstable();
        let names: Vec<String> = values.iter().map(ToString::to_string).collect();
        return names.join(" = ");
    }
    // A move of no bytes from a slot to itself gives a column that holds nothing.
    let Some(first) = held.first() else { return String::new() };
    match first.byte.origin {
        Origin::Entry => String::new(),
        Origin::Rubbish => "rubbish".into(),
        Origin::Zeros => "zeros".into(),
        Origin::Def { inst, operand, .. } => {
            let def = &subject.function().insts[inst].operands[usize::from(operand)];
            format!("from {}", operand_name(subject.machine(), def))
        }
    }
}

/// The step that a site is part of.
fn step_of(site: Site) -> Site {
    use SiteView::*;
    match site.view() {
        Operand(inst, _) => Site::Inst(inst),
        Function | Block(_) | Edge(..) | Inst(_) | Edit(_) => site,
    }
}

/// The places that an edit touches, with one that it reads first. A remat's uses follow its def.
fn places_of(edit: &Edit) -> Vec<Location> {
    match edit.view() {
        EditView::Move(edit) => vec![edit.from, edit.to],
        EditView::Remat(remat) => remat.locations.iter().rev().copied().collect(),
    }
}

/// The place in which a fault at this site shows.
fn place_at(allocation: &Allocation, site: Site) -> Option<Location> {
    use SiteView::*;
    match site.view() {
        Operand(inst, operand) => Some(allocation.locations[inst][operand]),
        Edit(edit) => places_of(&allocation.edits[edit].1).first().copied(),
        Function | Block(_) | Edge(..) | Inst(_) => None,
    }
}

/// The first few places that are mentioned, without those that lie inside another.
fn columns(machine: &Machine, mentioned: impl IntoIterator<Item = Location>) -> Vec<Location> {
    let mut places = Vec::new();
    for place in mentioned {
        if places.len() == MOST_PLACES {
            break;
        }
        if place != Location::None && column(machine, &places, place).is_none() {
            places.retain(|&inner| !covers(machine, place, inner));
            places.push(place);
        }
    }
    places.sort_unstable();
    places
}

/// The column that a place lies in.
fn column(machine: &Machine, places: &[Location], place: Location) -> Option<usize> {
    places.iter().position(|&outer| covers(machine, outer, place))
}

fn covers(machine: &Machine, outer: Location, inner: Location) -> bool {
    match (outer, inner) {
        (Location::Reg(outer), Location::Reg(inner)) => {
            machine[outer].units.covers(&machine[inner].units)
        }
        (Location::Slot(outer), Location::Slot(inner)) => {
            outer.offset <= inner.offset && inner.end() <= outer.end()
        }
        (Location::Reg(_), Location::Slot(_) | Location::None)
        | (Location::Slot(_), Location::Reg(_) | Location::None)
        | (Location::None, Location::Reg(_) | Location::Slot(_) | Location::None) => false,
    }
}

#[cfg(test)]
mod tests {
    use regproof_ir::Case;

    use super::*;
    use crate::{Outcome, Valid, checker};

    #[test]
    fn a_slot_outside_the_frame_in_code_that_never_runs_gets_no_column() {
        let text = "regproof 1\nmachine x86-64\nfunction f\nallocation frame 8
            b0:\n load def v0:gr64 @rax\n ret use v0 @rcx
            b1:\n + slot(4096) = rax\n ret";
        let (case, _) = Case::from_text("f", text).unwrap();
        let valid = Valid::new(&case.machine, &case.function).unwrap();
        let subject = Subject::new(valid, case.allocation.as_ref().unwrap()).unwrap();
        let Outcome::Wrong(fault) = checker::check(&subject) else { panic!("rcx is not written") };
        let places = Timeline::of_run(&subject, &fault).places;
        assert!(places.len() == 2 && places.iter().all(|place| place.reg().is_some()));
    }
}
