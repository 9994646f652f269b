//! Runs allocators and oracles together: campaigns, checks of files, the reducer, the gate and
//! reports.

mod assembly;
mod campaign;
mod cause;
mod check;
mod compare;
mod contender;
mod coverage;
mod error;
mod files;
mod finding;
mod gate;
mod input;
mod judge;
mod llvm;
mod mutants;
mod optimal;
mod ordered;
mod pages;
mod reduce;
mod report;
mod runner;
mod setup;
mod store;
mod summary;
mod worker;

pub use campaign::{Budget, Campaign, Cases, Output, Shard};
pub use check::{Check, Checked};
pub use compare::{Compare, Compared, Missed, Standing};
pub use contender::Contender;
pub use coverage::{Coverage, Ingredient, Shape};
pub use error::Error;
pub use files::{read_text, write_whole};
pub use finding::{Finding, Fingerprint};
pub use gate::{CostChange, Gate, Gated, Replayed};
pub use input::Input;
pub use judge::{Judge, Judgement, Oracle};
pub use llvm::CheckLlvm;
pub use mutants::{Mutate, Mutated, Score};
pub use optimal::{Optimality, Optimized};
pub use reduce::{Reduction, Test};
pub use regproof_llvm::{Pass, Regalloc};
pub use report::Merged;
pub use setup::Setup;
pub use summary::{Counts, Row, Status, Summary};
