//! The ways in which a function can be invalid.

use crate::diagnostic::Site;
use crate::ids::Value;

/// The most operands that an instruction may have.
pub(super) const MAX_OPERANDS: usize = 1024;

/// A defect of a function, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{site}: {defect}")]
pub struct Invalid {
    /// Where.
    pub site: Site,
    /// What.
    pub defect: Defect,
}

/// A way in which a function can be invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Defect {
    #[error("the function has no blocks")]
    NoBlocks,
    #[error("the block has no instructions, and needs at least a terminator")]
    EmptyBlock,
    #[error("the blocks do not cover the instructions in order")]
    BlockOrder,
    #[error("the entry block can't have parameters; define arguments with an instruction")]
    EntryParams,
    #[error("{0} is a parameter of this block twice")]
    RepeatedParam(Value),
    #[error("it names a value, block, register, class, part or convention that does not exist")]
    DanglingId,
    #[error("the edge passes {found} values to a block with {expected} parameters")]
    ArgumentCount { expected: usize, found: usize },
    #[error("the edge passes {arg} to {param}, which differs in width")]
    ArgumentWidth { arg: Value, param: Value },
    #[error("{0} is read but never defined; write `undef` if that is meant")]
    NeverDefined(Value),
    #[error("an instruction may have at most {MAX_OPERANDS} operands")]
    TooManyOperands,
    #[error("no register of this value's class has such a part")]
    NoSuchPart,
    #[error("`zeroing` and `undefining` apply to a def or mod of a part of a value")]
    RestWithoutPart,
    #[error("`undef` applies to a use or mod, and `new` to a use")]
    ReadFlagOnDef,
    #[error("the operand is {operand} bits wide, but its constraint names {constraint} bits")]
    ConstraintWidth { operand: u32, constraint: u32 },
    #[error("a physical operand takes no part, and no constraint but its own register")]
    PhysicalConstraint,
    #[error("a value can't be fixed to a reserved register; name the register as `$name`")]
    FixedReserved,
    #[error(
        "`reuse` goes on a def, and names an early use of the same width that no other def reuses"
    )]
    BadReuse,
    #[error("a fixed def or late use overlaps a clobber of its instruction")]
    FixedClobbered,
    #[error("two operands write the same bits of a value")]
    WrittenTwice,
    #[error(
        "a copy is pairs of a def and a use of one width, with no timing, `reuse`, clobber or other attribute; only a single pair may be `zeroing`"
    )]
    BadCopy,
    #[error(
        "a rematerializable instruction has one def of a value, no `mod`, and is no call and not predicated"
    )]
    BadRemat,
    #[error("a `constant` has an immediate and no uses")]
    BadConstant,
    #[error("`commute` names two different uses of values, of one width")]
    BadCommute,
    #[error("`three-address` needs a `reuse` def and no predicate")]
    BadThreeAddress,
    #[error("the predicate must be a use, and each def must be a `mod` or reuse its old value")]
    BadGuard,
    #[error("a terminator can't be a copy, pure or rematerializable")]
    RemovableTerminator,
    #[error("a packet of this machine holds at most {0} instructions, of one block, and no copy")]
    BadPacket(usize),
    #[error("no earlier instruction of the packet writes what this `new` operand reads")]
    NoProducer,
}

impl Defect {
    /// This defect, found at `site`.
    #[cold]
    pub(super) fn at(self, site: Site) -> Invalid {
        Invalid { site, defect: self }
    }
}
