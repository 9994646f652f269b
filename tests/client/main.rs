//! A client of regproof 0.1.0, which uses every name that the release exports.
//!
//! It stands for the programs that users have written, so it is never edited: if it stops compiling
//! or passing, the change to regproof is what is wrong. A release that exports more adds a client
//! of its own. It imports `regproof` and other people's crates, and none of the `regproof-*` crates.
//!
//! `shapes` and `traits` are checked by the compiler. The other modules call each method, and
//! assert on what it gives.

#![allow(deprecated, reason = "a name may be deprecated later, but must keep working")]

mod allocator;
mod commands;
mod functions;
mod judging;
mod machines;
mod program;
mod shapes;
mod spellings;
mod traits;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

/// What a test returns. Each of regproof's errors converts to it by `?`.
type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

macro_rules! trials {
    ($($module:ident :: $test:ident,)*) => {
        vec![$(Trial::test(
            concat!(stringify!($module), "::", stringify!($test)),
            || Ok($module::$test()?),
        )),*]
    };
}

fn main() -> ExitCode {
    if let Some(status) = program::play_role() {
        return status;
    }
    let trials = trials![
        spellings::of_the_model,
        spellings::of_verdicts,
        spellings::of_options,
        spellings::of_mutations,
        machines::built_in,
        machines::tables,
        machines::overlap,
        machines::unit_sets,
        functions::built_by_hand,
        functions::packets,
        functions::features,
        functions::ids,
        functions::invalid,
        functions::allocations,
        functions::text_and_json,
        judging::right_and_wrong,
        judging::allocators,
        judging::mutants,
        commands::campaign,
        commands::findings_and_reports,
        commands::contenders,
        commands::check,
        commands::check_llvm,
        commands::reduce,
        commands::gate,
        commands::compare,
        commands::optimum,
        commands::mutate,
        commands::errors,
        program::main_with,
        program::serve,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
