//! Reads regalloc2's `Output` as an allocation, trusting none of its indices.

use regalloc2::{InstPosition, Output, PReg};
use regproof_ir::{Allocation, Function, InstId, Location, Machine, Point, Reg, Slot};

/// How regalloc2's names for places map to ours.
pub(super) struct Places {
    /// By `PReg::index`.
    pub registers: Box<[Option<Reg>; PReg::NUM_INDEX]>,
    /// The bytes in one of regalloc2's spill slots.
    pub slot_bytes: u32,
    pub named_by_last_slot: bool,
}

/// The register index in an allocation, if it is of that kind. Its own accessors panic on bad bits.
pub(super) fn register_index(allocation: regalloc2::Allocation) -> Option<usize> {
    (allocation.bits() >> 29 == 1).then(|| allocation.index())
}

/// Why [`Places::location`] has no answer.
#[cold]
fn no_such_place(allocation: regalloc2::Allocation) -> String {
    let index = allocation.index();
    match allocation.bits() >> 29 {
        1 => format!("it names register {index}, which the machine does not have"),
        2 => format!("spill slot {index} lies outside any frame"),
        kind => format!("it has a location of kind {kind}, which does not exist"),
    }
}

impl Places {
    #[inline(always)]
    fn location(&self, allocation: regalloc2::Allocation, bytes: u32) -> Result<Location, String> {
        let index = allocation.index();
        let location = match allocation.bits() >> 29 {
            0 => Some(Location::None),
            1 => self.registers.get(index).copied().flatten().map(Location::Reg),
            2 => {
                let before =
                    if self.named_by_last_slot { bytes.div_ceil(self.slot_bytes) - 1 } else { 0 };
                let offset = (index as u32)
                    .checked_sub(before)
                    .and_then(|first| first.checked_mul(self.slot_bytes));
                offset.map(|offset| Location::Slot(Slot { offset, bytes: bytes as u16 }))
            }
            _ => None,
        };
        location.ok_or_else(|| no_such_place(allocation))
    }

    /// `inst_of` gives our id for each of regalloc2's instructions.
    pub fn allocation(
        &self,
        machine: &Machine,
        function: &Function,
        output: &Output,
        inst_of: impl Fn(usize) -> InstId,
    ) -> Result<Allocation, String> {
        let mut allocation = Allocation::new(function);
        let count = function.insts.len();
        if output.inst_alloc_offsets.len() != count {
            return Err(format!(
                "it covers {} instructions, but the function has {count}",
                output.inst_alloc_offsets.len()
            ));
        }
        for (index, &start) in output.inst_alloc_offsets.iter().enumerate() {
            let id = inst_of(index);
            let operands = &function.insts[id].operands;
            let end = output
                .inst_alloc_offsets
                .get(index + 1)
                .map_or(output.allocs.len(), |&end| end as usize);
            let row =
                output.allocs.get(start as usize..end).filter(|row| row.len() == operands.len());
            let row = row.ok_or_else(|| {
                format!("it does not give one location for each operand of instruction {index}")
            })?;
            for ((location, operand), &found) in
                allocation.locations[id].iter_mut().zip(operands).zip(row)
            {
                *location = self.location(found, function.var_bytes(machine, operand.var))?;
            }
        }
        if !output.edits.is_sorted_by_key(|(point, _)| *point) {
            return Err("its edits are not in order of their program points".into());
        }
        allocation.edits.reserve(output.edits.len());
        for (point, regalloc2::Edit::Move { from, to }) in &output.edits {
            let index = (point.to_index() >> 1) as usize;
            let inst = (index < count).then(|| inst_of(index)).ok_or_else(|| {
                format!("it has an edit at instruction {index}, which does not exist")
            })?;
            let point = match point.pos() {
                InstPosition::Before => Point::Before(inst),
                InstPosition::After => match function.block_of(inst) {
                    block if function.blocks[block].terminator() == inst => Point::Past(block),
                    _ => Point::Before(inst + 1),
                },
            };
            // A move's width is that of its register: regalloc2 does not record one.
            let register = [to, from]
                .into_iter()
                .find_map(|&end| *self.registers.get(register_index(end)?)?);
            let bytes = register.map_or(self.slot_bytes, |reg| machine[reg].bytes);
            allocation.push_move(point, self.location(*to, bytes)?, self.location(*from, bytes)?);
        }
        allocation.frame = u32::try_from(output.num_spillslots)
            .unwrap_or(u32::MAX)
            .saturating_mul(self.slot_bytes);
        allocation.save_what_is_written(machine, function);
        Ok(allocation)
    }
}
