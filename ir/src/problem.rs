//! What can be wrong with stored input, and where. A [`Problem`] becomes a [`ReadError`] once the
//! file is known.

use std::ops::Range;

use smol_str::SmolStr;

use crate::diagnostic::{ReadError, Site};
use crate::syntax::VERSION;
use crate::validate::{Defect, Malformed};

/// Why input is refused.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("expected {wanted}, found {found}")]
    Expected { wanted: String, found: String },
    #[error("this is format version {0}, and this release reads version {VERSION}")]
    Version(u32),
    #[error("no {what} is named `{name}`{hint}")]
    Unknown { what: &'static str, name: SmolStr, hint: String },
    #[error("`{0}` is declared twice")]
    Redeclared(SmolStr),
    #[error("{0} is given twice")]
    Repeated(&'static str),
    #[error("there may be at most {limit} {what}")]
    TooMany { what: &'static str, limit: usize },
    #[error("{bits} bits is not a whole number of bytes up to {limit} bits")]
    Bits { bits: u32, limit: u32 },
    #[error("the range of bits is empty")]
    EmptyRange,
    #[error("the bits lie outside `{0}`")]
    OutsideParent(SmolStr),
    #[error("the members of a tuple overlap")]
    OverlappingMembers,
    #[error("a tuple has 2 to 8 members")]
    TupleSize,
    #[error("a class needs at least one register")]
    EmptyClass,
    #[error("`{0}` differs in width or in number of members from the class's first register")]
    MixedClass(SmolStr),
    #[error("a move joins classes of one width")]
    MoveWidth,
    #[error("an extending load is narrower than its class")]
    LoadWidth,
    #[error(
        "a spill is aligned to a power of two up to 4096, and goes through at most two classes, whose own direct spills come first"
    )]
    BadSpill,
    #[error("the fixed stack slot `{0}` must be as wide as its class, and in no class")]
    BadMemory(SmolStr),
    #[error("`{0}` must be reserved, and as wide as the class")]
    BadAccess(SmolStr),
    #[error("the `{{..}}` patterns of one declaration must give equally many names")]
    UnevenPatterns,
    #[error(
        "`{name}` is no value: values are `v0`, `v1` and so on, up to `v{highest}`, and physical registers start with `$`"
    )]
    NotAValue { name: SmolStr, highest: usize },
    #[error("`{name}` needs a class at one of its mentions, as in `{name}:{example}`")]
    NoClass { name: SmolStr, example: SmolStr },
    #[error("`{0}` is given two different classes")]
    TwoClasses(SmolStr),
    #[error("no such instruction defines `{0}`")]
    NoRemat(SmolStr),
    #[error("locations, forms and edits need an `allocation` line before the first block")]
    NoAllocation,
    #[error("only the last instruction of a block has successors")]
    AfterTerminator,
    #[error("the packet is not closed")]
    OpenPacket,
    #[error("the slot needs its size here, as in `slot(0, 8)`")]
    SlotSize,
    #[error(transparent)]
    Invalid(#[from] Defect),
    #[error("the allocation does not fit the function: {0}")]
    Malformed(#[from] Malformed),
}

/// Where in the input a problem is.
#[derive(Clone, Debug)]
pub(crate) enum Place {
    /// These bytes of the text.
    Bytes(Range<usize>),
    /// A part of the case.
    Site(Site),
    /// The first place where this word stands outside a comment.
    Word(SmolStr),
    /// The declaration of this index, in a machine that was not read from text.
    Declaration(usize),
}

/// A cause, and the place of the input that has it.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub place: Place,
    pub cause: Cause,
}

impl Cause {
    pub fn expected(wanted: impl Into<String>, found: impl Into<String>) -> Self {
        Cause::Expected { wanted: wanted.into(), found: found.into() }
    }

    /// This cause, found at a part of the case.
    pub fn at(self, site: Site) -> Problem {
        Problem::new(Place::Site(site), self)
    }
}

impl Problem {
    pub fn new(place: Place, cause: Cause) -> Self {
        Self { place, cause }
    }

    /// The error for input that has no text to draw on, which names its place in words.
    pub fn in_file(self, file: &str) -> ReadError {
        let Self { place, cause } = self;
        match place {
            Place::Site(site) => ReadError::new(file, format_args!("{site}: {cause}")),
            Place::Declaration(index) => {
                ReadError::new(file, format_args!("declaration {index} of the machine: {cause}"))
            }
            Place::Bytes(_) | Place::Word(_) => ReadError::new(file, cause),
        }
    }
}
