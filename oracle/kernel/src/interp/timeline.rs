//! Which value is in which place, step by step, up to a fault. Only pictures depend on it.

use std::collections::VecDeque;

use regproof_ir::{Allocation, Edit, Function, InstId, Location, Machine, Point, Site};

use super::REPLAYS;
use super::run::Run;
use crate::rules::operand_name;
use crate::{Fault, Subject};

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
        let Subject { machine, function, allocation, .. } = *subject;
        let path = fault.path.clone().unwrap_or_default();
        let blocks = path.blocks(function);
        let insts = blocks.iter().rev().flat_map(|&block| function.blocks[block].inst_ids().rev());
        let edits = allocation.edits.iter().flat_map(|(_, edit)| places_of(edit));
        let operands = insts.flat_map(|inst| allocation.locations[inst].iter().copied());
        let faulty = place_at(allocation, fault.site());
        let places = columns(machine, faulty.into_iter().chain(operands).chain(edits));

        let mut steps = VecDeque::new();
        for seed in 0..REPLAYS {
            steps.clear();
            let (mut choices, mut before) = (path.0.iter(), vec![String::new(); places.len()]);
            let mut watch = |run: &Run, site: Site| {
                before = places.iter().map(|&place| run.describe(place)).collect();
                steps.push_back(Step { site, contents: before.clone(), faulty: None });
                steps.drain(..steps.len().saturating_sub(MOST_STEPS));
            };
            if Run::new(subject, seed).follow(|_| choices.next().copied(), &mut watch).is_err() {
                let faulty = faulty.and_then(|place| column(machine, &places, place));
                steps.push_back(Step { site: whole(fault.site()), contents: before, faulty });
                break;
            }
        }
        Self { places, steps: steps.into(), ran: true }
    }

    /// For an allocation that breaks a rule, and so can't be run: where the operands are, in the
    /// block that holds the fault.
    pub fn of_operands(
        machine: &Machine,
        function: &Function,
        allocation: &Allocation,
        fault: &Fault,
    ) -> Option<Self> {
        let last = match fault.site() {
            Site::Inst(inst) | Site::Operand(inst, _) => inst,
            Site::Edit(edit) => match allocation.edits[edit].0 {
                Point::Before(inst) => inst,
                Point::Edge(block, _) | Point::Past(block) => function.blocks[block].terminator(),
            },
            _ => return None,
        };
        let first = function.blocks[function.block_of(last)]
            .insts
            .start
            .index()
            .max(last.index().saturating_sub(MOST_STEPS));
        let insts = (first..=last.index()).map(InstId::new);
        let places = columns(
            machine,
            insts.clone().rev().flat_map(|inst| allocation.locations[inst].iter().copied()),
        );
        let step = |inst: InstId| {
            let mut contents = vec![Vec::new(); places.len()];
            for (operand, &place) in
                function.insts[inst].operands.iter().zip(&allocation.locations[inst])
            {
                if let Some(column) = column(machine, &places, place) {
                    contents[column].push(format!(
                        "{} {}",
                        operand.role,
                        operand_name(machine, operand)
                    ));
                }
            }
            let faulty = place_at(allocation, fault.site()).filter(|_| inst == last);
            Step {
                site: Site::Inst(inst),
                contents: contents.iter().map(|operands| operands.join(", ")).collect(),
                faulty: faulty.and_then(|place| column(machine, &places, place)),
            }
        };
        Some(Self { steps: insts.map(step).collect(), places, ran: false })
    }
}

fn whole(site: Site) -> Site {
    if let Site::Operand(inst, _) = site { Site::Inst(inst) } else { site }
}

fn places_of(edit: &Edit) -> Vec<Location> {
    match edit {
        Edit::Move(edit) => vec![edit.from, edit.to],
        Edit::Remat(remat) => remat.locations.iter().rev().copied().collect(),
        _ => Vec::new(),
    }
}

fn place_at(allocation: &Allocation, site: Site) -> Option<Location> {
    match site {
        Site::Operand(inst, operand) => Some(allocation.locations[inst][operand]),
        Site::Edit(edit) => places_of(&allocation.edits[edit].1).first().copied(),
        _ => None,
    }
}

fn covers(machine: &Machine, outer: Location, inner: Location) -> bool {
    match (outer, inner) {
        (Location::Reg(outer), Location::Reg(inner)) => {
            machine[outer].units.covers(&machine[inner].units)
        }
        (Location::Slot(outer), Location::Slot(inner)) => {
            outer.offset <= inner.offset && inner.end() <= outer.end()
        }
        _ => false,
    }
}

fn column(machine: &Machine, places: &[Location], place: Location) -> Option<usize> {
    places.iter().position(|&outer| covers(machine, outer, place))
}

/// The first few places, without those that lie inside another.
fn columns(machine: &Machine, mentioned: impl Iterator<Item = Location>) -> Vec<Location> {
    let mut places = Vec::new();
    for place in mentioned.filter(|&place| place != Location::None) {
        if places.len() < MOST_PLACES && column(machine, &places, place).is_none() {
            places.retain(|&inner| !covers(machine, place, inner));
            places.push(place);
        }
    }
    places.sort_unstable();
    places
}
