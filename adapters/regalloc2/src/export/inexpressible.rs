//! What a function may have that regalloc2's input has no words for.

use regproof_ir::{AllocError, Constraint, Features};

#[derive(Debug, thiserror::Error)]
pub(super) enum Inexpressible {
    #[error("more than 63 registers in its first class or 64 in another, with fixed stack slots")]
    TooManyRegisters,
    #[error("classes that overlap, or more than three")]
    NoBank,
    #[error("a value fixed to {register}, outside its class")]
    FixedOutsideClass { register: String },
    #[error("a reuse of operand {0}, as it can name only the first 32")]
    FarReuse(u16),
    #[error(
        "`limit({limit})` beside {register}, as it needs registers numbered apart and below 64"
    )]
    Renumbered { limit: u16, register: String },
    #[error("the constraint {0:?}")]
    Constraint(Constraint),
    #[error("an operand on the stack after the epilogue")]
    StackAtExit,
    #[error("{0}")]
    Features(Features),
}

impl From<Inexpressible> for AllocError {
    fn from(what: Inexpressible) -> Self {
        AllocError::Unsupported(format!("regalloc2 can't express {what}"))
    }
}
