//! Cases and machines as they are stored: by name, and not yet checked.
//!
//! The text format and JSON are two spellings of these types. Everything is named rather than
//! numbered, so a stored case outlives changes to the tables of a built-in machine.
//!
//! The comments on these types are also the descriptions in the protocol's JSON Schema.

mod allocation;
mod case;
mod function;
mod machine;

pub use allocation::{Allocation, Edit, EditAt, Location, PlacedEdit, Slot};
pub use case::{Case, MachineRef, VERSION};
pub use function::{Block, Constraint, Edge, Function, Inst, Kind, Operand};
pub use machine::{Declaration, Machine, NON_PREFERRED, Shape, Template};
