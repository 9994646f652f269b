//! Three register allocators.
//!
//! [`LinearScan`], [`Greedy`] and [`Pbqp`] share a front end and a back end, and differ in the part
//! that gives each its name. The front end (`problem`) turns a function into live ranges with
//! demands on them. The algorithm decides which stretches of those get which register. The back
//! end (`rewrite`) puts the rest on the stack, and adds the moves.

mod assignment;
mod greedy;
mod linear_scan;
mod pbqp;
mod piece;
mod problem;
mod registers;
mod rewrite;

pub use greedy::Greedy;
pub use linear_scan::LinearScan;
pub use pbqp::Pbqp;
