//! Runs allocators and oracles together: campaigns, checks of files, the reducer, the gate and
//! reports.

mod assembly;
mod campaign;
mod cause;
mod check;
mod compare;
mod compiled;
mod coverage;
mod files;
mod finding;
mod gate;
mod input;
mod judge;
mod mutants;
mod optimal;
mod oracle;
mod ordered;
mod output;
mod pages;
mod record;
mod reduce;
mod reduction;
mod report;
mod runner;
mod setup;
mod store;
mod summary;
mod worker;

pub use campaign::{Budget, Campaign, Cases, Shard};
pub use check::{Check, Checked};
pub use compare::{Compare, Compared, Missed, Standing};
pub use compiled::CheckCompiled;
pub use coverage::{Coverage, Ingredient, Shape};
pub use files::{read_text, write_whole};
pub use finding::{Finding, Fingerprint};
pub use gate::{CostChange, Gate, Gated, Replayed};
pub use input::Input;
pub use judge::{Judge, Judgement, Oracle};
pub use mutants::{Mutate, Mutated, Score};
pub use optimal::{Optimality, Optimized};
pub use output::Output;
pub use reduction::{Reduction, Test};
pub use regproof_setup::{Contender, Error};
pub use report::Merged;
pub use setup::Setup;
pub use summary::{Counts, Row, Status, Summary};
