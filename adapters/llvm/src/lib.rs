//! LLVM's allocators, and the passes around them, as seen through the user's own `llc`.
//!
//! [`Prepared`] takes functions up to a pass and through it. Each [`Trial`] then becomes a case of
//! regproof's model, for the same oracles as any other. Nothing here links LLVM.

mod error;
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

pub use error::{Error, Unsupported};
pub use llc::{LLC_CRASH, Llc};
pub use pass::{Pass, Regalloc};
pub use target::Arch;
pub use translate::Translation;
pub use trial::{Prepared, Trial};
pub use write::{arch_of, as_llvm_sees, features};
