//! What cases contain, counted alone and in pairs, so that a hole in the generator shows.
//!
//! An *ingredient* is one thing that a function may contain, such as a call or an irreducible loop.
//! The names of ingredients are stored in campaigns, and must not change.

mod ingredient;
mod loops;
mod pairs;

pub use ingredient::{Ingredient, Shape};
pub use pairs::Coverage;
