//! The only place where the oracle asks Z3 a question. Each thread keeps one solver, as a new one is slow.

use std::cell::RefCell;

use z3::ast::Bool;
use z3::{Params, SatResult, Solver};

pub enum Answer {
    Sat,
    Unsat,
    Unknown(String),
}

/// A solver keeps some memory for each query that it has popped, so it is replaced now and then.
const QUERIES_PER_SOLVER: u32 = 2_000;

struct Session {
    solver: Solver,
    limit: u32,
    queries: u32,
}

thread_local! {
    static SESSION: RefCell<Option<Session>> = const { RefCell::new(None) };
}

/// Whether `formula` can be true, under a resource limit that is the same on any computer.
pub fn solve(formula: &Bool, limit: u32) -> Answer {
    SESSION.with_borrow_mut(|session| {
        session.take_if(|session| session.limit != limit || session.queries == QUERIES_PER_SOLVER);
        let Session { solver, queries, .. } = session.get_or_insert_with(|| {
            let (solver, mut params) = (Solver::new(), Params::new());
            // Zero would mean no limit.
            params.set_u32("rlimit", limit.max(1));
            // Z3 would otherwise take Ctrl-C for itself during a query.
            params.set_bool("ctrl_c", false);
            solver.set_params(&params);
            Session { solver, limit, queries: 0 }
        });
        *queries += 1;
        solver.push();
        solver.assert(formula);
        let answer = match solver.check() {
            SatResult::Sat => Answer::Sat,
            SatResult::Unsat => Answer::Unsat,
            SatResult::Unknown => Answer::Unknown(format!(
                "Z3 gave up: {}",
                solver.get_reason_unknown().unwrap_or_default()
            )),
        };
        solver.pop(1);
        // A solver that was cut short is not trusted with another query.
        session.take_if(|_| matches!(answer, Answer::Unknown(_)));
        answer
    })
}

/// The version of the Z3 library in use.
pub fn version() -> &'static str {
    z3::full_version()
}
