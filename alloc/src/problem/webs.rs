//! Coalescing: joins values that a copy, a tie or an edge connects, where their lives don't
//! overlap. A web shares one stack slot, and may be allocated as one piece.

use index_vec::IndexVec;
use regproof_ir::{ClassId, Value};
use rustc_hash::FxHashMap;

use super::Table;
use crate::piece::Segment;

/// Two whole values that would like to share a place, and how much.
pub type Affinity = (Value, Value, f32);

pub struct Webs {
    /// For each value, the one that stands for its web.
    pub of: IndexVec<Value, Value>,
    /// At that value, the segments of the whole web, in order.
    pub segments: Table<Segment>,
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
        let mut of: IndexVec<Value, Value> = classes.indices().collect();
        let mut joined = FxHashMap::<Value, Vec<Segment>>::default();
        for &(a, b, _) in affinities.iter().filter(|&&(a, b, _)| classes[a] == classes[b]) {
            let mut pair = [a, b]
                .map(|value| root(&mut of, value))
                .map(|web| (web, joined.get(&web).map_or(&segments[web], Vec::as_slice)));
            pair.sort_by_key(|(_, life)| life.len());
            let [(small, few), (large, many)] = pair;
            let overlaps =
                |own: &Segment| many.get(place(many, own)).is_some_and(|n| n.from < own.to);
            if small == large || few.iter().any(overlaps) {
                continue;
            }
            let few = joined.remove(&small);
            let many = joined.entry(large).or_insert_with(|| segments[large].to_vec());
            for segment in few.as_deref().unwrap_or(&segments[small]) {
                many.insert(place(many, segment), *segment);
            }
            of[small] = large;
        }
        for value in affinities.iter().flat_map(|&(a, b, _)| [a, b]) {
            of[value] = root(&mut of, value);
        }
        let mut segments = segments.clone();
        joined.into_iter().for_each(|(web, life)| segments.set(web, life));
        Self { of, segments }
    }
}
