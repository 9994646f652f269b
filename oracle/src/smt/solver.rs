//! The only place where this oracle asks Z3 a question.
//!
//! Making a solver takes longer than most queries do, so each thread keeps one. A query is pushed
//! and popped, and leaves nothing behind for the next.

use std::cell::RefCell;

use z3::ast::Bool;
use z3::{Params, SatResult, Solver};

/// A solver keeps some memory for each query that it has popped, so it is replaced now and then.
const QUERIES_PER_SOLVER: u32 = 2_000;

pub enum Answer {
    Sat,
    Unsat,
    /// Z3 gave up, for this reason.
    Unknown(String),
}

struct KeptSolver {
    solver: Solver,
    limit: u32,
    queries: u32,
}

thread_local! {
    static KEPT: RefCell<Option<KeptSolver>> = const { RefCell::new(None) };
}

impl KeptSolver {
    fn new(limit: u32) -> Self {
        let solver = Solver::new();
        let mut params = Params::new();
        // Zero would mean no limit.
        params.set_u32("rlimit", limit.max(1));
        // Z3 would otherwise take Ctrl-C for itself during a query.
        params.set_bool("ctrl_c", false);
        solver.set_params(&params);
        Self { solver, limit, queries: 0 }
    }

    fn solve(&mut self, formula: &Bool) -> Answer {
        self.queries += 1;
        self.solver.push();
        self.solver.assert(formula);
        let answer = match self.solver.check() {
            SatResult::Sat => Answer::Sat,
            SatResult::Unsat => Answer::Unsat,
            SatResult::Unknown => {
                let reason = self.solver.get_reason_unknown().unwrap_or_default();
                Answer::Unknown(format!("Z3 gave up: {reason}"))
            }
        };
        self.solver.pop(1);
        answer
    }
}

/// Whether `formula` can be true, under a resource limit that is the same on any computer.
pub fn solve(formula: &Bool, limit: u32) -> Answer {
    let mut solver = match KEPT.take() {
        Some(kept) if kept.limit == limit => kept,
        Some(_) | None => KeptSolver::new(limit),
    };
    let answer = solver.solve(formula);
    // A solver that was cut short is not trusted with another query.
    let was_cut_short = matches!(answer, Answer::Unknown(_));
    if !was_cut_short && solver.queries < QUERIES_PER_SOLVER {
        KEPT.set(Some(solver));
    }
    answer
}

/// The version of the Z3 library in use.
pub fn version() -> &'static str {
    z3::full_version()
}
