//! What an algorithm decides: which stretches of which values are in which registers. Wherever a
//! live value has no register, it is in its stack slot.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{ClassId, Reg, Value};
use smallvec::SmallVec;

use crate::piece::{Hint, Segment, Use};
use crate::problem::{Point, Problem};
use crate::registers::{Mask, bits};

pub struct Assignment {
    /// For each value, an index into `lists`. The first list stays empty, for those with no register.
    list_of: IndexVec<Value, u32>,
    lists: Vec<SmallVec<[Placed; 2]>>,
}

pub type Placed = (Segment, Reg);

/// The hints of a piece are gathered from at most this many of its uses.
const HINTS_READ: usize = 16;

impl Assignment {
    pub fn new(problem: &Problem) -> Self {
        let mut lists = Vec::with_capacity(problem.segments.keys().len() + 1);
        lists.push(SmallVec::new());
        Self { list_of: index_vec![0; problem.classes.len()], lists }
    }

    /// The stretches of a value that have a register, in order.
    pub fn of(&self, value: Value) -> &[Placed] {
        &self.lists[self.list_of[value] as usize]
    }

    /// The same for each value that has any.
    pub fn all(&self) -> impl Iterator<Item = &[Placed]> {
        self.lists.iter().map(|list| &list[..]).filter(|list| !list.is_empty())
    }

    #[inline]
    pub fn place(&mut self, segment: Segment, reg: Reg) {
        if self.list_of[segment.value] == 0 {
            self.list_of[segment.value] = self.lists.len() as u32;
            return self.lists.push(SmallVec::from_buf_and_len([(segment, reg); 2], 1));
        }
        let placed = &mut self.lists[self.list_of[segment.value] as usize];
        if placed.last().is_none_or(|(last, _)| last.from < segment.from) {
            return placed.push((segment, reg));
        }
        let at = placed.partition_point(|(other, _)| other.from < segment.from);
        placed.insert(at, (segment, reg));
    }

    pub fn unplace(&mut self, segment: &Segment) {
        let placed = &mut self.lists[self.list_of[segment.value] as usize];
        placed.remove(placed.partition_point(|(other, _)| other.from < segment.from));
    }

    #[inline]
    pub fn register_at(&self, value: Value, point: Point) -> Option<Reg> {
        let (segment, reg) = match self.of(value) {
            [only] => only,
            placed => placed.get(placed.partition_point(|(segment, _)| segment.to <= point))?,
        };
        (segment.from..segment.to).contains(&point).then_some(*reg)
    }

    /// The registers of `class` that a hint points to, as things stand.
    pub fn hinted(&self, problem: &Problem, class: ClassId, hint: Hint) -> Mask {
        match hint {
            Hint::None => 0,
            Hint::Register { reg, mine } => problem.with_part(class, mine, reg),
            Hint::Value { value, at, mine, theirs } => {
                let shared = self
                    .register_at(value, at)
                    .and_then(|reg| problem.machine.part_or_whole(reg, theirs));
                shared.map_or(0, |reg| problem.with_part(class, mine, reg))
            }
        }
    }

    /// The register among `candidates` that would save these uses the most moves, if any would.
    /// `sibling` is a register that a neighbouring piece of the same value has, and what it saves.
    pub fn favourite(
        &self,
        problem: &Problem,
        class: ClassId,
        uses: &[Use],
        candidates: Mask,
        siblings: &[(Reg, f32)],
    ) -> Option<usize> {
        let mut votes = SmallVec::<[(usize, f32); 8]>::new();
        let mut vote = |mask: Mask, weight: f32| {
            for index in bits(mask & candidates) {
                match votes.iter_mut().find(|(other, _)| *other == index) {
                    Some((_, total)) => *total += weight,
                    None => votes.push((index, weight)),
                }
            }
        };
        siblings
            .iter()
            .for_each(|&(reg, weight)| vote(problem.with_part(class, None, reg), weight));
        uses.iter()
            .take(HINTS_READ)
            .for_each(|found| vote(self.hinted(problem, class, found.hint), found.weight));
        votes
            .into_iter()
            .reduce(|best, next| if next.1 > best.1 { next } else { best })
            .map(|(index, _)| index)
    }
}
