//! Why a function can't be made into a program. Its outcome is then unknown, and never right.

use smol_str::SmolStr;

/// The most bytes of slots that a frame may have. Every run carries its whole stack.
pub const MAX_FRAME_BYTES: u32 = 1 << 20;

/// The most bytes that a step of the tape may have, so that every processor reaches them all.
pub const MAX_STEP_BYTES: u32 = 16_000;

/// Why a function can't be run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unrunnable {
    /// No processor has all the registers of the machine.
    #[error("the registers of the machine `{machine}` are not those of {}", either(processors))]
    UnknownMachine {
        /// The machine's name.
        machine: SmolStr,
        /// The names of the processors that were tried.
        processors: Vec<&'static str>,
    },
    /// The function or one of its calls has a convention that the processor does not.
    #[error("the processor has no calling convention named `{name}`")]
    UnknownConvention {
        /// The convention's name in the machine file.
        name: SmolStr,
    },
    /// The function writes the stack pointer, or a register that the probes work in.
    #[error("the function writes {register}, which the test needs for itself")]
    WritesTakenRegister {
        /// The register's name in the machine file.
        register: SmolStr,
    },
    /// An edit reads a register that the probes work in.
    #[error("an edit reads {register}, which the test needs for itself")]
    ReadsTakenRegister {
        /// The register's name in the machine file.
        register: SmolStr,
    },
    /// The frame is too large.
    #[error("the frame has more than {MAX_FRAME_BYTES} bytes")]
    FrameTooLarge,
    /// The cells of one packet do not fit in a step of the tape.
    #[error("an instruction has more than {MAX_STEP_BYTES} bytes of operands")]
    OperandsTooLarge,
}

/// The names as "a, b or c".
fn either(names: &[&str]) -> String {
    match names {
        [] | [_] => names.concat(),
        [others @ .., last] => format!("{} or {last}", others.join(", ")),
    }
}
