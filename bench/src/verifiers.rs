//! The two sides' verifiers, each called as its users call it.

use regalloc2::checker::Checker;
use regalloc2::{Algorithm, Output, RegallocOptions};
use regproof_ir::{Allocation, Case};
use regproof_oracle::{Outcome, Subject, Valid};
use regproof_regalloc2::Dump;

/// regalloc2's options for a run that checks nothing itself.
pub fn options(algorithm: Algorithm) -> RegallocOptions {
    RegallocOptions { verbose_log: false, validate_ssa: false, algorithm }
}

/// Whether regalloc2's checker accepts an output.
pub fn their_checker(dump: &Dump, output: &Output) -> bool {
    let mut checker = Checker::new(dump, dump.machine_env());
    checker.prepare(output);
    checker.run().is_ok()
}

/// An allocation of a function that has been validated. Validation is paid once a case, however
/// many allocations are judged, so it is not timed.
#[derive(Clone, Copy)]
pub struct Validated<'a> {
    function: Valid<'a>,
    allocation: &'a Allocation,
}

impl<'a> Validated<'a> {
    pub fn new(case: &'a Case, allocation: &'a Allocation) -> Self {
        let function = Valid::new(&case.machine, &case.function).expect("it is valid");
        Self { function, allocation }
    }

    /// Each case with its own allocation.
    pub fn all(cases: &'a [Case]) -> Vec<Self> {
        cases.iter().map(|case| Self::new(case, own_allocation(case))).collect()
    }
}

pub fn own_allocation(case: &Case) -> &Allocation {
    case.allocation.as_ref().expect("it has been allocated")
}

/// Panics unless `oracle` finds every allocation right. The rules that need no path are part of
/// every oracle's work.
pub fn verify(all: &[Validated], oracle: impl Fn(&Subject) -> Outcome) {
    for &Validated { function, allocation } in all {
        let outcome = Subject::new(function, allocation).map(|subject| oracle(&subject));
        assert_eq!(outcome, Ok(Outcome::Right), "on {}", function.function().name);
    }
}
