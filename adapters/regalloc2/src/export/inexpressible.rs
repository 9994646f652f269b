//! What a function may have that regalloc2's input has no words for.

use regproof_ir::{AllocError, Constraint, Features};

#[derive(Debug, thiserror::Error)]
pub(super) enum Inexpressible {
    #[error("so many registers in a class")]
    TooManyRegisters,
    #[error("classes that overlap")]
    NoBank,
    #[error("a value fixed to {register}, outside its class")]
    FixedOutsideClass { register: String },
    #[error("the constraint {0:?}")]
    Constraint(Constraint),
    #[error("{0}")]
    Features(Features),
}

impl From<Inexpressible> for AllocError {
    fn from(what: Inexpressible) -> Self {
        AllocError::Unsupported(format!("regalloc2 can't express {what}"))
    }
}
