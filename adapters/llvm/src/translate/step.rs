//! What an instruction does, in terms that are the same before and after a pass.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

use super::cells::Cells;
use super::place::Place;
use crate::mir::{Function, Span, Tag};
use crate::tables::{Form, RegisterClassId, RegisterId, Tables};

/// The body of a function, from before or after a pass.
pub struct Body<'a> {
    pub tables: &'static Tables,
    pub function: &'a Function<'a>,
    pub cells: Cells<'a>,
    /// The steps of each of the function's blocks.
    pub blocks: Vec<Vec<Step<'a>>>,
}

/// What one instruction, or one bundle, does.
pub enum Step<'a> {
    Moves(ParallelMoves),
    Op(Op<'a>),
}

/// Copies, spills and reloads that are all done at once. They need no partner.
pub struct ParallelMoves {
    pub moves: SmallVec<[Move; 1]>,
    /// As [`Op::forgets`].
    pub forgets: Vec<RegisterId>,
    pub span: Span,
}

pub struct Move {
    pub to: Place,
    /// With none, the destination becomes undefined.
    pub from: Option<Place>,
    pub kind: MoveKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MoveKind {
    /// One of LLVM's generic instructions, such as `COPY`. It becomes no code if its two ends are
    /// given one register, so it can't be relied on to zero anything.
    Generic,
    /// An instruction of the machine, which zeroes what any write to its destination does.
    Machine,
}

/// An *op*: an instruction that does more than move bits.
#[derive(Clone)]
pub struct Op<'a> {
    pub opcode: &'a str,
    pub form: &'static Form,
    pub kind: OpKind,
    /// The explicit operands. The address of a spill slot counts as the register that it replaces.
    pub operands: Vec<Operand<'a>>,
    pub implicit: Vec<Access>,
    /// The call mask.
    pub mask: Option<&'a str>,
    /// The physical registers that it is said to define, though it writes only parts of them. What
    /// they held before is dead.
    pub forgets: Vec<RegisterId>,
    /// The positions of the blocks that it may branch to.
    pub targets: Vec<usize>,
    pub tag: Option<Tag>,
    pub span: Span,
}

/// Names an op of one function, by the start of its text. Later ops have greater ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpId(usize);

/// What a pass may do with an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpKind {
    /// It must stay.
    Effect,
    /// It may go, if nothing reads its results.
    Pure,
    /// It may also be repeated, so it needs no partner either. Its first operand is its one result.
    Remat,
}

#[derive(Clone)]
pub enum Operand<'a> {
    Register(Access),
    /// Any other, in words that do not change when llc numbers things anew.
    Literal(Cow<'a, str>),
}

/// An op's read or write of a place.
#[derive(Clone)]
pub struct Access {
    pub place: Place,
    pub def: bool,
    pub early_clobber: bool,
    /// For a use, the index among the explicit operands of the def that it is tied to.
    pub tied: Option<usize>,
    /// What the instruction's encoding allows.
    pub class: Option<RegisterClassId>,
    /// It is in a spill slot, and as wide as whatever it stands for.
    pub folded: bool,
    /// It is a *liveness marker*: an implicit operand that LLVM adds to say what becomes of the
    /// rest of an explicit operand's register. The hardware does nothing for it.
    pub marker: bool,
    pub span: Span,
}

impl<'a> Body<'a> {
    pub fn ops(&self) -> impl Iterator<Item = &Op<'a>> {
        self.blocks.iter().flatten().filter_map(Step::op)
    }
}

impl<'a> Step<'a> {
    pub fn span(&self) -> Span {
        match self {
            Step::Moves(moves) => moves.span.clone(),
            Step::Op(op) => op.span.clone(),
        }
    }

    pub fn op(&self) -> Option<&Op<'a>> {
        match self {
            Step::Moves(_) => None,
            Step::Op(op) => Some(op),
        }
    }
}

impl Move {
    /// A move of whatever `from` holds, which is nothing if it is `undef`.
    pub fn new(to: Place, from: Place, kind: MoveKind) -> Self {
        Self { to, from: if from.undef { None } else { Some(from) }, kind }
    }

    pub fn undefining(to: Place) -> Self {
        Self { to, from: None, kind: MoveKind::Generic }
    }

    /// The same move with both ends as wide as the narrower one, which is all that it carries.
    pub fn trimmed(&self) -> Self {
        let from = self.from.as_ref().map(|from| from.narrowed(self.to.width()));
        let to = match &from {
            Some(from) => self.to.narrowed(from.width()),
            None => self.to.clone(),
        };
        Self { to, from, kind: self.kind }
    }
}

impl Op<'_> {
    pub fn id(&self) -> OpId {
        OpId(self.span.start)
    }

    pub fn explicit_accesses(&self) -> impl Iterator<Item = &Access> {
        self.operands.iter().filter_map(Operand::access)
    }

    /// The explicit register operands, and then the implicit ones that are no markers.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.explicit_accesses().chain(self.implicit.iter().filter(|access| !access.marker))
    }

    pub fn defs(&self) -> impl Iterator<Item = &Access> {
        self.accesses().filter(|access| access.def)
    }

    pub fn uses(&self) -> impl Iterator<Item = &Access> {
        self.accesses().filter(|access| !access.def)
    }

    /// Whether it reads any register whose content can change.
    pub fn has_inputs(&self, tables: &Tables) -> bool {
        self.uses().any(|input| !input.place.register().is_some_and(|reg| tables.is_constant(reg)))
    }

    /// Its access to a spill slot.
    pub fn folded_slot(&self) -> Option<&Access> {
        self.accesses().find(|access| access.folded)
    }

    /// Which of its operands are an address that a folded load may have given it, if it has one
    /// that is no spill slot.
    pub fn address(&self, tables: &Tables) -> Option<Range<usize>> {
        let shape = tables.target.folded_address()?;
        let start = self.form.operands.iter().position(|info| info.address)?;
        let end = start + shape.operands;
        if self.folded_slot().is_some() || end > self.operands.len() {
            return None;
        }
        Some(start..end)
    }
}

impl Operand<'_> {
    pub fn access(&self) -> Option<&Access> {
        match self {
            Operand::Register(access) => Some(access),
            Operand::Literal(_) => None,
        }
    }

    pub fn literal(&self) -> Option<&str> {
        match self {
            Operand::Register(_) => None,
            Operand::Literal(text) => Some(text),
        }
    }

    /// Whether the two differ in nothing but a register.
    fn matches(&self, other: &Operand) -> bool {
        match (self, other) {
            (Operand::Register(own), Operand::Register(other)) => own.def == other.def,
            (Operand::Literal(own), Operand::Literal(other)) => own == other,
            (Operand::Register(_), Operand::Literal(_))
            | (Operand::Literal(_), Operand::Register(_)) => false,
        }
    }
}

/// Whether two lists of operands differ in nothing but their registers.
pub fn all_match(a: &[Operand], b: &[Operand]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.matches(b))
}

impl Access {
    /// A read with no constraints.
    pub fn read(place: Place, span: Span) -> Self {
        Self {
            place,
            def: false,
            early_clobber: false,
            tied: None,
            class: None,
            folded: false,
            marker: false,
            span,
        }
    }

    /// A write with no constraints.
    pub fn write(place: Place, span: Span) -> Self {
        Self { def: true, ..Self::read(place, span) }
    }
}
