//! What is left of each web, by its start. A web has one such interval at most.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::piece::Life;
use crate::problem::Point;

pub struct Unhandled<'a> {
    /// The webs in order of their start, and how many of them have been taken.
    webs: &'a [Life<'a>],
    taken: usize,
    /// The rests of webs that were split. One counts only if `starts` agrees.
    rests: BinaryHeap<Reverse<(Point, usize)>>,
    starts: Vec<Point>,
}

impl<'a> Unhandled<'a> {
    pub fn new(webs: &'a [Life<'a>]) -> Self {
        Self { webs, taken: 0, rests: BinaryHeap::new(), starts: vec![Point::END; webs.len()] }
    }

    pub fn push(&mut self, from: Point, web: usize) {
        self.starts[web] = from;
        self.rests.push(Reverse((from, web)));
    }

    pub fn withdraw(&mut self, web: usize) {
        self.starts[web] = Point::END;
    }

    pub fn pop(&mut self) -> Option<(Point, usize)> {
        let whole = self.webs.get(self.taken).map(|web| (web.segments[0].from, self.taken));
        while let Some(&Reverse((from, web))) =
            self.rests.peek().filter(|rest| whole.is_none_or(|whole| rest.0 < whole))
        {
            self.rests.pop();
            if self.starts[web] == from {
                self.withdraw(web);
                return Some((from, web));
            }
        }
        self.taken += 1;
        whole
    }
}
