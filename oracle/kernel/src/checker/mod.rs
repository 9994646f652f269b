//! The symbolic checker: a forward dataflow analysis of which lanes of which values each location
//! holds.
//!
//! # The lattice
//!
//! The original program's storage is made of *variables* and the allocated program's of *cells*.
//! Both are cut into lanes, finely enough that nothing ever moves a part of a lane ([`lanes`]).
//! A state is a set of facts "this cell holds the same bits as this variable", and a set of
//! variables that are undefined, for which every such fact is true. Where paths join, a fact
//! survives if it is true on each. States only lose facts, so the analysis ends, and a read that
//! fails once has failed for good.
//!
//! # The transfer functions
//!
//! Both programs are lowered to one list of ops ([`lower`]). [`tokens`] says what each does, and
//! [`flow`] runs them:
//!
//! - A def makes its cell hold its variable and nothing else, and no other cell hold the variable.
//! - A move gives its destination the facts of its source. From an unknown place it gives none.
//! - A copy or a block argument, in the original, gives its destination the facts of its source.
//! - A clobber leaves a cell with no facts.
//! - A read requires its fact.
//!
//! Each constant has a cell and a variable of its own that never change, so "this cell holds zero"
//! and "this variable is zero" are ordinary facts. A rematerializable instruction saves its inputs
//! in ghost variables and its result in a ghost cell. A repeat of it must read the former, and is
//! then a move from the latter. So a redefinition invalidates remat facts as it does any others.
//!
//! Whether a fact holds after an op depends on a single fact before it. The analysis is therefore
//! exact: when a read fails there is a path on which it fails, and [`trace`] finds one.

mod flow;
mod lanes;
mod liveness;
mod lower;
mod place;
mod program;
mod tokens;
mod trace;

use crate::{Outcome, Subject, interp};

/// Decides whether every instruction reads the right bits on every path.
pub fn check(subject: &Subject) -> Outcome {
    let Some(lowered) = lower::lower(subject) else {
        return Outcome::Unknown(
            "the function's values and frame take more than the checker's limit of 1 GiB".into(),
        );
    };
    let program = lanes::cut(lowered);
    match flow::run(&program) {
        Ok(()) => Outcome::Right,
        Err(failure) => match trace::path_to(&program, &failure) {
            Some(path) => interp::confirm(subject, path, "the checker"),
            None => {
                Outcome::Inconsistent("the checker found a wrong read, but no path to it".into())
            }
        },
    }
}
