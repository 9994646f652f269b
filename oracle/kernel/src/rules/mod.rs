//! The rules that hold or fail whatever the path: that the allocated program is legal.
//!
//! Each looks at one edit or one packet. [`Subject::new`](crate::Subject::new) applies them all,
//! and every oracle relies on them. In the order in which to read them:
//!
//! - [`walk`] takes every edit and packet through the rest.
//! - [`placed`] says what a form does to an instruction's constraints, and [`form`] which forms an
//!   instruction has.
//! - [`operands`]: each operand is in a location of its width that its constraint admits.
//! - [`overlap`]: no write of a packet, and no clobber, destroys what the packet still needs.
//! - [`links`]: operands that a packet links are in one register.
//! - [`edits`]: the machine has an instruction for each edit.
//! - [`context`]: slots lie in the frame, and callee-saved registers are saved before they are
//!   written.
//! - [`epilogue`]: a return or a tail call needs nothing that the epilogue takes away.
//!
//! Once they hold, no two writes of a packet meet, and none meets a read that must outlast it. So
//! the oracles may forget constraints and timing, and run each packet as: read everything, clobber,
//! write everything. Two kinds of write may still meet: those of one value under opposite
//! predicates, of which only one happens, and defs of physical registers, which the function placed.

mod context;
mod edits;
mod epilogue;
mod form;
mod links;
mod operands;
mod overlap;
mod placed;
mod walk;

pub use context::Rules;
pub use operands::Fit;
pub use placed::Placed;
