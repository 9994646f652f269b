//! The model that every other part of regproof shares: machines, functions and allocations, their
//! text and JSON forms, and the [`Allocator`] trait.
//!
//! This crate holds data and no analysis. Liveness and move logic live with each allocator and
//! each oracle, so that a verifier never shares a bug with what it verifies.

mod allocation;
mod allocator;
#[doc(hidden)]
pub mod backend;
mod case;
pub mod cost;
mod diagnostic;
mod failure;
mod fault;
mod features;
mod function;
mod ids;
mod machine;
#[doc(hidden)]
pub mod syntax;
mod text;
mod validate;
#[doc(hidden)]
pub mod view;

pub use allocation::{
    Allocation, Edit, Extend, Form, Location, Malformed, Move, Point, Remat, Slot,
};
pub use allocator::{AllocError, Allocator};
pub use case::{Case, Expectation, Verdict};
pub use diagnostic::{Label, ReadError, Site, Source, suggest};
pub use fault::{Fault, Path, Rule, operand_name};
pub use features::{Feature, Features};
pub use function::{
    Block, Constraint, Edge, Function, Guard, Inst, InstKind, Operand, Rest, Role, Timing, Var,
};
pub use ids::{BlockId, ClassId, ConventionId, EditId, InstId, Reg, SubReg, Unit, Value};
pub use machine::{
    Class, Convention, ExtendingLoad, Machine, Register, RegisterRef, Span, Spill, SubRegister,
    Template, TemplateKind, UnitSet,
};
pub use validate::{Defect, Invalid};

// `index_vec` names it in every id that a crate defines.
#[doc(hidden)]
pub use serde;
