//! The validator: whether a function means anything on a machine, and whether an allocation fits it.
//!
//! The kernel trusts it, so it keeps two promises.
//!
//! - It is *total*. Whatever a program puts in the public fields of a function or an allocation, the
//!   answer is `Ok` or an error, never a panic. So each check indexes only by ids that an earlier
//!   check has found in range.
//! - It is *sufficient*. Allocators and oracles may index by any id in what passes, and may rely on
//!   everything that a [`Defect`] rules out.
//!
//! Start at [`function`], which calls [`inst`] for each instruction and [`packet`] for what holds
//! between the instructions of a packet. [`allocation`] stands alone.
//!
//! Whether a valid function can be allocated is another question, which the generator's witness
//! answers. Whether an allocation that fits is right is the question of the oracles.

mod allocation;
mod defect;
mod function;
mod inst;
mod packet;

pub use allocation::Malformed;
pub use defect::{Defect, Invalid};
pub(crate) use inst::InstValidator;
