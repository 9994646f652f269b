//! Shares out the frame: webs of one width whose lives lie apart take the same slot.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use index_vec::{IndexVec, index_vec};
use regproof_ir::{Location, Slot, Value};
use rustc_hash::FxHashMap;

use super::alignment;
use super::transfers::Place;
use crate::problem::{Point, Problem};

pub struct Slots {
    offsets: IndexVec<Value, u32>,
    /// The first byte after all slots.
    pub end: u32,
}

impl Slots {
    /// Gives a slot to each web that has one of these places in it.
    pub fn new(problem: &Problem, places: impl Iterator<Item = Place>) -> Self {
        let mut slots =
            Self { offsets: index_vec![0; problem.classes.len()], end: problem.pinned_bytes };
        let mut webs = Vec::new();
        for place in places {
            // Until it is given a slot, a web's offset only says whether it is listed.
            if let Place::Home { web, .. } = place
                && std::mem::replace(&mut slots.offsets[web], 1) == 0
            {
                let life = problem.webs.life(&problem.segments, web);
                let ends = life.first().zip(life.last()).map(|(first, last)| (first.from, last.to));
                webs.push((ends.unwrap_or((Point::END, Point::START)), web));
            }
        }
        webs.sort_unstable();
        // For each width, the slots by when they fall free.
        let mut pools = FxHashMap::<u32, BinaryHeap<Reverse<(Point, u32)>>>::default();
        for ((from, to), web) in webs {
            let bytes = problem.machine[problem.classes[web]].bytes;
            let pool = pools.entry(bytes).or_default();
            slots.offsets[web] = match pool.peek() {
                Some(&Reverse((free_from, offset))) if free_from <= from => {
                    pool.pop().map_or(offset, |_| offset)
                }
                _ => {
                    slots.end =
                        slots.end.next_multiple_of(alignment(problem.machine, bytes)) + bytes;
                    slots.end - bytes
                }
            };
            pool.push(Reverse((to, slots.offsets[web])));
        }
        slots
    }

    pub fn locate(&self, place: Place) -> Location {
        match place {
            Place::At(location) => location,
            Place::Home { web, offset, bytes } => {
                Location::Slot(Slot { offset: self.offsets[web] + u32::from(offset), bytes })
            }
        }
    }
}
