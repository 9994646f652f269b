//! What can be wrong with stored input, and how that becomes an error with a file and a place.

use std::ops::Range;

use smol_str::SmolStr;

use super::VERSION;
use crate::{Defect, Malformed, ReadError, Site, Source};

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Trouble {
    #[error("expected {0}, found {1}")]
    Expected(String, String),
    #[error("this is format version {0}, and this release reads version {VERSION}")]
    Version(u32),
    #[error("no {what} is named `{name}`{hint}")]
    Unknown { what: &'static str, name: SmolStr, hint: String },
    #[error("`{0}` is declared twice")]
    Redeclared(SmolStr),
    #[error("{0} is given twice")]
    Repeated(&'static str),
    #[error("there may be at most {1} {0}")]
    TooMany(&'static str, usize),
    #[error("{0} bits is not a whole number of bytes up to {1} bits")]
    Bits(u32, u32),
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
    #[error("the `{{..}}` patterns of one declaration must give equally many names")]
    UnevenPatterns,
    #[error(
        "`{0}` is no value: values are `v0`, `v1` and so on, up to `v{1}`, and physical registers start with `$`"
    )]
    NotAValue(SmolStr, usize),
    #[error("`{0}` needs a class at one of its mentions, as in `{0}:{1}`")]
    NoClass(SmolStr, SmolStr),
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

#[derive(Clone, Debug)]
pub(crate) enum Place {
    Bytes(Range<usize>),
    Site(Site),
    /// The first place where this word stands outside a comment.
    Word(SmolStr),
    Declaration(usize),
}

#[derive(Clone, Debug)]
pub(crate) struct Problem {
    place: Place,
    trouble: Trouble,
}

impl Problem {
    pub fn new(place: Place, trouble: impl Into<Trouble>) -> Self {
        Self { place, trouble: trouble.into() }
    }

    pub fn at<T: Into<Trouble>>(site: Site) -> impl Fn(T) -> Self {
        move |trouble| Self::new(Place::Site(site), trouble)
    }

    pub fn in_text(self, source: &Source) -> ReadError {
        let span = match &self.place {
            Place::Bytes(span) => Some(span.clone()),
            Place::Site(site) => source.span(*site),
            Place::Word(word) => crate::text::find_word(&source.text, word),
            Place::Declaration(_) => None,
        };
        match span {
            Some(span) => ReadError::at(&source.name, &source.text, span, self.trouble.to_string()),
            None => self.in_json(&source.name),
        }
    }

    pub fn in_json(self, file: &str) -> ReadError {
        match self.place {
            Place::Site(site) => ReadError::new(file, format_args!("{site}: {}", self.trouble)),
            Place::Declaration(index) => ReadError::new(
                file,
                format_args!("declaration {index} of the machine: {}", self.trouble),
            ),
            Place::Bytes(_) | Place::Word(_) => ReadError::new(file, self.trouble),
        }
    }
}
