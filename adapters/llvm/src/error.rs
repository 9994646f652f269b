//! What keeps a function, or a whole file, from being judged.

use std::path::PathBuf;

/// A construct that the model has no place for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Unsupported {
    #[error("the MIR can't be read: {0}")]
    Syntax(String),
    #[error("the instruction {0} is not modelled")]
    Opcode(String),
    #[error("the register class {0} is not modelled")]
    Class(String),
    #[error("the register {0} is not modelled")]
    Register(String),
    #[error("the sub-register index {0} is not modelled")]
    Part(String),
    #[error("{0} uses the address of a spill slot in a way that is not modelled")]
    SlotAddress(String),
    #[error("a bundle writes one virtual register twice")]
    Bundle,
    #[error("the pass changes the control-flow graph")]
    ControlFlow,
    #[error("the pass rewrites {0} as {1}, in a way that is not modelled")]
    Rewritten(String, String),
    #[error("the pass adds or moves {0}")]
    Added(String),
    #[error("the pass commutes {0}, which is right only for some immediates")]
    Commuted(String),
    #[error("a repeat of {0} has lost its tag, and has several originals")]
    Ambiguous(String),
    #[error("instructions have lost their tags, and can be paired in more than {0} ways")]
    Pairings(usize),
    #[error("the function does not fit the model: {0}")]
    Model(String),
    #[error(
        "LLVM's allocators take only cases for x86-64, AArch64 and Hexagon, and this is for {0}"
    )]
    Machine(String),
    #[error("llc refuses the MIR: {0}")]
    RefusedByLlc(String),
    #[error(
        "the case needs a high byte register, or a register that two operands share, and LLVM offers neither"
    )]
    NoRoom,
}

/// A bad file, bad flags or a bad set-up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(
        "there is no llc on PATH. Give one with --llc, or install it:\n  sudo apt-get install -y llvm-22"
    )]
    NoLlc,
    #[error("{}: it does not run as llc: {}", .0.display(), .1)]
    NotLlc(PathBuf, String),
    #[error("{}: this is LLVM {}, and regproof needs {} or later", .0.display(), .1, crate::tables::VERSIONS[0])]
    TooOld(PathBuf, u32),
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, std::io::Error),
    #[error("{}: llc fails: {}", .0.display(), .1)]
    Refused(PathBuf, String),
    #[error("{}: the target is {:?}, and regproof takes x86-64, AArch64 and Hexagon", .0.display(), .1)]
    Target(PathBuf, String),
    #[error("{}: llc does not run `{}` for this target and these flags", .0.display(), .1)]
    NotInPipeline(PathBuf, String),
}
