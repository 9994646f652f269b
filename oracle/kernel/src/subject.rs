//! An allocated function that keeps every rule that needs no path, laid out for the oracles.
//!
//! This is all that the oracles share: which edits stand where, which blocks can be reached, and
//! where the slots lie.

use index_vec::{IndexVec, index_vec};
use regproof_ir::{
    Allocation, BlockId, Edit, EditId, Function, InstId, Location, Machine, Point, Site, Slot,
};

use crate::{Fault, Rule, Valid, rules};

/// Up to this size a frame is modelled whole. In a larger one the unused stretches are left out.
const DENSE_FRAME: u32 = 1 << 16;

/// An allocated function, ready to be verified.
pub struct Subject<'a> {
    pub(crate) machine: &'a Machine,
    pub(crate) function: &'a Function,
    pub(crate) allocation: &'a Allocation,
    /// The reachable blocks, in reverse postorder.
    pub(crate) order: Vec<BlockId>,
    /// The edits by point: before each instruction, then on each edge.
    edits: Vec<EditId>,
    edit_starts: Vec<u32>,
    first_edge: IndexVec<BlockId, u32>,
    /// Each used stretch of a large frame: its offset, and the offset that stands for it.
    stretches: Vec<(u32, u32)>,
    pub(crate) frame_bytes: u32,
}

impl<'a> Subject<'a> {
    /// Checks the rules that need no path. `allocation` may be anything.
    pub fn new(valid: Valid<'a>, allocation: &'a Allocation) -> Result<Self, Fault> {
        let machine = valid.machine();
        let function = valid.function();
        allocation.check_shape(machine, function).map_err(|malformed| {
            Fault::new(
                Rule::Malformed,
                Site::Function,
                format!("the allocation is malformed: {malformed}"),
            )
        })?;
        let mut subject = Self {
            machine,
            function,
            allocation,
            order: reverse_postorder(function),
            edits: Vec::new(),
            edit_starts: Vec::new(),
            first_edge: IndexVec::new(),
            stretches: Vec::new(),
            frame_bytes: allocation.frame,
        };
        subject.sort_edits();
        rules::check(&subject)?;
        if allocation.frame > DENSE_FRAME {
            subject.compact_frame();
        }
        Ok(subject)
    }

    fn sort_edits(&mut self) {
        let mut points = self.function.insts.len() as u32;
        for block in &self.function.blocks {
            self.first_edge.push(points);
            points += block.succs.len() as u32;
        }
        let key = |point: Point| match point {
            Point::Before(inst) => inst.index(),
            Point::Edge(block, index) => (self.first_edge[block] + index) as usize,
            Point::Past(_) => points as usize,
        };
        let mut starts = vec![0; points as usize + 3];
        for (point, _) in &self.allocation.edits {
            starts[key(*point) + 2] += 1;
        }
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut edits = vec![EditId::new(0); self.allocation.edits.len()];
        for (id, (point, _)) in self.allocation.edits.iter_enumerated() {
            let next = &mut starts[key(*point) + 1];
            edits[*next as usize] = id;
            *next += 1;
        }
        (self.edits, self.edit_starts) = (edits, starts);
    }

    fn compact_frame(&mut self) {
        let edits = self.allocation.edits.iter().flat_map(|(_, edit)| match edit {
            Edit::Move(edit) => vec![edit.to, edit.from],
            Edit::Remat(remat) => remat.locations.to_vec(),
            _ => Vec::new(),
        });
        let locations = self.allocation.locations.iter().flatten().copied().chain(edits);
        let mut slots: Vec<Slot> = locations
            .filter_map(|location| match location {
                Location::Slot(slot) => Some(slot),
                _ => None,
            })
            .collect();
        slots.sort_unstable();
        let (mut end, mut size) = (0, 0);
        for slot in slots {
            if u64::from(slot.offset) >= end {
                self.stretches.push((slot.offset, size));
                end = slot.offset.into();
            }
            size += slot.end().saturating_sub(end) as u32;
            end = end.max(slot.end());
        }
        self.frame_bytes = size;
    }

    /// A slot's offset in the modelled frame. Slots overlap there exactly if they really do.
    pub fn offset(&self, slot: Slot) -> u32 {
        match self.stretches.partition_point(|&(offset, _)| offset <= slot.offset) {
            0 => slot.offset,
            after => self.stretches[after - 1].1 + (slot.offset - self.stretches[after - 1].0),
        }
    }

    fn edits_at(&self, key: usize) -> impl Iterator<Item = (EditId, &'a Edit)> + '_ {
        let ids = &self.edits[self.edit_starts[key] as usize..self.edit_starts[key + 1] as usize];
        ids.iter().map(|&id| (id, &self.allocation.edits[id].1))
    }

    /// The machine.
    pub fn machine(&self) -> &'a Machine {
        self.machine
    }

    /// The function before allocation.
    pub fn function(&self) -> &'a Function {
        self.function
    }

    /// The allocation.
    pub fn allocation(&self) -> &'a Allocation {
        self.allocation
    }

    /// The size of the modelled frame.
    pub fn frame_bytes(&self) -> u32 {
        self.frame_bytes
    }

    /// What it was made of.
    pub fn parts(&self) -> (&'a Machine, &'a Function, &'a Allocation) {
        (self.machine, self.function, self.allocation)
    }

    /// The blocks that can be reached, the entry first.
    pub fn blocks(&self) -> &[BlockId] {
        &self.order
    }

    /// The edits that run before an instruction, in order.
    pub fn edits_before(&self, inst: InstId) -> impl Iterator<Item = (EditId, &'a Edit)> + '_ {
        self.edits_at(inst.index())
    }

    /// The edits that run on the way to a block's successor of this index, in order.
    pub fn edits_on(
        &self,
        block: BlockId,
        edge: usize,
    ) -> impl Iterator<Item = (EditId, &'a Edit)> + '_ {
        self.edits_at(self.first_edge[block] as usize + edge)
    }

    /// The instructions that some edit repeats, each at least once.
    pub fn repeated(&self) -> impl Iterator<Item = InstId> + '_ {
        self.allocation.edits.iter().filter_map(|(_, edit)| match edit {
            Edit::Remat(remat) => Some(remat.inst),
            _ => None,
        })
    }
}

pub fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let mut seen: IndexVec<BlockId, bool> = index_vec![false; function.blocks.len()];
    let (mut order, mut stack) = (Vec::with_capacity(seen.len()), vec![(BlockId::new(0), 0)]);
    seen[0] = true;
    while let Some((block, next)) = stack.pop() {
        let Some(edge) = function.blocks[block].succs.get(next) else {
            order.push(block);
            continue;
        };
        stack.push((block, next + 1));
        if !std::mem::replace(&mut seen[edge.target], true) {
            stack.push((edge.target, 0));
        }
    }
    order.reverse();
    order
}
