//! The reasons for which our allocators give no allocation.

use regproof_ir::{AllocError, InstId};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("class {class} has more than {limit} registers")]
    ClassTooLarge { class: String, limit: usize },
    #[error("the function is past PBQP's limit of {limit} interfering pairs")]
    GraphTooLarge { limit: usize },
    #[error("the frame is past the limit of {limit} bytes")]
    FrameTooLarge { limit: u32 },
    #[error("the machine has no way to move {from} to {to}")]
    NoSuchMove { from: String, to: String },
    #[error("the constraints of instruction {} can't all be met", .0.index())]
    Unsatisfiable(InstId),
    #[error("no way to meet the constraints of instruction {} was found in {tries} tries", inst.index())]
    SearchTooLong { inst: InstId, tries: u32 },
    #[error("no register is left for an operand of instruction {}", .0.index())]
    NoRegister(InstId),
    #[error("a move needs a register of class {class}, and has none")]
    NoTemporary { class: String },
}

/// To give up is to claim that no allocation exists, which is a finding if one does. A limit on
/// the size of the input makes no such claim.
impl From<Refusal> for AllocError {
    #[cold]
    fn from(refusal: Refusal) -> Self {
        let message = refusal.to_string();
        match refusal {
            Refusal::ClassTooLarge { .. }
            | Refusal::GraphTooLarge { .. }
            | Refusal::FrameTooLarge { .. }
            | Refusal::NoSuchMove { .. } => AllocError::Unsupported(message),
            Refusal::Unsatisfiable(_)
            | Refusal::SearchTooLong { .. }
            | Refusal::NoRegister(_)
            | Refusal::NoTemporary { .. } => AllocError::GaveUp(message),
        }
    }
}
