//! Pieces of live ranges: the things that get a register.
//!
//! A piece may end anywhere outside a [`Use`]: the value is then on the stack, stored before the
//! instruction if need be. It may start only where code can put the value into a register: between
//! instructions, or at a def. [`Piece::carve`] keeps both rules.

use regproof_ir::{ClassId, Reg, SubReg, Value};
use smallvec::SmallVec;

use crate::problem::Point;
use crate::registers::{Lanes, Mask};

/// A stretch over which some lanes of a value are live. `to` is not included.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    pub from: Point,
    pub to: Point,
    pub value: Value,
    pub lanes: Lanes,
}

/// A register that would save a move.
#[derive(Clone, Copy, Debug)]
pub enum Hint {
    None,
    /// The one whose part `mine` is this register.
    Register {
        reg: Reg,
        mine: Option<SubReg>,
    },
    /// The one whose part `mine` is part `theirs` of the register that `value` has at `at`.
    Value {
        value: Value,
        at: Point,
        mine: Option<SubReg>,
        theirs: Option<SubReg>,
    },
}

impl Hint {
    pub fn register(mine: Option<SubReg>, reg: Option<Reg>) -> Self {
        reg.map_or(Self::None, |reg| Self::Register { reg, mine })
    }
}

/// What one instruction, or one edge, wants of a value. Its place is the same from `from` to `to`.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub from: Point,
    pub to: Point,
    /// If the value is in a register, it is one of these.
    pub allowed: Mask,
    pub needs_register: bool,
    /// What it costs for the value to be on the stack instead.
    pub weight: f32,
    pub hint: Hint,
}

/// Segments that don't overlap, of values of one class, with their uses. Both are in order.
#[derive(Clone, Debug)]
pub struct Piece {
    pub class: ClassId,
    pub segments: SmallVec<[Segment; 2]>,
    pub uses: SmallVec<[Use; 2]>,
}

/// A piece that is only looked at.
#[derive(Clone, Copy)]
pub struct Life<'a> {
    pub class: ClassId,
    pub segments: &'a [Segment],
    pub uses: &'a [Use],
}

impl Life<'_> {
    pub fn to(&self) -> Point {
        self.segments[self.segments.len() - 1].to
    }

    pub fn to_piece(self) -> Piece {
        let (segments, uses) =
            (SmallVec::from_slice(self.segments), SmallVec::from_slice(self.uses));
        Piece { class: self.class, segments, uses }
    }
}

/// The first point from `point` on at which a register can start to hold a value with these uses.
pub fn first_start(uses: &[Use], point: Point) -> Point {
    if point.is_between_instructions() {
        return point;
    }
    let next_use = uses.get(uses.partition_point(|found| found.from < point));
    next_use.map_or(Point::END, |found| found.from).min(point.next_step())
}

impl Piece {
    pub fn from(&self) -> Point {
        self.segments[0].from
    }

    pub fn to(&self) -> Point {
        self.segments[self.segments.len() - 1].to
    }

    pub fn length(&self) -> u32 {
        self.segments.iter().map(|segment| segment.to - segment.from).sum()
    }

    /// Every lane that is live anywhere in it.
    pub fn lanes(&self) -> Lanes {
        self.segments.iter().fold(0, |lanes, segment| lanes | segment.lanes)
    }

    pub fn allowed(&self) -> Mask {
        self.uses.iter().fold(Mask::MAX, |mask, found| mask & found.allowed)
    }

    pub fn use_weight(&self) -> f32 {
        self.uses.iter().map(|found| found.weight).sum()
    }

    /// Whether it is no more than one use that needs a register, and so can't be spilled.
    pub fn is_minimal(&self) -> bool {
        self.uses
            .iter()
            .any(|found| found.needs_register && found.from <= self.from() && self.to() <= found.to)
    }

    /// The smallest pieces that give a register to each use that needs one.
    pub fn minimal_pieces(&self) -> Vec<Piece> {
        let needy = self.uses.iter().filter(|found| found.needs_register);
        self.carve(needy.enumerate().map(|(index, found)| (found.from, found.to, index)), None)
    }

    /// Cuts it up. Each of `ranges`, which are in order and cut no use, goes to the numbered part,
    /// and all else goes to the part `rest`, if there is one. Empty parts are left out.
    pub fn carve(
        &self,
        ranges: impl IntoIterator<Item = (Point, Point, usize)>,
        rest: Option<usize>,
    ) -> Vec<Piece> {
        let mut parts = Vec::<Piece>::new();
        let (mut next_segment, mut next_use) = (0, 0);
        let mut give = |from: Point, to: Point, part: usize| {
            if parts.len() <= part {
                parts.resize(
                    part + 1,
                    Piece { segments: SmallVec::new(), uses: SmallVec::new(), ..*self },
                );
            }
            let part = &mut parts[part];
            let continues = part.segments.last().is_some_and(|last| last.to == from);
            let from = if continues { from } else { first_start(&self.uses, from) };
            while let Some(segment) =
                self.segments.get(next_segment).filter(|segment| segment.from < to)
            {
                let clipped =
                    Segment { from: segment.from.max(from), to: segment.to.min(to), ..*segment };
                part.segments.extend((clipped.from < clipped.to).then_some(clipped));
                if segment.to > to {
                    break;
                }
                next_segment += 1;
            }
            while let Some(found) = self.uses.get(next_use).filter(|found| found.from < to) {
                part.uses.extend((found.from >= from).then_some(*found));
                next_use += 1;
            }
        };
        let mut done = Point::START;
        for (from, to, part) in ranges {
            rest.filter(|_| done < from).inspect(|&rest| give(done, from, rest));
            give(from, to, part);
            done = to;
        }
        rest.inspect(|&rest| give(done, Point::END, rest));
        parts.retain(|part| !part.segments.is_empty());
        parts
    }
}
