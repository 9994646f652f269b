//! Turns a function from before and after a pass into a case with an allocation.
//!
//! The function from before is the original. Its copies, spills, reloads and rematerializable
//! instructions are all *deleted*: they only say which bits are where ([`original`]). Those from
//! after are all *edits* ([`edits`]). So none of them needs a partner, however the pass has added,
//! removed or moved them. The other instructions are paired ([`pair`]), and each pair is one
//! instruction with the operands from before in the places from after ([`ops`]).
//!
//! Nothing here decides whether the result is right. That is left to the oracles.

mod edits;
mod explain;
mod flow;
mod machine;
mod model;
mod ops;
mod original;
mod pair;
mod place;
mod remat;
mod search;
mod side;
mod step;

use regproof_ir::{Allocation, Case};
use rustc_hash::FxHashMap;

use crate::Unsupported;
use crate::mir::{Document, Function};
use crate::tables::Tables;
use explain::MirListing;
use search::Guess;
pub use search::Referee;
use side::Side;

/// A function from before and after a pass, as a case.
pub struct Translation {
    /// The function from before.
    pub case: Case,
    /// What the pass made of it.
    pub allocation: Allocation,
    /// Leads from the case back to the MIR.
    pub listing: MirListing,
}

/// For each op that can be read in several ways, by the start of its text: which way to take.
type Choices = FxHashMap<usize, usize>;

pub fn translate(
    tables: &'static Tables,
    before: &Document,
    after: &Document,
    pass: &str,
    referee: Referee,
) -> Result<Translation, Unsupported> {
    let (old, new) = (Function::parse(before)?, Function::parse(after)?);
    let shape = |function: &Function| {
        function.blocks.iter().map(|block| block.succs.clone()).collect::<Vec<_>>()
    };
    if shape(&old) != shape(&new) || old.blocks.is_empty() {
        return Err(Unsupported::ControlFlow);
    }
    let remats = old.has_virtual_registers();
    let (old, new) = (Side::read(tables, &old, remats)?, Side::read(tables, &new, remats)?);
    let Guess { case, allocation, origins, .. } = search::best(&before.name, &old, &new, referee)?;
    let listing = MirListing { origins, pass: pass.into(), texts: [before.clone(), after.clone()] };
    Ok(Translation { case, allocation, listing })
}
