//! Why a dump is refused.

use regalloc2::PReg;

pub(super) const MAX_VALUES: usize = 1 << 22;
pub(super) const MAX_SLOTS_PER_VALUE: usize = 128;

#[derive(Debug, thiserror::Error)]
pub(super) enum BadDump {
    #[error("its tables of blocks differ in length")]
    Tables,
    #[error("block {0} is out of range")]
    NoSuchBlock(usize),
    #[error("the instructions of block {0} do not follow those of the block before")]
    BlockRange(usize),
    #[error(
        "block {0} must end in a branch if it has successors and a return if not, and hold no other"
    )]
    Terminator(usize),
    #[error("it needs three spill slot sizes, each at most {MAX_SLOTS_PER_VALUE}")]
    SlotSizes,
    #[error("it claims {0} values, and the limit is {MAX_VALUES}")]
    TooManyValues(usize),
    #[error("v{0} is past the dump's count of values, or has no class or two")]
    BadValue(usize),
    #[error("operand {operand} of instruction {inst} is not a valid encoding")]
    BadOperand { inst: usize, operand: usize },
    #[error(
        "{0} is allocatable, and also a scratch register, a fixed stack slot or a non-allocatable operand"
    )]
    Allocatable(PReg),
    #[error("it names a register of a fourth class")]
    FourthClass,
    #[error("v{0} is used where its def does not dominate, or has several defs")]
    NotSsa(usize),
}
