//! Coalescing: joins values that a copy, a tie or an edge connects, where their lives don't
//! overlap. A web shares one stack slot, and may be allocated as one piece.

use index_vec::{IndexVec, index_vec};
use regproof_ir::Value;

use super::Point;
use crate::piece::Piece;

/// Two whole values that would like to share a place, and how much.
pub type Affinity = (Value, Value, f32);

fn root(ranges: &mut IndexVec<Value, Piece>, mut value: Value) -> Value {
    while ranges[value].web != value {
        ranges[value].web = ranges[ranges[value].web].web;
        value = ranges[value].web;
    }
    value
}

/// Sets each range's `web`, taking the heaviest affinities first.
pub fn join(ranges: &mut IndexVec<Value, Piece>, mut affinities: Vec<Affinity>) {
    affinities.sort_by(|a, b| b.2.total_cmp(&a.2));
    let mut lives: IndexVec<Value, Vec<(Point, Point)>> = index_vec![Vec::new(); ranges.len()];
    for (a, b, _) in affinities {
        let (mut small, mut large) = (root(ranges, a), root(ranges, b));
        if small == large || ranges[a].class != ranges[b].class {
            continue;
        }
        for web in [small, large] {
            if lives[web].is_empty() {
                lives[web]
                    .extend(ranges[web].segments.iter().map(|segment| (segment.from, segment.to)));
            }
        }
        if lives[small].len() > lives[large].len() {
            (small, large) = (large, small);
        }
        let place =
            |life: &[(Point, Point)], from: Point| life.partition_point(|&(_, to)| to <= from);
        if lives[small].iter().any(|&(from, to)| {
            lives[large].get(place(&lives[large], from)).is_some_and(|next| next.0 < to)
        }) {
            continue;
        }
        for span in std::mem::take(&mut lives[small]) {
            let at = place(&lives[large], span.0);
            lives[large].insert(at, span);
        }
        ranges[small].web = large;
    }
    for value in ranges.indices() {
        ranges[value].web = root(ranges, value);
    }
}

pub fn pieces(ranges: &IndexVec<Value, Piece>) -> Vec<Piece> {
    let mut pieces = Vec::<Piece>::with_capacity(ranges.len());
    let mut piece_of: IndexVec<Value, Option<usize>> = index_vec![None; ranges.len()];
    for range in ranges.iter().filter(|range| !range.segments.is_empty()) {
        match piece_of[range.web] {
            Some(index) => {
                pieces[index].segments.extend_from_slice(&range.segments);
                pieces[index].uses.extend_from_slice(&range.uses);
            }
            None => {
                piece_of[range.web] = Some(pieces.len());
                pieces.push(range.clone());
            }
        }
    }
    for piece in pieces.iter_mut().filter(|piece| piece.segments.len() > 1) {
        piece.segments.sort_by_key(|segment| segment.from);
        piece.uses.sort_by_key(|found| found.from);
    }
    pieces
}
