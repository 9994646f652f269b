//! The allocation of least cost, found and proved by Z3.
//!
//! The search is planning as satisfiability: a literal says that a place holds certain bits at a
//! point, instructions and edits change which such facts hold, and some of them cost. The result is
//! not trusted: it goes to the oracles like any other. [`MODEL`] says what the bound ranges over.
//!
//! The crate has no rules of its own for where an operand may be. It asks its caller's [`Contract`].
//!
//! # Reading order
//!
//! 1. What the original program does: [`lanes`] cuts its values into the runs of bytes that move
//!    together, [`effects`] says what each packet does to those, [`numbering`] finds which are
//!    equal, [`liveness`] which matter, and [`flow`] puts the two together for each point.
//! 2. What an allocation may do: [`places`] lists the registers and slots, [`problem`] the facts
//!    about them, and [`actions`] the edits.
//! 3. The clauses: [`state`] for how facts change, [`packet`] for instructions, [`gap`] with
//!    [`grounding`] and [`order`] for the edits between them, and [`encode`] for the whole function.
//! 4. The solving: [`cnf`] and [`sat`] stand before Z3, [`maxsat`] raises a lower bound with the
//!    counters of [`totalizer`] until an allocation meets it, and [`search`] drives it all.

mod actions;
#[cfg(test)]
mod brute_force;
mod cnf;
mod contract;
mod effects;
mod encode;
mod flow;
mod gap;
mod grounding;
mod lanes;
mod limits;
mod liveness;
mod maxsat;
mod numbering;
mod order;
mod packet;
mod places;
mod problem;
mod sat;
mod search;
mod spans;
mod state;
mod totalizer;

pub use contract::{Contract, Fit, Placed};
pub use limits::{Beyond, DEFAULT_RESOURCE_LIMIT, MODEL};
pub use search::{Obstacle, Optimum, solve};
