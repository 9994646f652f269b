//! The questions that the search asks about what an allocation may do.
//!
//! The optimum must range over exactly what the verifier accepts: with stricter rules of its own
//! its bound would be too high, and nothing would notice. So its caller answers from the verifier's.

use regproof_ir::{Form, InstId, Location, Move, Operand};

/// An instruction in one of its forms, with a location for each operand.
#[derive(Clone, Copy, Debug)]
pub struct Placed<'a> {
    /// The instruction.
    pub id: InstId,
    /// Its form.
    pub form: Form,
    /// An operand that the question is not about is at [`Location::None`].
    pub locations: &'a [Location],
}

/// How a location meets an operand's constraint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// As the constraint is written.
    AsWritten,
    /// As the one memory operand of a folded form.
    Folded,
}

/// The rules that need no path, for one function on one machine. The frame may be of any size, and
/// any callee-saved register may be saved.
pub trait Contract: Sync {
    /// How a location of the right width meets the constraint of an operand, if it does.
    fn fit(&self, inst: InstId, form: Form, operand: usize, location: Location) -> Option<Fit>;

    /// The use whose location this operand must share, if it is a def that must.
    fn tied_use(&self, inst: InstId, form: Form, operand: usize) -> Option<usize>;

    /// What the offset of a slot must be a multiple of, for this operand to be in it.
    fn slot_alignment(&self, operand: &Operand) -> u32;

    /// Whether these instructions of one packet keep clear of one another's operands and clobbers,
    /// and of their own. If the packet is an exit, they must keep clear of the epilogue too.
    fn can_coexist(&self, packet: &[Placed]) -> bool;

    /// Whether the machine has this move, spill or reload.
    fn has_transfer(&self, edit: &Move) -> bool;
}
