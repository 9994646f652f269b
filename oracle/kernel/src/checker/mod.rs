//! The symbolic checker: a forward dataflow analysis of which locations hold which values.
//!
//! Values and registers have parts, so the analysis works on *lanes*: runs of bytes that no
//! instruction or edit of this function ever splits. A lane of the original program's storage is a
//! *variable*, and a lane of the allocated program's is a *cell*. If nothing touches a part of
//! anything, a variable is just a value, and a cell is a register or a slot.
//!
//! # The lattice
//!
//! A *fact* says "this cell holds the same bits as this variable". A state is a set of facts, with a
//! set of variables that are undefined. Any bits will do for an undefined variable, so every fact
//! about it is true.
//!
//! The top of the lattice has every fact, and stands for a point that no path has reached yet. Where
//! paths join, states meet by intersection: a fact survives if it is true on each path, and a
//! variable stays undefined if it is undefined on each. The state at a point only ever loses facts,
//! so the analysis ends, and a read that fails once has failed for good.
//!
//! # The transfer functions
//!
//! Both programs are lowered, in step, to one graph of simple operations:
//!
//! - *Read*: the cell must hold the variable. This is the only operation that can fail.
//! - *Define*: an instruction writes new bits. The cell holds the variable and nothing else, and no
//!   other cell holds the variable. If the instruction was deleted, no cell holds it at all.
//! - *Assign*: a copy or a block argument in the original. The destination is held by the cells that
//!   hold the source, and by no others.
//! - *Undefine*: the variable becomes undefined.
//! - *Move*: a move, a spill or a reload. The destination holds what the source holds, and no more.
//! - *Clobber*: the cell holds nothing.
//!
//! Each constant has a cell and a variable of its own that never change, so "this cell holds zero"
//! and "this variable is zero" are ordinary facts. An instruction that is rematerialized saves its
//! inputs in *ghost* variables and its result in a ghost cell, which exist in neither program. A
//! repeat of it must read the former, and is then a move from the latter. So a redefinition
//! invalidates what is known of remats as it does any other fact.
//!
//! # Why the answer is exact
//!
//! Each operation leaves only facts that are true, so if every read finds its fact, the allocation
//! is right. Conversely, whether a fact holds after an operation depends on at most one fact before
//! it. A missing fact can therefore be followed backwards to a single path on which it is missing.
//!
//! That is exact for the model, in which only copies and constants have a meaning. Two results that
//! arithmetic would make equal are different bits, and what a sign-extending reload adds is rubbish.
//!
//! # The steps, in the order in which to read them
//!
//! 1. [`program`] defines the operations.
//! 2. [`space`] gives every register, slot and value an address, [`emit`] writes operations on
//!    them, [`semantics`] says which ones each instruction and edit stands for, and [`lower`] puts
//!    those in a graph. All this is in bytes.
//! 3. [`lanes`] turns bytes into lanes.
//! 4. [`tokens`] has the transfer functions, [`state`] has the meet, and [`flow`] runs them to a
//!    fixed point. `model`, which only tests use, is the same analysis without the data structures.
//! 5. [`liveness`] keeps states small, and [`trace`] finds the path to a failed read. A mistake in
//!    either could not make a wrong allocation pass.

mod emit;
mod flow;
mod lanes;
mod liveness;
mod lower;
#[cfg(test)]
mod model;
mod program;
mod semantics;
mod space;
mod state;
mod tokens;
mod trace;

use crate::interp;
use crate::outcome::Outcome;
use crate::subject::Subject;

/// Decides whether every instruction reads the right bits on every path.
pub fn check(subject: &Subject) -> Outcome {
    let Some(in_bytes) = lower::lower(subject) else {
        return Outcome::Unknown(
            "the function's values and frame take more than the checker's limit of 1 GiB".into(),
        );
    };
    let program = lanes::cut(in_bytes);
    let Err(failure) = flow::run(&program) else { return Outcome::Right };
    match trace::path_to(&program, &failure) {
        Some(path) => interp::confirm(subject, path, "the checker"),
        None => Outcome::Inconsistent("the checker found a wrong read, but no path to it".into()),
    }
}
