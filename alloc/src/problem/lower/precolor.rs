//! Finds a place for every operand of one step at once, by backtracking.
//!
//! All other values can wait on the stack, so the step can be allocated as written exactly if such
//! places exist. The search finds them unless its budget runs out.

use regproof_ir::{Constraint, Machine, Reg, Rest, Timing};
use smallvec::SmallVec;

use super::operand::{Obstacles, StepOperand, is_loaded, same_bits};
use crate::point::Step;
use crate::problem::model::Problem;
use crate::refusal::Refusal;
use crate::union_find::UnionFind;

/// The search gives up after trying this many registers.
const BUDGET: u32 = 200_000;

index_vec::define_index_type! {
    /// A position among the step's operands.
    struct Position = u32;
}

/// Operands that must share a place.
struct Group {
    /// Their positions among the step's operands.
    members: SmallVec<[usize; 2]>,
    /// The registers that all of them accept, whatever the other groups take.
    candidates: Vec<Reg>,
    /// It can do with a stack slot, so it takes no part in the search.
    allows_memory: bool,
    chosen: Option<Reg>,
}

/// For each operand, a register, or `None` for a stack slot of its own.
pub fn solve(
    problem: &Problem,
    step: Step,
    operands: &[StepOperand],
    obstacles: &Obstacles,
) -> Result<Vec<Option<Reg>>, Refusal> {
    let inst = problem.layout.steps[step].start;
    let groups = groups(problem, operands, obstacles);
    if !groups.iter().all(|group| agrees_on_input(group, operands)) {
        return Err(Refusal::Unsatisfiable(inst));
    }
    let mut search = Search { machine: problem.machine, operands, groups, budget: BUDGET };
    if !search.place_the_rest() {
        if search.budget == 0 {
            return Err(Refusal::SearchTooLong { inst, tries: BUDGET });
        }
        return Err(Refusal::Unsatisfiable(inst));
    }
    let mut registers = vec![None; operands.len()];
    for group in 0..search.groups.len() {
        // A register that is left over is still cheaper than memory.
        if search.groups[group].allows_memory {
            search.groups[group].chosen = search.options(group).first().copied();
        }
        for &member in &search.groups[group].members {
            registers[member] = search.groups[group].chosen;
        }
    }
    Ok(registers)
}

/// Groups the two ends of each tie, a `new` use with its producer, and defs of the same bits whose
/// predicates exclude each other.
fn groups(problem: &Problem, operands: &[StepOperand], obstacles: &Obstacles) -> Vec<Group> {
    let mut sets = UnionFind::new(operands.len());
    for (position, operand) in operands.iter().enumerate() {
        let alternative = operands.iter().position(|other| are_alternative_defs(operand, other));
        for partner in [operand.tie, operand.producer, alternative].into_iter().flatten() {
            let absorbed = sets.leader(Position::new(position));
            let leader = sets.leader(Position::new(partner));
            sets.absorb(leader, absorbed);
        }
    }
    let leaders = sets.into_leaders((0..operands.len()).map(Position::new));

    let mut groups = Vec::new();
    for (position, leader) in operands.iter().enumerate() {
        if leaders[position] != position {
            continue;
        }
        let members: SmallVec<[usize; 2]> =
            (0..operands.len()).filter(|&other| leaders[other] == position).collect();
        let mut candidates = registers_to_try(problem, leader);
        candidates.retain(|&reg| {
            members.iter().all(|&member| operands[member].accepts(problem, reg, obstacles))
        });
        let allows_memory = obstacles.has_frame
            && members.len() == 1
            && leader.allows_memory()
            && leader.source.rest != Rest::Zeroing;
        groups.push(Group { members, candidates, allows_memory, chosen: None });
    }
    groups
}

fn are_alternative_defs(a: &StepOperand, b: &StepOperand) -> bool {
    a.source.writes()
        && b.source.writes()
        && same_bits(a.source, b.source)
        && b.inst.excludes(a.inst)
}

/// In allocation order, some registers among which are all that an operand accepts.
fn registers_to_try(problem: &Problem, operand: &StepOperand) -> Vec<Reg> {
    let machine = problem.machine;
    match operand.constraint {
        Constraint::Fixed(reg) => vec![reg],
        Constraint::Class(class) => machine[class].registers.clone(),
        _ => {
            let Some(value) = operand.source.value() else { return Vec::new() };
            let wholes = machine[problem.classes[value]].registers.iter();
            wholes.filter_map(|&whole| machine.part_or_whole(whole, operand.source.part)).collect()
        }
    }
}

