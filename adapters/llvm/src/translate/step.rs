//! What an instruction does, in terms that are the same before and after a pass.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

use super::place::Place;
use crate::mir::Tag;
use crate::tables::{Form, RegisterClassId, RegisterId};

pub enum Step<'a> {
    Moves(Moves),
    Op(Op<'a>),
}

/// Copies, spills and reloads, all done at once. They need no partner on the other side.
pub struct Moves {
    pub moves: SmallVec<[Move; 1]>,
    /// Physical registers that it is said to define, though it writes only parts of them.
    pub forgets: Vec<RegisterId>,
    pub span: Range<usize>,
}

pub struct Move {
    pub to: Place,
    /// With none, the destination becomes undefined.
    pub from: Option<Place>,
    /// It is an instruction of the machine. A `COPY` is none if its two ends meet, and then it
    /// zeroes nothing.
    pub real: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    /// It must stay.
    Effect,
    /// It may go, if nothing reads its results.
    Pure,
    /// It may also be repeated, so it needs no partner either.
    Remat,
}

#[derive(Clone)]
pub struct Access {
    pub place: Place,
    pub def: bool,
    pub early: bool,
    /// For a use, the index of the def that it is tied to.
    pub tied: Option<usize>,
    /// What the instruction's encoding allows.
    pub class: Option<RegisterClassId>,
    /// It is in a spill slot, and as wide as whatever it stands for.
    pub folded: bool,
    /// It is an implicit operand that only keeps the rest of an explicit one's register alive.
    pub marker: bool,
    pub span: Range<usize>,
}

#[derive(Clone)]
pub enum Operand<'a> {
    Register(Access),
    /// Any other, in words that do not change when llc numbers things anew.
    Literal(Cow<'a, str>),
}

#[derive(Clone)]
pub struct Op<'a> {
    pub opcode: &'a str,
    pub form: &'static Form,
    pub nature: Nature,
    /// The explicit operands. The address of a spill slot counts as the register that it replaces.
    pub operands: Vec<Operand<'a>>,
    pub implicit: Vec<Access>,
    /// The call mask.
    pub mask: Option<&'a str>,
    pub forgets: Vec<RegisterId>,
    /// The blocks that it may branch to, by position.
    pub targets: Vec<usize>,
    pub tag: Option<Tag>,
    pub span: Range<usize>,
}

impl Access {
    pub fn new(place: Place, def: bool, span: Range<usize>) -> Self {
        Self {
            place,
            def,
            early: false,
            tied: None,
            class: None,
            folded: false,
            marker: false,
            span,
        }
    }
}

impl Operand<'_> {
    pub fn access(&self) -> Option<&Access> {
        if let Operand::Register(access) = self { Some(access) } else { None }
    }

    pub fn literal(&self) -> Option<&str> {
        if let Operand::Literal(text) = self { Some(text) } else { None }
    }

    /// Whether the two differ in nothing but a register.
    pub fn matches(&self, other: &Operand) -> bool {
        self.literal() == other.literal()
            && self.access().map(|access| access.def) == other.access().map(|access| access.def)
    }
}

pub fn all_match(a: &[Operand], b: &[Operand]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.matches(b))
}

impl Op<'_> {
    /// The explicit register operands, and then the implicit ones that are no markers.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.operands
            .iter()
            .filter_map(Operand::access)
            .chain(self.implicit.iter().filter(|access| !access.marker))
    }

    /// Where its x86 address is among its operands, if it has one that is no spill slot.
    pub fn address(&self) -> Option<Range<usize>> {
        let start = self.form.operands.iter().position(|info| info.address)?;
        let folded = self.accesses().any(|access| access.folded);
        (!folded && start + 5 <= self.operands.len()).then_some(start..start + 5)
    }
}

impl<'a> Step<'a> {
    pub fn span(&self) -> Range<usize> {
        let (Step::Moves(Moves { span, .. }) | Step::Op(Op { span, .. })) = self;
        span.clone()
    }

    pub fn op(&self) -> Option<&Op<'a>> {
        if let Step::Op(op) = self { Some(op) } else { None }
    }
}
