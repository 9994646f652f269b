//! The steps that both programs are made of.

use smallvec::SmallVec;

use super::bits::{Bits, Place};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// These bits, sign-extended without end.
    Literal(i64),
    /// Something that is unknown but always the same, such as the address of a global.
    Symbol { id: u32, width: u64 },
}

/// One part of an [`Effect::Copy`]. If the places differ in width, only their low bits take part.
pub struct Transfer {
    pub to: Place,
    pub from: Place,
}

pub enum Effect {
    /// The original's bits, where they are defined, must equal the allocated program's. This is the
    /// only effect that can fail.
    Compare { original: Place, allocated: Place },
    /// All the sources are read, and then all the destinations written.
    Copy(SmallVec<[Transfer; 1]>),
    /// These places all get the same new bits, as many as the first has.
    Fresh(SmallVec<[Place; 2]>),
    /// A place gets the low bits of a constant.
    Set(Place, Constant),
    /// Bits of the allocated program become anything at all.
    Havoc(Bits),
    /// Bits of the original become undefined.
    Poison(Bits),
}
