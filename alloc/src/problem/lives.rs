//! The live ranges that an algorithm starts from, each with its uses: one a web, or one a value.

use regproof_ir::Value;

use super::{Problem, Table, Webs};
use crate::piece::{Life, Segment, Use};

pub struct Lives<'a> {
    problem: &'a Problem<'a>,
    webs: Option<&'a Webs>,
    /// The values that stand for the lives.
    keys: Vec<Value>,
    uses: Table<Use>,
}

impl<'a> Lives<'a> {
    pub(super) fn new(problem: &'a Problem, webs: Option<&'a Webs>) -> Self {
        let key = |value| webs.map_or(value, |webs| webs.of[value]);
        let mut uses = Table::grouped(problem.classes.len(), &problem.uses, key);
        uses.sort_each(|found| found.from);
        let mut keys = problem.segments.keys().to_vec();
        keys.retain(|&value| key(value) == value);
        Self { problem, webs, keys, uses }
    }

    fn segments(&self, key: Value) -> &[Segment] {
        let segments = &self.problem.segments;
        self.webs.map_or(&segments[key], |webs| webs.life(segments, key))
    }

    pub fn iter(&self) -> impl Iterator<Item = Life<'_>> {
        let life = |&key: &Value| Life {
            class: self.problem.classes[key],
            segments: self.segments(key),
            uses: &self.uses[key],
        };
        self.keys.iter().map(life)
    }

    /// Puts them in order of their first point, by counting.
    pub fn sort_by_start(&mut self) {
        let starts: Vec<_> =
            self.keys.iter().map(|&key| (self.segments(key)[0].from, key)).collect();
        let mut places = vec![0u32; self.problem.layout.points()];
        starts.iter().for_each(|(start, _)| places[start.index()] += 1);
        places.iter_mut().fold(0, |place, count| place + std::mem::replace(count, place));
        for (start, key) in starts {
            let place = &mut places[start.index()];
            self.keys[*place as usize] = key;
            *place += 1;
        }
    }
}
