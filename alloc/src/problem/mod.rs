//! The front end of our allocators: turns a function into a [`Problem`], which is live ranges with
//! demands on them.
//!
//! Most operands take their place from their value. A `fixed` operand is *precoloured* instead: it
//! has a register of its own for the length of the step, and its value is copied in before or out
//! after. So a live range is never tied to one register, and the copy vanishes if the range gets
//! that register anyway. To all other ranges, the operand is *fixed interference*, like a clobber.
//!
//! A step is *tight* if a bad choice of registers for some of its operands could leave another with
//! none. All the operands of such a step are precoloured, by a search that sees them together, and
//! so are those of a step whose constraints a live range can't express.
//!
//! That gives the invariant on which completeness rests: whatever registers the other operands of
//! its step hold, a use that needs a register can be given one, by spilling the rest. An algorithm
//! may waive it for some steps, with [`Precolor::TightAmong`].
//!
//! [`model`] defines the problem. It is built in this order: [`physical`], [`forms`], [`lower`],
//! [`liveness`], [`fixed`], [`coalesce`]. An algorithm starts from its [`initial_ranges`].

mod block_set;
mod build;
mod coalesce;
mod fixed;
mod forms;
mod initial_ranges;
mod liveness;
mod lower;
mod model;
mod physical;
mod table;

pub use initial_ranges::InitialRanges;
pub use lower::Precolor;
pub use model::{Binding, Problem, RequiredCopy, Write};
