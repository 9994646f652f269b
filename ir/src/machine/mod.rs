//! Machines: registers and how they overlap, classes, conventions, the edits that exist, and the
//! instructions that the generator draws on.
//!
//! All registers lie in one flat space of bytes. A register is a list of spans of that space, low
//! bytes first, so two registers alias exactly when their spans meet. Units are derived from the
//! spans, never declared.
//!
//! [`entries`] has the types of a machine's entries, [`tables`] the machine itself, and [`overlap`] the
//! questions about aliasing. [`crate::build`] makes a machine from its description.

mod entries;
mod overlap;
mod span;
mod tables;
mod units;

pub use entries::{Class, Convention, ExtendingLoad, Register, Spill, SubRegister};
pub use overlap::RegisterRef;
pub use span::Span;
pub(crate) use span::{Spans, slice};
pub use tables::Machine;
pub(crate) use tables::{ClassOverlap, ClassSet, Membership, ReservedSource};
pub use units::UnitSet;
