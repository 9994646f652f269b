//! The user's llc: finding it on the [`path`], running the [`program`] once, reading its
//! [`stderr`], and running it on a [`batch`] of functions of which some may fail.

mod batch;
mod path;
mod program;
mod stderr;

pub use batch::Outputs;
pub use program::{Llc, libraries_in};
