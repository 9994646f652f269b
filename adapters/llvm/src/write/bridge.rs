//! Keeps out of the MIR the copies that the target can't lower.
//!
//! A case may copy between any two classes of one width, as an allocator can go through memory. LLVM
//! needs an instruction for each `COPY`, and has none between some classes. Nor has it one between
//! every register and those that it never allocates. A value gets across by a *bridge* instead:
//! empty inline assembly that reads it on one side and writes it on the other.

use super::names::Part;
use super::writer::{Name, Virtual, Writer};
use crate::tables::{RegisterClassId, RegisterId};

/// Where a copy goes.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    Class(RegisterClassId),
    Physical(RegisterId),
    Part(&'a Part),
}

impl Writer<'_> {
    /// A register with the value of `source`, which can be copied to a destination.
    pub fn copyable(&mut self, source: Name, destination: Destination) -> Name {
        let (class, is_secluded) = match destination {
            Destination::Class(class) => (Some(class), false),
            Destination::Physical(reg) => (self.names.class_with(reg), self.names.is_secluded(reg)),
            Destination::Part(part) => (Some(part.class), part.is_secluded),
        };
        let (own_class, is_source_secluded) = match source {
            Name::Virtual(own) => (Some(self.classes[own]), self.secluded.contains(&own)),
            Name::Physical(reg) => (self.names.class_with(reg), self.names.is_secluded(reg)),
        };
        // A register that is in no class is reserved, and the machine says what it is copied to.
        let (Some(class), Some(own_class)) = (class, own_class) else { return source };
        if !is_secluded && !is_source_secluded && self.names.can_move(class, own_class) {
            return source;
        }
        Name::Virtual(self.bridge(source, class))
    }

    /// The same for a virtual register.
    pub fn copyable_virtual(&mut self, source: Virtual, destination: Destination) -> Virtual {
        match self.copyable(Name::Virtual(source), destination) {
            Name::Virtual(register) => register,
            Name::Physical(_) => unreachable!("a bridge leads to a virtual register"),
        }
    }
}
