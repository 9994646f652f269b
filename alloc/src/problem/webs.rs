//! Coalescing: joins values that a copy, a tie or an edge connects, where their lives don't
//! overlap. A web shares one stack slot, and may be allocated as one piece.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{ClassId, Value};

use super::Table;
use crate::piece::Segment;

/// Two whole values that would like to share a place, and how much.
pub type Affinity = (Value, Value, f32);

#[derive(Default)]
pub struct Webs {
    /// For each value, the one that stands for its web.
    pub of: IndexVec<Value, Value>,
    /// At that value, an index into `lives`, or 0 if the web has no other value.
    life_of: IndexVec<Value, u32>,
    lives: Vec<Vec<Segment>>,
}

fn root(webs: &mut IndexVec<Value, Value>, mut value: Value) -> Value {
    while webs[value] != value {
        webs[value] = webs[webs[value]];
        value = webs[value];
    }
    value
}

fn place(life: &[Segment], segment: &Segment) -> usize {
    life.partition_point(|other| other.to <= segment.from)
}

impl Webs {
    /// Takes the heaviest affinities first.
    pub fn new(
        classes: &IndexVec<Value, ClassId>,
        segments: &Table<Segment>,
        mut affinities: Vec<Affinity>,
    ) -> Self {
        affinities.sort_by(|a, b| b.2.total_cmp(&a.2));
        let mut webs = Self {
            of: classes.indices().collect(),
            life_of: index_vec![0; classes.len()],
            lives: vec![Vec::new()],
        };
        for &(a, b, _) in affinities.iter().filter(|&&(a, b, _)| classes[a] == classes[b]) {
            let (a, b) = (root(&mut webs.of, a), root(&mut webs.of, b));
            if a != b {
                webs.join(segments, a, b);
            }
        }
        for value in affinities.iter().flat_map(|&(a, b, _)| [a, b]) {
            webs.of[value] = root(&mut webs.of, value);
        }
        webs
    }

    /// The segments of a whole web, in order, given those of each value.
    pub fn life<'a>(&'a self, segments: &'a Table<Segment>, web: Value) -> &'a [Segment] {
        match self.life_of[web] {
            0 => &segments[web],
            index => &self.lives[index as usize],
        }
    }

    /// Makes two webs one, unless they overlap.
    fn join(&mut self, segments: &Table<Segment>, a: Value, b: Value) {
        let mut pair = [a, b].map(|web| (web, self.life(segments, web)));
        if pair[0].1.len() > pair[1].1.len() {
            pair.reverse();
        }
        let [(small, few), (large, many)] = pair;
        if few.iter().any(|own| many.get(place(many, own)).is_some_and(|next| next.from < own.to)) {
            return;
        }
        if self.life_of[large] == 0 {
            let mut life = Vec::with_capacity(4 * many.len().max(2));
            life.extend_from_slice(many);
            self.life_of[large] = self.lives.len() as u32;
            self.lives.push(life);
        }
        let mut many = std::mem::take(&mut self.lives[self.life_of[large] as usize]);
        for segment in self.life(segments, small) {
            many.insert(place(&many, segment), *segment);
        }
        self.lives[self.life_of[large] as usize] = many;
        self.lives[self.life_of[small] as usize] = Vec::new();
        self.of[small] = large;
    }
}
