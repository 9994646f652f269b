//! LLVM's allocators, and the passes around them, as seen through the user's own `llc`.
//!
//! A [`Driver`] runs generated cases, and a [`Compilation`] a user's files. Both take functions up
//! to a pass and through it. Each then becomes a case of regproof's model, for the same oracles as any other. Nothing here links LLVM.

mod answer;
mod backend;
mod compile;
mod error;
mod failed;
mod llc;
#[cfg(test)]
mod machine_files;
mod mir;
mod pass;
mod tables;
mod target;
mod tool;
mod translate;
mod trial;
mod write;

pub use backend::Driver;
pub use compile::Compilation;
pub use error::{Error, Unsupported};
pub use llc::Llc;
pub use pass::{Pass, Regalloc};
pub use target::Arch;
pub use translate::Referee;
