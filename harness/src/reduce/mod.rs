//! The reducer: makes a case smaller for as long as it stays interesting.
//!
//! The function is copied into a [`draft::Draft`]. Each *pass* proposes [`step::Step`]s on it, such
//! as removing a run of instructions. A step may break the function, so [`mend`] repairs what it
//! can afterwards. [`search`] tries the steps in turn, and keeps each one that the caller's test
//! accepts.
//!
//! The test is offered only candidates that are valid and have no feature that the original lacks.
//! If the original reads no value that might be undefined, neither do they, and if it has a witness,
//! so do they. Passes repeat until none changes anything, and no candidate is tried twice, so the
//! result depends only on the case and the test.
//!
//! The passes are in [`control`], [`insts`], [`operands`], [`registers`], [`machine`] and
//! [`plainer`]. Only `control::straighten`, the passes of `plainer`, and a block parameter that
//! becomes a def can add instructions.

mod control;
mod draft;
mod insts;
mod machine;
mod mend;
mod operands;
mod plainer;
mod registers;
mod search;
mod step;
#[cfg(test)]
mod tests;

pub(crate) use search::reduce;
