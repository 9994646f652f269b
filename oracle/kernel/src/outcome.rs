//! What an oracle answers.

use regproof_ir::Fault;

/// One oracle's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The allocation is right: on all paths, or for the interpreter, on all that it ran.
    Right,
    /// It is wrong, and the interpreter has seen it go wrong.
    Wrong(Fault),
    /// The oracle could not decide, for this reason.
    Unknown(String),
    /// The oracle contradicts itself or the interpreter, which is a bug of regproof.
    Inconsistent(String),
}
