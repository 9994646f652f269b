//! MIR as llc prints it. A user's own file goes through llc first, so only that form is read here.

mod debug;
mod extract;
mod function;
mod inst;
mod module;

pub use function::{Frame, Function};
pub use inst::{Inst, Register};
pub use module::{Document, Module, Tag};