/// Whether the members of a group agree on what their register holds before the step.
fn agrees_on_input(group: &Group, operands: &[StepOperand]) -> bool {
    let sources = group.members.iter().map(|&member| operands[member].source);
    let mut inputs = sources.filter(|source| is_loaded(source));
    let Some(first) = inputs.next() else { return true };
    inputs.all(|other| same_bits(first, other))
}

/// An operand in a register.
#[derive(Clone, Copy)]
struct Placed<'a> {
    operand: &'a StepOperand<'a>,
    reg: Reg,
}

impl Placed<'_> {
    /// Whether two operands of different groups can't both have these registers.
    fn conflicts_with(self, other: Placed, machine: &Machine) -> bool {
        let mine = self.operand.source;
        let theirs = other.operand.source;
        // The function itself chose the places of physical operands, and a `new` use holds none
        // but its producer's.
        if (mine.value().is_none() && theirs.value().is_none()) || mine.new || theirs.new {
            return false;
        }
        if !machine[self.reg].footprint.intersects(&machine[other.reg].footprint) {
            return false;
        }
        if self.overwrites(other) || other.overwrites(self) {
            return true;
        }
        // Two inputs may overlap if they want the same bits there.
        let both_are_loaded = is_loaded(mine) && is_loaded(theirs);
        both_are_loaded && !self.contains(other, machine) && !other.contains(self, machine)
    }

    /// Whether it writes while `other` holds its place.
    fn overwrites(self, other: Placed) -> bool {
        self.operand.source.writes()
            && (other.operand.holds_late() || self.operand.timing == Timing::Early)
    }

    /// Whether loading this operand puts the bits of `inner` where that wants them.
    fn contains(self, inner: Placed, machine: &Machine) -> bool {
        let outer_part = self.operand.source.part;
        let inner_part = inner.operand.source.part;
        let is_same = outer_part == inner_part && self.reg == inner.reg;
        self.operand.source.var == inner.operand.source.var
            && (is_same
                || (outer_part.is_none()
                    && machine.part_or_whole(self.reg, inner_part) == Some(inner.reg)))
    }
}

struct Search<'a> {
    machine: &'a Machine,
    operands: &'a [StepOperand<'a>],
    groups: Vec<Group>,
    budget: u32,
}

impl Search<'_> {
    /// Places the groups that need a register and have none. If it fails, they still have none.
    fn place_the_rest(&mut self) -> bool {
        // The group with the fewest options goes first, so that a dead end shows early.
        let unplaced = (0..self.groups.len()).filter(|&group| {
            self.groups[group].chosen.is_none() && !self.groups[group].allows_memory
        });
        let with_options = unplaced.map(|group| (group, self.options(group)));
        let Some((group, options)) = with_options.min_by_key(|(_, options)| options.len()) else {
            return true;
        };
        for reg in options {
            if self.budget == 0 {
                break;
            }
            self.budget -= 1;
            self.groups[group].chosen = Some(reg);
            if self.place_the_rest() {
                return true;
            }
        }
        self.groups[group].chosen = None;
        false
    }

    /// The registers that a group can still take. Those that it would share with another come
    /// first, since that leaves more for the rest.
    fn options(&self, group: usize) -> Vec<Reg> {
        let group = &self.groups[group];
        let mut options: Vec<Reg> =
            group.candidates.iter().copied().filter(|&reg| self.fits(group, reg)).collect();
        options.sort_by_key(|&reg| !self.groups.iter().any(|other| other.chosen == Some(reg)));
        options
    }

    /// Whether a group can have `reg` beside the groups that are placed.
    fn fits(&self, group: &Group, reg: Reg) -> bool {
        for other in &self.groups {
            let Some(other_reg) = other.chosen else { continue };
            for &member in &group.members {
                let mine = Placed { operand: &self.operands[member], reg };
                for &other_member in &other.members {
                    let theirs = Placed { operand: &self.operands[other_member], reg: other_reg };
                    if mine.conflicts_with(theirs, self.machine) {
                        return false;
                    }
                }
            }
        }
        true
    }
}
