//! Gives every register, slot, value and ghost its bytes in one space of addresses.
//!
//! The space holds, in order: the allocated program's registers, the original's physical registers,
//! the frame, the values, the ghosts, and temporaries. Two places share an address only if they
//! really share a byte.

use std::ops::Range;

use index_vec::IndexVec;
use regproof_ir::{InstId, Location, Operand, Span, Value, Var};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::subject::Subject;

/// The most bytes that the space may have. It keeps sums of addresses well within a `u32`.
const MAX_BYTES: u64 = 1 << 30;

/// The bytes of a register, a slot or a value, lowest first. Nearly all are in one piece, but a tuple
/// of registers that are not neighbours is in several.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    first: Span,
    /// The other pieces, as the machine has them. They are borrowed so that a place is cheap to make.
    others: &'a [Span],
    /// What to add to the start of each of the others.
    base: u32,
}

impl<'a> Place<'a> {
    /// A place with no bytes. Writing it does nothing.
    pub const NOWHERE: Self = Self::of(Span { start: 0, bytes: 0 });

    pub const fn of(span: Span) -> Self {
        Self { first: span, others: &[], base: 0 }
    }

    /// A register with these spans, in the register file that starts at `base`.
    #[inline]
    fn register(spans: &'a [Span], base: u32) -> Self {
        let Some((first, others)) = spans.split_first() else { return Self::NOWHERE };
        Self { first: Span { start: base + first.start, bytes: first.bytes }, others, base }
    }

    /// Its piece, if it has exactly one.
    #[inline]
    pub fn only_piece(self) -> Option<Span> {
        if self.others.is_empty() && self.first.bytes > 0 { Some(self.first) } else { None }
    }

    pub fn pieces(self) -> impl Iterator<Item = Span> + 'a {
        let first = if self.first.bytes > 0 { Some(self.first) } else { None };
        let moved = move |span: &Span| Span { start: self.base + span.start, bytes: span.bytes };
        first.into_iter().chain(self.others.iter().map(moved))
    }
}

/// The addresses that have been given out.
pub struct Space<'a> {
    subject: &'a Subject<'a>,
    physical_base: u32,
    frame_base: u32,
    value_base: IndexVec<Value, u32>,
    /// For each repeated instruction that has inputs, the ghost of each operand.
    ghosts: FxHashMap<InstId, SmallVec<[Span; 3]>>,
    /// How many bytes have been asked for. It may pass the limit, which [`Space::bytes`] reports.
    used: u64,
}

impl<'a> Space<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Self {
        let machine = subject.machine();
        let function = subject.function();
        let register_bytes = machine.register_bytes();
        let mut space = Self {
            subject,
            physical_base: register_bytes,
            frame_base: 2 * register_bytes,
            value_base: IndexVec::new(),
            ghosts: FxHashMap::default(),
            used: u64::from(2 * register_bytes) + u64::from(subject.frame_bytes()),
        };
        let values = function.values.iter();
        space.value_base = values.map(|&class| space.reserve(machine[class].bytes).start).collect();
        for id in subject.repeated() {
            let operands = &function.insts[id].operands;
            // With only a def it is a constant, which needs no ghost.
            if operands.len() == 1 || space.ghosts.contains_key(&id) {
                continue;
            }
            let mut ghosts = SmallVec::new();
            for operand in operands {
                ghosts.push(space.reserve(function.operand_bytes(machine, operand).len() as u32));
            }
            space.ghosts.insert(id, ghosts);
        }
        space
    }

    /// The size of the space, unless it has passed the limit. The addresses then mean nothing.
    pub fn bytes(&self) -> Option<u32> {
        if self.used <= MAX_BYTES { Some(self.used as u32) } else { None }
    }

    fn reserve(&mut self, bytes: u32) -> Span {
        let start = self.used.min(MAX_BYTES) as u32;
        self.used += u64::from(bytes);
        Span { start, bytes }
    }

    /// New bytes, as many as `place` has.
    pub fn temporary_like(&mut self, place: Place) -> Place<'a> {
        Place::of(self.reserve(place.pieces().map(|piece| piece.bytes).sum()))
    }

    /// The cells of a location.
    #[inline(always)]
    pub fn cells(&self, location: Location) -> Place<'a> {
        match location {
            Location::None => Place::NOWHERE,
            Location::Reg(reg) => Place::register(&self.subject.machine()[reg].spans, 0),
            Location::Slot(slot) => Place::of(Span {
                start: self.frame_base + self.subject.offset(slot),
                bytes: slot.bytes.into(),
            }),
        }
    }

    /// The cells of some bytes of the machine's registers.
    pub fn register_cells(&self, span: Span) -> Place<'a> {
        Place::of(span)
    }

    /// The variables of those bytes: the same registers as the original program has them.
    pub fn register_variables(&self, span: Span) -> Place<'a> {
        Place::of(Span { start: self.physical_base + span.start, bytes: span.bytes })
    }

    /// The variables that an operand touches.
    #[inline(always)]
    pub fn variables(&self, operand: &Operand) -> Place<'a> {
        let machine = self.subject.machine();
        match operand.var {
            Var::Value(value) => {
                self.part_of(value, self.subject.function().operand_bytes(machine, operand))
            }
            Var::Physical(reg) => Place::register(&machine[reg].spans, self.physical_base),
        }
    }

    /// The variables of all of a value.
    pub fn value(&self, value: Value) -> Place<'a> {
        let bytes = self.subject.function().var_bytes(self.subject.machine(), Var::Value(value));
        self.part_of(value, 0..bytes)
    }

    /// The variables of some bytes of a value.
    pub fn part_of(&self, value: Value, bytes: Range<u32>) -> Place<'a> {
        Place::of(Span { start: self.value_base[value] + bytes.start, bytes: bytes.len() as u32 })
    }

    /// Where a repeated instruction saves an operand: variables for a use, and cells for the def.
    #[inline]
    pub fn ghost(&self, id: InstId, operand: usize) -> Option<Place<'a>> {
        // Most functions have none, and this spares them a hash for every operand.
        if self.ghosts.is_empty() {
            return None;
        }
        Some(Place::of(self.ghosts.get(&id)?[operand]))
    }
}
