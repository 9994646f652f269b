//! An allocated function that keeps every rule that needs no path, laid out for the oracles.
//!
//! Beside those rules, this is all that the oracles share: which blocks can be reached, which edits
//! stand where, and where the slots lie.

use regproof_ir::view::{EditView, View};
use regproof_ir::{
    Allocation, BlockId, Edit, EditId, Fault, Function, InstId, Machine, Rule, Site, Slot,
};

use crate::edit_index::EditIndex;
use crate::frame::Frame;
use crate::order::reverse_postorder;
use crate::rules::Rules;
use crate::valid::Valid;

/// A valid function with an allocation that keeps the [`rules`](crate::rules): what an oracle takes.
///
/// Only [`Subject::new`] makes one, and nothing can change one.
pub struct Subject<'a> {
    valid: Valid<'a>,
    allocation: &'a Allocation,
    blocks: Vec<BlockId>,
    edits: EditIndex<'a>,
    frame: Frame,
}

impl<'a> Subject<'a> {
    /// Checks the rules that need no path, and gives the first that is broken. The allocation comes
    /// from the code under test, and may be anything at all.
    pub fn new(valid: Valid<'a>, allocation: &'a Allocation) -> Result<Self, Fault> {
        let function = valid.function();
        // From here on, every id in the allocation may be used as an index.
        if let Err(malformed) = allocation.check_shape(valid.machine(), function) {
            let message = format!("the allocation is malformed: {malformed}");
            return Err(Fault::new(Rule::Malformed, Site::Function, message));
        }
        let blocks = reverse_postorder(function);
        let edits = EditIndex::new(function, allocation);
        Rules::for_allocation(valid, allocation).check_allocation(allocation, &blocks, &edits)?;
        Ok(Self { valid, allocation, blocks, edits, frame: Frame::of(allocation) })
    }

    /// The machine.
    #[inline]
    pub fn machine(&self) -> &'a Machine {
        self.valid.machine()
    }

    /// The function before allocation.
    #[inline]
    pub fn function(&self) -> &'a Function {
        self.valid.function()
    }

    /// The allocation.
    #[inline]
    pub fn allocation(&self) -> &'a Allocation {
        self.allocation
    }

    /// The machine, the function and the allocation.
    pub fn parts(&self) -> (&'a Machine, &'a Function, &'a Allocation) {
        (self.machine(), self.function(), self.allocation)
    }

    /// The blocks that can be reached, in reverse postorder. The others are not judged, and the
    /// rules may not hold in them.
    pub fn blocks(&self) -> &[BlockId] {
        &self.blocks
    }

    /// The edits that run before an instruction, in order.
    pub fn edits_before(&self, inst: InstId) -> impl Iterator<Item = (EditId, &'a Edit)> + '_ {
        self.edits.before(inst)
    }

    /// The edits that run on the way to a block's successor of this index, in order. They run after
    /// the terminator, and before the successor's parameters are defined.
    pub fn edits_on(
        &self,
        block: BlockId,
        edge: usize,
    ) -> impl Iterator<Item = (EditId, &'a Edit)> + '_ {
        self.edits.on_edge(block, edge)
    }

    /// The instructions that some edit repeats, each at least once.
    pub fn repeated(&self) -> impl Iterator<Item = InstId> + '_ {
        self.allocation.edits.iter().filter_map(|(_, edit)| match edit.view() {
            EditView::Remat(remat) => Some(remat.inst),
            EditView::Move(_) => None,
        })
    }

    /// The size of the modelled frame, which leaves out the unused bytes of a very large one.
    pub fn frame_bytes(&self) -> u32 {
        self.frame.bytes()
    }

    /// A slot's offset in the modelled frame. Slots overlap there exactly as they really do.
    #[inline]
    pub fn offset(&self, slot: Slot) -> u32 {
        self.frame.offset(slot)
    }
}
