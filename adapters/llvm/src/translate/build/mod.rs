//! Builds the case for two functions whose ops have been paired.
//!
//! The case grows in a [`Draft`], on a [`machine`] that grows with it. Each of the
//! other modules adds one kind of thing to the draft, and uses only those before it in this list:
//!
//! 1. [`original`]: what the function from before does to its own registers, as deleted copies.
//! 2. [`edits`]: the moves from after the pass.
//! 3. [`remat`]: the rematerializable ops of both, and among them the [`loads`].
//! 4. [`ops`]: a pair of ops.
//! 5. [`second_return`]: what `setjmp` and `longjmp` do.
//! 6. [`flow`]: the blocks, for which it walks both functions in step, and follows the [`liveness`]
//!    that each claims.

mod draft;
mod edits;
mod flow;
mod liveness;
mod loads;
mod machine;
mod ops;
mod original;
mod remat;
mod second_return;

use super::choices::Choices;
use super::pair::Pair;
use super::step::Body;
use crate::survey::Surroundings;
use crate::unsupported::Unsupported;
pub use draft::Built;
use draft::Draft;

/// `pairs` has those of each block, and `readings` says how each pair is read.
pub fn build<'s, 'a>(
    name: &str,
    surroundings: &Surroundings,
    before: &'s Body<'a>,
    after: &'s Body<'a>,
    pairs: &[Vec<Pair<'s, 'a>>],
    readings: &Choices,
) -> Result<Built, Unsupported> {
    let mut draft = Draft::new(before, after);
    let blocks = flow::walk(&mut draft, surroundings, pairs, readings)?;
    draft.finish(name, blocks)
}
