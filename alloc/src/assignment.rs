//! What an algorithm decides: which stretches of which values are in which registers. Wherever a
//! live value has no register, it is in its stack slot.
//!
//! The stretches of one value never overlap, and are kept in order.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{ClassId, Reg, Value};
use smallvec::SmallVec;

use crate::live_range::{Hint, Segment, Use};
use crate::point::Point;
use crate::problem::Problem;
use crate::reg_set::{RegIndex, RegSet};

/// The hints of a live range are gathered from at most this many of its uses, to bound the time.
const HINTS_READ: usize = 16;

/// The list that stays empty, and that every value shares until it gets a register.
const EMPTY_LIST: u32 = 0;

/// A segment that is in a register.
#[derive(Clone, Copy)]
pub struct Assigned {
    pub segment: Segment,
    pub reg: Reg,
}

/// The register that a value has just before or just after a live range of it.
#[derive(Clone, Copy)]
pub struct Neighbor {
    pub reg: Reg,
    /// How often a move would run if the live range took another register.
    pub frequency: f32,
}

pub struct Assignment {
    /// For each value, an index into `lists`. A compiler's numbering leaves many values unused, and
    /// this way they cost next to nothing.
    list_of: IndexVec<Value, u32>,
    lists: Vec<SmallVec<[Assigned; 2]>>,
}

impl Assignment {
    /// An assignment in which every value is on the stack.
    pub fn new(problem: &Problem) -> Self {
        let mut lists = Vec::with_capacity(problem.segments.keys().len() + 1);
        lists.push(SmallVec::new());
        Self { list_of: index_vec![EMPTY_LIST; problem.classes.len()], lists }
    }

    /// The stretches of a value that have a register, in order.
    pub fn of(&self, value: Value) -> &[Assigned] {
        &self.lists[self.list_of[value] as usize]
    }

    /// The same for each value that has any.
    pub fn all(&self) -> impl Iterator<Item = &[Assigned]> {
        self.lists.iter().map(|list| &list[..]).filter(|list| !list.is_empty())
    }

    #[inline]
    pub fn insert(&mut self, segment: Segment, reg: Reg) {
        debug_assert!(self.register_at(segment.value, segment.from).is_none());
        let assigned = Assigned { segment, reg };
        if self.list_of[segment.value] == EMPTY_LIST {
            self.list_of[segment.value] = self.lists.len() as u32;
            // This is a list of one, which is made faster so than by a push.
            self.lists.push(SmallVec::from_buf_and_len([assigned; 2], 1));
            return;
        }
        let list = &mut self.lists[self.list_of[segment.value] as usize];
        if list.last().is_none_or(|last| last.segment.from < segment.from) {
            list.push(assigned);
        } else {
            let position = list.partition_point(|other| other.segment.from < segment.from);
            list.insert(position, assigned);
        }
    }

    /// Takes back a segment that was inserted.
    pub fn remove(&mut self, segment: &Segment) {
        let list = &mut self.lists[self.list_of[segment.value] as usize];
        let position = list.partition_point(|other| other.segment.from < segment.from);
        debug_assert_eq!(list[position].segment, *segment);
        list.remove(position);
    }

    #[inline]
    pub fn register_at(&self, value: Value, point: Point) -> Option<Reg> {
        let nearest = match self.of(value) {
            [only] => only,
            list => list.get(list.partition_point(|other| other.segment.to <= point))?,
        };
        nearest.segment.span().contains(point).then_some(nearest.reg)
    }

    /// The registers of `class` that a hint points to, as things stand.
    fn hinted(&self, problem: &Problem, class: ClassId, hint: Hint) -> RegSet {
        match hint {
            Hint::None => RegSet::EMPTY,
            Hint::Register { part, reg } => problem.with_part(class, part, reg),
            Hint::Value { part, other, other_part, at } => {
                if let Some(whole) = self.register_at(other, at)
                    && let Some(reg) = problem.machine.part_or_whole(whole, other_part)
                {
                    problem.with_part(class, part, reg)
                } else {
                    RegSet::EMPTY
                }
            }
        }
    }

    /// The register among `candidates` that would save a live range the most moves, if any would
    /// save one. Its neighbours and the hints of its uses vote, each by its frequency.
    pub fn preferred_register(
        &self,
        problem: &Problem,
        class: ClassId,
        uses: &[Use],
        neighbors: &[Neighbor],
        candidates: RegSet,
    ) -> Option<RegIndex> {
        let mut votes = Votes::default();
        for neighbor in neighbors {
            votes
                .add(problem.with_part(class, None, neighbor.reg) & candidates, neighbor.frequency);
        }
        for use_ in uses.iter().take(HINTS_READ) {
            votes.add(self.hinted(problem, class, use_.hint) & candidates, use_.weight);
        }
        votes.winner()
    }
}

struct Tally {
    index: RegIndex,
    weight: f32,
}

/// The registers that have a vote, in the order in which they got their first.
#[derive(Default)]
struct Votes(SmallVec<[Tally; 8]>);

impl Votes {
    #[inline]
    fn add(&mut self, registers: RegSet, weight: f32) {
        for index in registers.iter() {
            match self.0.iter_mut().find(|tally| tally.index == index) {
                Some(tally) => tally.weight += weight,
                None => self.0.push(Tally { index, weight }),
            }
        }
    }

    /// Of several with the most weight, the first wins.
    fn winner(&self) -> Option<RegIndex> {
        let best =
            self.0.iter().reduce(|best, next| if next.weight > best.weight { next } else { best });
        best.map(|tally| tally.index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live_range::tests::{register_use, segment};
    use crate::problem::Precolor;
    use crate::testing;

    #[test]
    fn segments_may_come_and_go_in_any_order() {
        let case = testing::case("entry:\n op def v0:int\n ret");
        let problem = Problem::new(&case.machine, &case.function, Precolor::AllTight).unwrap();
        let mut assignment = Assignment::new(&problem);
        assignment.insert(segment(8, 12), Reg::new(2));
        assignment.insert(segment(0, 4), Reg::new(0));
        assignment.insert(segment(4, 8), Reg::new(1));
        assignment.remove(&segment(4, 8));
        let found = [3, 4, 8, 12].map(|at| assignment.register_at(Value::new(0), Point::new(at)));
        assert_eq!(found, [Some(Reg::new(0)), None, Some(Reg::new(2)), None]);
    }

    #[test]
    fn the_votes_of_hints_add_up() {
        let case = testing::case("entry:\n op def v0:int\n ret");
        let problem = Problem::new(&case.machine, &case.function, Precolor::AllTight).unwrap();
        let class = case.machine.class("int").unwrap();
        let hinted =
            Use { hint: Hint::register(None, case.machine.register("r2")), ..register_use(0, 1) };
        let neighbors = [Neighbor { reg: case.machine.register("r1").unwrap(), frequency: 1.5 }];
        let assignment = Assignment::new(&problem);
        let preferred = |uses: &[Use], candidates| {
            assignment.preferred_register(&problem, class, uses, &neighbors, candidates)
        };
        assert_eq!(preferred(&[hinted], RegSet::ANY), Some(RegIndex::new(1)));
        assert_eq!(preferred(&[hinted, hinted], RegSet::ANY), Some(RegIndex::new(2)));
        assert_eq!(preferred(&[hinted], RegSet::only(RegIndex::new(0))), None);
    }
}
